"""Learning from few labels: against the frozen model and river, with bad labels, after a flood or a change."""

import sys
import time
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import astuple, replace
from functools import cache
from typing import NamedTuple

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
from detector.learning.reliability import calibration_error, reliability
from detector.models.decision import AMBIGUOUS, is_attack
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
DOUBTS = ("ambiguous", "errors that are ambiguous", "wrong among the confident", "calibration error")
CHANGES = (("service", "dns"), ("service", "ssh"), ("flag", "s0"))
CHANGE_BUDGET, CHANGE_DELAY = 0.05, 100


class Scored(NamedTuple):
    final: np.ndarray
    verdicts: np.ndarray


def streamed(training, path, budget, delay, seed):
    """Each session's score and verdict, from the loop that `detector evaluate --stream` runs."""
    policy = LearningPolicy(label_budget=budget, label_delay=delay, wait_for_fit=True, seed=seed)
    batches, model = [], load_model(trained(*training, seed=seed))

    def keep(_, scores):
        batches.append((scores.final, scores.verdicts))

    run_files(model, FileRun((path,), scratch(), keep_verdicts=False), RunSettings(learning=policy), Status(), keep)
    return Scored(*map(np.concatenate, zip(*batches, strict=True)))


def frozen(training, stream, seed):
    return load_model(trained(*training, seed=seed)).score(sessions(stream))


def mean_rates(runs, labels):
    rates = np.mean([astuple(Rates.of(run.final[-len(labels) :], labels)) for run in runs], axis=0)
    return "{:.4f} ({:.4f}, {:.4f})".format(*rates)


def mean_doubts(runs, labels):
    """The columns of `DOUBTS`."""

    def doubts(run):
        wrong, ambiguous = is_attack(run.final) != labels, run.verdicts == AMBIGUOUS
        calibration = calibration_error(reliability(run.final, labels))
        return ambiguous.mean(), ambiguous[wrong].mean(), wrong[~ambiguous].mean(), calibration

    return np.mean(list(map(doubts, runs)), axis=0).tolist()


def gains():
    print_head("stream", "labels, delay", "accuracy (recall, false positives)", *DOUBTS)
    for training, stream, budget, delay in STREAMS:
        labels = sessions(stream).labels
        before = [frozen(training, stream, seed) for seed in SEEDS]
        after = [streamed(training, DATA / stream, budget, delay, seed) for seed in SEEDS]
        for manner, runs in (("frozen", before), (f"{budget:.0%}, {delay}", after)):
            print_row(stream, manner, mean_rates(runs, labels), *mean_doubts(runs, labels))


def novelty():
    """The frozen model, with and without its doubt of sessions that are unlike any in training."""
    print_head("stream", "doubts novelty", *DOUBTS)
    for training, stream, _, _ in STREAMS[1:3]:
        batch, models = sessions(stream), [load_model(trained(*training, seed=seed)) for seed in SEEDS]
        trusting = [replace(model, decision=replace(model.decision, familiar=None)) for model in models]
        for answer, each in (("no", trusting), ("yes", models)):
            print_row(stream, answer, *mean_doubts([model.score(batch) for model in each], batch.labels))


def relabelled(stream, labels):
    """A file of the stream's sessions with these labels."""
    pairs = zip(sessions(stream).sessions(), labels.tolist(), strict=True)
    return write_json_lines([orjson.dumps(row | {"label": ("benign", "malicious")[label]}) for row, label in pairs])


def bad_labels():
    print_head("stream", "labels", "frozen", "10% wrong", "all random")
    for training, stream, budget, delay in STREAMS:
        truth = sessions(stream).labels
        cells = [mean_rates([frozen(training, stream, seed) for seed in SEEDS], truth)]
        for flipped in (0.1, 0.5):
            told = [truth ^ (np.random.default_rng(seed).random(len(truth)) < flipped) for seed in SEEDS]
            runs = [streamed(training, relabelled(stream, told[seed]), budget, delay, seed) for seed in SEEDS]
            cells.append(mean_rates(runs, truth))
        print_row(stream, f"{budget:.0%}", *cells)


def flood():
    """One attack session, repeated in the middle of February."""
    batch = sessions(FEBRUARY)
    lines, half = batch.json_lines(), len(batch) // 2
    path = write_json_lines([*lines[:half], *[lines[batch.labels.argmax()]] * FLOOD, *lines[half:]])
    print_head("labels", "second half without a flood", "after the flood")
    for budget in (0.05, 0.01):
        runs = ([streamed(JANUARY, each, budget, 1000, seed) for seed in SEEDS] for each in (DATA / FEBRUARY, path))
        print_row(f"{budget:.0%}", *(mean_rates(each, batch.labels[-half:]) for each in runs))


def river_examples(training, batch):
    base = load_model(trained(*training, seed=0)).base
    return [dict(enumerate(each)) for each in base.scaler.scale(base.encoder.encode(batch)).T.tolist()]


@cache
def pretrained_river(training):
    peer, history = forest.ARFClassifier(n_models=10, seed=0), sessions(*training)
    history = history.take(np.random.default_rng(0).permutation(len(history))[:RIVER_PRETRAINING])
    for features, label in zip(river_examples(training, history), history.labels.tolist(), strict=True):
        peer.learn_one(features, label)
    return peer


def river_answers(training, stream, labels, budget, delay, seed):
    """River's adaptive random forest on our features, with labels drawn at random."""
    peer, examples = deepcopy(pretrained_river(training)), river_examples(training, sessions(stream))
    asked, answers = np.random.default_rng([seed, 1]).random(len(labels)) < budget, []
    for clock, features in enumerate(examples):
        answers.append(peer.predict_one(features))
        if clock >= delay and asked[clock - delay]:
            peer.learn_one(examples[clock - delay], int(labels[clock - delay]))
    return np.array(answers)


def river_peer():
    """One seed, since it is slow."""
    print_head("stream", "labels, delay", "river")
    for training, stream, budget, delay in STREAMS[:3]:
        labels = sessions(stream).labels
        right = river_answers(training, stream, labels, budget, delay, 0) == labels
        print_row(stream, f"{budget:.0%}, {delay}", right.mean())


def labels_to_recover(answers, labels, changed):
    """The budget spent from the change until 45 of the kind's latest 50 sessions were right, or None if never."""
    rows = np.flatnonzero(changed)
    recovered = np.flatnonzero(np.convolve(answers[rows] == labels[rows], np.ones(50), "valid") >= 45)
    return round(CHANGE_BUDGET * (rows[recovered[0] + 49] - rows[0])) if len(recovered) else None


def changed_class():
    """Halfway through February, every session of one kind takes the class that was the rarer among them."""
    batch = sessions(FEBRUARY)
    print_head("kind", "share of traffic", "becomes", "labels to recover, by seed", "river")
    for field, word in CHANGES:
        words, index = batch.distinct(field)
        kind = index == words.index(word)
        changed, new = kind & (np.arange(len(batch)) >= len(batch) // 2), int(batch.labels[kind].mean() < 0.5)
        labels, terms = np.where(changed, new, batch.labels), (CHANGE_BUDGET, CHANGE_DELAY)
        path = relabelled(FEBRUARY, labels)
        ours = [is_attack(streamed(JANUARY, path, *terms, seed).final) for seed in SEEDS]
        rivers = [river_answers(JANUARY, FEBRUARY, labels, *terms, seed) for seed in SEEDS]
        needed = ([labels_to_recover(each, labels, changed) for each in runs] for runs in (ours, rivers))
        print_row(f"{field} {word}", kind.mean(), ("benign", "malicious")[new], *needed)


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
        counts,
        mean_rates([frozen(JANUARY, FEBRUARY, 0)], truth),
        mean_rates([Scored(scores, None)], truth),
        f"{hand_over:.2f}",
    )


def main(*names):
    for measure in (gains, novelty, changed_class, river_peer, bad_labels, flood, live):
        if not names or measure.__name__ in names:
            measure()


if __name__ == "__main__":
    main(*sys.argv[1:])
