"""Packet captures and a live interface, through the real nfstream, and one capture through the real Suricata."""

import gzip
import os
import ssl
from contextlib import closing, suppress

import dpkt
import pytest

from producers.core.batch import Batch
from producers.core.connections import ANSWER, HTTP, QUERY, TLS, address_text
from producers.errors import InputError
from producers.files import following
from producers.inputs import captures
from producers.reader import Reader
from producers.records.parse import parse
from producers.site.site import Site
from tests.producers.packets import (
    RESOLVER,
    SERVER,
    START,
    agreement,
    capture,
    lookup,
    ping,
    tcp,
    through_suricata,
    zeeks_sessions,
)
from tests.producers.sensor_logs import read_all
from tests.producers.test_folders import fill, ids, saved, tar

WHOLE = ">S <SA >A >PA <A >FA <FA >A"


def client_hello(name):
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


PACKETS = [
    *lookup(0, "WWW.example.org", SERVER),
    *lookup(0.1, "no-such.example.org", query_id=2),
    *tcp(1, WHOLE, 443, data=client_hello("www.example.org")),
    *tcp(2, WHOLE, 80, data=b"GET / HTTP/1.1\r\nHost: plain.example.org:80\r\n\r\n"),
    *tcp(3, ">S <RA", 23),
    *tcp(3.5, ">S <RA", 23),  # the same ports again
    *tcp(4, ">S", 24),
    *tcp(5, "<PA >A <PA", 22),  # caught in the middle
    *tcp(6, ">S <SA >A", 5222),
    *tcp(200, ">PA <A", 5222, data=b"still here"),
    *ping(7),
]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("capture"), {"trace.pcap": capture(PACKETS)}) / "trace.pcap"


@pytest.fixture
def heard(monkeypatch):
    """The names that reach the site."""
    names = []

    def hear(_site, events):
        for each in events.table:
            address = address_text(*each["destination"].item())
            names.append((each["kind"], events.texts[each["text"]], each["code"], address))

    monkeypatch.setattr(Site, "hear", hear)
    return names


def test_packets_become_the_sessions_that_zeek_would_log_and_their_names(trace, heard):
    sessions = sorted(read_all(trace).sessions(), key=lambda each: each["ts"])
    told = ("destination_port", "state", "outcome", "source_packets", "destination_packets")
    assert [(each["ts"] - START, *map(each.get, told)) for each in sessions] == [
        (0, 53, "SF", "answered", 2, 2),
        (1, 443, "SF", "answered", 5, 3),
        (2, 80, "SF", "answered", 5, 3),
        (3, 23, "REJ", "refused", 1, 1),
        (3.5, 23, "REJ", "refused", 1, 1),
        (4, 24, "S0", "unanswered", 1, 0),
        (5, 22, "OTH", "partial", 1, 2),
        (6, 5222, "S1", "answered", 3, 2),
        (7, 0, "OTH", "answered", 1, 1),
    ]
    assert [each.get("service") for each in sessions[:4]] == ["dns", "ssl", "http", None]
    assert (sessions[3]["source_bytes"], sessions[-1]["source_port"], round(sessions[7]["duration"])) == (40, 8, 194)
    assert heard == [
        (QUERY, "www.example.org", 0, RESOLVER),
        (ANSWER, "www.example.org", 0, SERVER),
        (QUERY, "no-such.example.org", 3, RESOLVER),
        (TLS, "www.example.org", 0, SERVER),
        (HTTP, "plain.example.org", 0, SERVER),
    ]


def test_captures_in_an_archive_are_read_as_far_as_they_are_whole(tmp_path):
    files = {
        "a.pcapng.gz": gzip.compress(capture(PACKETS, dpkt.pcapng.Writer)),
        "b.pcap": capture(tcp(300, WHOLE) + tcp(400, WHOLE, 81))[:-10],
    }
    reader = Reader([fill(tmp_path, {"captures.tar": tar(files)})])
    assert len(ids(reader)) == 9 + 2
    assert [str(each) for each in reader.failures] == ["cannot read b.pcap: it is cut short"]


def test_reading_a_capture_resumes_with_the_same_ids_and_windows(trace):
    reader, first = Reader([trace]), []
    while sum(map(len, first)) < 4:
        first.append(parse(reader.read(1)))
    position = saved(reader)
    rest = Batch.concat(list(reader.batches()))
    resumed = Batch.concat(list(Reader([trace], position=position).batches()))
    assert (len(rest), resumed.sessions()) == (5, rest.sessions())
    assert [resumed.places.describe(row) for row in range(5)] == [rest.places.describe(row) for row in range(5)]


def test_a_followed_folder_waits_until_a_capture_is_whole(trace, tmp_path, monkeypatch):
    monkeypatch.setattr(following, "_SCAN_SECONDS", 0)
    fill(tmp_path, {"new.pcap": trace.read_bytes()[:400]})
    with closing(Reader([tmp_path], follow=True)) as reader:
        assert not any(len(reader.read()) for _ in range(3))
        os.utime(fill(tmp_path, {"new.pcap": trace.read_bytes()}) / "new.pcap", (START, START))
        assert sum(len(reader.read()) for _ in range(8)) == 9


def test_without_the_extra_the_message_says_what_to_install(trace, monkeypatch):
    monkeypatch.setattr(captures, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"trace.pcap is a packet capture.*pip install '.\[pcap\]'"):
        read_all(trace)


@pytest.mark.parametrize("name", ["nmap-scan-large", "wikipedia", "rejected"])
def test_a_real_capture_gives_zeeks_sessions(name, data, tmp_path):
    ours, zeeks = read_all(trace := data / "captures" / name / "trace.pcap"), zeeks_sessions(trace, tmp_path)
    assert len(ours) == pytest.approx(len(zeeks), rel=0.1)
    assert agreement(ours, zeeks) >= 0.9


def test_the_real_suricata_gives_zeeks_sessions_and_our_names(data, heard, tmp_path):
    trace = data / "captures/wikipedia/trace.pcap"
    suricatas, zeeks = read_all(through_suricata(trace, tmp_path)), zeeks_sessions(trace, tmp_path)
    assert len(suricatas) == pytest.approx(len(zeeks), rel=0.1)
    assert agreement(suricatas, zeeks) >= 0.9
    theirs = {(kind, name, address) for kind, name, _, address in heard}
    heard.clear()
    read_all(trace)
    assert {kind for kind, *_ in theirs} == {QUERY, ANSWER, HTTP}
    assert theirs <= {(kind, name, address) for kind, name, _, address in heard}  # it skips what it joins midway
