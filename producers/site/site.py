"""One sensor's view of its site. Every input hands it connections and events, in the order of the log."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from producers.arrays import Array, Floats, Ints
from producers.core.connections import Events
from producers.core.durable import check_format
from producers.core.notices import Notice
from producers.detections.detection import LEAD
from producers.detections.detections import Claims, Detections
from producers.detections.intel import Intel
from producers.history.history import History
from producers.history.memory import Memory
from producers.history.summaries import Summaries
from producers.site.journal import FORMAT, Arrays, Journal, load_arrays, save_arrays
from producers.site.pace import Pace
from producers.site.settings import SiteSettings
from producers.windows.windows import Windows, sightings_of

HISTORY_FILE = "history.zst"
"""In a baseline model's folder."""

_FINDINGS_SECONDS, _HUNTED_FINDINGS_SECONDS, _SUMMARIES_SECONDS = 0.5, 60.0, 2.0
_HOSTS_IN_TURN, _HOSTS_AT_THE_END = 50, 200


class Observation(NamedTuple):
    features: Floats
    """By connection and field of the flow schema's `WINDOWS`."""
    finding_ids: list[str]
    finding_of: Ints
    """For each connection, the index in `finding_ids` of the open finding that it is part of, or -1."""
    finding_scores: Floats
    """For each connection, the least score that its finding allows its verdict; NaN where there is none."""


class Site:
    _findings_pace: Pace
    _summaries_pace: Pace
    _involved: set[str | None]
    """The hosts of the findings that have changed since hosts were last summarised."""

    def __init__(
        self, settings: SiteSettings | None = None, state: Path | None = None, position: dict[str, Any] | None = None
    ) -> None:
        """With a `state` folder it outlasts a restart, and begins as it was at the saved `position`."""
        self._settings = settings = settings or SiteSettings()
        self.sensor: str = settings.sensor or (position or {}).get("sensor") or socket.gethostname()
        self.connections = self.events = 0
        """How many it has been given since it was opened."""
        self._intel, self._journal = Intel(settings.intel), None
        journal = Journal(state, position, self._snapshot) if state else None
        self._begin((journal and journal.last_snapshot()) or {})
        for entry in journal.since_snapshot() if journal else ():
            self.hear(entry) if isinstance(entry, Events) else self.observe(entry)
        self._journal = journal

    def observe(self, connections: Array) -> Observation:
        """Add an array of `CONNECTION`."""
        if self._journal:
            self._journal.add(connections)
        self.connections += len(connections)
        features = np.empty((0, 0)) if self._settings.hunting else self._windows.observe(sightings_of(connections))
        claims = Claims.none(len(connections))
        if (
            self._settings.detect
            and (timely := self._history.timely(connections["start"] + connections["duration"])).any()
        ):
            found = self._detections.examine(
                *self._history.observe(connections if timely.all() else connections[timely])
            )
            claims.finding_of[timely], claims.least_scores[timely] = found.finding_of, found.least_scores
            claims.ids.extend(found.ids)
            self._unsummarised = True
        return Observation(features, *claims)

    def hear(self, events: Events) -> None:
        """Add names and alerts. Give them before the connections that they led to, as far as the logs allow."""
        if self._settings.detect and len(events):
            if self._journal:
                self._journal.add(events)
            self.events += len(events)
            self._detections.hear(self._history.hear(events))

    def take_notices(self, final: bool = False) -> tuple[Notice, ...]:
        """What has changed. A finding that opens is told at once, and all else in a moment or at the `final` call."""
        hunting, findings, hosts = self._settings.hunting, [], []
        if final or self._findings_pace.is_due(urgent=self._detections.has_opened and not hunting):
            self._history.warn_if_none_inside(final)
            with self._findings_pace.taking():
                findings = self._detections.take_findings(self._history.now)
            self._involved.update(end.busiest for each in findings for end in (each.sources, each.destinations))
            self._unsummarised |= bool(findings)
        if self._unsummarised and not hunting and (final or self._summaries_pace.is_due()):
            with self._summaries_pace.taking():
                others = _HOSTS_AT_THE_END if final else _HOSTS_IN_TURN
                hosts = list(self._summaries.of(filter(None, self._involved), others))
            self._involved, self._unsummarised = set(), self._summaries.has_more
        return (*findings, *hosts)

    def save_history(self, model: Path) -> None:
        """Put the site's habits in a model's folder, as the baseline that later runs start from."""
        self._history.end_baseline()
        save_arrays(model / HISTORY_FILE, self._memory.saved(only_lasting=True) | {"format": np.array(FORMAT)})

    def clear(self) -> None:
        """Forget everything, as for another pass over the same files."""
        self._begin({})

    @property
    def position(self) -> dict[str, Any] | None:
        """As JSON. None without a `state` folder."""
        return self._journal.position | {"sensor": self.sensor} if self._journal else None

    @contextmanager
    def keeping(self, position: dict[str, Any] | None) -> Iterator[None]:
        """Save the position within this block. After it, no earlier position can be restored."""
        with self._journal.keeping(position) if self._journal else nullcontext():
            yield

    def close(self) -> None:
        if self._journal:
            self._journal.close()

    def _begin(self, saved: Arrays) -> None:
        settings, self._windows = self._settings, Windows(saved)
        if "values/clock" not in saved and settings.model and (path := settings.model / HISTORY_FILE).exists():
            saved = load_arrays(path)
            check_format(int(saved.get("format", 0)), FORMAT, path)
        self._memory = Memory(saved)
        self._history = History(self._memory, settings.internal)
        least_score = LEAD if settings.hunting else 1.0
        self._detections = Detections(self.sensor, self._memory, self._history.names, self._intel, least_score)
        self._summaries = Summaries(self.sensor, self._history)
        self._involved = set()
        self._unsummarised = False
        self._findings_pace = Pace(_HUNTED_FINDINGS_SECONDS if settings.hunting else _FINDINGS_SECONDS)
        self._summaries_pace = Pace(_SUMMARIES_SECONDS)

    def _snapshot(self) -> Arrays:
        return self._windows.saved() | self._memory.saved()
