"""Taking incidents out of the hub: to incidents.jsonl or their topic, and to the receivers."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from detector.app.incident_file import IncidentFile
from detector.app.service import HUB_TICK_SECONDS, Service
from detector.incidents.delivery import Delivery
from detector.incidents.receivers import receivers_of
from detector.incidents.tracker import Incidents
from detector.stream.output_folder import OutputFolder

if TYPE_CHECKING:
    from producers.kafka.client import Producer  # a run over files has no use for a Kafka client

log = logging.getLogger(__name__)

_PARTING_SECONDS = 5


class IncidentTopic:
    """Keyed by the incident's id, so that its events stay in order."""

    name, at_once = "topic", 1000

    def __init__(self, producer: "Producer", topic: str) -> None:
        self._producer, self._topic = producer, topic

    def send(self, events: Sequence[bytes], last_number: int) -> None:
        self._producer.send(self._topic, events, [orjson.loads(event)["event"]["id"].encode() for event in events])
        self._producer.flush()


def start_incidents(service: Service, folder: Path, output: OutputFolder | IncidentTopic) -> Incidents:
    """Each receiver gets a thread, so that none waits for another."""
    alerts = service.settings.alerts
    incidents = service.enter_context(closing(Incidents(folder, alerts.allowlist)))
    receivers, deliveries = receivers_of(alerts, lambda: service.status.url), incidents.deliveries
    incidents.outbox.follow_renames({receiver.name: receiver.identity for receiver in receivers})
    deliveries += [Delivery(incidents.outbox, receiver) for receiver in receivers]
    if isinstance(output, OutputFolder):
        file = IncidentFile(output, incidents.outbox)
        deliveries.append(Delivery(incidents.outbox, file, file.delivered))
    else:
        deliveries.append(Delivery(incidents.outbox, output))
    for delivery in deliveries:
        service.callback(_deliver_the_rest, delivery)
        service.repeat(delivery.destination.name, partial(_deliver, delivery, 1), HUB_TICK_SECONDS)
    return incidents


def _deliver(delivery: Delivery, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while delivery.step(time.monotonic()) and time.monotonic() < deadline:
        pass


def _deliver_the_rest(delivery: Delivery) -> None:
    _deliver(delivery, _PARTING_SECONDS)
    if backlog := delivery.backlog:
        name = delivery.destination.name
        log.warning("the %s has yet to get %d incident events; the next run sends them", name, backlog)
