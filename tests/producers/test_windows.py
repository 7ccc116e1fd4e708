"""The compiled windows, against the plainest reading of `schemas.flow.WINDOWS`."""

import tracemalloc
from collections import namedtuple
from contextlib import closing

import numpy as np
import pytest

from producers.core.schemas.flow import WINDOWS
from producers.reader import Reader
from producers.records.parse import parse
from producers.simulator import conn_log, simulate
from producers.windows.features import SIGHTING
from producers.windows.windows import Windows

Seen = namedtuple("Seen", SIGHTING.names)
NAMES = [field.name for field in WINDOWS]


def plainly(log):
    """The features of the log's last session."""
    now = log[-1]

    def alike(sessions, *names):
        return [each for each in sessions if all(getattr(each, name) == getattr(now, name) for name in names)]

    def within(seconds, sessions):
        return [each for each in sessions if abs(each.start - now.start) <= seconds]

    def failing(sessions):
        return sum(each.failed for each in sessions) / len(sessions)

    to_host, from_host = alike(log, "destination")[-100:], alike(log, "source")[-100:]
    ours, served = alike(to_host, "source"), alike(to_host, "service")
    burst, hour = within(2, ours), within(3600, from_host)
    by_host, by_service = ({getattr(e, name): e for e in from_host}.values() for name in ("destination", "service"))
    starts = sorted(each.start for each in alike(log, "source", "destination", "service"))[-20:]
    gaps, span = np.diff(starts), starts[-1] - starts[0]
    calls = [each for each in log if each.source == now.destination]
    lately = any(each.destination == now.source for each in calls[-100:])
    our_port = now.service // 65536 * 65536 + now.source_port
    return {
        "count": len(burst),
        "same_srv_rate": len(alike(burst, "service")) / len(burst),
        "serror_rate": failing(burst),
        "srv_serror_rate": failing(within(2, alike(log, "service")[-100:])),
        "dst_host_count": len(ours),
        "dst_host_srv_count": len(served),
        "dst_host_same_src_port_rate": len(alike(ours, "source_port")) / len(ours),
        "dst_host_serror_rate": failing(ours),
        "dst_host_srv_serror_rate": failing(served),
        "source_count": len(hour),
        "source_hosts": len(within(3600, by_host)),
        "source_services": len(within(3600, by_service)),
        "source_failure_rate": failing(hour),
        "source_failed_hosts": sum(each.failed for each in within(60, by_host)),
        "source_failed_services": sum(each.failed for each in within(60, by_service)),
        "repeats": len(starts),
        "repeat_interval": span / max(1, len(gaps)),
        "regularity": max(0, 1 - abs(gaps - gaps.mean()).sum() / span) if len(starts) >= 5 and span else 0,
        "called_first": int(lately or any((e.destination, e.service) == (now.source, our_port) for e in calls)),
        "source_successes": sum(not each.failed for each in from_host),
        "destination_activity": len(to_host) - len(ours) + len(calls[-100:]),
    }


def sightings(count, seed=0, hosts=8, gap=1.0):
    """A few hosts are busy, and some sessions are logged hours after they began."""
    random, seen = np.random.default_rng(seed), np.empty(count, SIGHTING)
    addresses = random.integers(1, 2**64, hosts, np.uint64)
    for side in ("source", "destination"):
        seen[side] = random.permutation(addresses)[np.minimum(random.geometric(3 / hosts, count), hosts) - 1]
    seen["start"] = 1e9 + np.cumsum(random.exponential(gap, count)) - random.choice([0, 0, 0, 3, 90, 7200], count)
    seen["service"] = random.choice([80, 80, 80, 22, 53, 65536 + 53], count)
    seen["source_port"], seen["failed"] = random.choice([53, 80, 40000], count), random.random(count) < 0.3
    return seen


@pytest.mark.parametrize(("seed", "hosts", "gap"), [(0, 4, 0.01), (1, 8, 1), (2, 40, 60)])
def test_they_equal_a_plain_reference(seed, hosts, gap):
    seen = sightings(600, seed, hosts, gap)
    log = [Seen(*each) for each in seen.tolist()]
    for count, features in enumerate(Windows().observe(seen), 1):
        assert dict(zip(NAMES, features, strict=True)) == pytest.approx(plainly(log[:count])), count


def test_a_log_gives_the_same_sessions_whatever_the_batch_size(tmp_path):
    (log := tmp_path / "conn.log").write_bytes(conn_log(simulate(60)))

    def read(lines):
        with closing(Reader([log])) as reader:
            return [line for chunk in iter(lambda: reader.read(lines), None) for line in parse(chunk).json_lines()]

    assert read(1) == read(37) == read(None) and len(read(None)) > 1000


def test_a_spoofed_flood_takes_no_memory_and_wipes_out_no_known_host():
    windows, regulars = Windows(), sightings(2000, hosts=200)
    windows.observe(regulars[:1900])
    undisturbed = Windows().observe(regulars)[1900:]
    flood, random = np.zeros(20_000, SIGHTING), np.random.default_rng(1)
    flood["destination"], flood["service"], flood["failed"] = 1 << 40, 443, 1
    tracemalloc.start()
    for _ in range(25):
        flood["source"] = random.integers(1, 2**64, len(flood), np.uint64)
        windows.observe(flood)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 100_000 and sum(table.nbytes for table in windows.tables) < 50e6

    sources, sessions = np.unique(regulars["source"][:1900], return_counts=True)
    known, count = np.isin(regulars["source"][1900:], sources[sessions > 1]), NAMES.index("source_count")
    assert known.sum() > 90
    assert windows.observe(regulars[1900:])[known, count].tolist() == undisturbed[known, count].tolist()
