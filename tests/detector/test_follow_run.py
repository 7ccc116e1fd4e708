"""`run` over a sensor's logs, from the command line to incidents."""

import gzip
import json
import os
import socket
import time
from collections import Counter

import pytest

from detector.models.storage import save_model
from detector.training.train import train
from producers.core.batch import Batch
from producers.reader import Reader
from producers.simulator import conn_log, simulate
from tests.conftest import need
from tests.producers.packets import capture, tcp
from tests.producers.test_folders import fill
from tests.support import Process, detector, invoke, read_lines, read_topics, topic_messages, wait_until

TRAFFIC = simulate(1000, seed=3, shift=False)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    (path := tmp_path_factory.mktemp("sensor") / "conn.log").write_bytes(conn_log(TRAFFIC))
    return path


@pytest.fixture(scope="module")
def frozen(log):
    """Options for a model that knows this very traffic, so that there are incidents."""
    sessions = Batch.concat(list(Reader([log]).batches()))
    save_model(train(sessions.take(slice(None, None, 5))), log.parent / "model")
    return "--model", log.parent / "model", "--no-learn"


@pytest.fixture(scope="module")
def undisturbed(log, frozen):
    detector("run", log, *frozen, "--out", log.parent / "out")
    return read_lines(log.parent / "out", ["incidents"])


def outcome(events):
    """The last word on each incident."""
    latest = {event["event"]["id"]: event for event in events}.values()
    return sorted((each["rule"]["name"], each["event"]["start"], each["detector"]["sessions"]) for each in latest)


def test_a_finished_file_leaves_each_incident_opened_and_closed(undisturbed):
    actions = Counter(event["event"]["action"] for event in undisturbed)
    assert actions["opened"] == actions["closed"] == len(outcome(undisturbed)) > 2


def test_a_run_that_is_killed_and_run_again_counts_and_writes_everything_once(log, frozen, undisturbed, tmp_path):
    detector("run", log, *frozen, "--out", tmp_path, "--stop-after", 3000)
    checkpoint = (tmp_path / ".checkpoint.json").read_bytes()
    detector("run", log, *frozen, "--out", tmp_path, "--stop-after", 9001)
    # As if it had been killed after the hub heard of those sessions, but before their checkpoint.
    (tmp_path / ".checkpoint.json").write_bytes(checkpoint)
    with (tmp_path / "incidents.jsonl").open("a") as file:
        file.write('{"half a li')
    detector("run", log, *frozen, "--out", tmp_path)
    events = read_lines(tmp_path, ["incidents"])
    assert outcome(events) == outcome(undisturbed)
    assert len({(each["event"]["id"], each["event"]["sequence"]) for each in events}) == len(events)


def test_workers_share_the_sessions_and_the_hub_counts_a_resent_log_once(log, frozen, undisturbed, kafka, at_kafka):
    command = "run", *frozen, *at_kafka, "--group", kafka.prefix, "--listen", ":0", "--slim", "--pack", "--role"
    with Process(*command, "hub") as hub, Process(*command, "worker") as one, Process(*command, "worker") as other:
        for worker in (one, other):
            worker.wait_for_log("scoring")
        for packing in ("--no-pack", "--pack"):
            detector("replay", log, packing, *at_kafka)
        wait_until(lambda: sum(each.metric("detector_sessions_total") for each in (one, other)) >= 2 * len(TRAFFIC))
        one.stop()
        other.stop()

        def held():  # an open incident is not announced each time that it grows
            return json.loads(hub.get("/api/incidents?limit=500"))["incidents"]

        expected = sorted((name, sessions) for name, _, sessions in outcome(undisturbed))
        wait_until(lambda: sorted((each["behaviour"], each["sessions"]) for each in held()) == expected, 20)
        ids = {each["id"] for each in held()}
        hub.stop()
    assert {event["event"]["id"] for event in read_topics(kafka, ["incidents"])} == ids


def test_following_shows_silence_and_skips_and_goes_on_past_a_deaf_webhook(frozen, tmp_path):
    log, out, eve = tmp_path / "conn.log", tmp_path / "out", tmp_path / "eve.json"
    eve.write_text((json.dumps({"timestamp": "2024-01-01T00:00:00.000000+0000", "event_type": "stats"}) + "\n") * 3)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        hook = "--webhook", f"http://127.0.0.1:{deaf.getsockname()[1]}", "--alert-timeout", 1
        with Process("run", log, eve, "--follow", *frozen, "--out", out, "--listen", ":0", *hook) as run:
            wait_until(lambda: run.metric("detector_skipped_total") == 3)
            assert run.metric("detector_last_session_timestamp_seconds") < (silent_until := time.time())
            log.write_bytes(conn_log(TRAFFIC))
            wait_until(lambda: run.metric("detector_sessions_total") == len(TRAFFIC))
            assert run.metric("detector_last_session_timestamp_seconds") > silent_until
            wait_until(lambda: run.metric('detector_outbox_backlog{receiver="webhook"}'))
            wait_until(lambda: (out / "incidents.jsonl").stat().st_size)
            run.stop()
            assert "the webhook has yet to get" in run.log
    assert len(read_lines(out)) == len(TRAFFIC)


def test_a_capture_of_a_scan_raises_its_incident_once_and_a_cut_file_beside_it_fails_the_run(frozen, tmp_path):
    probes = [packet for port in range(1, 301) for packet in tcp(port / 100, ">S <RA", port)]
    logs = fill(tmp_path / "logs", {"scan.pcap": capture(probes), "old.log.gz": gzip.compress(conn_log(TRAFFIC))[:30]})
    for _ in range(2):
        failure = invoke("run", logs, *frozen, "--out", tmp_path / "out", fails=True)
        assert "Error: cannot read old.log.gz: it is cut short" in failure.stderr
        assert len(read_lines(tmp_path / "out")) == 300
    ((name, _, sessions),) = outcome(read_lines(tmp_path / "out", ["incidents"]))
    assert (name, sessions) == ("scan", pytest.approx(300, abs=10))


def test_packets_on_loopback_reach_the_verdicts_and_the_sessions_topic(frozen, kafka, at_kafka, tmp_path):
    need(os.geteuid() == 0, "capturing needs root")
    with socket.create_server(("127.0.0.1", 0)) as server:
        live = "--interface", "lo", "--capture-filter", f"tcp port {server.getsockname()[1]}", "--sensor", "east"
        with (
            Process("run", *live, *frozen, "--out", tmp_path / "out", "--listen", "127.0.0.1:0") as run,
            Process("replay", *live, *at_kafka) as replay,
        ):
            for process in (run, replay):
                process.wait_for_log("listening for packets on lo")
            with socket.create_connection(server.getsockname()), server.accept()[0]:
                pass
            (verdict,) = wait_until(lambda: read_lines(tmp_path / "out"))
            wait_until(lambda: any(b"127.0.0.1" in pack for pack in topic_messages(kafka, ["sessions"])))
            run.stop()
            replay.stop()
    assert (verdict["source"], verdict["sensor"], verdict["session"]["state"]) == ("lo", "east", "SF")
