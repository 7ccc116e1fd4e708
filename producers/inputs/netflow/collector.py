"""One collector's stream. Each record waits for its other direction, and the two then become one session."""

import logging
import time
from base64 import b64decode, b64encode
from collections import deque
from dataclasses import astuple
from typing import Any

import numpy as np

from producers.arrays import Array, Flags, Ints
from producers.core.batch import Batch
from producers.core.places import LINE, ORIGIN, Origin, Places, Rejection
from producers.inputs.netflow.joining import join, partners_of
from producers.inputs.netflow.records import HALF, read_halves
from producers.inputs.sensors.sensor import Sensor
from producers.records.chunk import NOTHING_YET, Chunk, Piece

log = logging.getLogger(__name__)

WAITING_RECORDS = 16_384
WAITING_SECONDS = 20.0
"""A record is taken to have no other direction after that many more records or, on a quiet input, seconds."""

_LOOK_SECONDS = 0.25
_SAMPLED = "these flows are sampled, so a missing answer counts as no failure, and scans and beacons may be missed"


class Collector:
    def __init__(self, sensor: Sensor, position: dict[str, Any] | None = None) -> None:
        position = position or {}
        self._sensor, self._position = sensor, position
        self._waiting = np.frombuffer(b64decode(position.get("waiting", "")), HALF)
        self._origins = tuple(Origin(*each) for each in position.get("origins", ()))
        self._arrivals = deque([(time.monotonic(), len(self._waiting))])
        """When records came, each time with how many had come by then."""
        self._arrived, self._serials = len(self._waiting), np.arange(len(self._waiting))
        self._look_at, self._warned = 0.0, False

    @property
    def position(self) -> dict[str, Any]:
        """The records that have been read but are no session yet, as JSON."""
        if not self._position and len(self._waiting):
            origins = [astuple(origin) for origin in self._origins]
            self._position = {"waiting": b64encode(self._waiting.tobytes()).decode(), "origins": origins}
        return self._position

    def decode(self, lines: Chunk) -> Batch:
        """The sessions of the records that have waited long enough. Bad records never make it raise."""
        halves, rejected = read_halves(lines)
        if not self._warned and halves["sampled"].any():
            self._warned = True
            log.warning(_SAMPLED)
        if self._sensor.is_restoring:
            halves = halves[~np.isin(halves["place"][:, LINE], self._waiting_lines(lines.places.origins))]
            return self._sessions(halves, lines.places.origins, np.ones(len(halves), bool), partners_of(halves))
        self._add(halves, lines.places.origins)
        if len(self._waiting) < WAITING_RECORDS * 1.25:  # sorting them for every few new ones would be slow
            return self._sessions(halves[:0], (), np.empty(0, bool), np.empty(0, int), rejected)
        return self._release(np.arange(len(self._waiting)) < len(self._waiting) - WAITING_RECORDS, rejected=rejected)

    def when_quiet(self) -> Piece:
        """The sessions that are whole, and those that have waited too long; or else `NOTHING_YET`."""
        if not len(self._waiting) or (now := time.monotonic()) < self._look_at:
            return NOTHING_YET
        overdue = 0
        while self._arrivals and self._arrivals[0][0] <= now - WAITING_SECONDS:
            overdue = self._arrivals.popleft()[1]
        sessions = self._release((self._serials < overdue) | (self._waiting["destination_packets"] > 0), and_pairs=True)
        self._look_at = time.monotonic() + _LOOK_SECONDS
        return sessions if len(sessions) else NOTHING_YET

    def finish(self) -> list[Batch]:
        """The sessions of all that still waits, at the end of the input."""
        return [self._release(np.ones(len(self._waiting), bool))] if len(self._waiting) else []

    def _add(self, halves: Array, origins: tuple[Origin, ...]) -> None:
        self._waiting = np.concatenate([self._waiting, halves])
        before = len(self._waiting) - len(halves)
        parts = Places(self._origins, self._waiting["place"][:before]), Places(origins, halves["place"])
        places = Places.concat(parts)
        used, places.table[:, ORIGIN] = np.unique(places.table[:, ORIGIN], return_inverse=True)
        self._waiting["place"], self._origins = places.table, tuple(places.origins[index] for index in used)
        self._serials = np.append(self._serials, np.arange(self._arrived, self._arrived + len(halves)))
        self._arrived, self._position = self._arrived + len(halves), {}
        self._arrivals.append((time.monotonic(), self._arrived))

    def _release(self, due: Flags, and_pairs: bool = False, rejected: tuple[Rejection, ...] = ()) -> Batch:
        partners = partners_of(self._waiting)
        due = due | (partners >= 0) & and_pairs
        due[partners[due & (partners >= 0)]] = True
        sessions = self._sessions(self._waiting, self._origins, due, partners, rejected)
        if due.any():
            self._waiting, self._serials, self._position = self._waiting[~due], self._serials[~due], {}
        while self._arrivals and self._arrivals[0][1] <= self._serials[:1].min(initial=self._arrived):
            self._arrivals.popleft()
        return sessions

    def _sessions(
        self,
        halves: Array,
        origins: tuple[Origin, ...],
        due: Flags,
        partners: Ints,
        rejected: tuple[Rejection, ...] = (),
    ) -> Batch:
        """A session has the id of whichever of its two records came first."""
        rows = np.flatnonzero(due & ((partners < 0) | (partners > np.arange(len(halves)))))
        table, flags, unseen = join(halves, rows, partners)
        return self._sensor.sessions(table, Places(origins, halves["place"][rows]), rejected, flags, unseen)

    def _waiting_lines(self, origins: tuple[Origin, ...]) -> Ints:
        streams = {origin.stream for origin in origins}
        ours = [index for index, origin in enumerate(self._origins) if origin.stream in streams]
        lines: Ints = self._waiting["place"][np.isin(self._waiting["place"][:, ORIGIN], ours), LINE]
        return lines
