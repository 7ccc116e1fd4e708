"""Input far past each limit is refused, under a cap on memory that reading it naively would break."""

import json
import shutil
from contextlib import closing

import pytest
from kafka import KafkaProducer

from producers.kafka.admin import ensure_topics
from tests.made_up import as_rows, kyoto_sessions, write_kyoto
from tests.support import Process, read_lines, read_topics

CAPPED = ("prlimit", f"--data={900 << 20}")
SESSION = json.dumps(kyoto_sessions(1)[0]).encode()

pytestmark = pytest.mark.skipif(not shutil.which("prlimit"), reason="the cap needs Linux's prlimit")


def run_capped(*arguments):
    with Process("run", *arguments, "--no-learn", "--json", launcher=CAPPED) as process:
        return json.loads(process.finish())


def test_a_line_of_a_gigabyte(model_folder, tmp_path):
    rows = as_rows(kyoto_sessions(5)).encode()
    with (tmp_path / "input").open("wb") as file:
        file.write(rows * 50)
        file.seek(1 << 30)  # a hole, so that the test writes little
        file.write(b"\n" + rows)
    assert run_capped(tmp_path / "input", "--model", model_folder, "--out", tmp_path / "out")["sessions"] == 255
    assert "longer than the limit" in read_lines(tmp_path / "out", ["rejected"])[0]["reason"]


def test_nesting_of_a_hundred_thousand(model_folder, tmp_path):
    nested = (SESSION[:-1] + b',"extra":' + b"[" * depth + b"]" * depth + b"}" for depth in (50, 500, 100_000))
    (tmp_path / "input").write_bytes(b"\n".join(nested))
    result = run_capped(tmp_path / "input", "--model", model_folder, "--out", tmp_path / "out")
    assert (result["sessions"], result["rejected"]) == (1, 2)


def test_a_model_of_four_gigabytes(model_folder, tmp_path):
    (arrays,) = shutil.copytree(model_folder, tmp_path / "model").glob("*.safetensors")
    with arrays.open("ab") as file:
        file.truncate(4 << 30)
    arguments = write_kyoto(tmp_path / "input", 5), "--model", tmp_path / "model", "--out", tmp_path / "out"
    with Process("run", *arguments, launcher=CAPPED) as process:
        process.wait_for_log("over the limit of 256 MiB")


def test_messages_that_expand_to_under_and_over_the_limit_of_a_batch(kafka, at_kafka, model_folder):
    ensure_topics(kafka, ["sessions"])
    roomy = {"compression_type": "gzip", "max_request_size": 1 << 30}
    with closing(KafkaProducer(bootstrap_servers=kafka.bootstrap, **roomy)) as producer:
        for value in (b"#detector-pack 1 " + b"\n" * 60_000_000, b"{" + b" " * 60_000_000, bytes(90_000_000), SESSION):
            producer.send(kafka.topic("sessions"), value, partition=0).get(60)
    options = "--group", kafka.prefix, "--role", "worker", "--listen", "127.0.0.1:0"
    assert run_capped(*at_kafka, *options, "--model", model_folder, "--stop-after", 4)["sessions"] == 1
    assert ["limit of" in each["reason"] for each in read_topics(kafka, ["rejected"])] == [True] * 3
