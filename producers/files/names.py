"""Reading Zeek's dns, ssl and http logs in step with its conn log, so that a name is known before it is used."""

import math
import re
from collections.abc import Callable, Generator, Hashable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from producers.arrays import Array
from producers.core.connections import Events
from producers.files.listing import sensor_folder
from producers.files.streams import InputFile
from producers.records.chunk import NOTHING_YET, Piece
from producers.site.site import Observation, Site

NAME_LOGS = ("dns", "ssl", "http")
LINES_AT_ONCE = 500
"""How far a log of names is read ahead of the connections."""
HEARD = replace(NOTHING_YET)
"""A chunk with no session, which says that the position has moved on."""
AHEAD = replace(NOTHING_YET)
"""In place of a chunk, from a log of names that waits for the connections to reach it."""

_NAME_LOG = re.compile(rf"(?<![a-z])({'|'.join(NAME_LOGS)})(?=\.|__|[-_]\d|$)")
_HANDSHAKE_SECONDS = 60
_DAY_SECONDS = 86_400

Steps = Generator[Piece, None, object]


def may_hold_names(file: InputFile) -> bool:
    """Its name says so. Only its content can prove it."""
    return bool(_NAME_LOG.search(file.location.name))


def name_logs_beside(log: Path) -> list[Path]:
    """Where Zeek writes the names that go with a conn log.

    >>> [path.name for path in name_logs_beside(Path("json_streaming_conn.log"))]
    ['json_streaming_dns.log', 'json_streaming_ssl.log', 'json_streaming_http.log']
    """
    before, found, after = log.name.rpartition("conn.")
    return [log.with_name(f"{before}{name}.{after}") for name in NAME_LOGS] if found else []


class PacedSite(Site):
    """A site that has others catch up before it observes connections."""

    catch_up: Callable[[float], Iterator[Piece]] | None = None

    def observe(self, connections: Array) -> Observation:
        if self.catch_up and len(connections):
            for _ in self.catch_up(_latest_start(connections) + _HANDSHAKE_SECONDS):
                pass
        return super().observe(connections)


class NameLogs:
    """The files of each log are opened one after another, and read only as far as is due, so memory is bounded."""

    def __init__(self, site: PacedSite) -> None:
        self._site, site.catch_up = site, self.catch_up
        self._until = -math.inf
        self._logs: dict[tuple[str, ...], dict[Hashable, Steps]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return any(key in files for files in self._logs.values())

    def __len__(self) -> int:
        return sum(map(len, self._logs.values()))

    def add(self, file: InputFile, key: Hashable, steps: Steps) -> None:
        """Queue a file behind the others of its log. Its `steps` read it, and give what they find to `hear`."""
        log = sensor_folder(file), *_NAME_LOG.findall(file.location.name)
        self._logs.setdefault(log, {})[key] = steps

    def hear(self, events: Events) -> Iterator[Piece]:
        """Waits until the earliest of them is due. A wrong time in the future therefore holds nothing up."""
        while len(events) and events.table["time"].min() > self._until:
            yield AHEAD
        self._site.hear(events)

    def catch_up(self, until: float) -> Iterator[Piece]:
        """Has the site hear every log up to that time, or as far as it is written. Yields `HEARD` after each step."""
        self._until = until
        for files in list(self._logs.values()):
            for key, steps in list(files.items()):
                while (step := next(steps, None)) is HEARD:
                    yield HEARD
                if step is None:
                    del files[key]
                elif step is AHEAD:
                    break

    def close(self) -> None:
        for files in self._logs.values():
            for steps in files.values():
                steps.close()
        self._logs.clear()


def _latest_start(connections: Array) -> float:
    """Leaves out starts that are days ahead of the last rows, since a log is written roughly in order."""
    starts = connections["start"]
    typical = float(np.median(starts[-15:]))
    return float(starts.max(where=starts <= typical + _DAY_SECONDS, initial=typical))
