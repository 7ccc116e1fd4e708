"""`detector run` over files: worker and hub in one process, with no broker."""

import logging
import time
from contextlib import closing
from typing import NamedTuple

from detector.app.alerting import start_incidents
from detector.app.cold_start import open_baseline
from detector.app.service import HUB_TICK_SECONDS, Service
from detector.app.settings import FileRun, RunSettings
from detector.hub.hub import Hub
from detector.hub.links import HubLink
from detector.learning.generations import Generation
from detector.models.model import Model
from detector.stream.files import FileSource
from detector.stream.loop import Loop, Observer, Status
from detector.stream.output_folder import OutputFolder
from detector.stream.worker import Worker
from producers.core.durable import locked
from producers.core.schemas.flow import FLOW
from producers.reader import Reader

log = logging.getLogger(__name__)


class History(NamedTuple):
    """What learning did."""

    labels_used: int
    generations: list[Generation]
    """Oldest first. The evidence of each holds the `sessions` that had been scored when its fit began."""
    drift_alarms: list[int]


def run_files(
    model: Model | None, files: FileRun, settings: RunSettings, status: Status, observe: Observer | None = None
) -> History:
    """Blocks until the files end or `status.stop` is set. Run again, it carries on where it stopped.

    With no `model`, it builds the site's own from the first of the input.
    """
    policy = settings.learning
    with Service(settings, status) as service:
        writer = model.base.id if model else "the site's own"
        out = OutputFolder(files.out, writer, service, files.keep_verdicts, rotates=files.follow)
        reader = Reader(files.paths, files.format, 1, out.saved.get("position"), files.follow, files.out / ".windows")
        source = FileSource(service.enter_context(closing(reader)), out)
        state = settings.state or files.out / ".state"
        folder = state if state.resolve() == files.out.resolve() else service.enter_context(locked(state))
        baseline = None if model else open_baseline(service, folder, source.hold(), files.follow)
        if not (model := baseline.model if baseline else model):
            source.commit(out.saved.get("worker"))
            return History(0, [], [])
        source.check_schema = model.base.check_schema

        incidents = None
        if model.base.schema is FLOW and files.keep_verdicts:  # they count this folder's verdicts, so they stay with it
            incidents = start_incidents(service, files.out / ".state", files.out / "incidents.jsonl")
        hub = service.enter_context(closing(Hub(model, folder, policy, time.time(), incidents, baseline)))
        service.listen(hub, by_default=files.follow)
        lockstep = hub.tick if policy.enabled and policy.wait_for_fit else None
        service.repeat("hub", lambda: (hub.tend if lockstep else hub.tick)(time.time()), HUB_TICK_SECONDS)

        sink = HubLink(out, hub)
        worker = Worker(hub.serving, sink, policy, settings.slim, out.saved.get("worker"), time.time())
        Loop(source, sink, worker, lambda: hub.serving, status, settings.stop_after, lockstep, observe).run()
        if incidents and source.finished:
            incidents.finish(time.time())
        with hub.learner() as learner:
            history = History(learner.labels.sequence, learner.generations.history()[::-1], learner.drift_alarms)
    if source.finished and not status.sessions and not out.had_verdicts:
        raise status.nothing_usable()
    if source.finished and not status.sessions + status.rejected:
        log.info("%s already holds the verdicts of this input", files.out)
    return history
