"""How the parts make a running service. Files and Kafka differ only in their `Transport`."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from detector import metrics
from detector.app.alerting import IncidentTopic, start_incidents
from detector.app.cold_start import open_baseline
from detector.app.service import Service
from detector.hub.hub import Hub
from detector.hub.links import HubLink
from detector.hub.lockstep import Lockstep
from detector.models.model import Model
from detector.stream.loop import Loop, Observer
from detector.stream.output_folder import OutputFolder
from detector.stream.ports import Feed, Sink, Source
from detector.stream.worker import Worker
from producers.core.schemas.flow import FLOW

log = logging.getLogger(__name__)


class Ends(NamedTuple):
    """What a worker reads and writes."""

    source: Source
    sink: Sink
    saved: dict[str, Any] | None
    """The worker's state, as the source last committed it."""


class Transport(Protocol):
    """Where sessions come from, where verdicts and incidents go, and how workers and the hub reach each other."""

    state: Path
    """The folder that this process holds."""
    runs_hub: bool
    runs_worker: bool
    endless: bool
    """Whether the input may always bring more. A service on such an input listens by default."""

    def baseline_feed(self) -> Feed:
        """The first sessions, for a site that has no model. Every one of them is still scored afterwards."""

    def incident_output(self) -> OutputFolder | IncidentTopic | None:
        """None if no incidents are wanted."""

    def connect_hub(self, hub: Hub, linked: bool) -> bool:
        """Let other processes reach the hub. Returns whether the worker here reaches it that way too.

        If it must be `linked`, the worker here calls the hub directly.
        """

    def follow_hub(self) -> Callable[[], Model] | None:
        """The model that a hub in another process names. None if the service is told to stop before there is one."""

    def open_ends(self, model: Model) -> Ends: ...


def serve(service: Service, transport: Transport, model: Model | None, observe: Observer | None = None) -> Hub | None:
    """Blocks until the input ends or the service is told to stop. Returns the hub, if this process ran one."""
    settings, status = service.settings, service.status
    in_lockstep = settings.learning.enabled and settings.learning.wait_for_fit
    metrics.watch_disk("state", transport.state)
    hub, linked = None, False
    if transport.runs_hub:
        if not (hub := _start_hub(service, transport, model)):
            return None
        linked = not transport.connect_hub(hub, in_lockstep)
        service.repeat("hub", lambda: (hub.tick_incidents if in_lockstep else hub.tick)(time.time()), Hub.TICK_SECONDS)
    service.listen(hub, by_default=transport.endless)
    if not transport.runs_worker:
        status.unready = None
        status.stop.wait()
    elif serving := (lambda: hub.serving) if hub else transport.follow_hub():
        source, sink, saved = transport.open_ends(serving())
        lockstep = Lockstep(sink, hub) if hub and in_lockstep else None
        sink = lockstep or (HubLink(sink, hub) if hub and linked else sink)
        worker = Worker(serving(), sink, settings.learning, settings.slim, saved, time.time(), serving)
        loop = Loop(source, sink, worker, serving, status, settings.stop_after, lockstep, observe)
        service.repeat("watchdog", loop.notice_stall, 1)
        loop.run()
    return hub


def _start_hub(service: Service, transport: Transport, model: Model | None) -> Hub | None:
    """None if the service is told to stop before there is a model."""
    baseline = incidents = None
    if not model:
        with closing(transport.baseline_feed()) as feed:
            baseline = open_baseline(service, transport.state, feed, transport.endless)
        if not (model := baseline.model):
            return None
    if model.base.schema is FLOW and (output := transport.incident_output()):
        incidents = start_incidents(service, transport.state, output)
    hub = Hub(model, transport.state, service.settings.learning, time.time(), incidents, baseline)
    return service.enter_context(closing(hub))
