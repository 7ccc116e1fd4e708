"""Each fault once. benchmarks/faults.py is the long run."""

import json

from tests.conftest import need
from tests.faults.deployment import FAULTS, Deployment
from tests.faults.verifier import compare
from tests.support import Broker

# Faults come together, so that their time-outs run side by side.
ROUNDS = (
    ("add_worker", "pause_worker", "kill_trainer", "kill_replay"),
    ("kill_worker", "kill_hub"),
    ("kill_broker",),
    ("stop_worker",),
)


def test_nothing_is_lost_through_every_kind_of_fault(model_folder, tmp_path):
    need(Broker.available(), "this test kills its own Kafka, which needs micromamba to install")
    assert sorted(sum(ROUNDS, ())) == sorted(FAULTS)
    with Deployment(tmp_path, model_folder, records=120_000, rate=200, seed=0) as deployment:
        deployment.start()
        for faults in ROUNDS:
            deployment.suffer(*faults)
        result = deployment.finish()
    assert result["records"] == 120_000
    assert result["labels"] > len(FAULTS)
    assert not any(result["wrong"].values()), result


def test_the_verifier_notices_each_kind_of_harm():
    def output(stream, mark, name):
        return stream, json.dumps({"id": name, "session": f"#{mark}#"}).encode()

    sent = [b"#1#", b"#2#", b"#3#", b"bad #4#", b"#5#"]
    outputs = [("benign", 1, "a"), ("benign", 1, "b"), ("benign", 2, "c"), ("benign", 3, "c"), ("benign", 4, "d")]
    assert set(compare(sent, [output(*each) for each in outputs])["wrong"].values()) == {1}
