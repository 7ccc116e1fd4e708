"""What the detections say beside the sensor reaches the topic, however the replay sends it."""

from types import SimpleNamespace

import pytest

from producers.core.notices import Finding
from producers.core.schemas import FLOW
from producers.kafka.client import Fetched
from producers.reader import Reader
from producers.records.parse import parse
from producers.replay.pacing import Rate
from producers.replay.sender import Replay
from producers.site.settings import SiteSettings
from producers.wire.messages import decode_messages, split_at_packs
from tests.producers.sensor_logs import CONN, lines, numbered

PROBES = 300
SITE = SiteSettings(sensor="east")


@pytest.fixture
def scan(tmp_path):
    silent = {"id.resp_h": "10.0.0.9", "local_resp": "T", "conn_state": "S0", "resp_pkts": 0, "resp_ip_bytes": 0}
    probes = [
        each | {"id.resp_p": port, "ts": CONN["ts"] + port / 50}
        for port, each in enumerate(numbered(0, PROBES, **silent))
    ]
    (tmp_path / "conn.log").write_text(lines(*probes))
    return [tmp_path / "conn.log"]


def fullest_finding(pieces):
    findings = [notice for piece in pieces for notice in piece.notices if isinstance(notice, Finding)]
    return max(findings, key=lambda finding: finding.sessions)


@pytest.mark.parametrize("paced", [False, True])
@pytest.mark.parametrize("pack", [False, True])
def test_a_replay_sends_the_finding_and_the_sensors_name(scan, pack, paced):
    sent = []

    def send(_topic, values, keys=None):
        sent.extend(zip(keys or [None] * len(values), values, strict=True))

    producer, pace = SimpleNamespace(send=send, flush=lambda: None), Rate(2000) if paced else None
    assert Replay(Reader(scan, site=SITE), producer, "topic", lambda _: None, pack, pace).run()
    fetched = Fetched(("topic", 0), range(len(sent)), [1] * len(sent), *map(list, zip(*sent, strict=True)))
    batches = [parse(decode_messages(piece, FLOW)) for piece in split_at_packs(fetched)]

    finding, (*_, last) = fullest_finding(batches), filter(len, batches)
    direct = fullest_finding(Reader(scan, site=SITE, notices_only=True))
    assert (finding.behaviour, finding.sensor) == ("scan", "east")
    assert (finding.id, finding.sessions) == (direct.id, direct.sessions)
    assert sum(map(len, batches)) == PROBES and last.sessions()[-1]["finding"] == finding.id
    assert last.places.origins[last.places.table[-1, 0]].sensor == "east"


def test_a_reader_that_resumes_after_the_last_line_still_tells_the_whole_finding(scan):
    first = Reader(scan, site=SITE)
    assert len(first.read(PROBES)) == PROBES
    rest = list(Reader(scan, site=SITE, position=first.position))
    assert not any(map(len, rest))
    assert fullest_finding(rest) == fullest_finding(Reader(scan, site=SITE, notices_only=True))
