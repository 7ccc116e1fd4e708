"""`detector run` from files to files."""

import json
import random
import resource
import signal
import subprocess
import time
from datetime import UTC, datetime

import pytest

from detector.models.storage import save_model
from producers.simulator import conn_log, simulate
from tests.detector.incidents.flows import flow_model
from tests.made_up import COLUMNS, as_rows, kyoto_sessions, write_kyoto
from tests.support import VERDICTS, Process, detector, invoke, invoke_json, read_lines, wait_until


def scores(folder):
    return [verdict["score"] for verdict in sorted(read_lines(folder), key=lambda verdict: verdict["line"])]


@pytest.fixture
def run(model_folder):
    return lambda *paths, out: ("run", *paths, "--model", model_folder, "--out", out, "--no-learn")


def test_each_record_gets_one_verdict_in_its_file_or_a_rejection(run, model, tmp_path):
    sessions = kyoto_sessions(500, seed=1)
    (path := tmp_path / "20150131.txt").write_text(as_rows(sessions) + "not\ta\tsession\n")
    result = invoke_json(*run(path, out=tmp_path / "out"))
    assert (result["sessions"], result["rejected"]) == (500, 1)

    threshold, expected = model.base.threshold, model.score_sessions(sessions).final
    for stream in VERDICTS:
        for verdict in read_lines(tmp_path / "out", [stream]):
            score, index = verdict["score"], verdict["line"] - 1
            assert (
                stream == verdict["verdict"] == VERDICTS[1 if score > 1 - threshold else 0 if score < threshold else 2]
            )
            assert (verdict["session"], verdict["source"], verdict["model"]) == (sessions[index], path.name, model.name)
            assert score == expected[index]
            assert datetime.fromisoformat(verdict["time"]) == datetime(2015, 1, 31, 0, *divmod(index, 60), tzinfo=UTC)
    assert len({verdict["id"] for verdict in read_lines(tmp_path / "out")}) == 500
    (rejection,) = read_lines(tmp_path / "out", ["rejected"])
    assert (rejection["line"], rejection["input"]) == (501, "not\ta\tsession")


def test_changing_or_removing_the_label_column_changes_no_score(run, tmp_path):
    sessions = kyoto_sessions(300, seed=2)
    unlabelled = "".join("\t".join(str(each[name]) for name in COLUMNS if name != "label") + "\n" for each in sessions)
    forms = [as_rows(sessions), as_rows([each | {"label": -each["label"]} for each in sessions]), unlabelled]
    for number, text in enumerate(forms):
        (path := tmp_path / f"input-{number}").write_text(text)
        invoke(*run(path, out=tmp_path / str(number)), "--slim")
    assert len(scores(tmp_path / "0")) == 300
    assert scores(tmp_path / "0") == scores(tmp_path / "1") == scores(tmp_path / "2")
    assert "session" not in read_lines(tmp_path / "0")[0]


def test_runs_killed_at_random_give_each_record_exactly_once(run, tmp_path):
    (path := tmp_path / "input").write_text((as_rows(kyoto_sessions(999)) + "bad\n") * 600)
    out, draw = tmp_path / "out", random.Random(0)
    arguments = (*run(path, out=out), "--slim")

    def written():
        return sum(file.stat().st_size for file in out.glob("*.jsonl"))

    for _ in range(3):
        before = written()
        with Process(*arguments) as process:
            wait_until(lambda: written() > before or process.popen.poll() is not None)  # noqa: B023
            time.sleep(draw.uniform(0, 0.6))
    invoke(*arguments)
    lines = [record["line"] for record in read_lines(out, (*VERDICTS, "rejected"))]
    assert sorted(lines) == list(range(1, 600_001))


def test_a_stopped_run_resumes_with_its_running_statistics(run, tmp_path):
    arguments = run(write_kyoto(tmp_path / "input", 400), out=tmp_path / "out")
    assert invoke_json(*arguments, "--stop-after", 150)["sessions"] == 150
    assert invoke_json(*arguments)["sessions"] == 250
    assert invoke_json(*arguments)["sessions"] == 0
    assert json.loads((tmp_path / "out" / ".checkpoint.json").read_text())["worker"]["moments"]["count"] == 400
    assert len(read_lines(tmp_path / "out")) == 400


def test_a_run_never_destroys_the_results_of_another(run, tmp_path):
    out = tmp_path / "out"
    for name in ("first", "second"):
        invoke(*run(write_kyoto(tmp_path / name, 100), out=out))
    assert sorted(verdict["source"] for verdict in read_lines(out)) == ["first"] * 100 + ["second"] * 100
    (out / ".checkpoint.json").unlink()
    assert "move that file elsewhere" in invoke(*run(tmp_path / "first", out=out), fails=True).stderr
    assert len(read_lines(out)) == 200


def test_a_full_disk_is_one_message_and_the_rerun_loses_nothing(run, tmp_path):
    arguments = run(write_kyoto(tmp_path / "input", 20_000), out=tmp_path / "out")

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    (message,) = detector(*arguments, fails=True, preexec_fn=limit_files).stderr.splitlines()
    assert "cannot write" in message
    invoke(*arguments)
    assert sorted(verdict["line"] for verdict in read_lines(tmp_path / "out")) == list(range(1, 20_001))


@pytest.mark.parametrize("room", [100, 60_000, 400_000])
def test_a_full_disk_names_its_path_wherever_it_strikes_a_site(room, tmp_path):
    save_model(flow_model(), model := tmp_path / "model")
    (log := tmp_path / "conn.log").write_bytes(conn_log(traffic := simulate(100), labels=False))
    arguments = "run", log, "--follow", "--model", model, "--out", tmp_path / "out", "--listen", ":0"
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        failures = [invoke(*command, fails=True) for command in (arguments, ("simulate", tmp_path / "out" / "big.log"))]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all(str(tmp_path / "out") in failure.stderr.splitlines()[-1] for failure in failures)
    invoke(*(each for each in arguments if each != "--follow"))
    assert len(read_lines(tmp_path / "out")) == len(traffic)


def test_a_second_process_on_the_same_output_is_refused_and_sigterm_stops_the_first_cleanly(run, tmp_path):
    arguments = run("-", out=tmp_path / "out")
    with Process(*arguments, "--json", stdin=subprocess.PIPE) as first:
        first.popen.stdin.write(as_rows(kyoto_sessions(50)))
        first.popen.stdin.flush()
        wait_until(lambda: any(file.stat().st_size for file in tmp_path.glob("out/*.jsonl")))
        assert "in use by another" in detector(*arguments, fails=True, input="").stderr
        first.popen.terminate()
        first.popen.wait(30)
        assert json.loads(first.finish())["sessions"] == 50


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\t".join(COLUMNS) + "\n", "no sessions"),
        ("\t".join(COLUMNS) + "\n" + as_rows([kyoto_sessions(1)[0] | {"count": -4}]), "count is -4"),
        ("0,tcp,http,SF," + "0," * 37 + "normal.\n", "holds kdd sessions"),
    ],
    ids=["header only", "all bad", "another schema"],
)
def test_input_with_nothing_to_score_fails_and_names_the_cause_each_time(text, cause, run, tmp_path):
    (tmp_path / "input").write_text(text)
    assert cause in invoke(*run(tmp_path / "input", out=tmp_path / "out"), fails=True).stderr
    invoke(*run(tmp_path / "input", out=tmp_path / "out"), fails=True)


def test_options_come_from_a_file_and_variables_and_the_command_line_wins(model_folder, tmp_path, monkeypatch):
    config = tmp_path / "detector.toml"
    config.write_text(f'model = "{model_folder}"\nrate = 5\n[run]\nno-learn = true\nslim = true\nstop_after = 10\n')
    arguments = ("run", write_kyoto(tmp_path / "input", 100), "--out", tmp_path / "out", "--config", config)
    assert invoke_json(*arguments)["sessions"] == 10
    monkeypatch.setenv("DETECTOR_STOP_AFTER", "20")
    assert invoke_json(*arguments)["sessions"] == 20
    assert invoke_json(*arguments, "--stop-after", 30)["sessions"] == 30
    assert "session" not in read_lines(tmp_path / "out")[0]
    config.write_text("stop-afetr = 10\n")
    assert "stop-afetr" in invoke(*arguments, fails=True).stderr
