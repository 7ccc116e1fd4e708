"""`detector replay` and `detector run` against a real broker."""

import json
from dataclasses import replace
from urllib.error import HTTPError

import pytest

from detector.models.storage import save_model
from detector.training.train import train
from producers.core.batch import Batch
from producers.kafka.admin import admin_client
from producers.kafka.settings import CLIENTS
from producers.reader import Reader
from tests.made_up import as_rows, kyoto_sessions, write_kyoto
from tests.support import (
    Process,
    free_ports,
    invoke,
    invoke_json,
    read_lines,
    read_topics,
    send,
    wait_until,
)


@pytest.fixture
def run(at_kafka, kafka, model_folder):
    return "run", *at_kafka, "--group", kafka.prefix, "--model", model_folder, "--listen", "127.0.0.1:0"


def committed(kafka):
    with admin_client(kafka) as admin:
        return sum(each.offset for each in admin.list_group_offsets(kafka.prefix)[kafka.prefix].values())


def by_id(verdicts):
    return {verdict["id"]: verdict for verdict in verdicts}


@pytest.mark.parametrize("client", CLIENTS)
def test_packed_single_and_foreign_messages_give_the_file_runs_verdicts(
    client, run, at_kafka, kafka, model_folder, tmp_path
):
    paths = [tmp_path / "20150101.txt", tmp_path / "20150102.txt"]
    for seed, (path, packing) in enumerate(zip(paths, ("--pack", "--no-pack"), strict=True)):
        path.write_text(as_rows(kyoto_sessions(300, seed)) + "bad\n")
        assert invoke_json("replay", path, *at_kafka, "--client", client, packing)["sessions"] == 301
    foreign = kyoto_sessions(1, seed=5)[0] | {"sensor": {"name": "é"}}
    send(kafka, "sessions", [json.dumps(foreign, indent=2).encode(), b"{", None], [b"a", b"b", b"c"])

    done = invoke(*run, "--client", client, "--no-learn", "--stop-after", 605, "--topic", "malicious=" + kafka.prefix)
    assert f"using the {client} client" in done.stderr
    invoke("run", *paths, "--model", model_folder, "--out", tmp_path / "out", "--no-learn")
    verdicts, expected = (
        by_id(read_topics(replace(kafka, renamed={"malicious": kafka.prefix}))),
        by_id(read_lines(tmp_path / "out")),
    )
    (extra,) = verdicts.keys() - expected.keys()
    assert verdicts.pop(extra)["session"] == foreign
    assert verdicts == expected
    rejected = by_id(read_topics(kafka, ["rejected"]))
    assert len(rejected) == 4
    assert by_id(read_lines(tmp_path / "out", ["rejected"])).items() <= rejected.items()


def test_sigterm_commits_so_that_a_restart_repeats_nothing(run, at_kafka, kafka, tmp_path):
    run = (*run, "--role", "worker", "--pack", "--json")
    with Process(*run) as worker:
        invoke("replay", write_kyoto(tmp_path / "a", 200), *at_kafka, "--no-pack")
        wait_until(lambda: worker.metric("detector_sessions_total") == 200)
        assert worker.get("/readyz") == "ready"
        assert worker.metric("detector_latency_seconds_count") > 0
        assert json.loads(worker.stop())["sessions"] == 200
    invoke("replay", write_kyoto(tmp_path / "b", 100), *at_kafka)
    invoke(*run, "--stop-after", 100)
    verdicts = read_topics(kafka)
    assert len(verdicts) == len(by_id(verdicts)) == 300
    assert read_topics(kafka, ["reports"])[-1]["moments"]["count"] == 300


def test_a_worker_that_rejects_everything_turns_unready_and_holds_its_commit(run, kafka):
    kdd = b'{"duration": 0, "protocol_type": "tcp"}'
    send(kafka, "sessions", [kdd] * 30, [b"key"] * 30)
    with Process(*run, "--no-learn", "--role", "worker") as worker:
        worker.wait_for_log("rejecting every record.*service is missing")
        wait_until(lambda: len(read_topics(kafka, ["reports"])) and len(read_topics(kafka, ["rejected"])) == 30)
        with pytest.raises(HTTPError, match="503"):
            worker.get("/readyz")
        assert committed(kafka) == 0
        send(kafka, "sessions", [json.dumps(kyoto_sessions(1)[0]).encode()], [b"key"])
        wait_until(lambda: committed(kafka) == 31)
        assert worker.get("/readyz") == "ready"


@pytest.mark.parametrize("client", CLIENTS)
def test_what_the_broker_refuses_is_never_committed(client, run, at_kafka, kafka, tmp_path):
    with admin_client(kafka) as admin:
        small = {"num_partitions": 1, "replication_factor": 1, "configs": {"max.message.bytes": "200"}}
        admin.create_topics({kafka.topic("benign"): small}, wait_for_metadata=True)
    invoke("replay", write_kyoto(tmp_path / "input", 100), *at_kafka)
    message = invoke(*run, "--client", client, "--role", "worker", "--pack", fails=True).stderr.splitlines()[-1]
    assert kafka.topic("benign") in message
    assert committed(kafka) == 0


def test_an_unreachable_broker_is_one_message(tmp_path, monkeypatch):
    monkeypatch.setattr("producers.kafka.admin.CONNECT_TIMEOUT_MS", 300)
    address = f"127.0.0.1:{free_ports(1)}"
    (message,) = invoke(
        "replay", write_kyoto(tmp_path / "a", 5), "--bootstrap", address, fails=True
    ).stderr.splitlines()
    assert f"cannot reach Kafka at {address}" in message


def test_an_interrupted_replay_resumes_and_a_finished_one_starts_over(at_kafka, kafka, tmp_path):
    replay = ("replay", write_kyoto(tmp_path / "input", 1000), *at_kafka, "--no-pack", "--loop", 2)
    with Process(*replay, "--rate", 100, "--json") as first:
        first.wait_for_log("using the")
        wait_until(lambda: read_topics(kafka, ["sessions"]))
        sent = json.loads(first.stop())["sessions"]
    assert 0 < sent < 2000
    assert invoke_json(*replay)["sessions"] == 2000 - sent
    assert len(read_topics(kafka, ["sessions"])) == 2000
    assert invoke_json(*replay)["sessions"] == 2000


def test_two_workers_learn_from_one_hub_and_go_on_without_it(run, at_kafka, kafka, tmp_path):
    run = (*run, "--label-budget", 0.1, "--label-delay", 100)
    path = write_kyoto(tmp_path / "shifted", 3000, seed=3, shifted=True)

    def generation(process):
        return process.metric("detector_model_generation")

    def has_learned(hub):
        """From most of the labels, since a first fit on a handful of them is a matter of luck."""
        promoted = [each for each in json.loads(hub.get("/api/models")) if each["outcome"] == "promoted"]
        learning = json.loads(hub.get("/api/learning"))
        wide = (each["number"] for each in promoted if each["evidence"]["scope"] == "all")
        return not learning["fitting"] and learning["new_labels"] < 10 and next(wide, None)

    with Process(*run, "--role", "worker") as first:
        with Process(*run, "--role", "hub") as hub:
            first.wait_for_log("scoring")
            invoke("replay", path, *at_kafka, "--no-pack", "--rate", 1000)
            wait_until(lambda: hub.metric("detector_labels_total") >= 200)
            promoted = wait_until(lambda: has_learned(hub), 180)
            wait_until(lambda: generation(first) >= promoted)
            hub.stop()
        with Process(*run, "--role", "worker") as second:
            assert second.wait_for_log(r"with model \w+\.(\d+)")[1] != "0"
            invoke("replay", write_kyoto(tmp_path / "later", 1000, seed=4, shifted=True), *at_kafka, "--no-pack")
            wait_until(lambda: sum(each.metric("detector_sessions_total") for each in (first, second)) >= 4000)
            second.stop()
        first.stop()
    later = [each for each in by_id(read_topics(kafka)).values() if each["source"] == "later"]
    ssh = [each for each in later if each["session"]["service"] == "ssh"]
    assert len(later) == 1000
    assert sum(each["ensemble_score"] > 0.5 for each in ssh) / len(ssh) < 0.6
    assert sum(each["score"] > 0.5 for each in ssh) / len(ssh) > 0.8
    assert len(read_topics(kafka, ["review"])) <= 0.1 * len(read_topics(kafka))


def test_kdd_through_each_client_gives_311_029_ids_with_the_file_runs_scores(data, kafka, tmp_path):
    corrected, scoring = data / "kdd99" / "corrected.gz", ("--model", tmp_path / "model", "--no-learn", "--slim")
    sessions = Batch.concat(list(Reader([data / "kdd99" / "kddcup.data_10_percent.gz"]).batches()))
    save_model(train(sessions.take(slice(None, None, 100))), tmp_path / "model")
    invoke("run", corrected, "--out", tmp_path / "out", *scoring)
    expected = {verdict["id"]: verdict["score"] for verdict in read_lines(tmp_path / "out")}
    assert len(expected) == 311_029
    for client in CLIENTS:
        own = replace(kafka, prefix=f"{kafka.prefix}-{client}")
        through = ("--bootstrap", own.bootstrap, "--prefix", own.prefix, "--client", client)
        invoke("replay", corrected, *through)
        invoke("run", *through, *scoring, "--group", own.prefix, "--pack", "--stop-after", len(expected))
        assert {verdict["id"]: verdict["score"] for verdict in read_topics(own)} == expected
