"""One contract for every source and sink, each wired as `detector run` wires it."""

import json
import resource
from contextlib import contextmanager
from dataclasses import replace

import pytest

from detector.app.brokered import KafkaTransport
from detector.app.embedded import FileTransport
from detector.app.service import Service
from detector.app.settings import FileRun, KafkaRun, RunSettings
from detector.stream.loop import Status
from producers.errors import DetectorError
from producers.kafka.admin import admin_client
from producers.kafka.settings import CLIENTS
from producers.reader import Reader
from tests.made_up import as_rows, kyoto_sessions
from tests.support import invoke, read_lines, read_topics, wait_until


class Files:
    def __init__(self, folder, follow):
        self.out, self.follow, self.ends_by_itself, self.paths = folder / "out", follow, not follow, ()

    def add(self, path):
        self.paths += (path,)

    def transport(self, service, model):
        return FileTransport(service, FileRun(self.paths, self.out, follow=self.follow), model)

    def delivered(self, stream):
        return read_lines(self.out, [stream])

    @contextmanager
    def refusing_large_lines(self):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


class Topics:
    ends_by_itself = False

    def __init__(self, kafka, pack):
        self.kafka, self.pack = kafka, pack

    def add(self, path):
        kafka = self.kafka
        where = "--bootstrap", kafka.bootstrap, "--prefix", kafka.prefix, "--client", kafka.client, "--partitions", 1
        invoke("replay", path, *where, "--pack" if self.pack else "--no-pack")

    def transport(self, service, model):
        return KafkaTransport(service, self.kafka, KafkaRun(self.kafka.prefix, "worker", self.pack), model)

    def delivered(self, stream):
        return read_topics(self.kafka, [stream])

    @contextmanager
    def refusing_large_lines(self):
        small = {"num_partitions": 1, "replication_factor": 1, "configs": {"max.message.bytes": "200"}}
        with admin_client(self.kafka) as admin:
            admin.create_topics({self.kafka.topic("benign"): small}, wait_for_metadata=True)
        yield


@pytest.fixture(
    params=["files", "followed", *(f"{client} {form}" for client in CLIENTS for form in ("single", "packed"))]
)
def ends(request, tmp_path):
    name, _, form = request.param.partition(" ")
    if not form:
        return Files(tmp_path, follow=name == "followed")
    return Topics(replace(request.getfixturevalue("kafka"), client=name, partitions=1), form == "packed")


@contextmanager
def opened(ends, model):
    """Leaving the block commits nothing, as with a crash."""
    with Service(RunSettings(), Status()) as service:
        yield ends.transport(service, model).open_ends(model)


def records(batch):
    sessions = {batch.places.describe(row)["id"]: session for row, session in enumerate(batch.sessions())}
    return [*sessions.items(), *((each.id, each.reason) for each in batch.rejected)]


def take(source, count, packed):
    taken = []
    while len(taken) < count:
        limit = min(7, count - len(taken))
        (batch,) = wait_until(lambda limit=limit: [each for each in [source.poll(limit)] if each is not None])
        assert packed or len(records(batch)) <= limit
        taken += records(batch)
        source.accept()
    return sorted(taken, key=str)


def test_what_is_committed_is_delivered_and_all_else_is_read_again_under_the_same_ids(ends, model, tmp_path):
    paths, packed = [tmp_path / "20150101.txt", tmp_path / "20150102.txt"], getattr(ends, "pack", False)
    for seed, path in enumerate(paths):
        path.write_text(as_rows(kyoto_sessions(19, seed)) + "bad\n")
    first, second = (sorted((each for b in Reader([path]).batches() for each in records(b)), key=str) for path in paths)
    lines = {
        "benign": [{"id": number, "padding": "é" * 300} for number in range(2000)],  # more than one message holds
        "rejected": [{"id": "large", "input": "x" * 500_000}],
    }

    ends.add(paths[0])
    with opened(ends, model) as (source, sink, saved):
        assert not saved
        assert take(source, 20, packed) == first
        assert 0 < source.share <= 1 and source.health["latency"] >= 0
        for stream, written in lines.items():
            sink.write(stream, b"".join(json.dumps(line).encode() + b"\n" for line in written))
        sink.flush()
        assert source.commit({"sessions": 19})
    assert {stream: ends.delivered(stream) for stream in lines} == lines

    ends.add(paths[1])
    for _ in range(2):
        with opened(ends, model) as (source, sink, saved):
            assert saved == {"sessions": 19}
            assert take(source, 20, packed) == second
            assert source.poll(None) is None
            assert source.finished == ends.ends_by_itself
    assert ends.delivered("rejected") == lines["rejected"]


def test_what_cannot_be_delivered_is_an_error_that_names_its_place(ends, model, tmp_path):
    (path := tmp_path / "input").write_text(as_rows(kyoto_sessions(1)))
    ends.add(path)
    with ends.refusing_large_lines(), opened(ends, model) as (_, sink, _), pytest.raises(DetectorError, match="benign"):
        sink.write("benign", json.dumps(list(range(60_000))).encode() + b"\n")
        sink.flush()
