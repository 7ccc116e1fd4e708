"""Starting with no model: gather a baseline from the input, and build the site's first model from it."""

import logging
import math
import time
from contextlib import closing
from pathlib import Path

from detector.app.rehearsal import warm_up_trainer
from detector.app.service import Service
from detector.hub.baseline import Baseline
from detector.hub.hub import Hub
from detector.stream.baseline import KEPT_SESSIONS, offer
from detector.stream.loop import Status
from detector.stream.ports import Feed, Idle
from detector.training.baseline_notes import MIN_SESSIONS
from producers.errors import InputError

log = logging.getLogger(__name__)

_READ_ON_SECONDS, _READ_ON_SECONDS_IN_FILES = 5, 60
"""Finished files get longer, so that their model does not depend on how busy the machine is."""


def open_baseline(service: Service, folder: Path, feed: Feed, endless: bool) -> Baseline:
    """With its model from an earlier run, or else built from the feed. It has none only if told to stop first."""
    baseline, status = service.enter_context(closing(Baseline(folder, service.settings.learning.seed))), service.status
    if baseline.model and (endless or not baseline.is_thin):
        return baseline
    if not baseline.model:
        log.info("there is no --model, so this site's own will be built from the first sessions")
    status.unready, before = _waiting(baseline), baseline.sessions
    service.listen(None, endless, hub_folder=folder)
    baseline.prepare(warm_up_trainer)
    _gather(baseline, feed, status, _READ_ON_SECONDS if endless else _READ_ON_SECONDS_IN_FILES)
    if not baseline.model or baseline.sessions > before or baseline.sessions >= MIN_SESSIONS:
        status.unready = "building this site's model"
        while not status.stop.is_set() and not baseline.build(Hub.TICK_SECONDS):
            pass
    baseline.end_trainer()
    return baseline


def _gather(baseline: Baseline, feed: Feed, status: Status, seconds: float) -> None:
    """Past the minimum it takes what is already waiting too, for some `seconds`, since more makes a better model."""
    deadline, fault = math.inf, ""
    for batch in feed:
        if isinstance(batch, Idle):
            status.unready = _waiting(baseline) + (f"; {batch.cause}" if batch.cause else fault)
        else:
            baseline.receive(list(offer(batch, 0)))
            fault = f" (rejected {batch.rejected[0]})" if batch.rejected else fault
            status.unready = _waiting(baseline) + fault
        if baseline.sessions >= MIN_SESSIONS:
            deadline = min(deadline, time.monotonic() + seconds)
            if isinstance(batch, Idle) or baseline.spans_a_day or baseline.sessions >= KEPT_SESSIONS:
                return
        if status.stop.is_set() or time.monotonic() > deadline:
            return
    if not baseline.sessions:
        raise InputError(f"the input holds no usable session{fault}")


def _waiting(baseline: Baseline) -> str:
    return f"waiting for a baseline: {baseline.sessions:,} of {MIN_SESSIONS:,} sessions"
