"""Learning from few labels: against the frozen model and river, with bad labels, after a flood, and live."""

import sys
import time
from collections import deque
from contextlib import ExitStack
from dataclasses import astuple

import numpy as np
import orjson
from river import forest

from benchmarks.common import (
    FEBRUARY,
    FULL_DAY,
    JANUARY,
    print_head,
    print_row,
    scratch,
    sessions,
    trained,
    write_json_lines,
)
from detector.app.embedded import run_files
from detector.app.settings import FileRun, RunSettings
from detector.cli.hub_client import HubClient
from detector.learning.gate import Rates
from detector.learning.policy import LearningPolicy
from detector.models.storage import load_model
from detector.stream.loop import Status
from producers.kafka.settings import KafkaSettings
from tests.support import DATA, Broker, Process, detector, read_topics, wait_until

SEEDS = range(3)
STREAMS = [
    (JANUARY, FEBRUARY, 0.05, 1000),
    (JANUARY, FEBRUARY, 0.01, 1000),
    (("nsl-kdd/KDDTrain+.txt.gz",), "nsl-kdd/KDDTest+.txt.gz", 0.05, 500),
    (JANUARY[1:], FULL_DAY, 0.01, 5000),
]
RIVER_PRETRAINING = 40_000
FLOOD = 200_000


def streamed(training, path, budget, delay, seed):
    """Each session's score, from the loop that `detector evaluate --stream` runs."""
    policy = LearningPolicy(label_budget=budget, label_delay=delay, wait_for_fit=True, seed=seed)
    scores, model = [], load_model(trained(*training, seed=seed))
    files = FileRun((path,), scratch(), keep_verdicts=False)
    run_files(model, files, RunSettings(learning=policy), Status(), lambda _, each: scores.append(each.final))
    return np.concatenate(scores)


def frozen(training, stream, seed):
    return load_model(trained(*training, seed=seed)).score(sessions(stream)).final


def mean_rates(scores_by_seed, labels):
    rates = np.mean([astuple(Rates.of(scores, labels)) for scores in scores_by_seed], axis=0)
    return "{:.4f} ({:.4f}, {:.4f})".format(*rates)


def gains():
    print_head("stream", "labels, delay", "frozen: accuracy (recall, false positives)", "learning")
    for training, stream, budget, delay in STREAMS:
        before = [frozen(training, stream, seed) for seed in SEEDS]
        after = [streamed(training, DATA / stream, budget, delay, seed) for seed in SEEDS]
        print_row(
            stream, f"{budget:.0%}, {delay}", *(mean_rates(each, sessions(stream).labels) for each in (before, after))
        )


def bad_labels():
    print_head("stream", "labels", "frozen", "10% wrong", "all random")
    for training, stream, budget, delay in STREAMS:
        truth, rows = sessions(stream).labels, sessions(stream).sessions()
        cells = [mean_rates([frozen(training, stream, seed) for seed in SEEDS], truth)]
        for flipped in (0.1, 0.5):
            runs = []
            for seed in SEEDS:
                told = truth ^ (np.random.default_rng(seed).random(len(truth)) < flipped)
                lines = [
                    orjson.dumps(row | {"label": ("benign", "malicious")[each]})
                    for row, each in zip(rows, told, strict=True)
                ]
                runs.append(streamed(training, write_json_lines(lines), budget, delay, seed))
            cells.append(mean_rates(runs, truth))
        print_row(stream, f"{budget:.0%}", *cells)


def flood():
    """One attack session, repeated in the middle of February."""
    batch = sessions(FEBRUARY)
    lines, half = batch.json_lines(), len(batch) // 2
    path = write_json_lines([*lines[:half], *[lines[batch.labels.argmax()]] * FLOOD, *lines[half:]])
    print_head("labels", "second half without a flood", "after the flood")
    for budget in (0.05, 0.01):
        runs = (
            [streamed(JANUARY, each, budget, 1000, seed)[-half:] for seed in SEEDS] for each in (DATA / FEBRUARY, path)
        )
        print_row(f"{budget:.0%}", *(mean_rates(each, batch.labels[-half:]) for each in runs))


def river_peer():
    """River's adaptive random forest on our features, with labels drawn at random. One seed, since it is slow."""
    print_head("stream", "labels, delay", "river")
    for training, stream, budget, delay in STREAMS[:3]:
        base, random = load_model(trained(*training, seed=0)).base, np.random.default_rng(0)

        def examples(batch, base=base):
            columns = base.scaler.scale(base.encoder.encode(batch)).T
            return zip((dict(enumerate(each.tolist())) for each in columns), batch.labels.tolist(), strict=True)

        peer, history = forest.ARFClassifier(n_models=10, seed=0), sessions(*training)
        for features, label in examples(history.take(random.permutation(len(history))[:RIVER_PRETRAINING])):
            peer.learn_one(features, label)
        waiting, right = deque(), 0
        for clock, (features, label) in enumerate(examples(sessions(stream))):
            right += peer.predict_one(features) == label
            if random.random() < budget:
                waiting.append((clock + delay, features, label))
            while waiting and waiting[0][0] <= clock:
                peer.learn_one(*waiting.popleft()[1:])
        print_row(stream, f"{budget:.0%}, {delay}", right / len(sessions(stream)))


def seconds_to_reach(workers, hub):
    began = time.perf_counter()
    HubClient(hub.url, None).call("/models/0/pin", {})
    wait_until(lambda: not any(worker.metric("detector_model_generation") for worker in workers))
    return time.perf_counter() - began


def live():
    """February at 500 a second through Kafka, with a hub and two workers."""
    truth = sessions(FEBRUARY).labels
    with Broker() as broker, ExitStack() as running:
        run = ("run", "--bootstrap", broker.address, "--model", trained(*JANUARY, seed=0), "--label-budget", 0.05)
        hub, *workers = (
            running.enter_context(Process(*run, "--role", role, "--state", scratch(), "--listen", "127.0.0.1:0"))
            for role in ("hub", "worker", "worker")
        )
        for worker in workers:
            worker.wait_for_log("scoring")
        detector("replay", DATA / FEBRUARY, "--bootstrap", broker.address, "--rate", 500, "--state", scratch())
        wait_until(lambda: sum(worker.metric("detector_sessions_total") for worker in workers) >= len(truth))
        counts = [int(worker.metric("detector_sessions_total")) for worker in workers]
        hand_over = seconds_to_reach(workers, hub)
        for process in (*workers, hub):
            process.stop()
        by_line = {verdict["line"]: verdict["score"] for verdict in read_topics(KafkaSettings(broker.address))}
    scores = np.array([by_line[line] for line in sorted(by_line)])
    print_head("sessions by worker", "frozen", "live", "a generation reaches both, s")
    print_row(
        counts, mean_rates([frozen(JANUARY, FEBRUARY, 0)], truth), mean_rates([scores], truth), f"{hand_over:.2f}"
    )


def main(*names):
    for measure in (gains, bad_labels, flood, river_peer, live):
        if not names or measure.__name__ in names:
            measure()


if __name__ == "__main__":
    main(*sys.argv[1:])
