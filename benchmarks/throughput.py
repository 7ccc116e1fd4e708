"""Kafka to Kafka on one core, beside the best pipelines of stock parts. Redraws docs/throughput.svg.

It takes about four minutes. Name `cost_of_learning` or `two_workers` to measure those in its place.

The models are trained on January, and the topics hold February's 20,000 sessions over and over. Nothing in the
worker remembers a row, and 20,000 rows are far beyond the 64 KB that LZ4 looks back.
"""

import os
import signal
import sys
import time
from contextlib import ExitStack
from functools import partial
from statistics import median
from uuid import uuid4

from benchmarks.chart import bar_chart
from benchmarks.common import FEBRUARY, JANUARY, print_head, print_row, scratch, sessions, trained
from benchmarks.cores import OTHERS, TIMED, broker_aside, interleaved, on, per_second, ratio, thousands, timed_json
from benchmarks.peers import QUIX
from benchmarks.peers.export import export
from detector.models.storage import load_model
from tests.support import DATA, ROOT, Process, detector, wait_until

SINGLES, SLOW_SINGLES, PACKED = 800_000, 60_000, 3_000_000
TUNED, STOCK = "tuned: confluent-kafka, our members in ONNX", "stock: kafka-python, scikit-learn"
YARDSTICK = "yardstick"
"""A further pipeline to compare with, if BENCH_YARDSTICK names its script."""


def load(broker, topic, count, *options):
    passes = count // len(sessions(FEBRUARY))
    where = "--bootstrap", broker, "--topic", f"sessions={topic}", "--state", scratch()
    detector("replay", DATA / FEBRUARY, "--loop", passes, *where, *options)


def run_options(broker, topic, group=None):
    """A new deployment on a topic that is already there."""
    name = uuid4().hex[:8]
    where = "--bootstrap", broker, "--prefix", name, "--topic", f"sessions={topic}", "--group", group or name
    return "run", *where, "--model", trained(*JANUARY), "--state", scratch(), "--listen", "127.0.0.1:0"


def ours(broker, topic, count, *options):
    return lambda: per_second(*run_options(broker, topic), "--stop-after", count, *options)


def peer(*arguments, packages=""):
    path = os.pathsep.join(filter(None, (str(packages), os.environ.get("PYTHONPATH"))))
    return lambda: timed_json("env", f"PYTHONPATH={path}", sys.executable, *arguments)["per_second"]


def side_by_side(broker):
    """No peer learns, so neither do we here."""
    members = export(load_model(trained(*JANUARY)), sessions(*JANUARY), scratch())
    fitted_on, python = (broker, "singles", members), ("--client", "kafka-python")
    pipeline = partial(peer, "-m", "benchmarks.peers.pipelines")
    packed = partial(ours, broker, "packed", PACKED, "--no-learn", "--pack")
    quix = peer("-m", "benchmarks.peers.quix", *fitted_on, SLOW_SINGLES, packages=QUIX)
    paths = {
        STOCK: (pipeline("stock", *fitted_on, SLOW_SINGLES), None),
        "detector, kafka-python": (ours(broker, "singles", SINGLES // 2, "--no-learn", *python), STOCK),
        "Quix Streams, ONNX Runtime": (quix, TUNED),
        "pass-through, no scoring": (peer("-m", "benchmarks.peers.pass_through", broker, "singles", SINGLES), TUNED),
        "detector": (ours(broker, "singles", SINGLES, "--no-learn"), TUNED),
        TUNED: (pipeline("tuned", *fitted_on, SINGLES * 3 // 8), None),
        "detector, packed, kafka-python": (packed(*python), TUNED),
        "detector, packed and slim": (packed("--slim"), TUNED),
        "detector, packed": (packed(), TUNED),
    }
    if not QUIX.is_dir():
        del paths["Quix Streams, ONNX Runtime"]
    if script := os.environ.get("BENCH_YARDSTICK"):
        paths[YARDSTICK] = peer(script, "tuned", broker, "singles", DATA / JANUARY[0], SINGLES * 3 // 8), TUNED
    rates = interleaved({name: measure for name, (measure, _) in paths.items()})
    print_head("Pipeline", "Sessions/s", "Ratio", "To the yardstick")
    for name, (_, rival) in paths.items():
        beside = f"{ratio(rates[name], rates[rival])} {rival[:5]}" if rival else ""
        print_row(name, thousands(rates[name]), beside, ratio(rates[name], rates[YARDSTICK]) if script else "")
    medians = {name: median(each) for name, each in rates.items() if name != YARDSTICK}
    (ROOT / "docs/throughput.svg").write_text(bar_chart("Sessions a second on one core", medians, "detector"))


def cost_of_learning(broker):
    print_head("Messages", "--no-learn, sessions/s", "A worker that learns", "With the hub and trainer on its core")
    for name, *form in (("One session each", "singles", SINGLES), ("Packed", "packed", PACKED, "--pack")):
        runs = ("--role", "worker", "--no-learn"), ("--role", "worker"), ("--role", "all")
        frozen, *learning = interleaved({each: ours(broker, *form, *each) for each in runs}).values()
        print_row(name, thousands(frozen), *(ratio(each, frozen) for each in learning))


def together(broker, cores):
    """Workers that are paused while their topic fills, and then timed until it is empty."""
    topic = uuid4().hex[:8]
    with ExitStack() as running:
        workers = [
            running.enter_context(
                Process(*run_options(broker, topic, topic), "--role", "worker", "--pack", launcher=on(core))
            )
            for core in cores
        ]

        def scored():
            return [worker.metric("detector_sessions_total") for worker in workers]

        wait_until(lambda: load(broker, topic, 100_000) or all(scored()))
        time.sleep(1)
        before = sum(scored())
        for worker in workers:
            worker.popen.send_signal(signal.SIGSTOP)
        load(broker, topic, PACKED)
        began = time.perf_counter()
        for worker in workers:
            worker.popen.send_signal(signal.SIGCONT)
        wait_until(lambda: sum(scored()) - before >= PACKED)
        return PACKED / (time.perf_counter() - began)


def two_workers(broker):
    rates = interleaved({1: lambda: together(broker, [TIMED]), 2: lambda: together(broker, [TIMED, OTHERS])})
    print_head("One worker, packed", "Two, the second on the broker's core", "Ratio")
    print_row(thousands(rates[1]), thousands(rates[2]), ratio(rates[2], rates[1]))


def main(*names):
    with broker_aside() as broker:
        load(broker, "singles", SINGLES, "--no-pack")
        load(broker, "packed", PACKED)
        for measure in (side_by_side, cost_of_learning, two_workers):
            if measure.__name__ in (names or ["side_by_side"]):
                measure(broker)


if __name__ == "__main__":
    main(*sys.argv[1:])
