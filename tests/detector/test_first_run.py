"""What a newcomer sees of `run` over files, and what makes the first one start sooner."""

import json
import os
import shlex

from detector.app import rehearsal
from detector.models.storage import save_model
from producers.simulator import EPOCH, conn_log, simulate
from tests.detector.incidents.flows import flow_model
from tests.support import detector, invoke, read_lines


def test_the_rehearsals_still_work(tmp_path, model_folder):
    """A run ignores a rehearsal's failure, so only this would notice one."""
    save_model(flow_model(), tmp_path)
    rehearsal.rehearse_reading()
    rehearsal.rehearse_detections()
    rehearsal.rehearse_scoring()
    rehearsal.rehearse_scoring(tmp_path)
    assert [rehearsal._is_for_flows(each) for each in (tmp_path, model_folder, tmp_path / "absent")] == [1, 0, 0]


def test_a_run_ends_with_what_it_found_and_a_command_that_works(tmp_path):
    save_model(flow_model(), model := tmp_path / "model")
    log = conn_log(simulate(20, attacks=False, shift=False), labels=False)
    columns = next(line for line in log.decode().splitlines() if line.startswith("#fields")).split("\t")[1:]
    probe = {"id.orig_h": "10.9.9.9", "id.orig_p": 5555, "id.resp_h": "10.0.0.1", "proto": "tcp", "conn_state": "REJ"}
    rows = (probe | {"ts": EPOCH + 20 + port / 100, "uid": port, "id.resp_p": port} for port in range(1, 400))
    scan = "".join("\t".join(str(row.get(name, "-")) for name in columns) + "\n" for row in rows)
    (path := tmp_path / "conn.log").write_bytes(log + scan.encode())
    run = "run", path, "--model", model, "--out", tmp_path / "my results"

    said = invoke(*run).stdout
    assert f"Scored {len(read_lines(tmp_path / 'my results')):,} sessions" in said
    assert "10.9.9.9  scan" in said and "Scan from 10.9.9.9 to 10.0.0.1" in said
    suggested = next(line for line in said.splitlines() if "--address" in line)
    assert "10.9.9.9" in invoke(*shlex.split(suggested)[1:5]).stdout
    again = json.loads(invoke(*run, "--json").stdout)
    assert (again["sessions"], again["hosts"][0]["address"]) == (0, "10.9.9.9")


def test_a_run_over_files_imports_nothing_heavy_that_it_does_not_use(tmp_path):
    save_model(flow_model(), model := tmp_path / "model")
    (log := tmp_path / "conn.log").write_bytes(conn_log(simulate(5), labels=False))
    timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    said = detector("run", log, "--model", model, "--out", tmp_path / "out", env=timed).stderr
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "numba" in imported
    assert not imported & {"duckdb", "fastapi", "httpx", "kafka", "pandas", "river", "sklearn"}
