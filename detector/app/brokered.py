"""`detector run` over Kafka: a worker, the hub, or both."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

from detector.app.alerting import IncidentTopic, start_incidents
from detector.app.cold_start import open_baseline, topic_feed
from detector.app.service import Service
from detector.app.settings import KafkaRun, RunSettings
from detector.hub.bridge import HubBridge
from detector.hub.hub import HUB_STREAMS, Hub
from detector.hub.links import HubLink
from detector.models.model import VERDICTS, Model
from detector.stream.kafka import KafkaSink, KafkaSource
from detector.stream.loop import Loop, Status
from detector.stream.model_topic import ModelFollower, ModelPublisher
from detector.stream.ports import Sink
from detector.stream.worker import Worker
from producers.core.durable import InUseError, default_state_root, load_state, locked, save_state
from producers.core.places import identity
from producers.core.schemas.flow import FLOW
from producers.errors import InputError
from producers.kafka.admin import end_offsets, ensure_topics
from producers.kafka.client import Producer, connect
from producers.kafka.settings import KafkaSettings
from producers.kafka.watch import LOOK_SECONDS, Watch

log = logging.getLogger(__name__)

WORKER_STREAMS = ("sessions", *VERDICTS, "rejected", "review", "reports", "models")
STREAMS_OF_ROLE = {
    "worker": WORKER_STREAMS,
    "hub": (*HUB_STREAMS, "models", "incidents"),
    "all": (*WORKER_STREAMS, "labels", "incidents"),
}


def run_kafka(model: Model | None, kafka: KafkaSettings, run: KafkaRun, settings: RunSettings, status: Status) -> None:
    """Blocks until `status.stop` is set or `stop_after` is reached, and commits before it returns."""
    if settings.learning.wait_for_fit and run.role != "all":
        raise InputError("--wait-for-fit needs worker and hub in one process; leave out --role")
    with _KafkaService(model, kafka, run, settings, status) as service:
        service.run()


class _KafkaService(Service):
    def __init__(
        self, model: Model | None, kafka: KafkaSettings, run: KafkaRun, settings: RunSettings, status: Status
    ) -> None:
        super().__init__(settings, status)
        self._trained, self._kafka, self._run = model, kafka, run
        self._schema = model.base.schema if model else FLOW
        self._lockstep = settings.learning.enabled and settings.learning.wait_for_fit

    def run(self) -> None:
        folder, has_hub = self._hold_state()
        self._client = connect(self._kafka)
        streams = [each for each in STREAMS_OF_ROLE[self._run.role] if each != "incidents" or self._schema is FLOW]
        self._partitions = ensure_topics(self._kafka, streams if self._trained else {*streams, "sessions"})
        self.repeat("watch", Watch(self._kafka, self._partitions).look, LOOK_SECONDS)
        hub = self._start_hub(folder) if has_hub else None
        if self.status.stop.is_set():
            return
        self.listen(hub, by_default=True)
        if self._run.role == "hub":
            self.status.unready = None
            self.status.stop.wait()
        elif serving := (lambda: hub.serving) if hub else self._follow_hub():
            self._work(folder, hub, serving)

    def _hold_state(self) -> tuple[Path, bool]:
        """Our folder, and whether we run the hub. Without --state, processes on one machine each find their own."""
        role = self._run.role
        if self.settings.state:
            return self.enter_context(locked(self.settings.state)), role != "worker"
        deployment = identity(self._kafka.bootstrap, self._kafka.topic("sessions"), self._run.group, self._schema.name)
        root = default_state_root() / deployment
        log.info("keeping state under %s", root)
        if role != "worker":
            try:
                return self.enter_context(locked(root / "hub")), True
            except InUseError:
                if role == "hub" or self._lockstep:
                    raise
                log.info("another process on this machine is the hub, so this one is a worker")
        for number in count():
            try:
                return self.enter_context(locked(root / f"worker-{number}")), False
            except InUseError:
                continue
        raise AssertionError

    def _start_hub(self, folder: Path) -> Hub | None:
        """None if it is told to stop before it has a model."""
        baseline = incidents = None
        if not self._trained:
            with closing(topic_feed(self._client, self._partitions["sessions"])) as feed:
                baseline = open_baseline(self, folder, feed, listen_by_default=True)
        if not (model := baseline.model if baseline else self._trained):
            return None
        if self._schema is FLOW:
            incidents = start_incidents(self, folder, IncidentTopic(self._producer(), self._kafka.topic("incidents")))
        hub = self.enter_context(closing(Hub(model, folder, self.settings.learning, time.time(), incidents, baseline)))
        follower = self._read_models(lambda _: False)
        follower.close()
        publisher = ModelPublisher(self._producer(), self._kafka.topic("models"), set(follower.chunks))
        bridge = HubBridge(hub, self._client, self._partitions, self._run.group, publisher, self._lockstep)
        self.repeat("hub", self.enter_context(closing(bridge)).step)
        return hub

    def _follow_hub(self) -> Callable[[], Model] | None:
        """With no model of our own, wait for the hub's before joining the group. None if told to stop first."""
        if (trained := self._trained) and not self.settings.learning.enabled:
            return lambda: trained
        follower = self.enter_context(closing(self._read_models(self._is_ours)))
        if not trained and not follower.model:
            self.status.unready = "waiting for the hub to build this site's model"
            log.info("there is no --model, so this worker is %s", self.status.unready)
            while not follower.model and not self.status.stop.is_set():
                follower.poll(0.1)
        if not (first := follower.model or trained):
            return None
        if self.settings.learning.enabled:
            self.repeat("models", partial(follower.poll, 0.1))
        return lambda: follower.model or first

    def _is_ours(self, model: Model) -> bool:
        if self._trained:
            ours, wanted = model.base.id == self._trained.base.id, f"this worker's model is {self._trained.base.id}"
        else:
            ours, wanted = model.base.schema is FLOW, "it is not for sensor logs; give this worker the same --model"
        if not ours:
            log.warning("not taking %s from the hub, since %s", model.name, wanted)
        return ours

    def _producer(self) -> Producer:
        return self.enter_context(closing(self._client.producer()))

    def _read_models(self, acceptable: Callable[[Model], bool]) -> ModelFollower:
        partition, *others = self._partitions["models"]
        if others:
            raise InputError(f"the topic {partition[0]} must have one partition, so that its order is kept")
        follower = ModelFollower(self._client.reader([partition], None), acceptable)
        follower.catch_up(end_offsets(self._kafka, [partition])[partition], self.status.stop.is_set)
        return follower

    def _work(self, folder: Path, hub: Hub | None, serving: Callable[[], Model]) -> None:
        settings, saved = self.settings, folder / "worker.json"
        sink: Sink = KafkaSink(self._producer(), self._kafka, self._run.pack)
        lockstep = None
        if hub and self._lockstep:
            sink, lockstep = HubLink(sink, hub), hub.tick
        worker = Worker(serving(), sink, settings.learning, settings.slim, load_state(saved), time.time())
        source = KafkaSource(
            self._client, self._partitions["sessions"], self._run.group, self._schema, partial(save_state, saved)
        )
        self.callback(source.close)
        loop = Loop(source, sink, worker, serving, self.status, settings.stop_after, lockstep)
        source.before_release = loop.commit
        log.info("scoring %s with model %s", self._kafka.topic("sessions"), worker.model.name)
        loop.run()
        if self.status.rejected and not self.status.sessions and not self.status.stop.is_set():
            raise self.status.nothing_usable()
