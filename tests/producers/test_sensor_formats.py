"""Zeek's and Suricata's records, in each form that they come in."""

import gzip
import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from producers.core.places import Origin
from producers.errors import InputError
from producers.inputs.sensors.events import EVENTS
from producers.inputs.sensors.health import require_sound_checksums
from producers.inputs.sensors.sensor import Sensor
from producers.reader import Reader
from producers.records.chunk import Chunk
from producers.records.parse import parse
from producers.site.settings import SiteSettings
from producers.site.site import Site
from tests.producers.sensor_logs import CONN, EVE, header, lines, numbered, row

SESSION = {
    "ts": 1700000000.25,
    "source_ip": "10.0.0.1",
    "source_port": 40000,
    "destination_ip": "192.0.2.7",
    "destination_port": 443,
    "protocol": "tcp",
    "service": "ssl",
    "state": "SF",
    "outcome": "answered",
    "duration": 1.5,
    "source_packets": 5,
    "source_bytes": 500,
    "destination_packets": 4,
    "destination_bytes": 1060,
}
BACKWARDS = dict(reversed(CONN.items()))
DNS = {"ts": 1700000000.0, "uid": "C9", "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.53", "proto": "udp", "query": "a"}

NESTED = {"id": {name[3:]: CONN[name] for name in CONN if "." in name}} | {n: CONN[n] for n in CONN if "." not in n}
ECS = {
    "@timestamp": "2023-11-14T22:13:20.250Z",
    "event": {"dataset": "zeek.connection", "duration": 1_500_000_000, "original": json.dumps(CONN)},
    "source": {"ip": "10.0.0.1", "port": 40000, "packets": 5, "bytes": 500, "geo": {"name": "Zürich"}},
    "destination": {"ip": "192.0.2.7", "port": 443, "packets": 4, "bytes": 1060},
    "network": {"transport": "tcp", "protocol": "ssl", "bytes": 1560},
    "related": {"ip": ["192.0.2.7", "10.0.0.1"]},
    "service": {"type": "zeek"},
    "zeek": {"session_id": "C1", "connection": {"state": "SF", "history": "ShADadFf"}},
}
SURICATA_ECS = {name: ECS[name] for name in ("@timestamp", "related")} | {
    "event": {"dataset": "suricata.eve", "start": EVE["flow"]["start"], "end": EVE["flow"]["end"]},
    "source": ECS["source"] | {"bytes": 570},
    "destination": ECS["destination"] | {"bytes": 1116},
    "network": {"transport": "tcp", "protocol": "tls"},
    "suricata": {"eve": {"event_type": "flow", "tcp": EVE["tcp"]}},
}

FORMS = {
    "tab-separated": header() + row(CONN) + "#close\t2023-11-14-23-00-00\n",
    "columns in another order": header(BACKWARDS) + row(BACKWARDS),
    "extra columns": header(["_node", *CONN, "vlan"]) + row({"_node": "w1"} | CONN | {"vlan": 7}),
    "no header": row(CONN),
    "no header, before local_resp": row({name: cell for name, cell in CONN.items() if name != "local_resp"}),
    "Windows line ends": (header() + row(CONN)).replace("\n", "\r\n"),
    "an export": "\ufeff" + ",".join(CONN) + "\n" + row(CONN, ","),
    "an export with thousands": ";".join(CONN)
    + "\n"
    + row(CONN | {"id.orig_p": "40,000", "resp_ip_bytes": "1.060"}, ";"),
    "pipes": "|".join(CONN) + "\n" + row(CONN, "|"),
    "JSON": lines(CONN),
    "JSON in milliseconds": lines(CONN | {"ts": 1700000000250}),
    "JSON with ISO times": lines(CONN | {"ts": "2023-11-14T22:13:20.250000Z"}),
    "JSON with underscores": lines({name.replace(".", "_"): cell for name, cell in CONN.items()}),
    "JSON with nested ids": lines(NESTED),
    "JSON with nested ids, tagged": lines({"conn": NESTED}),
    "JSON behind a byte-order mark and NULs": "\ufeff" + lines(CONN) + "\0" * 99 + lines(DNS),
    "Corelight's reduced log": lines({"_path": "conn_red"} | CONN),
    "Corelight's reduced log, tab-separated": header(log="conn_red") + row(CONN),
    "through syslog": "Nov 14 22:13:22 sensor zeek[812]: @cee:" + lines(CONN),
    "through newer syslog": '<14>1 2023-11-14T22:13:22Z sensor suricata 8 - [meta id="1"] ' + lines(EVE),
    "from pandas": ",".join(CONN) + "\n" + row(CONN | {"duration": "0 days 00:00:01.500000"}, ","),
    "JSON from pandas": lines(CONN | {"duration": "P0DT0H0M1.5S", "id.resp_p": 443.0}),
    "Filebeat's Zeek module": lines(ECS),
    "Filebeat's Suricata module": lines(SURICATA_ECS),
    "zeek-kafka's tags": lines({"dns": DNS}, {"conn": CONN}, {"open_conn": CONN}),
    "zeek-kafka untagged": lines(DNS, CONN),
    "Filebeat around JSON": lines({"@timestamp": "2024-01-01T00:00:00Z", "message": json.dumps(CONN)}),
    "Filebeat around TSV": lines(*({"message": line} for line in (header() + row(CONN)).splitlines())),
    "Filebeat around Suricata": lines({"agent": {"type": "filebeat"}, "message": json.dumps(EVE)}),
    "Suricata": lines(EVE | {"event_type": "alert"}, EVE, EVE | {"event_type": "netflow"}),
    "logs joined end to end": header() + row(CONN) + header(DNS, "dns") + row(DNS),
}


@pytest.fixture
def read(tmp_path):
    """From a log's text to its sessions, its rejections and how many records were skipped."""

    def read(text):
        (tmp_path / "log").write_text(text)
        batches = list((reader := Reader([tmp_path / "log"])).batches())
        sessions = [session for batch in batches for session in batch.sessions()]
        return sessions, [each for batch in batches for each in batch.rejected], reader.skipped.records

    return read


def decode(text):
    sensor = Sensor(Site(SiteSettings(detect=False)))
    return parse(sensor.decode_events(Chunk.of_lines(EVENTS, text, Origin("test", "test")))), sensor.skipped.records


def session_of(record):
    (session,) = decode(lines(record).encode())[0].sessions()
    return session


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_session(read, form):
    (session,), rejected, _ = read(FORMS[form])
    assert session.items() >= SESSION.items() and not rejected


def test_other_events_are_counted_and_a_session_keeps_its_sensors_ids(read):
    (session,), _, skipped = read(lines(EVE | {"event_type": "alert"}, EVE | {"community_id": "1:a/b+c="}, DNS))
    assert (session["uid"], session["community_id"], skipped) == ("17", "1:a/b+c=", 2)


def test_what_zeek_leaves_unset_is_zero(read):
    unset = dict.fromkeys(("service", "duration", "orig_bytes", "resp_bytes"), "-")
    (from_table,), _, _ = read(header() + row(CONN | unset))
    assert from_table == session_of({name: cell for name, cell in CONN.items() if name not in unset})
    assert (from_table["duration"], from_table["source_bytes"], from_table.get("service")) == (0, 500, None)


@pytest.mark.parametrize(
    ("label", "family"), [("Malicious   C&C", "attack"), ("Benign   -", "benign"), ("Background   -", "")]
)
def test_labels_are_read_even_behind_three_spaces(tmp_path, label, family):
    text = header([*CONN, "tunnel_parents   label   detailed-label"]) + row(CONN | {"rest": f"-   {label}"})
    (tmp_path / "log").write_text(text)
    assert next(Reader([tmp_path / "log"]).batches()).families.tolist() == [family]


@pytest.mark.parametrize(
    ("sent", "received", "state", "outcome"),
    [
        ("02", "00", "S0", "unanswered"),
        ("02", "14", "REJ", "refused"),
        ("06", "12", "RSTO", "answered"),
        ("1a", "1a", "S1", "answered"),
        ("10", "00", "OTH", "partial"),
    ],
)
def test_suricatas_flags_become_zeeks_states(sent, received, state, outcome):
    session = session_of(EVE | {"tcp": {"tcp_flags_ts": sent, "tcp_flags_tc": received}})
    assert (session["state"], session["outcome"]) == (state, outcome)


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"proto": "udp"}, "unanswered"),
        ({"proto": "udp", "id.resp_h": "224.0.0.251"}, "one-way"),
        ({"proto": "udp", "id.resp_h": "ff02::fb"}, "one-way"),
        ({"proto": "udp", "id.resp_h": "10.0.0.255"}, "one-way"),
        ({"proto": "udp", "id.resp_h": "10.0.3.255"}, "one-way"),
        ({"proto": "udp", "id.resp_h": "255.255.255.255"}, "one-way"),
        ({"proto": "udp", "id.resp_h": "10.0.2.255"}, "unanswered"),
        ({"proto": "udp", "id.resp_h": "198.51.100.255"}, "unanswered"),
        ({"proto": ""}, "unanswered"),
        ({"conn_state": "S0", "history": "Sc"}, "partial"),
        ({"proto": "udp", "id.orig_p": 1900, "id.resp_p": 50000}, "partial"),
        ({"proto": "udp", "id.orig_p": 53, "id.resp_p": 50000, "id.orig_h": "172.31.0.1"}, "partial"),
        ({"proto": "udp", "id.orig_p": 53, "id.resp_p": 50000, "id.orig_h": "172.200.0.1"}, "unanswered"),
        ({"proto": "udp", "id.orig_p": 53, "id.resp_p": 161}, "unanswered"),
        ({"proto": "icmp", "id.orig_p": 8}, "unanswered"),
        ({"proto": "icmp", "id.orig_p": 3}, "one-way"),
        ({"proto": "unknown_transport"}, "unanswered"),
    ],
)
def test_silence_is_a_failure_only_where_an_answer_is_due(fields, outcome):
    assert session_of(CONN | {"resp_pkts": 0, "resp_ip_bytes": 0} | fields)["outcome"] == outcome


@pytest.mark.parametrize(("flow_state", "outcome"), [("new", "refused"), ("established", "answered")])
def test_to_suricata_an_icmp_error_is_a_packet_but_no_answer(flow_state, outcome):
    assert session_of(EVE | {"proto": "UDP", "flow": EVE["flow"] | {"state": flow_state}})["outcome"] == outcome


@pytest.mark.parametrize(
    ("fields", "is_offloading"),
    [
        ({"history": "^hCadCf", "conn_state": "SHR", "orig_pkts": 0}, True),
        ({"history": "Cc", "conn_state": "OTH", "orig_pkts": 0, "resp_pkts": 0}, True),
        ({"history": "C", "conn_state": "OTH", "orig_pkts": 0, "resp_pkts": 0}, False),  # a flood of forged packets
        ({"history": "ShADadCFf"}, False),
    ],
)
def test_checksum_offloading_is_warned_of_and_builds_no_model(caplog, fields, is_offloading):
    batch, _ = decode(lines(*numbered(0, 60, **fields)).encode())
    assert ("checksum offloading" in caplog.text) == batch.has("bad_checksum").all() == is_offloading
    if is_offloading:
        with pytest.raises(InputError, match="checksum offloading"):
            require_sound_checksums(batch)


def test_blank_lines_cost_nothing_but_keep_their_numbers(read):
    _, (rejection,), skipped = read(header() + row(CONN) + "\n \r\n" * 1_000_000 + row(CONN | {"ts": "never"}))
    assert (rejection.line, skipped) == (2_000_005, 0)


def test_both_sensors_spell_an_address_and_a_service_alike():
    assert session_of(EVE | {"src_ip": "2001:0db8:0000:0000:0000:0000:0000:0001"})["source_ip"] == "2001:db8::1"
    assert session_of(CONN | {"service": "ssl,smtp"})["service"] == "smtp,ssl"


@given(st.datetimes(datetime(1971, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC)), st.integers(-720, 840))
@example(datetime(2024, 2, 29, tzinfo=UTC), -30)
@example(datetime(2000, 2, 29, tzinfo=UTC), 0)
def test_an_iso_time_is_read_as_python_reads_it(moment, minutes):
    written = moment.astimezone(timezone(timedelta(minutes=minutes))).isoformat()
    assert session_of(CONN | {"ts": written})["ts"] == pytest.approx(moment.timestamp(), abs=2e-6)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"ts": "yesterday"}, "ts is yesterday"),
        ({"ts": "2023-02-29T11:00:00Z"}, "ts is 2023-02-29"),
        ({"ts": "2024-04-31T11:00:00Z"}, "ts is 2024-04-31"),
        ({"id.resp_h": "192.0."}, "id.resp_h is 192.0., not an IP address"),
        ({"conn_state": "RST"}, "conn_state is RST, not one of Zeek's states"),
        ({"duration": "long"}, "duration is long"),
        ({"id.resp_p": 70000}, "id.resp_p"),
        ({"id.orig_h": "-"}, "id.orig_h is missing"),
    ],
)
@pytest.mark.parametrize("as_table", [True, False])
def test_a_bad_record_costs_only_itself_and_stays_out_of_the_windows(read, fault, reason, as_table):
    first, bad, last = numbered(0, 3)
    records = first, bad | fault, last
    sessions, (rejection,), _ = read(header() + "".join(map(row, records)) if as_table else lines(*records))
    assert [(each["uid"], each["source_count"]) for each in sessions] == [("C0", 1), ("C2", 2)]
    assert reason in rejection.reason and rejection.line == 2 + 3 * as_table and "C1" in rejection.input


@given(st.sampled_from([CONN, EVE]), st.integers(1, 400), st.integers(0, 60), st.binary(max_size=6))
def test_a_damaged_line_is_accounted_for_and_spares_its_neighbours(record, at, cut, noise):
    line = json.dumps(record).encode()
    damaged = (line[:at] + noise + line[at + cut :]).replace(b"\n", b"")
    batch, skipped = decode(b"\n".join([line, damaged, line, b""]))
    assert len(batch) + len(batch.rejected) + skipped == 3
    assert all(batch.sessions()[end].items() >= SESSION.items() for end in (0, -1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((header() + row(CONN)).encode("utf-16"), "not UTF-8"),
        (lines(EVE).encode("utf-16"), "not UTF-8"),
        ((header(DNS, "dns") + row(DNS)).encode(), "give the conn log"),
        (lines(EVE | {"event_type": "netflow"}).encode(), "add `- flow`"),
        ((header(list(CONN)[:-1]) + row(CONN)).encode(), "no column for resp_ip_bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_log_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(Reader([tmp_path / "log"]))


def test_an_archive_gives_its_conn_logs_in_order_and_nothing_else(tmp_path):
    for name, text in {
        "2023-11-15/conn.00:00:00-01:00:00.log.gz": lines(*numbered(2, 3)),
        "2023-11-14/conn.23:00:00-00:00:00.log.gz": header() + row(numbered(1, 2)[0]),
        "2023-11-14/conn.22:00:00-23:00:00.log.gz": header() + row(numbered(0, 1)[0]),
        "2023-11-14/dns.22:00:00-23:00:00.log.gz": header(DNS, "dns") + row(DNS),
        "2023-11-14/open_conn.22:00:00-23:00:00.log.gz": header(log="open_conn") + row(CONN),
        "2023-11-15/open_conn.00:00:00-01:00:00.log.gz": lines(CONN),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(gzip.compress(text.encode()))
    sessions = [each for batch in Reader([tmp_path]).batches() for each in batch.sessions()]
    assert [(each["uid"], each["source_count"]) for each in sessions] == [("C0", 1), ("C1", 2), ("C2", 3)]
