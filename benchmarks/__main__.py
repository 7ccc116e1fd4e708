"""Every published figure: `python -m benchmarks [NAME...]`, from the project's root on a quiet machine."""

import subprocess
import sys

NAMES = (
    "throughput", "stages", "latency", "console", "sensors", "sensor_speed", "incidents", "learning", "training",
    "papers", "faults", "soak",
)  # fmt: skip

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        print(f"\n# {name}", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
