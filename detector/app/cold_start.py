"""Starting with no model: gather a baseline from the input, and build the site's first model from it."""

import logging
import math
import time
from contextlib import closing
from pathlib import Path

from detector.app.service import Service
from detector.hub.baseline import Baseline
from detector.hub.hub import Hub
from detector.stream.baseline import KEPT_SESSIONS, offer
from detector.stream.loop import Status
from detector.stream.ports import Feed, Idle
from detector.training.baseline_notes import MIN_SESSIONS
from producers.errors import InputError

log = logging.getLogger(__name__)

_READ_ON_SECONDS = 5


def open_baseline(service: Service, folder: Path, feed: Feed, listen_by_default: bool) -> Baseline:
    """With its model from an earlier run, or else built from the feed. It has none only if told to stop first."""
    baseline = service.enter_context(closing(Baseline(folder, service.settings.learning.seed)))
    if not baseline.model:
        log.info("there is no --model, so this site's own will be built once %d sessions have come", MIN_SESSIONS)
        service.status.unready = f"waiting for a baseline: {baseline.sessions:,} of {MIN_SESSIONS:,} sessions"
        service.listen(None, listen_by_default, hub_folder=folder)
        _gather(baseline, feed, service.status)
        service.status.unready = "building this site's model"
        while not service.status.stop.is_set() and not baseline.build(Hub.TICK_SECONDS):
            pass
    return baseline


def _gather(baseline: Baseline, feed: Feed, status: Status) -> None:
    """Past the minimum it takes what is already waiting too, since more makes a better model."""
    deadline, fault = math.inf, ""
    for batch in feed:
        if not isinstance(batch, Idle):
            baseline.receive(list(offer(batch, 0)))
            fault = f" (rejected {batch.rejected[0]})" if batch.rejected else fault
        status.unready = f"waiting for a baseline: {baseline.sessions:,} of {MIN_SESSIONS:,} sessions{fault}"
        if isinstance(batch, Idle) and batch.cause:
            status.unready += f"; {batch.cause}"
        if baseline.sessions >= MIN_SESSIONS:
            deadline = min(deadline, time.monotonic() + _READ_ON_SECONDS)
            if isinstance(batch, Idle) or baseline.spans_a_day or baseline.sessions >= KEPT_SESSIONS:
                return
        if status.stop.is_set() or time.monotonic() > deadline:
            return
    if baseline.sessions < MIN_SESSIONS:
        raise InputError(
            f"the input ended after {baseline.sessions:,} sessions{fault}, and "
            f"building a model needs {MIN_SESSIONS:,}; give more logs, wait for more with --follow, "
            "or make a model from fewer with `detector train --baseline LOGS --model DIR`"
        )
