"""From start to exit on a small simulated log: after a fresh install, and once the kernels are compiled."""

import os
import resource
import subprocess
import time

from benchmarks.common import print_head, print_row, scratch
from producers.simulator import conn_log, simulate
from tests.support import command


def timed(cache, *arguments):
    """The seconds by the clock, and of all cores together."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")}
    began, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command(*arguments), env=variables | {"NUMBA_CACHE_DIR": cache}, check=True, capture_output=True)
    return f"{time.perf_counter() - began:.1f}", f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.1f}"


def main():
    (log := scratch(".log")).write_bytes(conn_log(simulate(70), labels=False))
    print_head("Run", "First time, s", "CPU, s", "Later, s", "CPU, s")
    first = scratch()
    for name, options in (("With no model", ()), ("With a model", ("--model", first / ".state" / "model"))):
        cache, outs = scratch(), (scratch() if options else first, scratch())
        print_row(name, *(cell for out in outs for cell in timed(cache, "run", log, "--out", out, *options)))


if __name__ == "__main__":
    main()
