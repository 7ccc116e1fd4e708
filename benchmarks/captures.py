"""The sessions that each way of reading a capture gives, beside those in Zeek's log of the same capture.

Suricata, softflowd and nfdump must be on PATH, as `.ci/run` puts them; otherwise their columns are empty.
"""

import shutil

from benchmarks.common import print_head, print_row, scratch
from tests.producers.packets import agreement, export_and_collect, run_program, through_suricata, zeeks_sessions
from tests.producers.sensor_logs import read_all
from tests.support import DATA

FEWEST_SESSIONS = 10


def through_nfdump(trace, folder):
    (flows := folder / "flows.json").write_bytes(
        run_program("nfdump", "-R", export_and_collect(trace, folder, version=10), "-o", "json")
    )
    return flows


def compared(path, zeeks):
    sessions = read_all(path)
    return f"{len(sessions):,} ({agreement(sessions, zeeks):.1%})"


def main():
    print_head("capture", "Zeek", "read directly", "softflowd and nfdump", "Suricata")
    for trace in sorted(DATA.glob("captures/*/trace.*")):
        (folder := scratch()).mkdir()
        zeeks = zeeks_sessions(trace, folder)
        cells = [compared(trace, zeeks)]
        for program, convert in (("softflowd", through_nfdump), ("suricata", through_suricata)):
            worthwhile = shutil.which(program) and len(zeeks) >= FEWEST_SESSIONS
            cells.append(compared(convert(trace, folder / program), zeeks) if worthwhile else "")
        print_row(trace.parent.name, f"{len(zeeks):,}", *cells)


if __name__ == "__main__":
    main()
