import os
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, settings

from detector.models.storage import load_model, save_model
from detector.training.train import train
from producers.core.schemas import KYOTO
from producers.kafka.settings import KafkaSettings
from producers.records.parse import batch_of
from tests.made_up import kyoto_sessions
from tests.support import DATA, HOW_TO_GET_DATA, Broker

settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=20_000)
settings.load_profile("quick")


def need(present, reason):
    """Away from CI a missing part skips the test; in CI it fails it."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def pytest_configure():
    # Test processes share the cores, and threads that spin while they wait would starve each other.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.nice(max(0, 15 - os.nice(0)))  # a trainer's own, or the other tests would starve it


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state-home"))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():  # a bare clone has none, even in CI
        (pytest.fail if "TEST_DATA" in os.environ else pytest.skip)(f"there is no {DATA}; {HOW_TO_GET_DATA}")
    return DATA


@pytest.fixture(scope="session")
def bootstrap():
    if named := os.environ.get("TEST_KAFKA"):
        yield named
        return
    need(Broker.available(), "no Kafka: install micromamba, or name a broker in TEST_KAFKA")
    with Broker() as broker:
        yield broker.address


@pytest.fixture
def kafka(bootstrap):
    """Settings for topics that no other test uses."""
    return KafkaSettings(bootstrap, f"test-{uuid4().hex[:8]}", partitions=2)


@pytest.fixture
def at_kafka(kafka):
    """The same settings as command-line options."""
    return "--bootstrap", kafka.bootstrap, "--prefix", kafka.prefix, "--partitions", kafka.partitions


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    """A model of made-up Kyoto sessions."""
    folder = tmp_path_factory.mktemp("model")
    save_model(train(batch_of(KYOTO, kyoto_sessions(1500))), folder)
    return folder


@pytest.fixture(scope="session")
def model(model_folder):
    return load_model(model_folder)
