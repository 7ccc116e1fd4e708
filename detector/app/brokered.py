"""`detector run` over Kafka: a worker, the hub, or both."""

import logging
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

from detector.app.alerting import IncidentTopic
from detector.app.service import Service
from detector.app.settings import KafkaRun, RunSettings
from detector.app.wiring import Ends, serve
from detector.hub.bridge import HubBridge
from detector.hub.hub import HUB_STREAMS, Hub
from detector.models.model import VERDICTS, Model
from detector.stream.kafka import KafkaSink, KafkaSource
from detector.stream.loop import Status
from detector.stream.model_topic import ModelFollower, ModelPublisher
from detector.stream.ports import Feed
from detector.stream.topic_feed import topic_feed
from producers.core.durable import InUseError, default_state_root, load_state, locked, save_state
from producers.core.places import identity
from producers.core.schemas.flow import FLOW
from producers.errors import InputError
from producers.kafka.admin import end_offsets, ensure_topics, shorten_model_segments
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
    with Service(settings, status) as service:
        serve(service, KafkaTransport(service, kafka, run, model), model)
    if status.rejected and not status.sessions and not status.stop.is_set():
        raise status.nothing_usable()


class KafkaTransport:
    endless = True

    def __init__(self, service: Service, kafka: KafkaSettings, run: KafkaRun, model: Model | None) -> None:
        self._service, self._kafka, self._run, self._trained = service, kafka, run, model
        self._schema = model.base.schema if model else FLOW
        self.state, self.runs_hub = self._hold_state()
        self.runs_worker = run.role != "hub"
        self._client = connect(kafka, service.status.stalls)
        streams = [each for each in STREAMS_OF_ROLE[run.role] if each != "incidents" or self._schema is FLOW]
        self._partitions = ensure_topics(kafka, streams if model else {*streams, "sessions"})
        service.repeat("watch", Watch(kafka, self._partitions).look, LOOK_SECONDS)

    def baseline_feed(self) -> Feed:
        return topic_feed(self._client, self._partitions["sessions"])

    def incident_output(self) -> IncidentTopic:
        return IncidentTopic(self._producer(), self._kafka.topic("incidents"))

    def connect_hub(self, hub: Hub, linked: bool) -> bool:
        shorten_model_segments(self._kafka)
        follower = self._read_models(lambda _: False)
        follower.close()
        publisher = ModelPublisher(self._producer(), self._kafka.topic("models"), set(follower.chunks))
        streams = ("labels",) if linked else HUB_STREAMS
        bridge = HubBridge(hub, self._client, self._partitions, self._run.group, publisher, streams)
        self._service.repeat("bridge", self._service.enter_context(closing(bridge)).step)
        return not linked

    def follow_hub(self) -> Callable[[], Model] | None:
        """With no model of our own, wait for the hub's before joining the group."""
        status, policy = self._service.status, self._service.settings.learning
        changes = policy.enabled or policy.ambiguous_share
        if (trained := self._trained) and not changes:
            return lambda: trained
        follower = self._service.enter_context(closing(self._read_models(self._is_ours)))
        if not trained and not follower.model:
            status.unready = "waiting for the hub to build this site's model"
            log.info("there is no --model, so this worker is %s", status.unready)
            while not follower.model and not status.stop.is_set():
                follower.poll(0.1)
        if not (first := follower.model or trained):
            return None
        if changes:
            self._service.repeat("models", partial(follower.poll, 0.1))
        return lambda: follower.model or first

    def open_ends(self, model: Model) -> Ends:
        saved, sink = self.state / "worker.json", KafkaSink(self._producer(), self._kafka, self._run.pack)
        source = KafkaSource(
            self._client, self._partitions["sessions"], self._run.group, self._schema, partial(save_state, saved)
        )
        self._service.callback(source.close)
        log.info("scoring %s with model %s", self._kafka.topic("sessions"), model.name)
        return Ends(source, sink, load_state(saved))

    def _hold_state(self) -> tuple[Path, bool]:
        """Our folder, and whether we run the hub. Without --state, processes on one machine each find their own."""
        role, settings = self._run.role, self._service.settings
        if settings.state:
            return self._service.enter_context(locked(settings.state)), role != "worker"
        deployment = identity(self._kafka.bootstrap, self._kafka.topic("sessions"), self._run.group, self._schema.name)
        root = default_state_root() / deployment
        log.info("keeping state under %s", root)
        if role != "worker":
            try:
                return self._service.enter_context(locked(root / "hub")), True
            except InUseError:
                if role == "hub" or settings.learning.wait_for_fit:
                    raise
                log.info("another process on this machine is the hub, so this one is a worker")
        for number in count():
            try:
                return self._service.enter_context(locked(root / f"worker-{number}")), False
            except InUseError:
                continue
        raise AssertionError

    def _is_ours(self, model: Model) -> bool:
        if self._trained:
            ours, wanted = model.base.id == self._trained.base.id, f"this worker's model is {self._trained.base.id}"
        else:
            ours, wanted = model.base.schema is FLOW, "it is not for sensor logs; give this worker the same --model"
        if not ours:
            log.warning("not taking %s from the hub, since %s", model.name, wanted)
        return ours

    def _producer(self) -> Producer:
        return self._service.enter_context(closing(self._client.producer()))

    def _read_models(self, acceptable: Callable[[Model], bool]) -> ModelFollower:
        partition, *others = self._partitions["models"]
        if others:
            raise InputError(f"the topic {partition[0]} must have one partition, so that its order is kept")
        follower = ModelFollower(self._client.reader([partition], None), acceptable)
        follower.catch_up(end_offsets(self._kafka, [partition])[partition], self._service.status.stop.is_set)
        return follower
