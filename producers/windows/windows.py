"""The windows of one stream of flows."""

from collections.abc import Mapping

import numpy as np

from producers.arrays import Array, Floats
from producers.core.connections import ICMP
from producers.core.schemas.flow import REFUSED, UNANSWERED
from producers.windows.features import SIGHTING, observe
from producers.windows.tables import Tables


class Windows:
    def __init__(self, saved: Mapping[str, Array] | None = None) -> None:
        """Empty, unless `saved` holds what `saved()` gave."""
        kept = saved and "windows/keys" in saved
        self.tables = (
            Tables(*(saved[f"windows/{name}"] for name in Tables._fields)) if saved and kept else Tables.empty()
        )

    def observe(self, sightings: Array) -> Floats:
        """Add an array of `SIGHTING` in the order of the log, and return the features."""
        return observe(sightings, *self.tables)

    def saved(self) -> dict[str, Array]:
        return {f"windows/{name}": table for name, table in self.tables._asdict().items() if self.tables.sessions[0]}


def sightings_of(connections: Array) -> Array:
    """From an array of `CONNECTION`."""
    sightings, protocols = np.empty(len(connections), SIGHTING), connections["protocol"].astype(np.uint32)
    sightings["start"], sightings["source_port"] = connections["start"], connections["source_port"]
    sightings["source"], sightings["destination"] = connections["source_hash"], connections["destination_hash"]
    sightings["failed"] = (connections["outcome"] == UNANSWERED) | (connections["outcome"] == REFUSED)
    ports = np.where(protocols == ICMP, connections["source_port"], connections["destination_port"])
    sightings["service"] = protocols << 16 | ports
    return sightings
