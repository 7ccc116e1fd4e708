"""Finding what is already an attack in an unlabelled baseline, so that it is not learned as benign.

The detections say what an attack is. Here they have hindsight, so a finding's first sessions are set aside too.
"""

import numpy as np

from producers.arrays import Array, Flags, Floats, Ints
from producers.core.batch import Batch
from producers.core.connections import ADDRESS, CONNECTION, INSIDE, OUTSIDE, PROTOCOLS, address_of
from producers.core.schemas.flow import OUTCOMES
from producers.detections.hindsight import in_hindsight
from producers.history.networks import PRIVATE
from producers.simulator.ordinary import SERVED_PORTS

FOUND = "of other findings"
STRAYS = "that are stray packets from unknown hosts; sessions like them will go to review"
VISITS = "that are brief visits of unknown hosts to unusual ports; sessions like them will go to review"

_MOSTLY = 0.75
_SEVERAL, _MANY = 6, 20
_SMALL_BYTES = 20_000
_MOST_DOUBTED = 0.02


def screen(sessions: Batch) -> dict[str, Flags]:
    """The sessions to set aside, by reason. None is there for two reasons."""
    source_sizes = np.bincount(sources := _sources(sessions))[sources]
    suspects = {
        **{f"that look like {behaviour}": flags for behaviour, flags in in_hindsight(_connections(sessions)).items()},
        FOUND: sessions.has("finding_score"),  # a sample may be too thin to show what the whole log did
        STRAYS: _if_rare(is_stray(sessions)),
        VISITS: _if_rare(is_visit(sessions) & (source_sizes < _MANY)),
    }
    taken = np.zeros(len(sessions), bool)
    for flags in suspects.values():
        flags &= ~taken
        taken |= flags
    return suspects


def among(sessions: Batch, name: str, *words: str) -> Flags:
    distinct, index = sessions.distinct(name)
    return np.isin(distinct, words)[index]


def has_failed(sessions: Batch) -> Flags:
    return among(sessions, "outcome", "unanswered", "refused")


def is_stray(sessions: Batch) -> Flags:
    """A packet or two of no connection, from a source that is otherwise unknown: a stealthy probe, or backscatter."""
    unknown: Flags = (sessions.number("source_count") <= 3) & (sessions.number("called_first") == 0)
    few = sessions.number("source_packets") + sessions.number("destination_packets") <= 4
    return unknown & few & among(sessions, "outcome", "partial") & among(sessions, "protocol", "tcp")


def is_visit(sessions: Batch) -> Flags:
    """A stranger's short exchange with a busy host, on a port where few hosts serve anything."""
    stranger: Flags = (sessions.number("source_successes") <= _SEVERAL) & (sessions.number("source_hosts") == 1)
    unasked: Flags = (sessions.number("called_first") == 0) & (sessions.number("destination_activity") >= _MANY)
    unusual = ~np.isin(sessions.number("destination_port"), SERVED_PORTS)
    small = sessions.number("source_bytes") + sessions.number("destination_bytes") < _SMALL_BYTES
    answered = among(sessions, "protocol", "tcp") & among(sessions, "outcome", "answered")
    return stranger & unasked & unusual & small & answered


def _connections(sessions: Batch) -> Array:
    """Sessions do not say which hosts are inside, so an outside one is taken to be a stranger who mostly fails."""
    table = np.zeros(len(sessions), CONNECTION)
    table["start"], table["duration"] = sessions.times, sessions.number("duration")
    for end in ("source", "destination"):
        for name in (f"{end}_port", f"{end}_packets", f"{end}_bytes"):
            table[name] = np.nan_to_num(sessions.number(name))
        addresses, index = sessions.distinct(f"{end}_ip")
        table[end] = np.array([address_of(each or "::") for each in addresses], ADDRESS)[index]
    for name, words in (("protocol", PROTOCOLS), ("outcome", OUTCOMES)):
        for code, word in enumerate(words):
            table[name][among(sessions, name, word)] = code
    failing = _share(has_failed(sessions), _sources(sessions)) >= _MOSTLY
    strangers = failing & ~PRIVATE.hold(table["source"]) & (sessions.number("called_first") == 0)
    table["source_side"] = np.where(strangers, OUTSIDE, INSIDE)
    table["destination_side"] = np.where(strangers | PRIVATE.hold(table["destination"]), INSIDE, OUTSIDE)
    return table


def _sources(sessions: Batch) -> Ints:
    return np.unique(sessions.hashes("source_ip"), return_inverse=True)[1]


def _share(flags: Flags, groups: Ints) -> Floats:
    """For each session, the share of its group that is flagged."""
    shares: Floats = (np.bincount(groups, flags) / np.bincount(groups))[groups]
    return shares


def _if_rare(flags: Flags) -> Flags:
    """What is common at a site is its habit, or its sensor's, and would swamp the review."""
    return flags & bool(flags.mean() <= _MOST_DOUBTED)
