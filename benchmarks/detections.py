"""`python -m benchmarks.detections [implants] [quiet] [scenes] [memory] [speed]`

What the detections find on public captures and in simulated scenes, and what they cost. BENCH_BEACON_SCORE may name a
script to compare with. Given a conn log, it prints a line for each pair, best first, with the addresses in its
second and third columns.
"""

import gzip
import os
import random
import resource
import shutil
import subprocess
import sys
from typing import NamedTuple

import numpy as np

from benchmarks.common import print_head, print_row, scratch
from benchmarks.sensor_speed import as_tsv, office, timed
from detector import hunt
from producers.reader import Reader
from producers.simulator.office import DAY, HOUR, Office
from tests.producers.scenes import HOST, SCENES, TODAY
from tests.producers.test_detections import findings_in, serious, with_baseline, write
from tests.support import DATA, command, detector

PEER = os.environ.get("BENCH_BEACON_SCORE")
SEEDS = range(3)


class Implant(NamedTuple):
    path: str
    servers: str
    """Addresses or a domain, as the publisher gives them or as they were read from the log."""

    def is_in(self, finding):
        return bool({finding.destinations.busiest, finding.name} & {*self.servers.split()})


IMPLANTS = {
    "merlin": Implant("compromised/merlin", "24.199.110.233"),
    "numinon": Implant("compromised/numinon", "64.23.212.29"),
    "zetaswitch": Implant("compromised/zetaswitch", "172.208.51.75"),
    "rita-proxy": Implant("compromised/rita-proxy", "10.136.0.16"),
    "iot23-34-1": Implant("zeek/labelled/iot23-34-1.conn.log.labeled.gz", "185.244.25.235"),
    "ctu-botnet-4": Implant("compromised/ctu-botnet-4", "217.220.223.98 90.156.118.144 75.1.149.150"),
    "android-tester-rat": Implant("compromised/android-tester-rat", "147.32.83.234"),
    "njrat": Implant("compromised/njrat", "41.108.179.197"),
    "apt29-day1-nashua": Implant("compromised/apt29-day1-nashua", "192.168.0.4"),
    "havoc-lab": Implant("compromised/havoc-lab", "192.168.99.245"),
    "iodine": Implant("compromised/iodine", "pirate.sea"),
    "rotated": Implant("zeek/rotated", "64.225.56.201"),
}


def conn_logs(path):
    return [path] if path.is_file() else sorted([*path.glob("conn.*"), *path.glob("*/conn.*")])


def rank(implant, path):
    return next((place for place, each in enumerate(hunt(path).findings, 1) if implant.is_in(each)), "none")


def peers_rank(implant, logs):
    if not PEER or len(logs) != 1:
        return ""
    lines = subprocess.run([sys.executable, PEER, logs[0]], capture_output=True, text=True).stdout.splitlines()
    return next((place for place, line in enumerate(lines, 1) if line.split()[2] in implant.servers.split()), "none")


def thinned(implant, seed):
    """The capture with each of the implant's connections kept by a chance of one in twenty."""
    path, folder, chance = DATA / implant.path, scratch(), random.Random(seed).random
    shutil.copytree(path, folder, ignore=shutil.ignore_patterns("conn*")) if path.is_dir() else folder.mkdir()
    folder.chmod(0o700)
    lines = (line for log in conn_logs(path) for line in gzip.decompress(log.read_bytes()).splitlines(keepends=True))
    servers = implant.servers.encode().split()
    kept = [line for line in lines if not any(server in line for server in servers) or chance() < 0.05]
    (folder / "conn.log").write_bytes(b"".join(kept))
    return folder


def minutes_to_open(implant, path):
    """From the first connection to the server until the end of the first that is part of a finding."""
    first = opened = np.inf
    for batch in Reader([path]).batches():
        addresses, index = batch.distinct("destination_ip")
        calls = np.isin(addresses, implant.servers.split())[index]
        ends = batch.times + batch.number("duration")
        first = batch.times.min(where=calls, initial=first)
        opened = ends.min(where=calls & batch.has("finding"), initial=opened)
    return round((opened - first) / 60) if opened < np.inf else "never"


def implants():
    print_head("capture", "rank", "peer's", "thinned", "peer's", "minutes to the incident", "other incidents")
    for name, implant in IMPLANTS.items():
        path, inbound = DATA / implant.path, name == "rotated"
        timeable = conn_logs(path) and not inbound
        samples = [thinned(implant, seed) for seed in SEEDS if timeable]
        others = [each for each in serious(findings_in(path)) if not implant.is_in(each)]
        print_row(
            *(name, rank(implant, path), peers_rank(implant, conn_logs(path))),
            ", ".join(str(rank(implant, each)) for each in samples),
            ", ".join(filter(None, (str(peers_rank(implant, conn_logs(each))) for each in samples))),
            minutes_to_open(implant, path) if timeable else "",
            "; ".join(each.title for each in others[:2]) + f" ({len(others)} in all)" * (len(others) > 2),
        )


def quiet():
    print_head("capture", "findings of medium severity or above", "low ones")
    for path in (*sorted(DATA.glob("zeek/clean/*")), *sorted(DATA.glob("zeek/labelled/ctu*")), DATA / "zeek/rotated"):
        found = findings_in(path)
        low = [each.behaviour for each in found if each.severity == "low"]
        print_row(
            path.name.partition(".")[0], "; ".join(each.title for each in serious(found)) or 0, ", ".join(low) or 0
        )


def scenes():
    wrong = []
    for seed in (10, 11, 12):  # the tests use others
        site, folder = Office(seed=seed), scratch()
        folder.mkdir()
        model, day = with_baseline(site, folder), site.day(TODAY)
        for name, (play, behaviours) in SCENES.items():
            found = serious(findings_in(write(folder / "conn.log", day, play(site)), model=model))
            if (
                {each.behaviour for each in found} != behaviours
                or len(found) > 3
                or {each.host for each in found} - {HOST}
            ):
                wrong.append(f"{name} at seed {seed}")
    print(f"\n{3 * len(SCENES) - len(wrong)} of {3 * len(SCENES)} simulated scenes are right. {'; '.join(wrong)}")


def memory(hosts=100_000, days=5, sessions_a_day=2_000_000):
    """Every destination is one of a million, so nearly every pair is new and each table fills to its limit."""
    site = Office()
    desks, servers = np.array(list(map(site.desk, range(hosts))), object), site.dice.strangers(1_000_000)
    detector("train", write(scratch(), site.day(TODAY - DAY)), "--baseline", "--model", model := scratch())
    run = command("run", "-", "--model", model, "--out", scratch(), "--slim")
    service = subprocess.Popen(run, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    print_head("simulated day", "sessions", "resident MB")
    for hour in range(24 * days):
        count, pick = sessions_a_day // 24, site.dice.random.choice
        times = TODAY + HOUR * (hour + np.sort(site.dice.random.random(count)))
        called = servers[(len(servers) ** site.dice.random.random(count)).astype(int) - 1]
        served = site.calls(times, pick(desks, count), called, 443)
        failed = site.knocks(times[::20], pick(desks, len(times[::20])), called[::20], 8000 + hour)
        service.stdin.write(write(scratch_log := scratch(), served, failed).read_bytes())
        scratch_log.unlink()
        if hour % 24 == 23:
            with open(f"/proc/{service.pid}/statm") as status:  # noqa: PTH123
                print_row(
                    hour // 24 + 1, f"{(hour + 1) * count * 1.05:,.0f}", int(status.read().split()[1]) * 4096 // 10**6
                )
    service.communicate()
    print(f"\nAt most {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000} MB.")


def speed():
    """Whole commands on one core, over a simulated office's day."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
    print_head("sessions", "hunt, seconds", "the peer's seconds")
    for sessions in (10_000, 100_000, 1_000_000):
        log = as_tsv(office(sessions, seed=1))
        theirs = f"{timed([sys.executable, PEER, log])[0]:.2f}" if PEER else ""
        print_row(sessions, f"{timed(command('hunt', log, '--report'))[0]:.2f}", theirs)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (implants, quiet, scenes, memory, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
