"""NetFlow as nfdump and GoFlow2 write it: the two directions make one session, once."""

import json
import random
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from producers.core.batch import Batch
from producers.files import following
from producers.inputs.netflow import collector
from producers.reader import Reader
from producers.records.parse import parse
from producers.replay.sensor_topic import TopicReader
from tests.producers.packets import CLIENT, SERVER, START, agreement, export_and_collect, run_program, zeeks_sessions
from tests.producers.sensor_logs import lines, read_all
from tests.producers.test_folders import fill, saved
from tests.support import send, wait_until

TOLD = ("source_ip", "source_port", "destination_port", "outcome", "source_packets", "destination_packets")


def half(at, arrow, port, flags="", packets=1, proto="TCP", client_port=40000):
    """One direction, as GoFlow2 writes it."""
    order = 1 if arrow == ">" else -1
    return {
        "type": "IPFIX",
        "sampling_rate": 0,
        "time_flow_start_ns": (START + at) * 10**9,
        "time_flow_end_ns": (START + at + 2) * 10**9,
        "bytes": 60 * packets,
        "packets": packets,
        **dict(zip(("src_addr", "dst_addr"), (CLIENT, SERVER)[::order], strict=True)),
        **dict(zip(("src_port", "dst_port"), (client_port, port)[::order], strict=True)),
        "proto": proto,
        "tcp_flags": sum(1 << "FSRPA".index(letter) for letter in flags),
        "as_path": [],
    }


RECORDS = [
    half(0, "<", 8443, "SAPF", 4),  # the answer is exported first, and with the same time
    half(1, ">", 23, "S"),
    half(0, ">", 8443, "SAPF", 5),
    half(1, "<", 23, "RA"),
    half(2, ">", 24, "S"),
    half(3, ">", 53, proto="UDP"),
    half(3, "<", 53, proto="UDP"),
    half(90, ">", 53, proto="UDP"),  # the same ports again
    half(4, ">", 443, "SAPF", 5),  # its other direction took another route
    half(5, "<", 22, "AP", 3),
    half(6, ">", 2048, proto="ICMP", client_port=0),
    half(6, "<", 0, proto="ICMP", client_port=0),
]
SESSIONS = [
    (CLIENT, 40000, 8443, "answered", 5, 4),
    (CLIENT, 40000, 23, "refused", 1, 1),
    (CLIENT, 40000, 24, "unanswered", 1, 0),
    (CLIENT, 40000, 53, "answered", 1, 1),
    (CLIENT, 40000, 53, "unanswered", 1, 0),
    (CLIENT, 40000, 443, "answered", 5, 0),
    (CLIENT, 40000, 22, "partial", 0, 3),
    (CLIENT, 8, 0, "answered", 1, 1),
]


def told(sessions):
    return [tuple(map(each.get, TOLD)) for each in sessions]


def as_nfdump(record):
    def local(key):
        return datetime.fromtimestamp(record[key] / 1e9).isoformat(timespec="milliseconds")

    letters = "".join(letter if record["tcp_flags"] >> bit & 1 else "." for bit, letter in enumerate("FSRPAUEC"))
    return {
        "first": local("time_flow_start_ns"),
        "last": local("time_flow_end_ns"),
        "proto": {"TCP": 6, "UDP": 17, "ICMP": 1}[record["proto"]],
        "tcp_flags": letters[::-1],
        **{f"{end}4_addr": record[f"{end}_addr"] for end in ("src", "dst")},
        **{f"{end}_port": record[f"{end}_port"] for end in ("src", "dst")},
        **{f"in_{volume}": record[volume] for volume in ("packets", "bytes")},
    }


def as_csv(records, header="ts,te,pr,flg,sa,da,sp,dp,ipkt,ibyt"):
    rows = "".join(",".join(map(str, as_nfdump(each).values())).replace("T", " ") + "\n" for each in records)
    return f"{header}\n{rows}Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n12,1500,25,0,0,60\n"


FORMS = {
    "goflow2": lambda records: lines(*records),
    "json": lambda records: json.dumps(list(map(as_nfdump, records)), indent="\t"),
    "ndjson": lambda records: lines(*map(as_nfdump, records)),
    "csv": as_csv,
    "csv of 1.7.5": lambda records: as_csv(
        records, "firstSeen,lastSeen,proto,flags,srcAddr,dstAddr,srcPort,dstPort,packets,bytes"
    ),
}


@pytest.fixture
def in_prague(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_sessions(form, in_prague, tmp_path):
    batch = Batch.concat(batches := list(Reader([fill(tmp_path, {"flows": FORMS[form](RECORDS)})]).batches()))
    assert told(batch.sessions()) == SESSIONS
    assert not any(each.rejected for each in batches)
    assert [batch.sessions()[0][name] for name in ("ts", "duration", "source_bytes", "state")] == [START, 2, 300, "SF"]
    assert datetime.fromtimestamp(START).hour != datetime.fromtimestamp(START, UTC).hour


def test_a_bad_record_costs_only_itself(tmp_path):
    bad = [RECORDS[4] | change for change in ({"dst_addr": "192.0."}, {"bytes": -1}, {"time_flow_start_ns": "soon"})]
    batches = list(Reader([fill(tmp_path, {"flows": lines(*RECORDS, *bad, {"other": 1}) + '{"torn'})]).batches())
    assert told(Batch.concat(batches).sessions()) == SESSIONS
    reasons = {each.line: each.reason.split()[0] for batch in batches for each in batch.rejected}
    assert reasons == {13: "dst_addr", 14: "bytes", 15: "start", 16: "start", 17: "not"}


def test_what_a_spreadsheet_makes_of_a_record_is_read_right_or_rejected(tmp_path):
    rows = ["2023-11-14 22:13:20,0,6.0,2.0,10.0.0.1,192.0.2.7,40000,24,1,60", ",,,,,,,,,"]
    rows += [rows[0].replace("40000", "40.5"), rows[0].replace("2023-11-14 22:13:20", "45244.926")]
    batches = list(
        Reader([fill(tmp_path, {"flows": "\n".join(["ts,td,pr,flg,sa,da,sp,dp,ipkt,ibyt", *rows])})]).batches()
    )
    assert [(each["protocol"], each["state"]) for each in Batch.concat(batches).sessions()] == [("tcp", "S0")]
    reasons = [each.reason for batch in batches for each in batch.rejected]
    assert reasons == ["src_port is 40.5, not a port", "start is 45244.926, not a time in epoch seconds or ISO 8601"]


def test_under_sampling_a_missing_answer_is_no_failure(tmp_path, caplog):
    sessions = read_all(
        fill(tmp_path, {"flows": lines(*(each | {"sampling_rate": 100} for each in RECORDS))})
    ).sessions()
    assert "unanswered" not in {each["outcome"] for each in sessions}
    assert caplog.text.count("these flows are sampled") == 1


@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_restarts_at_any_record_lose_and_repeat_nothing(seed, follow, tmp_path, monkeypatch):
    monkeypatch.setattr(collector, "WAITING_RECORDS", 12)
    monkeypatch.setattr(collector, "_LOOK_SECONDS", 0)
    monkeypatch.setattr(following, "WAIT_SECONDS", 0.001)
    rng, ports = random.Random(seed), range(100, 160)
    halves = [half(port, arrow, port, "SAF") for port in ports for arrow in "><"]
    shuffled = [
        each for _, each in sorted((at + rng.uniform(0, 8), json.dumps(each)) for at, each in enumerate(halves))
    ]
    logs = fill(
        tmp_path / "logs", {"flows.1": "\n".join(shuffled[:61]) + "\n", "flows.2": "\n".join(shuffled[61:]) + "\n"}
    )
    position, batches = None, []
    for reads in (*(rng.randint(1, 9) for _ in range(5)), 130):
        with closing(Reader([logs], position=position, follow=follow, state=tmp_path / "state")) as reader:
            chunks = [reader.read(rng.randint(1, 5)) for _ in range(reads)]
            batches += [parse(chunk) for chunk in chunks if chunk is not None]
            reader.checkpoint(lambda _: None)
            position = saved(reader)
    sessions = Batch.concat(batches)
    assert sorted(told(sessions.sessions())) == [(CLIENT, 40000, port, "answered", 1, 1) for port in ports]
    assert len({sessions.places.describe(row)["id"] for row in range(len(sessions))}) == len(ports)
    assert not any(map(len, Reader([logs], position=position, state=tmp_path / "state")))


def test_a_topic_of_goflow2_is_joined_through_a_restart(kafka, tmp_path, monkeypatch):
    topic, sessions, positions = kafka.topic("labels"), [], [None]
    for records, expected in ((RECORDS[:3], 1), (RECORDS[3:], len(SESSIONS))):
        send(kafka, "labels", lines(*records).encode().splitlines(), [b"one partition"] * len(records))
        with closing(TopicReader(kafka, topic, None, positions[-1], tmp_path)) as reader:
            wait_until(lambda n=expected: sessions.extend(parse(reader.read()).sessions()) or len(sessions) >= n)
            reader.checkpoint(positions.append)
        monkeypatch.setattr(collector, "WAITING_SECONDS", 2)
    assert sorted(told(sessions)) == sorted(SESSIONS)
    with closing(TopicReader(kafka, topic)) as reader:
        assert told(Batch.concat(list(reader.batches())).sessions()) == SESSIONS


@pytest.mark.parametrize(("name", "version"), [("nmap-scan-large", 10), ("wikipedia", 9)])
def test_a_capture_through_the_real_softflowd_and_nfdump_gives_zeeks_sessions(name, version, data, tmp_path):
    collected = export_and_collect(trace := data / "captures" / name / "trace.pcap", tmp_path, version)
    zeeks = zeeks_sessions(trace, tmp_path)
    for options in (["-o", "json"], ["-o", "csv"], ["-q", "-o", "csv"]):
        (tmp_path / "flows").write_bytes(run_program("nfdump", "-R", collected, *options))
        batches = list(Reader([tmp_path / "flows"]).batches())
        assert not any(batch.rejected for batch in batches)
        assert sum(map(len, batches)) == pytest.approx(len(zeeks), rel=0.1)
        assert agreement(Batch.concat(batches), zeeks) >= 0.9
