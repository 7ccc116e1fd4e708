"""`detector run` over files: worker and hub in one process, with no broker."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple, Self

from detector.app.service import Service
from detector.app.settings import STATE_IN_OUT, FileRun, RunSettings
from detector.app.wiring import Ends, serve
from detector.hub.hub import Hub
from detector.hub.state import adopt_incidents
from detector.incidents.hosts import Host
from detector.incidents.incident import CLOSED, OPEN, Incident
from detector.incidents.store import Filter, IncidentStore
from detector.learning.generations import Generation
from detector.models.model import Model
from detector.outputs.retention import Retention
from detector.stream.files import FileSource
from detector.stream.loop import Observer, Status
from detector.stream.output_folder import OutputFolder
from detector.stream.ports import Feed
from producers.core.durable import locked
from producers.inputs.tables.files import format_for
from producers.reader import Reader

log = logging.getLogger(__name__)


class Worst(NamedTuple):
    """The few hosts and incidents that most deserve a look. Dismissed and silenced incidents are left out."""

    hosts: list[Host]
    host_count: int
    incidents: list[Incident]
    incident_count: int

    @classmethod
    def of(cls, store: IncidentStore, most: int = 5) -> Self:
        pages = [store.page(Filter(status), limit=most) for status in (OPEN, CLOSED)]
        incidents = [incident for page in pages for incident in page.incidents]
        incidents.sort(key=lambda each: (each.rank, each.finding.score), reverse=True)
        return cls(*store.hosts.page(limit=most), incidents[:most], sum(page.total for page in pages))


class History(NamedTuple):
    """What learning did, and what was found."""

    labels_used: int
    generations: list[Generation]
    """Oldest first. The evidence of each holds the `sessions` that had been scored when its fit began."""
    drift_alarms: list[int]
    worst: Worst | None = None


def run_files(
    model: Model | None, files: FileRun, settings: RunSettings, status: Status, observe: Observer | None = None
) -> History:
    """Blocks until the files end or `status.stop` is set. Run again, it carries on where it stopped.

    With no `model`, it builds the site's own from the first of the input.
    """
    with Service(settings, status) as service:
        transport = FileTransport(service, files, model)
        finished, history = False, History(0, [], [])
        if hub := serve(service, transport, model, observe):
            if (finished := transport.source.finished) and hub.incidents:
                hub.incidents.finish(time.time())
            with hub.learner() as learner:
                history = History(learner.labels.sequence, learner.generations.history()[::-1], learner.drift_alarms)
            history = history._replace(worst=Worst.of(hub.incidents.store) if hub.incidents else None)
    if finished and not status.sessions and not transport.out.had_verdicts:
        raise status.nothing_usable()
    if finished and not status.sessions + status.rejected:
        log.info("%s already holds the verdicts of this input", files.out)
    return history


class FileTransport:
    runs_hub = runs_worker = True

    def __init__(self, service: Service, files: FileRun, model: Model | None) -> None:
        self._files, self.endless = files, files.follow
        retention = files.keep or (Retention() if files.follow else None)
        self.out = OutputFolder(files.out, service, files.keep_verdicts, retention)
        service.verdict_folder = files.out
        self.state = files.state_folder(service.settings)
        if self.state.resolve() != files.out.resolve():
            service.enter_context(locked(self.state))
        adopt_incidents(files.out / STATE_IN_OUT, self.state)
        position, history = self.out.saved.get("position"), files.out / ".windows"
        format = format_for(model.base.schema if model else None, files.format)
        site = service.settings.site
        reader = Reader(files.paths, format, 1, position, files.follow, history, site, interface=files.interface)
        self.source = FileSource(service.enter_context(closing(reader)), self.out, files.paths)

    def baseline_feed(self) -> Feed:
        return self.source.hold()

    def incident_output(self) -> OutputFolder | None:
        return self.out if self._files.keep_verdicts else None

    def connect_hub(self, hub: Hub, linked: bool) -> bool:
        return False

    def follow_hub(self) -> Callable[[], Model] | None:
        return None

    def open_ends(self, model: Model) -> Ends:
        self.source.check_schema = model.base.check_schema
        return Ends(self.source, self.out, self.out.saved.get("worker"))
