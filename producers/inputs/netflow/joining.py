"""Joining the two directions of a connection, and telling which of them opened it."""

from typing import NamedTuple

import numpy as np

from producers.arrays import Array, Flags, Ints
from producers.core.connections import ACK, CONNECTION, FIRST_UNPRIVILEGED_PORT, ICMP, ICMP_REQUESTS, RST, SYN, TCP, UDP
from producers.history.table import key_of

MAX_GAP_SECONDS = 10
"""How long after one direction has ended the other may begin."""


class Joined(NamedTuple):
    table: Array
    """An array of `CONNECTION`."""
    flags: tuple[Ints, Ints]
    """The TCP flags that were sent, and those that were received."""
    unseen: Flags
    """Whether sampling may be why it has no answer."""


def partners_of(halves: Array) -> Ints:
    """For each record, the index of the one that holds its other direction, or -1."""
    one, other = _digests(halves, "source"), _digests(halves, "destination")
    keys, forward = key_of(np.minimum(one, other), np.maximum(one, other), halves["protocol"]), one < other
    order = np.lexsort((halves["start"], keys))
    keys, forward, starts = keys[order], forward[order], halves["start"][order]
    ends, one_way = starts + halves["duration"][order], halves["destination_packets"][order] == 0
    fits = (keys[1:] == keys[:-1]) & (forward[1:] != forward[:-1]) & (starts[1:] <= ends[:-1] + MAX_GAP_SECONDS)
    fits &= one_way[1:] & one_way[:-1]
    # Where ports are used again, neighbours fit in a chain, of which every other link is a pair.
    links = np.arange(len(fits))
    firsts = np.flatnonzero(fits & ((links - np.maximum.accumulate(np.where(fits, -1, links))) % 2 == 1))
    partners = np.full(len(halves), -1)
    partners[order[firsts]], partners[order[firsts + 1]] = order[firsts + 1], order[firsts]
    return partners


def join(halves: Array, rows: Ints, partners: Ints) -> Joined:
    """The connections of those records, each with its partner if it has one."""
    one, paired = halves[rows], partners[rows] >= 0
    other = np.where(paired, halves[partners[rows]], _reversed(one))
    turned = np.where(paired, _answers(one, other), _is_lone_answer(one))
    client, server = np.where(turned, other, one), np.where(turned, one, other)

    table = np.zeros(len(rows), CONNECTION)
    for name in ("source", "destination", "source_port", "destination_port", "protocol"):
        table[name] = client[name]
    for volume in ("packets", "bytes"):
        table[f"source_{volume}"], table[f"destination_{volume}"] = (
            client[f"source_{volume}"],
            server[f"source_{volume}"],
        )
    table["start"] = np.minimum(one["start"], other["start"])
    table["duration"] = np.maximum(one["start"] + one["duration"], other["start"] + other["duration"]) - table["start"]

    sent, received = client["flags"], server["flags"]
    # With no record of the other direction's flags, a client that went on after its SYN must have been answered.
    received = np.where(~paired & ~turned & (sent & (SYN | ACK) == SYN | ACK), sent & ~np.uint8(RST), received)
    # Joined by the exporter, a refusal has the flags of both directions in one.
    refused = ~paired & (server["source_packets"] > 0) & (sent == SYN | RST | ACK) & (client["source_packets"] == 1)
    flags = np.where(refused, SYN, sent), np.where(refused, RST | ACK, received)
    return Joined(table, flags, one["sampled"] & ~paired)


def _digests(halves: Array, end: str) -> Array:
    return key_of(halves[end]["high"], halves[end]["low"], halves[f"{end}_port"])


def _reversed(halves: Array) -> Array:
    """The other direction, as far as each record itself tells of it."""
    other = halves.copy()
    for suffix in ("", "_port", "_packets", "_bytes"):
        other[f"source{suffix}"], other[f"destination{suffix}"] = (
            halves[f"destination{suffix}"],
            halves[f"source{suffix}"],
        )
    other["flags"] = 0
    return other


def _from_well_known_port(halves: Array) -> Flags:
    return (halves["source_port"] < FIRST_UNPRIVILEGED_PORT) & (halves["destination_port"] >= FIRST_UNPRIVILEGED_PORT)


def _only_opens(halves: Array) -> Flags:
    opens: Flags = halves["flags"] & (SYN | ACK) == SYN
    return opens


def _answers(one: Array, other: Array) -> Flags:
    """Whether `one` is the server's direction. The first sign that tells the two apart decides."""
    # Which began first says nothing of a later part of a long connection.
    whole = (one["protocol"] != TCP) | (one["flags"] & other["flags"] & SYN != 0)
    signs = [
        (_only_opens(other), _only_opens(one)),
        [(each["protocol"] == ICMP) & np.isin(each["source_port"], ICMP_REQUESTS) for each in (other, one)],
        (_from_well_known_port(one), _from_well_known_port(other)),
        (whole & (one["start"] > other["start"]), whole & (one["start"] < other["start"])),
    ]
    lower_port = one["source_port"] < other["source_port"]
    answers: Flags = np.select([yes != no for yes, no in signs], [yes for yes, _ in signs], lower_port)
    return answers


def _is_lone_answer(halves: Array) -> Flags:
    """A lone datagram from a server's port stays as it is, since it may be part of a reflected flood."""
    could_answer = (halves["protocol"] == TCP) | (halves["protocol"] == UDP) & (halves["destination_packets"] > 0)
    answers: Flags = could_answer & _from_well_known_port(halves) & ~_only_opens(halves)
    return answers
