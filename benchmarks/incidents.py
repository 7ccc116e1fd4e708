"""Incidents on public captures, the time from an appended line to its verdict, and the time to list incidents.

Each capture's first half, unlabelled and with its attacks left in, is the baseline. Its second half is scored.
"""

import json
import os
import time
from collections import Counter

import numpy as np
from detector.incidents.behaviours import BEHAVIOURS

from benchmarks.common import print_head, print_row, scratch
from detector.incidents.incident import STATUSES, Incident
from detector.incidents.store import MAX_INCIDENTS, Filter, IncidentStore, open_database
from detector.learning.labels import open_database as open_labels
from detector.models.storage import save_model
from detector.training.baseline import train_baseline
from producers.core.schemas import FLOW
from producers.simulator import conn_log, simulate
from tests.producers.sensor_logs import halves, read_all
from tests.support import DATA, VERDICTS, Process, detector, read_lines, wait_until

ZEEK = DATA / "zeek"
BEACON = "73.54.23.243", "64.225.56.201"


def baseline_model(paths, seed=0):
    save_model(train_baseline(read_all(*paths), seed), folder := scratch())
    return folder


def second_half(path):
    """Its verdicts, its incidents from the top down, and the sessions that are up for review."""
    first, second = halves(path, scratch())
    # The labelled captures would answer their own reviews, and the model is to stay as the baseline made it.
    options = ["--no-learn"] if "labelled" in path.parts else []
    detector("run", *second, "--model", baseline_model(first), "--out", out := scratch(), *options)
    store = IncidentStore(open_database(out / ".state"))
    total = store.page(Filter()).total
    incidents = [each for first in range(0, total, 50) for each in store.page(Filter(), offset=first).incidents]
    reviews = [json.loads(row["verdict"]) for row in open_labels(out / ".state").query("SELECT verdict FROM reviews")]
    return read_lines(out), incidents, reviews


def is_false(incident, verdicts):
    """Most of the labelled sessions of its subject that were called malicious while it lasted are benign."""
    side = "destination_ip" if incident.kind.by_target else "source_ip"
    sessions = (each["session"] for each in verdicts if each["verdict"] == "malicious")
    families = [
        FLOW.family_of(str(session.get("label")).lower())
        for session in sessions
        if session[side] == incident.subject and incident.first - 1 <= session["ts"] <= incident.last + 1
    ]
    return families.count("benign") > sum(family not in (None, "benign") for family in families)


def captures():
    print_head("capture", "days", "malicious", "incidents", "sessions each", "false a day", "top incident")
    for path in (*sorted(ZEEK.glob("labelled/*")), ZEEK / "dialects/nmap-scans.conn.log.gz", ZEEK / "rotated"):
        verdicts, incidents, reviews = second_half(path)
        days = np.ptp(np.quantile([each["session"]["ts"] for each in verdicts], [0.001, 1])) / 86400
        malicious = sum(each["verdict"] == "malicious" for each in verdicts)
        false = sum(is_false(each, verdicts) for each in incidents) / days if "labelled" in path.parts else "no labels"
        each_holds = round(sum(each.sessions for each in incidents) / max(1, len(incidents)))
        top = incidents[0].title if incidents else ""
        print_row(path.name.split(".")[0], f"{days:.2f}", malicious, len(incidents), each_holds, false, top)
    as_incident = [each.title for each in incidents if each.subject == BEACON[0]]
    as_review = sum((each["session"]["source_ip"], each["session"]["destination_ip"]) == BEACON for each in reviews)
    print(f"rotated's incidents: {dict(Counter(each.behaviour for each in incidents))}")
    print(f"its beacon: incidents {as_incident}, and {as_review} of {len(reviews)} review items")


def follow_latency(lines=1500):
    """Simulated lines, appended one at a time at uneven moments, with learning and incidents on."""
    traffic, log, out, random = simulate(600), scratch(".log"), scratch(), np.random.default_rng(0)
    log.write_bytes(conn_log(traffic.take(slice(3000)), labels=False))
    with Process("run", log, "--follow", "--model", baseline_model([log]), "--out", out, "--listen", ":0") as run:
        wait_until(lambda: run.metric("detector_sessions_total") == 3000)
        outputs, waits = [out / f"{name}.jsonl" for name in VERDICTS], []
        with log.open("ab", buffering=0) as file:
            for line in conn_log(traffic.take(slice(3000, 3000 + lines)), header=False, labels=False).splitlines(True):
                time.sleep(random.exponential(0.01))
                before, began = sum(map(os.path.getsize, outputs)), time.perf_counter()
                file.write(line)
                while sum(map(os.path.getsize, outputs)) == before:
                    time.sleep(0.001)
                waits.append(1000 * (time.perf_counter() - began))
        run.stop()
    print(
        "appended line to verdict: median {:.0f} ms, p99 {:.0f} ms, most {:.0f} ms".format(
            *np.percentile(waits, [50, 99, 100])
        )
    )


def listing():
    store, random = IncidentStore(open_database(scratch())), np.random.default_rng(0)
    for first in range(0, MAX_INCIDENTS, 5000):
        store.save([made_up_incident(number, random) for number in range(first, first + 5000)])
    slowest = 0
    for wanted in (
        Filter(),
        Filter("open", "high"),
        Filter(behaviour="scan", address="10.1.2"),
        Filter(address="none"),
    ):
        for order in ("severity", "latest"):
            for offset in (0, MAX_INCIDENTS - 50):
                began = time.perf_counter()
                store.page(wanted, order, offset)
                slowest = max(slowest, time.perf_counter() - began)
    print(f"the slowest page of {MAX_INCIDENTS:,} incidents: {1000 * slowest:.0f} ms")


def made_up_incident(number, random):
    source, sessions = "10.{}.{}.{}".format(*number.to_bytes(3)), int(random.integers(20, 2000))
    behaviour, status = list(BEHAVIOURS)[number % len(BEHAVIOURS)], STATUSES[number % len(STATUSES)]
    incident = Incident(str(number), behaviour, source, False, number, number + 60, status, sessions)
    incident.sources, incident.targets = Counter([source]), Counter(f"192.0.2.{host}" for host in range(20))
    incident.samples = [json.dumps({"session": "x" * 800})] * 5
    return incident


def main():
    captures()
    follow_latency()
    listing()


if __name__ == "__main__":
    main()
