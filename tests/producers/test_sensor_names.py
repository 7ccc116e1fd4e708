"""Names and alerts, from each sensor's own records to the events that a site hears."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from producers.core.connections import ALERT, ANSWER, HTTP, QUERY, TLS, address_text
from producers.core.places import Origin
from producers.inputs.sensors.logs import SensorLogs
from producers.inputs.sensors.sensor import Sensor
from producers.site.settings import SiteSettings
from producers.site.site import Site
from tests.producers.sensor_logs import CONN, EVE, header, lines, row

CLIENT, SERVER, TIME = "10.0.0.1", "10.0.0.53", 1700000000.25
ENDS = {"ts": TIME, "uid": "C1", "id.orig_h": CLIENT, "id.orig_p": 40000, "id.resp_h": SERVER, "id.resp_p": 53}
ANSWERS = ["cdn.example.net", "192.0.2.7", "2001:db8::7", "TXT 9 v=a:b:c"]
DNS = ENDS | {"query": "WWW.Example.org.", "rcode": 0, "rcode_name": "NOERROR", "answers": ANSWERS}
DNS_ROW = DNS | {"answers": ",".join(ANSWERS)}
RESOLVED = [
    (QUERY, CLIENT, SERVER, "www.example.org", 0),
    (ANSWER, CLIENT, "192.0.2.7", "www.example.org", 0),
    (ANSWER, CLIENT, "2001:db8::7", "www.example.org", 0),
]
QUESTION = {"rrname": "www.example.org", "rrtype": "A"}
RECORDS = [{"rrname": "cdn.example.net", "ttl": 5, "rdata": answer} for answer in ANSWERS]
BACKWARDS = {"src_ip": SERVER, "src_port": 53, "dest_ip": CLIENT, "dest_port": 40000}


def eve(kind, ends=None, **details):
    ends = ends or {"src_ip": CLIENT, "src_port": 40000, "dest_ip": SERVER, "dest_port": 53}
    common = {"timestamp": "2023-11-14T22:13:20.250000+0000", "flow_id": 7, "event_type": kind, "host": "the-sensor"}
    return common | ends | {kind: details}


class ListeningSite(Site):
    def __init__(self):
        super().__init__(SiteSettings(detect=False))
        self.heard = []

    def hear(self, events):
        self.heard += described(events)


def described(events):
    assert (events.table["time"] == TIME).all() and (events.table["source_port"] == 40000).all()
    fields = events.table[["kind", "source", "destination", "text", "code"]].tolist()
    return [(kind, address_text(*a), address_text(*b), events.texts[text], code) for kind, a, b, text, code in fields]


def decoded(text):
    """What the site heard, the sessions, and the decoding."""
    site, all_lines = ListeningSite(), text.encode().splitlines(keepends=True)
    decoding = SensorLogs("zeek", Sensor(site)).recognise(all_lines)
    block = b"".join(all_lines[decoding.header_lines :])
    sessions = decoding.decode(block, Origin("test", "test"), 1)
    assert not decoding.names or described(decoding.names(block)) == site.heard or len(sessions)
    return site.heard, sessions, decoding


DNS_FORMS = {
    "Zeek": header(DNS, "dns") + row(DNS_ROW) + "#close\t2023-11-14-23-00-00\n",
    "an export": ",".join(DNS) + "\n" + row(DNS | {"answers": '"' + ",".join(ANSWERS) + '"'}, ","),
    "JSON": lines(DNS),
    "tagged": lines({"dns": DNS}),
    "with its path": lines({"_path": "dns"} | DNS),
    "in Filebeat's envelope": lines({"host": {"name": "shipper"}, "message": json.dumps(DNS)}),
    "Filebeat's module": lines(
        {
            "@timestamp": "2023-11-14T22:13:20.250Z",
            "event": {"dataset": "zeek.dns"},
            "source": {"ip": CLIENT, "port": 40000},
            "destination": {"ip": SERVER, "port": 53},
            "dns": {"question": {"name": "www.example.org"}, "response_code": "NOERROR", "resolved_ip": ANSWERS[1:3]},
        }
    ),
    "Suricata, version 2": lines(
        eve("dns", type="query", **QUESTION), eve("dns", type="answer", **QUESTION, rcode="NOERROR", answers=RECORDS)
    ),
    "Suricata, version 3": lines(
        eve("dns", version=3, type="request", rcode="NOERROR", queries=[QUESTION]),
        eve("dns", BACKWARDS, version=3, type="response", rcode="NOERROR", queries=[QUESTION], answers=RECORDS),
    ),
}


@pytest.mark.parametrize("form", DNS_FORMS)
def test_every_form_of_a_lookup_gives_one_query_and_its_addresses(form):
    heard, sessions, decoding = decoded(DNS_FORMS[form])
    assert heard == RESOLVED and not len(sessions) and not sessions.rejected
    assert bool(decoding.names) != form.startswith("Suricata")


@pytest.mark.parametrize(
    ("record", "kind", "text", "code"),
    [
        (ENDS | {"query": "a.test", "rcode": 3}, QUERY, "a.test", 3),
        (eve("dns", type="answer", rrname="a.test", rcode="NXDOMAIN"), QUERY, "a.test", 3),
        (ENDS | {"version": "TLSv13", "server_name": "A.test"}, TLS, "a.test", 0),
        (eve("tls", sni="a.test"), TLS, "a.test", 0),
        (ENDS | {"method": "GET", "host": "a.test:8080", "uri": "/b.test"}, HTTP, "a.test", 0),
        (ENDS | {"method": "CONNECT", "uri": "a.test:443"}, HTTP, "a.test", 0),
        (eve("http", hostname="a.test", url="/", http_method="GET"), HTTP, "a.test", 0),
        (eve("http", url="a.test:443", http_method="CONNECT"), HTTP, "a.test", 0),
        (eve("alert", signature='ET "Bad" é', severity=1) | {"tls": {"sni": "a.test"}}, ALERT, 'ET "Bad" é', 1),
        (eve("alert", BACKWARDS, signature="Reply", severity=2) | {"direction": "to_client"}, ALERT, "Reply", 2),
    ],
)
def test_a_name_or_an_alert_is_told_from_client_to_server(record, kind, text, code):
    assert decoded(lines(record))[0] == [(kind, CLIENT, SERVER, text, code)]


def test_records_with_no_name_or_no_address_are_passed_over():
    nameless = [eve("http", url="/", http_method="GET"), eve("fileinfo") | {"http": {"hostname": "a.test"}}]
    heard, sessions, _ = decoded(lines(*nameless, DNS | {"query": "(empty)"}, DNS | {"id.orig_h": "10.0."}, EVE))
    assert (heard, len(sessions), sessions.rejected) == ([], 1, ())


def test_logs_joined_in_a_pipe_give_both_names_and_sessions():
    http = ENDS | {"method": "GET", "host": "a.test", "uri": '/"\\x00é', "user_agent": ' "quoted'}
    text = header(DNS, "dns") + row(DNS_ROW) + header() + row(CONN) + header(http, "http") + row(http)
    heard, sessions, decoding = decoded(text)
    assert heard == [*RESOLVED, (HTTP, CLIENT, SERVER, "a.test", 0)]
    assert len(sessions) == 1 and decoding.other_log


@given(st.sampled_from([row(DNS_ROW), lines(DNS)]), st.integers(0, 250), st.integers(0, 40), st.binary(max_size=6))
def test_a_damaged_record_spares_its_neighbours(line, at, cut, noise):
    head = (header(DNS, "dns") * (line[0] != "{") + line).encode().splitlines()
    good = line.encode()
    damaged = (good[:at] + noise + good[at + cut :]).replace(b"\n", b"") + b"\n"
    events = SensorLogs("zeek", None).recognise(head).names(good + damaged + good)
    for table in (events.table[:3], events.table[-3:]):
        assert described(type(events)(table, events.texts)) == RESOLVED
