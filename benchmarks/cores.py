"""Timing on one core, with the broker and the benchmark itself on another."""

import json
import os
import subprocess
from contextlib import contextmanager
from statistics import median

from tests.support import Broker, command

OTHERS, TIMED = sorted(os.sched_getaffinity(0))[:2]
ROUNDS = int(os.environ.get("BENCH_ROUNDS", 3))
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def on(core):
    return "taskset", "--cpu-list", str(core)


@contextmanager
def broker_aside():
    """Yields a broker's address."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {OTHERS})
    try:
        with Broker("num.partitions=6", launcher=()) as broker:
            yield broker.address
    finally:
        os.sched_setaffinity(0, cores)


def timed_json(*arguments):
    """What a program prints last, as JSON, when it has the timed core to itself."""
    done = subprocess.run([*on(TIMED), *map(str, arguments)], capture_output=True, text=True, env=ONE_THREAD)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def per_second(*arguments):
    """The records a second that our command reports."""
    result = timed_json(*command(*arguments, "--json"))
    return (result["sessions"] + result.get("rejected", 0)) / result["seconds"]


def interleaved(measures):
    """Each measure's results, taken in turn `ROUNDS` times so that the machine's moods fall on all alike."""
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(ROUNDS)]
    return {name: [each[name] for each in rounds] for name in measures}


def ratio(ours, theirs):
    return f"{median(a / b for a, b in zip(ours, theirs, strict=True)):.2f}x"


def thousands(rates):
    return f"{round(median(rates), -3):,.0f}"
