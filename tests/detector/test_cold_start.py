"""`run` with no --model, on simulated logs."""

import json
import urllib.error
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from detector.app.embedded import run_files
from detector.app.settings import FileRun, RunSettings
from detector.hub.baseline import Baseline
from detector.learning.labels import open_database
from detector.models.storage import load_model
from detector.stream.baseline import REBUILT_BY_HUB, offer
from detector.stream.held import Held
from detector.stream.loop import Status
from detector.training.baseline_notes import is_provisional
from producers.core.notices import HostSummary
from producers.reader import Reader
from producers.simulator import EPOCH, conn_log, simulate
from tests.detector.incidents.flows import START, batch, flow_model, ordinary
from tests.made_up import write_kyoto
from tests.support import Process, invoke, read_lines, read_topics, wait_until

FIRST, NEXT_DAY = simulate(70, shift=False), simulate(20, 1, EPOCH + 25 * 3600, shift=False)


def append(path, traffic):
    header = not path.exists()
    with path.open("ab") as file:
        file.write(conn_log(traffic, header, labels=False))


def uids(*logs):
    return Counter(row.split(b"\t")[0].decode() for log in logs for row in log.read_bytes().splitlines()[3:])


def scored(verdicts):
    return Counter(verdict["session"]["uid"] for verdict in verdicts)


def why_unready(run):
    with pytest.raises(urllib.error.HTTPError) as unready:
        run.get("/readyz")
    return unready.value.read().decode()


def test_it_waits_builds_and_rebuilds_and_loses_no_session_or_label_to_restarts(tmp_path):
    log, out = tmp_path / "conn.log", tmp_path / "out"
    command = "run", log, "--follow", "--out", out, "--listen", ":0"
    with Process(*command) as run:
        wait_until(lambda: f"{log} does not exist yet" in why_unready(run))
        append(log, FIRST.take(slice(400)))
        wait_until(lambda: why_unready(run) == "waiting for a baseline: 400 of 1,000 sessions")
        assert run.metric("detector_baseline_sessions") == 400
        run.stop()
    archived = log.rename(tmp_path / "archived")
    expected = uids(archived)
    archived.unlink()  # so only the run's own copy of those sessions is left

    append(log, FIRST.take(slice(400, None)))
    with Process(*command) as run:
        provisional = run.wait_for_log(r"built model (\w+)", 180)[1]
        run.wait_for_log("is provisional")
        wait_until(lambda: run.metric("detector_sessions_total") == len(FIRST))
        assert run.metric("detector_model_provisional") == 1
        invoke("label", "malicious", "--hub", run.url, input=json.dumps(read_lines(out)[0]))

    with Process(*command, "--retrain-seconds", 0) as run:  # the last one was killed
        append(log, NEXT_DAY)
        final = run.wait_for_log(r"built model (\w+)", 180)[1]
        wait_until(lambda: not run.metric("detector_model_provisional"))
        append(log, simulate(5, 2, EPOCH + 26 * 3600))
        wait_until(lambda: len(json.loads(run.get("/api/models"))) > 1, what="a retrain of the new base")
        wait_until(lambda: final in (out / "benign.jsonl").read_text())
        run.stop()
    verdicts = read_lines(out)
    assert scored(verdicts) == expected + uids(log)
    assert {verdict["model"].split(".")[0] for verdict in verdicts} == {provisional, final}
    assert not is_provisional(load_model(out / ".state" / "model").notes)
    with closing(open_database(out / ".state")) as labels:
        assert labels.value("SELECT count(*) FROM reviews WHERE label = 1") == 1


def test_through_kafka_the_hub_builds_and_rebuilds_while_the_workers_wait(kafka, at_kafka, tmp_path):
    append(first := tmp_path / "first.log", FIRST)
    append(second := tmp_path / "second.log", NEXT_DAY)
    invoke("replay", first, *at_kafka)
    with Process("run", *at_kafka, "--role", "worker", "--listen", ":0") as worker:
        worker.wait_for_log("waiting for the hub")
        with Process("run", *at_kafka, "--role", "hub", "--listen", ":0") as hub:
            wait_until(lambda: worker.metric("detector_sessions_total") == len(FIRST), 180)
            assert worker.metric("detector_model_provisional") == 1
            invoke("replay", second, "--no-pack", *at_kafka)
            wait_until(lambda: not worker.metric("detector_model_provisional"), 180)
            worker.stop()
            hub.stop()
            assert (hub.log.count("built model"), worker.log.count("built model")) == (2, 0)
    assert scored(read_topics(kafka)) == uids(first, second)


def test_one_session_gets_a_verdict_and_more_input_gets_a_better_model(tmp_path):
    log, out = tmp_path / "conn.log", tmp_path / "out"
    models = []
    for part in (slice(1), slice(1, None)):
        append(log, FIRST.take(part))
        run_files(None, FileRun((log,), out), RunSettings(), Status())
        assert scored(read_lines(out)) == uids(log)
        models.append(load_model(out / ".state" / "model").notes)
    assert [(each["baseline"]["sessions"], is_provisional(each)) for each in models] == [(1, True), (len(FIRST), True)]


def test_what_the_detections_said_during_the_wait_is_held_with_the_sessions(tmp_path):
    append(log := tmp_path / "conn.log", FIRST.take(slice(5)))
    notice = HostSummary(sensor="s", address="10.0.0.1", inside=True, first=1, last=2, sessions=5)
    (chunk,) = (each for each in Reader([log]) if len(each))
    held = Held(tmp_path / "held")
    held.add(replace(chunk, notices=(notice,)))
    held.add(replace(chunk.take(slice(0)), notices=(notice,)))
    reopened = list(Held(tmp_path / "held", *held.sync()))
    assert sum(map(len, reopened)) == 5 and [each for part in reopened for each in part.notices] == [notice] * 2


@pytest.mark.parametrize(("wrong", "at"), [(15, 0), (300, 0), (15, START + 5 * 365 * 86400), (40, START - 2 * 86400)])
def test_wrong_times_do_not_make_a_baseline_span_a_day(tmp_path, wrong, at):
    with closing(Baseline(tmp_path, 0)) as held:
        held.receive(list(offer(batch(ordinary(wrong, at), ordinary(1800)), 0)))
        assert not held.spans_a_day
        held.receive(list(offer(batch(ordinary(400, START + 86400), source="later"), 0)))
        assert held.spans_a_day


def test_a_rebuild_without_logs_gathers_a_new_day_in_a_hub_that_is_running(tmp_path):
    first = replace(flow_model(), notes={"baseline": {"sessions": 5000, "provisional": False}})
    day = list(offer(batch(ordinary(900), ordinary(900, START + 86400)), 0))
    with closing(Baseline(tmp_path, 0)) as in_hub:
        in_hub.start_afresh(first, rebuild=False)
        in_hub.receive(day)
        assert (in_hub.sessions, in_hub.reload_if_replaced()) == (0, None)
        assert "gather a day" in invoke("rebuild", "--state", tmp_path).stdout
        assert in_hub.reload_if_replaced().notes[REBUILT_BY_HUB]
        in_hub.receive(day)
        assert in_hub.sessions == 1800 and in_hub.spans_a_day


def test_a_dataset_with_no_model_is_told_to_train(tmp_path, at_kafka):
    kyoto = write_kyoto(tmp_path / "kyoto.txt", 20)
    invoke("replay", kyoto, *at_kafka)
    for source in ((kyoto, "--out", tmp_path / "out"), (*at_kafka, "--listen", ":0")):
        message = invoke("run", *source, fails=True).stderr
        assert "holds kyoto sessions" in message and "detector train FILE" in message


def test_a_dataset_model_on_sensor_logs_is_refused_with_the_command_to_use(tmp_path, model_folder):
    append(log := tmp_path / "conn.log", FIRST)
    refusal = invoke("run", log, "--model", model_folder, "--out", tmp_path / "out", fails=True)
    assert "train --baseline" in refusal.stderr


def test_the_baseline_is_a_bounded_uniform_sample_that_a_stray_row_does_not_stretch(tmp_path, monkeypatch):
    for half in ("stream", "hub"):
        monkeypatch.setattr(f"detector.{half}.baseline.KEPT_SESSIONS", 500)
    sessions, offered = batch(ordinary(1, START - 10**6), ordinary(20_000)), 0
    with closing(Baseline(tmp_path, 0)) as held:
        for first in range(0, len(sessions), 500):
            messages = list(offer(sessions.take(slice(first, first + 500)), first + 500))
            held.receive(messages * 2)
            offered += sum(len(message.sessions) for message in messages)
            assert held.sessions <= 1100 and not held.spans_a_day
        times = [at for (at,) in held._database.query("SELECT time FROM sessions ORDER BY lot LIMIT 500")]
    assert offered < 3000
    assert np.histogram(times, 4, (START, START + 20_000))[0].min() > 95
