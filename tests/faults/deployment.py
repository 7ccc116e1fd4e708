"""A replay, workers and a hub as real processes on a broker of their own, and the faults that we do to them."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count, cycle
from pathlib import Path

from detector.cli.hub_client import HubClient
from producers.errors import DetectorError
from producers.kafka.admin import admin_client, end_offsets, ensure_topics
from producers.kafka.client import connect
from producers.kafka.consumer import SESSION_TIMEOUT_MS
from producers.kafka.settings import CLIENTS, KafkaSettings
from tests.made_up import as_rows, kyoto_sessions
from tests.support import Broker, Process, wait_until

KILLS = ("kill_worker", "kill_hub", "kill_trainer", "kill_replay", "kill_broker")
FAULTS = (*KILLS, "pause_worker", "add_worker", "stop_worker")
RECOVERY_SECONDS = 120
SESSIONS = kyoto_sessions(2000, seed=1, shifted=True)


def write_marked(path, records):
    """Made-up sessions, one in a thousand bad, each with its number where the verifier looks for it."""
    rows = as_rows([session | {"ids_detection": "#%d#"} for session in SESSIONS]).splitlines(keepends=True)
    with path.open("w") as file:
        for number, row in zip(range(records), cycle(rows)):
            file.write((row if number % 1000 != 999 else "bad #%d#\n") % number)


class Deployment(ExitStack):
    """What is killed is started again, as a supervisor would. A process that ends by itself is a failure."""

    def __init__(self, folder, model, records, rate, seed):
        super().__init__()
        self.folder, self.model, self.rate, self.draw = folder, model, rate, random.Random(seed)
        self.input, self.labels = folder / "input", folder / "labels.jsonl"
        self.clients, self.names, self.labelling = cycle(CLIENTS), count(), threading.Event()
        write_marked(self.input, records)

    def start(self):
        self.broker = self.enter_context(Broker())
        self.kafka = KafkaSettings(self.broker.address)
        self.partitions = ensure_topics(self.kafka, ["sessions", "labels"])["sessions"]
        self.hub, self.workers = self._start_service("hub", "hub"), {}
        self.add_worker()
        self.add_worker()
        self.replay = self._start_replay("--rate", self.rate)
        self.labelling.set()
        self.labeller = threading.Thread(target=self._give_labels, daemon=True)
        self.labeller.start()
        self.callback(self.labelling.clear)
        self.await_progress()

    def suffer(self, *faults):
        """All at once. Returns the seconds from then until everything has caught up."""
        time.sleep(self.draw.random())
        began = time.monotonic()
        with ThreadPoolExecutor(len(faults)) as pool:
            list(pool.map(lambda fault: getattr(self, fault)(), faults))
        self.await_progress()
        return time.monotonic() - began

    def kill_worker(self):
        name = self.draw.choice(list(self.workers))
        self._kill(self.workers[name])
        self.workers[name] = self._start_service("worker", name)

    def kill_hub(self):
        self._kill(self.hub)
        self.hub = self._start_service("hub", "hub")

    def kill_trainer(self):
        def fits():
            return sum(self.hub.metric(f'detector_retrains_total{{outcome="{each}"}}') for each in ("promoted", "kept"))

        os.kill(wait_until(lambda: trainer_of(self.hub), RECOVERY_SECONDS, "a trainer"), signal.SIGKILL)
        before = fits() + 1  # one may have been on its way back
        wait_until(lambda: fits() > before, 2 * RECOVERY_SECONDS, "a retrain")

    def kill_replay(self):
        self._kill(self.replay)
        self.replay = self._start_replay("--rate", self.rate)

    def kill_broker(self):
        self.broker.kill()
        self.broker.start()

    def pause_worker(self):
        worker = self.draw.choice(list(self.workers.values()))
        worker.popen.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_TIMEOUT_MS / 1000 + 2)
        worker.popen.send_signal(signal.SIGCONT)

    def add_worker(self):
        name = f"worker-{next(self.names)}"
        self.workers[name] = self._start_service("worker", name)

    def stop_worker(self):
        self.workers.pop(self.draw.choice(list(self.workers))).stop()

    def await_progress(self):
        """Until the replay has sent more, every partition is committed up to that, and the hub has stored a label."""
        before, labels = self._ends(), self.labels.stat().st_size if self.labels.exists() else 0
        ends = self._wait(lambda: (now := self._ends()) != before and now, "the replay to send more")
        self._wait(lambda: self._committed(ends), "the workers to catch up")
        self._wait(lambda: self.labels.stat().st_size > labels, "the hub to take a label")

    def finish(self):
        """Send the rest at full speed, stop everything cleanly, and return the verifier's counts."""
        self.labelling.clear()
        self.labeller.join()
        self.replay.stop()
        self._start_replay().finish(600)
        self.replay, ends = None, self._ends()
        self._wait(lambda: self._committed(ends), "the workers to finish", 600)
        last = json.loads(self.labels.read_text().splitlines()[-1])
        self._wait(lambda: self._hub_holds(last), "the hub to read the labels topic")
        for process in (*self.workers.values(), self.hub):
            process.stop()
        verifier = [sys.executable, Path(__file__).with_name("verifier.py")]
        arguments = [self.broker.address, self.input, self.labels, self.folder / "hub"]
        return json.loads(subprocess.run([*verifier, *arguments], stdout=subprocess.PIPE, check=True).stdout)

    def _start_service(self, role, name):
        options = ("--role", role, "--state", self.folder / name, "--listen", "127.0.0.1:0", "--retrain-seconds", 2)
        process = self._start("run", "--model", self.model, "--pack", *options)
        wait_until(lambda: _ready(process), RECOVERY_SECONDS, f"{name} to start")
        return process

    def _start_replay(self, *options):
        packing = self.draw.choice(["--pack", "--no-pack"]) if options else "--pack"
        return self._start("replay", self.input, "--state", self.folder / "replay", packing, *options)

    def _start(self, *arguments):
        return self.enter_context(
            Process(*arguments, "--bootstrap", self.broker.address, "--client", next(self.clients))
        )

    def _kill(self, process):
        process.popen.kill()
        process.popen.wait()

    def _wait(self, condition, what, seconds=RECOVERY_SECONDS):
        def checked():
            for process in filter(None, (self.hub, self.replay, *self.workers.values())):
                assert process.popen.poll() is None, process.log
            time.sleep(0.3)
            return condition()

        return wait_until(checked, seconds, what)

    def _ends(self):
        with suppress(DetectorError):
            return end_offsets(self.kafka, self.partitions)

    def _committed(self, ends):
        with suppress(DetectorError), admin_client(self.kafka) as admin:
            offsets = {tuple(each): at.offset for each, at in admin.list_group_offsets("detector")["detector"].items()}
            return all(offsets.get(partition, 0) >= end for partition, end in ends.items())

    def _hub_holds(self, label):
        with suppress(DetectorError):  # a bare id is refused until its session is there
            return HubClient(self.hub.url, None).call("/labels", [label])

    def _give_labels(self):
        """Through the hub's API and the topic in turn, noting each pair once it is acknowledged."""
        with closing(connect(self.kafka).producer()) as producer, self.labels.open("a", buffering=1) as noted:
            for number, session in enumerate(cycle(SESSIONS)):
                label = {"id": f"label-{number}", "label": "benign" if session["label"] > 0 else "malicious"}
                if number % 2:
                    producer.send(self.kafka.topic("labels"), [json.dumps(label | {"session": session}).encode()])
                    producer.flush()
                while not number % 2 and not self._hub_holds(label | {"session": session}):
                    time.sleep(0.2)
                print(json.dumps(label), file=noted)
                if number % 2 and not self.labelling.is_set():
                    return
                time.sleep(0.1)


def _ready(process):
    with suppress(OSError):
        return process.get("/readyz")


def trainer_of(hub):
    children = (
        pid for file in Path(f"/proc/{hub.popen.pid}/task").glob("*/children") for pid in file.read_text().split()
    )
    return next((int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()), None)
