"""What each release stored still opens whole, and what a later one stored is refused."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from detector.models.storage import load_model
from producers.simulator import EPOCH, conn_log, simulate
from tests.stored.make import RUN, holdings
from tests.support import Process, detector, read_lines, wait_until

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_model_gives_the_same_scores(archive, tmp_path):
    expected, model = unpack(archive, tmp_path)["model"], load_model(tmp_path / "model")
    assert model.name == expected["name"]
    assert model.score_sessions(expected["sessions"]).final == pytest.approx(expected["scores"], abs=1e-4)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_run_carries_on_with_all_that_it_held(archive, tmp_path):
    expected, later = unpack(archive, tmp_path)["run"], simulate(5, seed=1, start=EPOCH + 100)
    before = {verdict["model"].partition(".")[0] for verdict in read_lines(tmp_path / "out")}
    with Process(*RUN, "--retrain-seconds", 9999, cwd=tmp_path) as process:
        wait_until(lambda: process.metric("detector_hub_up"))
        held, stored = json.loads(json.dumps(holdings(process, tmp_path))), expected["holdings"]
        held["allowlist"] = [{name: entry[name] for name in stored["allowlist"][0]} for entry in held["allowlist"]]
        assert held == stored  # in every field that the release had
        with (tmp_path / "conn.log").open("ab") as log:  # the site has moved since, and its log with it
            log.write(conn_log(later))
        wait_until(lambda: process.metric("detector_sessions_total") == len(later))
        process.stop()
    verdicts = read_lines(tmp_path / "out")
    assert len(verdicts) == expected["sessions"] + len(later)
    assert len({verdict["id"].rpartition("-")[0] for verdict in verdicts}) == 1
    assert {verdict["model"].partition(".")[0] for verdict in verdicts} == before


@pytest.mark.parametrize("name", [".checkpoint.json", "learning.sqlite", "incidents.sqlite", "baseline.sqlite"])
def test_state_from_a_later_version_is_refused_and_left_alone(name, tmp_path):
    unpack(ARCHIVES[-1], tmp_path)
    (path,) = tmp_path.rglob(name)
    if path.suffix == ".json":
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    else:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert f"{name} has format 99" in detector(*RUN, cwd=tmp_path, fails=True).stderr
    assert path.read_bytes() == before
