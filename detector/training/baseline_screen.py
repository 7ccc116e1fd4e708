"""Finding what already looks like an attack in an unlabelled baseline, so that it is not learned as benign.

Unlike a model, these rules may look ahead and judge a host by all that it did.
"""

import numpy as np

from producers.arrays import Array, Flags, Floats, Ints
from producers.core.batch import Batch
from producers.simulator.attacks import LOGIN_PORTS
from producers.simulator.ordinary import SERVED_PORTS

FLOODS = "that look like floods or fast scans"
SCANS = "that look like scans or probes"
GUESSING = "that look like password guessing"
BEACONS = "that come by the clock, as beacons do; their like will go to review"
STRAYS = "that are stray packets from unknown hosts; their like will go to review"
VISITS = "that are brief visits of unknown hosts to unusual ports; their like will go to review"

_MOSTLY = 0.75
_SEVERAL = 6
_WIDE = 20
_EVERYDAY_PORTS = (53, 80, 123, 443)
_FLOOD_COUNT = 50
_HEADER_BYTES = 60
_SMALL_BYTES = 20_000
_BRIEF_SECONDS = 10
_MOST_DOUBTED = 0.02


def screen(sessions: Batch) -> dict[str, Flags]:
    """The sessions to set aside, by reason. None is there for two reasons."""
    suspects = {
        FLOODS: _floods(sessions),
        SCANS: _scans(sessions),
        GUESSING: _guessing(sessions),
        BEACONS: _beacons(sessions),
        STRAYS: _if_rare(is_stray(sessions)),
        VISITS: _if_rare(is_visit(sessions) & (_sizes(_groups(sessions.hashes("source_ip"))) < _WIDE)),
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


def is_sweeping(sessions: Batch) -> Flags:
    """One of several failures at once, and not on the ports where an outage makes every host fail."""
    failures = np.maximum(sessions.number("source_failed_hosts"), sessions.number("source_failed_services"))
    enough = np.where(among(sessions, "protocol", "icmp"), _WIDE, _SEVERAL)  # a monitor pings many hosts at once
    sweeping: Flags = has_failed(sessions) & (failures >= enough) & ~_is_everyday(sessions)
    return sweeping


def _is_everyday(sessions: Batch) -> Flags:
    return np.isin(sessions.number("destination_port"), _EVERYDAY_PORTS)


def is_slip(sessions: Batch) -> Flags:
    """One of a source's very few recent sessions, when it is known to be well or its target is not known at all."""
    excused = (sessions.number("source_successes") >= _SEVERAL) | (sessions.number("destination_activity") == 0)
    slip: Flags = excused & (sessions.number("source_count") <= 4)
    return slip


def is_stray(sessions: Batch) -> Flags:
    """A packet or two of no connection, from a source that is otherwise unknown: a stealthy probe, or backscatter."""
    unknown: Flags = (sessions.number("source_count") <= 3) & (sessions.number("called_first") == 0)
    few = sessions.number("source_packets") + sessions.number("destination_packets") <= 4
    return unknown & few & among(sessions, "outcome", "partial") & among(sessions, "protocol", "tcp")


def is_visit(sessions: Batch) -> Flags:
    """A stranger's short exchange with a busy host, on a port where few hosts serve anything."""
    stranger: Flags = (sessions.number("source_successes") <= _SEVERAL) & (sessions.number("source_hosts") == 1)
    unasked: Flags = (sessions.number("called_first") == 0) & (sessions.number("destination_activity") >= _WIDE)
    unusual = ~np.isin(sessions.number("destination_port"), SERVED_PORTS)
    return stranger & unasked & unusual & _is_small_exchange(sessions)


def is_rhythmic(sessions: Batch) -> Flags:
    steady = (sessions.number("regularity") >= 0.8) & (sessions.number("repeats") >= 12)
    return steady & (sessions.number("repeat_interval") >= 4)


def _groups(*keys: Array) -> Ints:
    combined = sum(key.astype(np.uint64) * np.uint64(2 * place + 1) for place, key in enumerate(keys))
    return np.unique(combined, return_inverse=True)[1]


def _pairs(sessions: Batch) -> Ints:
    return _groups(sessions.hashes("source_ip"), sessions.hashes("destination_ip"), sessions.number("destination_port"))


def _sizes(groups: Ints) -> Ints:
    return np.bincount(groups)[groups]


def _share(flags: Flags, groups: Ints) -> Floats:
    """For each session, the share of its group that is flagged."""
    shares: Floats = (np.bincount(groups, flags) / np.bincount(groups))[groups]
    return shares


def _floods(sessions: Batch) -> Flags:
    fruitless = ~among(sessions, "outcome", "answered", "one-way")
    return fruitless & (_share(sessions.number("count") >= _FLOOD_COUNT, _pairs(sessions)) >= 0.5)


def _scans(sessions: Batch) -> Flags:
    """The failures of a source that mostly fails, and the few doors that a scanner finds open."""
    failed, tcp = has_failed(sessions), among(sessions, "protocol", "tcp")
    always = (_share(failed, _groups(sessions.hashes("source_ip"))) >= _MOSTLY) & (sessions.number("called_first") == 0)
    lately = sessions.number("source_failure_rate") >= _MOSTLY
    wide = np.maximum(sessions.number("source_hosts"), sessions.number("source_services")) >= _WIDE
    # A host that keeps asking one dead time or name server is not probing.
    persistent = ~tcp & (_sizes(_pairs(sessions)) >= _WIDE)
    empty = tcp & (sessions.number("source_bytes") <= _HEADER_BYTES * sessions.number("source_packets"))
    in_sweep = _share(is_sweeping(sessions), _groups(sessions.hashes("source_ip"), sessions.times // 60)) > 0
    one_each_way = among(sessions, "outcome", "answered") & (sessions.number("source_packets") <= 2)
    empty |= in_sweep & one_each_way & ~_is_everyday(sessions)
    suspect: Flags = (always | (lately & (tcp | wide)) | in_sweep) & ((failed & ~persistent) | empty)
    return suspect


def _is_small_exchange(sessions: Batch) -> Flags:
    small = sessions.number("source_bytes") + sessions.number("destination_bytes") < _SMALL_BYTES
    return small & among(sessions, "protocol", "tcp") & among(sessions, "outcome", "answered")


def _guessing(sessions: Batch) -> Flags:
    logins = _is_small_exchange(sessions) & np.isin(sessions.number("destination_port"), LOGIN_PORTS)
    hurried = logins & (sessions.number("repeats") >= 10) & (sessions.number("repeat_interval") < 300)
    return logins & (_share(hurried, _pairs(sessions)) > 0)


def _beacons(sessions: Batch) -> Flags:
    """Update checks come by the clock too, so only the rarer habits are doubted, up to a share of the traffic."""
    pairs, small = _pairs(sessions), _is_small_exchange(sessions)
    small &= sessions.number("duration") < _BRIEF_SECONDS
    rhythmic = small & is_rhythmic(sessions) & ~np.isin(sessions.number("destination_port"), LOGIN_PORTS)
    sizes = np.bincount(pairs, small & (_share(rhythmic, pairs) >= 0.5))
    rarest = np.argsort(sizes, kind="stable")
    doubted = rarest[(sizes[rarest] > 0) & (np.cumsum(sizes[rarest]) <= _MOST_DOUBTED * len(sessions))]
    return small & np.isin(pairs, doubted)


def _if_rare(flags: Flags) -> Flags:
    """What is common at a site is its habit, or its sensor's, and would swamp the review."""
    return flags & bool(flags.mean() <= _MOST_DOUBTED)
