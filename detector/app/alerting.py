"""Taking incidents out of the hub: to incidents.jsonl or their topic, and to syslog and a webhook."""

import logging
import os
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import orjson

from detector.app.service import HUB_TICK_SECONDS, Service
from detector.database import Database
from detector.incidents.outbox import Courier, Receiver
from detector.incidents.receivers import receivers_of
from detector.incidents.tracker import Incidents
from producers.errors import DetectorError
from producers.kafka.client import Producer

log = logging.getLogger(__name__)

_PARTING_SECONDS = 5


class IncidentFile:
    """Each event exactly once: what lies past the length noted with the last delivery is cut off and written again."""

    name, at_once = "file", 1000

    def __init__(self, path: Path, database: Database) -> None:
        self._path, self._database = path, database
        self.delivered, self._length = database.setting(path.name, [0, None])
        self.send([], self.delivered)

    def send(self, events: Sequence[bytes], last_number: int) -> None:
        try:
            with self._path.open("ab") as file:
                if self._length is None or file.tell() < self._length:  # it is new to us, or was rotated
                    self._note(self.delivered, file.tell())
                file.truncate(self._length)
                file.writelines(event + b"\n" for event in events)
                file.flush()
                os.fsync(file.fileno())
                self._note(last_number, os.fstat(file.fileno()).st_size)
        except OSError as error:
            raise DetectorError(f"cannot write {self._path}: {error.strerror}; run again to resume") from error

    def _note(self, delivered: int, length: int) -> None:
        self._database.set(self._path.name, [delivered, length])
        self.delivered, self._length = delivered, length


class IncidentTopic:
    """Keyed by the incident's id, so that its events stay in order."""

    name, at_once = "topic", 1000

    def __init__(self, producer: Producer, topic: str) -> None:
        self._producer, self._topic = producer, topic

    def send(self, events: Sequence[bytes], last_number: int) -> None:
        self._producer.send(self._topic, events, [orjson.loads(event)["event"]["id"].encode() for event in events])
        self._producer.flush()


def start_incidents(service: Service, folder: Path, output: Path | IncidentTopic) -> Incidents:
    """Each receiver gets a thread, so that none waits for another."""
    alerts = service.settings.alerts
    incidents = service.enter_context(closing(Incidents(folder, alerts.allowlist)))
    receivers: list[Receiver] = receivers_of(alerts)
    couriers = [Courier(incidents.outbox, receiver) for receiver in receivers]
    if isinstance(output, Path):
        file = IncidentFile(output, incidents.database)
        couriers.append(Courier(incidents.outbox, file, file.delivered))
    else:
        couriers.append(Courier(incidents.outbox, output))
    for courier in couriers:
        service.callback(_deliver_the_rest, courier)
        service.repeat(courier.receiver.name, partial(_deliver, courier, 1), HUB_TICK_SECONDS)
    return incidents


def _deliver(courier: Courier, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while courier.step(time.monotonic()) and time.monotonic() < deadline:
        pass


def _deliver_the_rest(courier: Courier) -> None:
    _deliver(courier, _PARTING_SECONDS)
    if courier.backlog:
        log.warning(
            "the %s has yet to get %d incident events; the next run sends them", courier.receiver.name, courier.backlog
        )
