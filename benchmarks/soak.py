"""Twenty minutes of simulated Zeek traffic through a replay, a worker and a hub, with learning and incidents on.

Every few seconds the addresses and services are all new, and every tenth flow has a source that never comes again.
"""

import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.common import print_head, print_row, scratch
from producers.simulator import Traffic, conn_log, simulate
from tests.faults.deployment import trainer_of
from tests.support import Broker, Process, detector

RATE, SPAN_SECONDS, REPORTS = 15_000, 600, 10


def renamed(traffic, number):
    table = traffic.table.copy()
    table["ts"] += number * SPAN_SECONDS
    for side in ("source_ip", "destination_ip"):
        hosts = np.unique(table[side], return_inverse=True)[1]
        table[side] = [f"2001:db8:{number:x}:{len(side)}::{host:x}" for host in hosts]
    table["source_ip"][::10] = [f"2001:db8:{number:x}:ffff::{row:x}" for row in range(len(table[::10]))]
    table["service"][::7] = [f"service-{number}-{row}" for row in range(len(table[::7]))]
    return Traffic(table)


def resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 // 10**6 if pid else ""


def stored_megabytes(folder):
    return f"{sum(path.stat().st_size for path in folder.rglob('*') if path.is_file()) / 1e6:.1f}"


def main(minutes=20):
    traffic, folder = simulate(SPAN_SECONDS), scratch()
    (log := scratch(".log")).write_bytes(conn_log(traffic, labels=False))
    detector("train", "--baseline", log, "--model", folder / "model")
    with Broker(launcher=()) as broker, ExitStack() as running:

        def start(name, *arguments, **options):
            where = "--bootstrap", broker.address, "--state", folder / name
            return running.enter_context(Process(*arguments, *where, **options))

        worker, hub = (
            start(role, "run", "--role", role, "--model", folder / "model", "--pack", "--listen", "127.0.0.1:0")
            for role in ("worker", "hub")
        )
        replay = start("replay", "replay", "-", "--internal", "2001:db8::/32", stdin=subprocess.PIPE)
        names = "Replay, MB", "Worker, MB", "Hub, MB", "Trainer, MB", "Worker's state, MB", "Hub's state, MB"
        print_head("Minute", "Sessions", *names, "Metric series")
        began, reported = time.monotonic(), 0
        for number in count():
            replay.popen.stdin.buffer.write(conn_log(renamed(traffic, number), header=not number, labels=True))
            time.sleep(max(0, began + (number + 1) * len(traffic) / RATE - time.monotonic()))
            if (minute := (time.monotonic() - began) / 60) >= (reported + 1) * float(minutes) / REPORTS:
                pids = replay.popen.pid, worker.popen.pid, hub.popen.pid, trainer_of(hub)
                series = sum(line[0] != "#" for each in (worker, hub) for line in each.get("/metrics").splitlines())
                stored = (stored_megabytes(folder / name) for name in ("worker", "hub"))
                scored = f"{worker.metric('detector_sessions_total'):,.0f}"
                print_row(round(minute), scored, *map(resident_megabytes, pids), *stored, series)
                if (reported := reported + 1) == REPORTS:
                    return


if __name__ == "__main__":
    main(*sys.argv[1:])
