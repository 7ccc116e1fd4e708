"""What labels say about one host's flows.

A scan that is harmless from one host is no different, in its features, from another host's attack. So such a label
cannot be learned as a pattern. It exempts the labelled host's look-alikes, and nobody else's.
Likewise one check-in of a beacon looks like any web request, so a malicious label confirms only its own finding.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from detector.models.decision import MALICIOUS
from detector.parts import Part, require_array
from producers.arrays import Array, Flags, Hashes, Ints
from producers.core.batch import Batch
from producers.core.places import ORIGIN

_SEVERAL = 3
_MANY = 10
_MOSTLY = 0.6
_CONFIRMED = -1
_SAME_FINDING = 2
"""The row of `_activities` that stands for it."""
_NO_KEY = np.uint64(0)
_ANY_SENSOR = np.uint64(0)


@dataclass(frozen=True, eq=False)
class Precedents(Part, kind="precedents"):
    """Hashes of a sensor, a source address and a kind of activity, each of which labels have decided."""

    keys: Hashes
    """Sorted."""
    verdicts: Ints
    """For each key, the worst verdict that was labelled benign, or `_CONFIRMED` for a finding labelled malicious.

    Excusing an ambiguous session excuses no malicious one.
    """
    sources: Hashes
    """The sorted hashes of their addresses, which spare all other hosts' sessions a closer look."""

    @classmethod
    def of(cls, batch: Batch, sensors: Sequence[str | None], labels: Ints, verdicts: Ints) -> Self | None:
        """From labelled flows, oldest first, with the verdicts that they would get. None if they would change none.

        Where labels disagree on a kind of activity, it is decided only if the latest and most of them say the same.
        """
        activities = _activities(batch, as_evidence=True)
        rows, ways = (each[::-1] for each in np.nonzero(activities.T != _NO_KEY))
        keys = _mix(activities[ways, rows], _sensor_hashes(sensors)[rows])
        keys, latest, key_of = np.unique(keys, return_index=True, return_inverse=True)
        attacks, decided = labels[rows], np.zeros(len(keys), np.int8)
        np.maximum.at(decided, key_of, verdicts[rows] * (attacks == 0))
        was_doubted = np.bincount(key_of, attacks * (verdicts[rows] != MALICIOUS) * (ways == _SAME_FINDING)) > 0
        decided = np.where(attacks[latest], _CONFIRMED * was_doubted, decided).astype(np.int8)
        kept = (decided != 0) & (2 * np.bincount(key_of, attacks == attacks[latest][key_of]) > np.bincount(key_of))
        sources = np.unique(batch.hashes("source_ip")[rows[latest[kept]]])
        return cls(keys[kept], decided[kept], sources) if kept.any() else None

    def __post_init__(self) -> None:
        require_array(self.keys, np.uint64, None)
        require_array(self.verdicts, np.int8, len(self.keys))
        require_array(self.sources, np.uint64, None)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Precedents)
            and np.array_equal(self.keys, other.keys)
            and np.array_equal(self.verdicts, other.verdicts)
        )

    def apply(self, batch: Batch, verdicts: Ints) -> tuple[Flags, Flags]:
        """Return which of the sessions that would not be benign are exempt, and which are confirmed as attacks."""
        exempt, confirmed = np.zeros((2, len(batch)), bool)
        rows = np.flatnonzero(verdicts)
        rows = rows[np.isin(batch.hashes("source_ip")[rows], self.sources)] if len(rows) else rows
        if len(rows) and len(self.keys):
            places = batch.places
            sensors = _sensor_hashes([origin.sensor for origin in places.origins])[places.table[rows, ORIGIN]]
            activities = _activities(batch.take(rows), as_evidence=False)
            keys = np.vstack([_mix(activities, sensors), _mix(activities, _ANY_SENSOR)])
            nearest = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            decided = self.verdicts[nearest] * (self.keys[nearest] == keys)
            confirmed[rows] = (decided == _CONFIRMED).any(axis=0)
            exempt[rows] = (decided >= verdicts[rows]).any(axis=0)
        return exempt & ~confirmed, confirmed


def _activities(batch: Batch, as_evidence: bool) -> Hashes:
    """Hash the three ways in which a source's sessions can look alike, with `_NO_KEY` where one does not apply.

    They go to the same service of the same host, or fail in the same kind of sweep, or are part of the same finding.
    A probe in a sweep is no evidence about the service that it happened to hit.
    """
    number, source = batch.number, _mix(batch.hashes("source_ip"), batch.hashes("protocol"))
    outcomes, outcome_of = batch.distinct("outcome")
    failed = np.isin(outcomes, ("unanswered", "refused"))[outcome_of]
    hosts, services = number("source_hosts"), number("source_services")
    failed_hosts, failed_services = number("source_failed_hosts"), number("source_failed_services")
    fast = np.maximum(failed_hosts, failed_services) >= _SEVERAL
    slow = (number("source_failure_rate") >= _MOSTLY) & (np.maximum(hosts, services) >= _MANY)
    sweeping = failed & (fast | slow)
    across_hosts = np.where(fast, failed_hosts > failed_services, hosts > services)
    service = _mix(source, batch.hashes("destination_ip"), np.nan_to_num(number("destination_port")), failed)
    return np.stack(
        [
            np.where(sweeping & as_evidence, _NO_KEY, service),
            np.where(sweeping, _mix(source, across_hosts), _NO_KEY),
            np.where(batch.has("finding"), _mix(source, batch.hashes("finding")), _NO_KEY),
        ]
    )


def _sensor_hashes(sensors: Sequence[str | None]) -> Hashes:
    """A label that names no sensor holds at all of them."""
    return np.array([zlib.crc32(name.encode()) + 1 if name else _ANY_SENSOR for name in sensors], np.uint64)


def _mix(digests: Hashes, *columns: Array | np.uint64) -> Hashes:
    for column in columns:
        digests = (digests + column.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        digests ^= digests >> np.uint64(29)
    return digests
