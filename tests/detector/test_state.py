"""The hub's state: where it is kept, backups, and a change of model."""

import json
import shutil
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from detector.app.embedded import run_files
from detector.app.settings import FileRun, RunSettings
from detector.cli.hub_client import HubClient
from detector.hub.hub import Hub
from detector.learning.labels import open_database
from detector.learning.policy import LearningPolicy
from detector.models.storage import load_model
from detector.stream.loop import Status
from producers.errors import InputError
from producers.simulator import EPOCH, conn_log, simulate
from tests.detector.incidents.flows import flow_model
from tests.stored.test_stored import ARCHIVES, unpack
from tests.support import invoke, read_lines, wait_until


@pytest.fixture
def site(tmp_path):
    """The folder of a site that the first release left, with its log rotated away."""
    unpack(ARCHIVES[0], tmp_path)
    (tmp_path / "conn.log").unlink()
    return tmp_path


@contextmanager
def running(site, state=None, model=None):
    status, files = Status(), FileRun((site / "conn.log",), site / "out", follow=True)
    policy = LearningPolicy(retrain_labels=10**6, retrain_seconds=10**6)
    settings = RunSettings(state=state, learning=policy, listen=("127.0.0.1", 0))
    (thread := threading.Thread(target=run_files, args=(model, files, settings, status))).start()
    try:
        wait_until(lambda: not status.unready or not thread.is_alive())
        yield HubClient(status.url, None)
    finally:
        status.stop.set()
        thread.join()


def holdings(hub, state):
    with closing(open_database(state)) as database:
        labels = database.value("SELECT count(*) FROM reviews WHERE label IS NOT NULL")
    incidents = sorted(each["id"] for each in hub.call("/incidents")["incidents"])
    assert labels and incidents
    return labels, incidents, hub.call("/allowlist")["entries"]


def command(*arguments, fails=False):
    done = invoke(*arguments, fails=fails)
    return done.stdout + done.stderr


def test_incidents_that_the_first_release_kept_in_the_output_folder_move_to_the_state(site):
    inside, state = site / "out" / ".state", site / "state"
    expected = json.loads((site / "expected.json").read_text())["run"]["holdings"]
    inside.rename(state)
    inside.mkdir()
    (state / "incidents.sqlite").rename(inside / "incidents.sqlite")
    with running(site, state) as hub:
        _, incidents, allowlist = holdings(hub, state)
    assert incidents == [name for name, _ in expected["incidents"]] and len(allowlist) == 1
    assert not list(inside.iterdir())


def test_a_backup_of_a_live_hub_restores_all_that_it_held_and_destroys_nothing(site):
    state, archive = site / "out" / ".state", site / "backup.tar.gz"
    with running(site) as hub:
        hub.call("/labels", [read_lines(site / "out")[1] | {"id": "just-now", "label": "benign"}])
        before = holdings(hub, state)
        command("backup", archive, "--out", site / "out")
        hub.call("/allowlist", {"port": 10})
        assert "exists already" in command("backup", archive, "--state", state, fails=True)
        assert "in use" in command("restore", archive, "--state", state, fails=True)
    assert archive.stat().st_mode & 0o077 == 0

    whole = archive.read_bytes()
    for damaged in (whole[:-2000], whole[:-8] + bytes(8), b"text"):
        (site / "damaged").write_bytes(damaged)
        assert "is damaged" in command("restore", site / "damaged", "--state", state, fails=True)
    replaced = Path(command("restore", archive, "--state", state).split()[-1].rstrip("."))
    with running(site, replaced) as hub:
        assert len(holdings(hub, replaced)[2]) == 2
    shutil.rmtree(site / "out")
    command("restore", archive, "--out", site / "out")
    with running(site) as hub:
        assert holdings(hub, state) == before


def test_a_site_takes_a_new_model_and_keeps_its_verdicts_labels_and_incidents(site):
    state, log, other = site / "out" / ".state", site / "conn.log", flow_model()
    first, earlier = load_model(state / "model").base.id, len(read_lines(site / "out"))

    def score(traffic):
        """The base model that scored it."""
        before = {each["id"] for each in read_lines(site / "out")}
        header = not log.exists()
        with log.open("ab") as file:
            file.write(conn_log(traffic, header, labels=False))
        wait_until(lambda: sum(each.read_bytes().count(b"\n") for each in verdict_files) == len(before) + len(traffic))
        return {each["model"].partition(".")[0] for each in read_lines(site / "out") if each["id"] not in before}

    verdict_files = [site / "out" / f"{name}.jsonl" for name in ("benign", "malicious", "ambiguous")]
    with running(site) as hub:
        labels, incidents, allowlist = holdings(hub, state)
        (logs := site / "yesterday.log").write_bytes(conn_log(simulate(10, 3, shift=False), labels=False))
        command("rebuild", logs, "--state", state)
        rebuilt = load_model(state / "model").base.id
        wait_until(lambda: rebuilt in json.dumps(hub.call("/overview")))
        assert score(simulate(2, 1, EPOCH + 200)) == {rebuilt} != {first}
    with running(site, model=other) as hub:
        assert score(simulate(2, 2, EPOCH + 300)) == {other.base.id}
        now = holdings(hub, state)
    assert now[0] >= labels and set(now[1]) >= set(incidents) and now[2] == allowlist
    assert len(read_lines(site / "out")) > earlier


def test_a_model_for_other_sessions_is_refused_and_the_labels_stay(site, model):
    with pytest.raises(InputError, match="holds labels of another kind"):
        Hub(model, site / "out" / ".state", LearningPolicy(), now=0)
    with closing(open_database(site / "out" / ".state")) as database:
        assert database.value("SELECT count(*) FROM reviews WHERE label IS NOT NULL")
