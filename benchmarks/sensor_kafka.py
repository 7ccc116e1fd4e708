"""A sensor's log through Kafka to verdicts and incidents: `python -m benchmarks.sensor_kafka [SESSIONS]`.

A replay, a worker and a hub share one core, and the broker has the other. The traffic is simulated: an office, and
floods of two sizes, which show what the hub's work grows with.
"""

import json
import os
import sys
import time
from uuid import uuid4

import polars as pl

from benchmarks.common import print_head, print_row, scratch
from benchmarks.cores import TIMED, broker_aside, on, timed_json
from benchmarks.sensor_speed import as_tsv, office
from producers.kafka.settings import KafkaSettings
from tests.support import Process, command, detector, topic_messages, wait_until

CPU = "process_cpu_seconds_total"
SETTLING_SECONDS = 4


def flood(template, sessions):
    """One inside host sends unanswered SYNs to one server, 20,000 a second."""
    number = pl.int_range(pl.len())
    changes = {"id.orig_h": "10.9.9.9", "id.resp_h": "10.9.9.1", "id.resp_p": 80, "proto": "tcp", "conn_state": "S0"}
    changes |= {"history": "S", "service": None, "duration": 0.0, "orig_pkts": 1, "orig_ip_bytes": 60}
    changes |= dict.fromkeys(("orig_bytes", "resp_bytes", "resp_pkts", "resp_ip_bytes"), 0)
    changes |= {"local_orig": True, "local_resp": True}
    fixed = template.head(1).with_columns(**{name: pl.lit(value) for name, value in changes.items()})
    varying = {"ts": (pl.col("ts") + number / 20_000).round(6), "id.orig_p": 1024 + number % 60_000}
    return fixed.sample(sessions, with_replacement=True).with_columns(**varying, uid="C" + number.cast(str))


def through(broker, model, log):
    """The hub's time is counted until it has settled, and includes what it spends while idle."""
    kafka = KafkaSettings(broker, uuid4().hex[:8])
    where = "--bootstrap", broker, "--prefix", kafka.prefix
    run = "run", *where, "--group", kafka.prefix, "--model", model, "--listen", ":0", "--pack"
    with (
        Process(*run, "--role", "hub", "--state", scratch(), launcher=on(TIMED)) as hub,
        Process(*run, "--role", "worker", "--state", scratch(), launcher=on(TIMED)) as worker,
    ):
        worker.wait_for_log("scoring")
        hub.wait_for_log("listening")
        time.sleep(SETTLING_SECONDS)
        before, began, children = (worker.metric(CPU), hub.metric(CPU)), time.perf_counter(), sum(os.times()[2:4])
        sessions = timed_json(*command("replay", log, *where, "--state", scratch(), "--json"))["sessions"]
        replay = sum(os.times()[2:4]) - children
        wait_until(lambda: worker.metric("detector_sessions_total") >= sessions, 600)
        seconds, scoring = time.perf_counter() - began, worker.metric(CPU) - before[0]
        time.sleep(SETTLING_SECONDS)
        spent = replay, scoring, hub.metric(CPU) - before[1]
        incidents = json.loads(hub.get("/api/incidents"))["total"]
    to_hub = sum(map(len, topic_messages(kafka, ["reports", "review"]))) // 1000
    return sessions, round(sessions / seconds), *(f"{each:.2f}" for each in spent), to_hub, incidents


def main(sessions=1_000_000):
    detector("train", as_tsv(sample := office(50_000, seed=0)), "--baseline", "--model", model := scratch())
    logs = {
        "Office": as_tsv(office(sessions, seed=1)),
        "Flood": as_tsv(flood(sample, sessions // 5)),
        "Flood, ten times as long": as_tsv(flood(sample, 2 * sessions)),
    }
    costs = "Replay with its start, CPU seconds", "Worker", "Hub"
    print_head("Log", "Sessions", "End to end, sessions/s", *costs, "Sent to the hub, kB", "Incidents")
    with broker_aside() as broker:
        for name, log in logs.items():
            print_row(name, *through(broker, model, log))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
