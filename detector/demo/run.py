"""Setting the demo up and taking it down. It runs what `detector train`, `run` and `replay` run."""

import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from uuid import uuid4

from detector import metrics
from detector.app.brokered import STREAMS_OF_ROLE, KafkaTransport
from detector.app.embedded import FileTransport
from detector.app.rehearsal import rehearse_scoring
from detector.app.service import Service
from detector.app.settings import FileRun, KafkaRun, RunSettings
from detector.app.wiring import Transport, serve
from detector.demo.sensor import DESKS, OfficeSensor
from detector.demo.story import Story
from detector.demo.terminal import heading, say
from detector.demo.watch import VerdictWatch
from detector.learning.outcomes import OUTCOMES
from detector.learning.policy import LearningPolicy
from detector.learning.trainer import Trainer
from detector.models.model import Model
from detector.stream.loop import Status
from detector.training.baseline import train_baseline
from detector.training.presets import DEFAULT
from producers.core.batch import Batch
from producers.kafka.admin import admin_client, ensure_topics
from producers.kafka.client import connect
from producers.kafka.settings import KafkaSettings
from producers.reader import Reader
from producers.replay.sender import Replay
from producers.site.settings import SiteSettings

_RECIPE = replace(DEFAULT, select=lambda examples, random: random.permutation(len(examples))[:5000])
"""A sample of the examples is enough for so small an office, and keeps the wait short."""
_STREAMS = STREAMS_OF_ROLE["all"]
_ANSWER_SECONDS = 15


class _StoppedError(Exception):
    """The demo was interrupted, or the detector has stopped."""


@dataclass(frozen=True)
class Demo:
    seconds: float
    seed: int
    kafka: KafkaSettings | None
    listen: tuple[str, int] | None
    attended: bool
    """Whether a person is at the terminal."""
    lingers: bool
    """Whether the console stays up after the traffic has ended."""
    interrupted: threading.Event
    status: Status = field(default_factory=Status)

    def run(self) -> dict[str, int]:
        """Returns how many sessions, verdicts, incidents, labels and retrains there were, and the last generation."""
        with (
            tempfile.TemporaryDirectory(prefix="detector-demo-") as name,
            Service(RunSettings(), self.status) as threads,
            suppress(_StoppedError),
        ):
            folder, site = Path(name), SiteSettings(sensor="office", model=Path(name))
            sensor = OfficeSensor(folder, self.seed)
            watch = VerdictWatch(model := self._train(sensor.baseline, folder))
            learning = LearningPolicy(retrain_seconds=1, seed=self.seed)
            settings = RunSettings(state=folder / "state", learning=learning, site=site, listen=self.listen)
            detector = Service(settings, self.status)
            if kafka := self.kafka and threads.enter_context(_topics_of_our_own(self.kafka)):
                threads.beside("replay", partial(_replay, sensor.log, site, kafka, self.status.stop))
            threads.beside("detector", partial(_detect, detector, sensor.log, kafka, model, watch))
            self._present(sensor, watch, detector)
        return {"sessions": self.status.sessions, **self.status.verdicts, **_progress()}

    def _train(self, log: Path, folder: Path) -> Model:
        """Leaves the office's history in the folder."""
        heading("1. An office")
        say(f"The detector reads one ordinary day of {DESKS} desks, with no labels, to learn what is normal here.")
        with closing(Trainer()) as other_core, closing(Reader([log])) as reader:
            other_core.submit(rehearse_scoring)  # after a fresh install, it compiles meanwhile
            sessions = Batch.concat(list(reader.batches()))
            self._pause(0)
            model = train_baseline(sessions, self.seed, _RECIPE)
            reader.site.save_history(folder)
        say(f"From {len(sessions):,} sessions it has built a model, and a history of who talks to whom.")
        return model

    def _present(self, sensor: OfficeSensor, watch: VerdictWatch, detector: Service) -> None:
        while self.status.unready or not ((hub := detector.hub) and hub.incidents and (url := self.status.url)):
            self._pause(0.05)
        if self.attended:
            threading.Thread(target=_open_in_a_window, args=(url,), daemon=True).start()
        answer_seconds = _ANSWER_SECONDS if self.attended else min(_ANSWER_SECONDS, self.seconds / 4)
        Story(sensor, watch, hub, hub.incidents, url, self._pause, self.seconds, answer_seconds).tell()
        if self.lingers:
            say(f"\nThe console stays at {url} until you press Ctrl-C.", indent=0)
            while True:
                self._pause(0.2)

    def _pause(self, seconds: float) -> None:
        if self.interrupted.wait(seconds) or self.status.stop.is_set():
            raise _StoppedError


def _detect(service: Service, log: Path, kafka: KafkaSettings | None, model: Model, watch: VerdictWatch) -> None:
    with service:
        transport: Transport
        if kafka:
            transport = KafkaTransport(service, kafka, KafkaRun(group=kafka.prefix), model)
        else:
            transport = FileTransport(service, FileRun((log,), log.with_name("verdicts"), follow=True), model)
        serve(service, transport, model, watch.observe)


def _replay(log: Path, site: SiteSettings, kafka: KafkaSettings, stop: threading.Event) -> None:
    with closing(connect(kafka).producer()) as producer, closing(Reader([log], follow=True, site=site)) as reader:
        Replay(reader, producer, kafka.topic("sessions"), lambda _: None, stop=stop).run()


@contextmanager
def _topics_of_our_own(given: KafkaSettings) -> Iterator[KafkaSettings]:
    """So that simulated sessions never mix with real ones. They are deleted at the end."""
    kafka = replace(given, prefix=f"{given.prefix}-demo-{uuid4().hex[:6]}", renamed={})
    ensure_topics(kafka, _STREAMS)
    say(f"The sessions go through Kafka, on the topics {kafka.prefix}.*")
    try:
        yield kafka
    finally:
        with admin_client(kafka) as admin:
            admin.delete_topics(list(map(kafka.topic, _STREAMS)), raise_errors=False)


def _open_in_a_window(url: str) -> None:
    """With no display, `webbrowser` would take over this terminal with a text browser."""
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        webbrowser.open(url)


def _progress() -> dict[str, int]:
    def read(name: str, **labels: str) -> int:
        return int(metrics.REGISTRY.get_sample_value(f"detector_{name}", labels) or 0)

    return {
        "incidents": read("incident_events_total", action="opened"),
        "labels": read("labels_total", source="person"),
        "retrains": sum(read("retrains_total", outcome=outcome) for outcome in OUTCOMES),
        "generation": read("model_generation"),
    }
