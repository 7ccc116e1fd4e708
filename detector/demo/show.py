"""The demo from its start to its end. It runs what `detector run` and `detector replay` run."""

import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import click

from detector.app.brokered import STREAMS_OF_ROLE, run_kafka
from detector.app.embedded import run_files
from detector.app.rehearsal import rehearse_scoring
from detector.app.service import Service
from detector.app.settings import FileRun, KafkaRun, RunSettings
from detector.demo import board
from detector.demo.feed import SIMULATED_RATE, SimulatedSensor
from detector.learning.policy import LearningPolicy
from detector.learning.trainer import Trainer
from detector.models.model import Model
from detector.stream.loop import Status
from detector.training.baseline import THRESHOLD
from detector.training.presets import DEFAULT
from detector.training.train import train
from producers.core.batch import Batch
from producers.kafka.admin import admin_client, ensure_topics
from producers.kafka.client import connect
from producers.kafka.settings import KafkaSettings
from producers.reader import Reader
from producers.replay.sender import Replay
from producers.simulator import conn_log, simulate

_TRAINING_SECONDS, _TRAINING_SESSIONS = 1200, 4000
_RECIPE = replace(DEFAULT, threshold=THRESHOLD)
_LEARNING = LearningPolicy(label_budget=0.02, label_delay=200, retrain_seconds=5, retrain_sessions=5000)
_STREAMS = STREAMS_OF_ROLE["all"]

say = partial(click.echo, err=True)


@dataclass(frozen=True)
class Demo:
    seconds: float
    seed: int
    kafka: KafkaSettings | None
    listen: tuple[str, int] | None
    lingers: bool
    """Whether the console stays up after the traffic has ended."""

    def run(self, status: Status) -> None:
        say("This traffic is simulated. It shows the detector at work, and proves nothing about its accuracy.")
        with tempfile.TemporaryDirectory(prefix="detector-demo-") as name, Service(RunSettings(), status) as service:
            folder, log = Path(name), Path(name, "conn.log")
            with closing(Trainer()) as other_core:
                other_core.submit(rehearse_scoring)
                model = self._train(folder / "training.log")
            sensor = SimulatedSensor(log, self.seconds, self.seed + 1)
            settings = RunSettings(
                state=folder / "state", learning=replace(_LEARNING, seed=self.seed), listen=self.listen
            )
            kafka = self.kafka and service.enter_context(_topics_of_our_own(self.kafka))
            service.beside("sensor", partial(self._play, sensor, status))
            service.beside("board", partial(self._present, sensor, status))
            if kafka:
                service.beside("replay", partial(_replay, log, kafka, status))
                run_kafka(model, kafka, KafkaRun(group=kafka.prefix), settings, status)
            else:
                run_files(model, FileRun((log,), folder / "verdicts", follow=True), settings, status)

    def _train(self, log: Path) -> Model:
        say("Training on simulated sessions. The first run also compiles the kernels, which later runs reuse.")
        log.write_bytes(conn_log(simulate(_TRAINING_SECONDS, self.seed, rate=SIMULATED_RATE, shift=False)))
        sessions = Batch.concat(list(Reader([log]).batches()))
        return train(sessions.take(slice(None, None, len(sessions) // _TRAINING_SESSIONS)), _RECIPE, self.seed)

    def _play(self, sensor: SimulatedSensor, status: Status) -> None:
        while status.unready and not status.stop.wait(0.05):
            pass
        sensor.write(status.stop)
        while (self.lingers or status.sessions < sensor.sessions) and not status.stop.wait(0.05):
            pass
        status.stop.set()

    def _present(self, sensor: SimulatedSensor, status: Status) -> None:
        while not status.sessions:
            if status.stop.wait(0.05):
                return
        say("Midway the traffic shifts: a harmless new program looks like a scanner, until labels teach otherwise.")
        say(f"The console is at {status.url}")
        if sys.stdin.isatty() and sys.stdout.isatty() and status.url:
            threading.Thread(target=_open_in_a_window, args=(status.url,), daemon=True).start()
        board.show(sensor, status.stop)


def _open_in_a_window(url: str) -> None:
    """With no display, `webbrowser` would take over this terminal with a text browser."""
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        webbrowser.open(url)


@contextmanager
def _topics_of_our_own(given: KafkaSettings) -> Iterator[KafkaSettings]:
    """So that simulated sessions never mix with real ones. They are deleted at the end."""
    kafka = replace(given, prefix=f"{given.prefix}-demo-{uuid4().hex[:6]}", renamed={})
    ensure_topics(kafka, _STREAMS)
    try:
        yield kafka
    finally:
        with admin_client(kafka) as admin:
            admin.delete_topics(list(map(kafka.topic, _STREAMS)), raise_errors=False)


def _replay(log: Path, kafka: KafkaSettings, status: Status) -> None:
    with closing(connect(kafka).producer()) as producer, closing(Reader([log], follow=True)) as reader:
        Replay(reader, producer, kafka.topic("sessions"), lambda _: None, stop=status.stop).run()
