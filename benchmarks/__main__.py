"""Every published figure: `python -m benchmarks [NAME...]`, from the project's root on a quiet machine."""

import subprocess
import sys

from tests.support import DATA, HOW_TO_GET_DATA

DATASETS_OF = {
    "throughput": ["kyoto"],
    "stages": ["kyoto", "kdd99", "nsl-kdd"],
    "latency": ["kyoto"],
    "first_run": [],
    "console": [],
    "sensors": ["zeek", "paired"],
    "detections": ["compromised", "zeek"],
    "sensor_speed": [],
    "sensor_kafka": [],
    "search": ["zeek"],
    "captures": ["captures"],
    "incidents": ["zeek"],
    "tables": ["tables"],
    "learning": ["kyoto", "nsl-kdd"],
    "training": ["kyoto", "kdd99"],
    "papers": ["kyoto", "kdd99"],
    "faults": [],
    "soak": [],
}
"""Each benchmark, with the folders of public data that it cannot do without."""

if __name__ == "__main__":
    for name in sys.argv[1:] or DATASETS_OF:
        print(f"\n# {name}", flush=True)
        if absent := [folder for folder in DATASETS_OF.get(name, ()) if not (DATA / folder).is_dir()]:
            print(f"Skipped, since {DATA} has no {' or '.join(absent)}; {HOW_TO_GET_DATA}.", flush=True)
        else:
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
