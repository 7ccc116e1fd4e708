"""The size of archived verdicts, and the time to search them: `python -m benchmarks.search [VERDICTS]`.

The verdicts are those of a real log. For the searches, the same files are linked again and again, so they are read from
memory: a disk would slow the search of JSON lines, which are thirteen times as large.
"""

import gzip
import shutil
import sys
import time
from contextlib import ExitStack

from benchmarks.common import print_head, print_row, scratch
from detector.outputs.retention import Retention
from detector.stream.output_folder import OutputFolder
from tests.support import DATA, VERDICTS, detector, detector_json

LOGS = sorted(DATA.glob("zeek/rotated/*/conn.*"))
SEARCHES = (
    ("--address", "73.54.23.243"),
    ("--address", "45.79.0.0/16", "--verdict", "malicious"),
    ("--port", "3389"),
    ("--since", "2024-04-19T12:00", "--until", "2024-04-19T12:05"),
)


def size_of(paths):
    return f"{sum(path.stat().st_size for path in paths) / 1e6:.1f}"


def enlarged(paths, times):
    (folder := scratch()).mkdir()
    for copy in range(times):
        for path in paths:
            (folder / f"{path.stem.partition('-')[0]}-{copy}{path.suffix}").hardlink_to(path)
    return folder


def main(verdicts=10_000_000):
    count = detector_json("run", *LOGS, "--out", plain := scratch(), "--no-learn")["sessions"]
    lines = [plain / f"{verdict}.jsonl" for verdict in VERDICTS]
    began = time.process_time()
    with ExitStack() as stack:
        OutputFolder(archived := shutil.copytree(plain, scratch()), stack, retention=Retention())
    spent, parquet = time.process_time() - began, list(archived.glob("archive/*.parquet"))
    log = f"{sum(len(gzip.decompress(path.read_bytes())) for path in LOGS) / 1e6:.1f}"
    print_head("Verdicts", "Log, MB", "Gzipped", "JSON lines", "Archive", "Archived in a CPU second")
    print_row(count, log, size_of(LOGS), size_of(lines), size_of(parquet), round(count / spent))

    times = -(-verdicts // count)
    folders = enlarged(parquet, times), enlarged(lines, times)
    print_head(f"Search of {times * count:,} verdicts", "Found", "Archive, seconds", "JSON lines, seconds")
    for options in SEARCHES:
        seconds = []
        for folder in folders:
            began = time.perf_counter()
            found = detector("search", folder, *options, "--as", "jsonl").stdout.count("\n")
            seconds.append(f"{time.perf_counter() - began:.1f}")
        print_row(f"`{' '.join(options)}`", found, *seconds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
