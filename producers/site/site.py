"""One sensor's view of its site. Every input hands it connections and events, in the order of the log."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from producers.arrays import Array, Floats, Ints
from producers.core.connections import ICMP, Events
from producers.core.notices import Notice
from producers.core.schemas.flow import REFUSED, UNANSWERED
from producers.site.settings import SiteSettings
from producers.windows.features import SIGHTING
from producers.windows.state import DurableWindows, Windows


class Observation(NamedTuple):
    features: Floats
    """By connection and field of the flow schema's `WINDOWS`."""
    finding_ids: list[str]
    finding_of: Ints
    """For each connection, the index in `finding_ids` of the open finding that it is part of, or -1."""
    finding_scores: Floats
    """For each connection, the least score that its finding allows its verdict; NaN where there is none."""


class Site:
    def __init__(
        self, settings: SiteSettings | None = None, state: Path | None = None, position: dict[str, Any] | None = None
    ) -> None:
        """With a `state` folder it outlasts a restart, and begins as it was at the saved `position`."""
        self.sensor: str = (settings and settings.sensor) or (position or {}).get("sensor") or socket.gethostname()
        self._windows = DurableWindows(state, position) if state else Windows()

    def observe(self, connections: Array) -> Observation:
        """Add an array of `CONNECTION`."""
        features = self._windows.observe(_sightings(connections))
        return Observation(features, [], np.full(len(connections), -1), np.full(len(connections), np.nan))

    def hear(self, events: Events) -> None:
        """Add names and alerts. Give them before the connections that they led to, as far as the logs allow."""

    def take_notices(self, final: bool = False) -> tuple[Notice, ...]:
        """What has changed since the last call. Minor changes are held back, unless the input is idle or at its end."""
        return ()

    def clear(self) -> None:
        """Forget everything, as for another pass over the same files."""
        self._windows.clear()

    @property
    def position(self) -> dict[str, Any] | None:
        """As JSON. None without a `state` folder."""
        return (position := self._windows.position) and position | {"sensor": self.sensor}

    @contextmanager
    def keeping(self, position: dict[str, Any] | None) -> Iterator[None]:
        """Save the position within this block. After it, no earlier position can be restored."""
        with self._windows.keeping(position):
            yield

    def close(self) -> None:
        self._windows.close()


def _sightings(connections: Array) -> Array:
    sightings, protocols = np.empty(len(connections), SIGHTING), connections["protocol"].astype(np.uint32)
    sightings["start"], sightings["source_port"] = connections["start"], connections["source_port"]
    sightings["source"], sightings["destination"] = connections["source_hash"], connections["destination_hash"]
    sightings["failed"] = (connections["outcome"] == UNANSWERED) | (connections["outcome"] == REFUSED)
    ports = np.where(protocols == ICMP, connections["source_port"], connections["destination_port"])
    sightings["service"] = protocols << 16 | ports
    return sightings
