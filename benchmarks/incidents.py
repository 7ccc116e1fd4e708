"""`python -m benchmarks.incidents [dismissals] [follow_latency] [listing]`

Whether a new scan is caught after every incident of a real site was dismissed, the time from an appended line to its
verdict, and the time to list incidents and hosts.
"""

import os
import shutil
import sys
import time
from collections import Counter
from functools import partial

import numpy as np

from benchmarks.common import print_head, print_row, scratch
from detector.cli.hub_client import HubClient
from detector.incidents.entry import Entry
from detector.incidents.incident import STATUSES, Incident
from detector.incidents.store import MAX_INCIDENTS, Filter, IncidentStore
from detector.incidents.tables import open_database
from detector.models.storage import save_model
from detector.training.baseline import train_baseline
from producers.core.notices import SEVERITIES, HostSummary
from producers.simulator import conn_log, simulate
from tests.detector.incidents.flows import finding_of, scan
from tests.producers.sensor_logs import lines, port_scan, read_all
from tests.support import DATA, VERDICTS, Process, read_lines, wait_until

ROTATED = DATA / "zeek/rotated"
SERVER = "64.225.56.201"


def baseline_model(paths, seed=0):
    save_model(train_baseline(read_all(*paths), seed), folder := scratch())
    return folder


def dismissals():
    """The scans are simulated: one from the site's server, and one of that server from outside."""
    logs, out = shutil.copytree(ROTATED, scratch()), scratch()
    real, live = read_all(*sorted(ROTATED.glob("*/conn.*"))), scratch(".log")
    live.touch()
    with Process("run", logs, live, "--follow", "--out", out, "--listen", ":0", "--retrain-seconds", 1) as run:
        hub = HubClient(run.url, None)

        def incidents_after(sessions):
            wait_until(lambda: run.metric("detector_sessions_total") >= sessions, 600)
            time.sleep(5)  # for the last snapshots
            return hub.call("/incidents?limit=500")["incidents"]

        before = incidents_after(len(real))
        labelled = sum(hub.call(f"/incidents/{each['id']}/not-an-attack", {})["labelled"] for each in before)
        wait_until(lambda: not any(map(hub.call("/learning").get, ("new_labels", "fitting"))), 600)
        print(f"dismissed {dict(Counter(each['behaviour'] for each in before))}, which labelled {labelled} sessions")
        start = float(real.times.max())
        outward = port_scan(SERVER, "198.51.100.9", 300, start, local_orig="T", local_resp="F")
        inward = port_scan("203.0.113.9", SERVER, 300, start + 60, local_orig="F", local_resp="T")
        live.write_text(lines(*outward, *inward))
        after = incidents_after(len(real) + 600)
        run.stop()
    print_head("new scan of 300 ports", "malicious verdicts", "open incidents that involve it")
    malicious = {each["session"]["uid"] for each in read_lines(out, ["malicious"])}
    for name, probes, address in (("from inside", outward, "198.51.100.9"), ("from outside", inward, "203.0.113.9")):
        opened = [each["title"] for each in after if each["status"] == "open" and address in each["title"]]
        print_row(name, len(malicious & {probe["uid"] for probe in probes}), "; ".join(opened) or "none")


def follow_latency(count=1500):
    """Simulated lines, appended one at a time at uneven moments, with learning and incidents on."""
    traffic, log, out, random = simulate(600), scratch(".log"), scratch(), np.random.default_rng(0)
    log.write_bytes(conn_log(traffic.take(slice(3000)), labels=False))
    with Process("run", log, "--follow", "--model", baseline_model([log]), "--out", out, "--listen", ":0") as run:
        wait_until(lambda: run.metric("detector_sessions_total") == 3000)
        outputs, waits = [out / f"{name}.jsonl" for name in VERDICTS], []
        with log.open("ab", buffering=0) as file:
            for line in conn_log(traffic.take(slice(3000, 3000 + count)), header=False, labels=False).splitlines(True):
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


def store_made_up(store, count):
    """Each incident is against a host of its own, which has a summary."""
    for first in range(0, count, 5000):
        incidents = list(map(made_up_incident, range(first, min(count, first + 5000))))
        store.save(incidents)
        summary = partial(HostSummary, sensor="east", inside=True, first=0, last=60, sessions=20)
        store.hosts.add_summaries([summary(address=each.finding.host) for each in incidents], time.time())


def made_up_incident(number):
    sessions = scan(5, "10.{}.{}.{}".format(*number.to_bytes(3)), number, destination_ip=lambda n: f"192.0.2.{n}")
    kind = {"behaviour": ("scan", "flood", "beacon")[number % 3], "severity": SEVERITIES[number // 7 % 4]}
    finding = finding_of(sessions, id=f"i{number}", score=number % 997 / 997, **kind)
    return Incident(id=finding.id, finding=finding, status=STATUSES[number % len(STATUSES)], heard_at=time.time())


def listing():
    store_made_up(store := IncidentStore(open_database(scratch())), MAX_INCIDENTS)
    reads = {
        "the worst incidents": partial(store.page, Filter()),
        "the last page, latest first": partial(store.page, Filter(), "latest", MAX_INCIDENTS - 50),
        "by status, severity and behaviour": partial(store.page, Filter("open", "high", "scan")),
        "by an address in one": partial(store.page, Filter(address="10.1.2.3")),
        "by a network in all": partial(store.page, Filter(address="10.0.0.0/8")),
        "the filters' choices": lambda: list(map(store.values_of, ("behaviour", "sensor"))),
        "an allowlist entry's preview": partial(store.covered_by, Entry("10.1.2.0/24", behaviour="scan"), 20),
        "the worst hosts": lambda: (store.hosts.page(), store.hosts.sensors()),
        "the hosts of a network": partial(store.hosts.page, address="10.0.0.0/8"),
        "each second's search for quiet ones": lambda: (store.quiet({"east": 0}, time.time()), store.open_by_sensor()),
        "each half minute's pruning": partial(store.prune, time.time()),
    }
    print_head(f"among {MAX_INCIDENTS:,} incidents and hosts", "CPU ms")
    for name, read in reads.items():
        began = time.process_time()
        read()
        print_row(name, round(1000 * (time.process_time() - began)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (dismissals, follow_latency, listing)}
    for name in sys.argv[1:] or parts:
        parts[name]()
