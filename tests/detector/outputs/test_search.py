"""`detector search` and a host's activity, against plain Python over the same verdicts."""

import csv
import gzip
import io
import json
import lzma
import random
from collections import Counter
from datetime import UTC, datetime
from ipaddress import ip_address, ip_network

import pytest
from click.testing import CliRunner

from detector.cli import main
from detector.outputs.columns import connect, write_parquet
from detector.outputs.host import host_activity
from detector.outputs.search import Query, search
from tests.support import VERDICTS

ADDRESSES = (
    "10.0.0.5", "10.0.0.50", "110.0.0.5", "10.0.17.1", "10.128.0.1", "192.0.2.1", "2001:db8::1", "2001:db8:0:1::10",
    "2001:0DB8:0000:0000:0000:0000:0000:0001", "fe80::", "::1", "::ffff:10.0.0.5",
)  # fmt: skip
KEYS = (
    ("source_ip", "source_port", "destination_ip", "destination_port"),
    ("source_ip_address", "source_port_number", "destination_ip_address", "destination_port_number"),
    ("Src IP", "L4_SRC_PORT", "IPV4_DST_ADDR", "dst/port')--"),
)
START = 1_700_000_000


def at(seconds):
    return datetime.fromtimestamp(START + seconds, UTC)


def canonical(text):
    return getattr(address := ip_address(text), "ipv4_mapped", None) or address


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with every kind of file, and each verdict in it with its ends, oldest first."""
    out, draw, truth, files = tmp_path_factory.mktemp("verdict=it's [x]"), random.Random(0), [], {}
    for number in range(900):
        source, destination = draw.sample(ADDRESSES, 2)
        ends = source, draw.choice((22, 2222, 40000)), destination, draw.choice((22, 80, 443))
        kind, verdict = draw.randrange(5), draw.choice(VERDICTS)
        record = {"id": str(number), "verdict": verdict, "time": at(number).isoformat().replace("+00:00", "Z")}
        line = json.dumps(record | {"session": dict(zip(KEYS[kind % 3], ends, strict=True))})
        files.setdefault((verdict, kind), []).append(line + "\n")
        truth.append((line, verdict, number, (canonical(source), canonical(destination)), ends[1::2]))
    (out / "archive").mkdir()
    for (verdict, kind), lines in files.items():
        text = "".join(lines).encode()
        if kind == 0:
            (out / f"{verdict}.jsonl").write_bytes(text + text[:150])  # its last line is half written
        elif kind == 1:
            (out / f"{verdict}.jsonl.1").write_bytes(text)
            (out / f"{verdict}.jsonl.1.gz").write_bytes(gzip.compress(text)[:50])  # logrotate is at work
        elif kind == 2:
            (plain := out / "archive" / f"{verdict}-20240101T000000.000000Z.jsonl").write_bytes(text)
            write_parquet(plain, plain.with_suffix(".parquet"))
            if verdict != "benign":  # that one was killed before its plain file was removed
                plain.unlink()
        else:
            suffix, codec = (("gz", gzip), ("xz", lzma))[kind - 3]
            (out / f"{verdict}.jsonl-2024010{kind}.{suffix}").write_bytes(codec.compress(text))
    (out / "malicious-hits.jsonl").write_text(truth[0][0])  # the user's own
    return out, truth


def run(*arguments):
    return CliRunner().invoke(main, ["search", *map(str, arguments)])


NETWORKS = "10.0.0.5", "10.0.0.0/26", "10.0.16.0/20", "10.0.0.0/9", "10.0.0.0/8", "0.0.0.0/1", "0.0.0.0/0"


@pytest.mark.parametrize("network", [*NETWORKS, "2001:db8::1", "2001:db8::/32", "2000::/3", "fe80::/10", "::1"])
def test_an_address_is_found_at_either_end_however_it_is_written(network, site):
    out, truth = site
    expected = [line for line, _, _, ends, _ in truth if any(end in ip_network(network) for end in ends)]
    assert list(search(out, Query((ip_network(network),)))) == expected != []


def test_options_narrow_each_other_and_a_repeated_one_widens(site):
    out, truth = site
    assert run(out, "--as", "jsonl").stdout.splitlines() == [line for line, *_ in truth]
    options = "--port", 22, "--port", 80, "--verdict", "malicious", "--verdict", "benign", "--address", "10.9.9.9/8"
    found = run(out, *options, "--since", at(100).isoformat(), "--until", START + 800, "--as", "jsonl").stdout
    assert found.splitlines() == [
        line
        for line, verdict, number, ends, ports in truth
        if {22, 80} & {*ports} and verdict != "ambiguous" and 100 <= number < 800
        if any(end in ip_network("10.0.0.0/8") for end in ends)
    ]
    edges = run(out, "--since", START + 5, "--until", START + 7).stdout.splitlines()
    assert [line.split()[-1] for line in edges] == ["id", "5", "6"]


def test_a_host_has_its_timeline_peers_and_latest_verdicts(site):
    out, truth = site
    host = ip_address("2001:db8::1")
    own = [row for row in truth if host in row[3]]
    activity = host_activity(out, str(host), limit=20)
    assert activity.latest == [json.loads(line) for line, *_ in own[::-1][:20]]
    peers = Counter(str(ends[ends[0] == host]) for *_, ends, _ in own)
    assert {peer.address: peer.sessions for peer in activity.peers} == peers
    assert sum(peer.outbound for peer in activity.peers) == sum(ends[0] == host for *_, ends, _ in own)
    malicious = Counter((START + number) // 10 * 10 for _, verdict, number, *_ in own if verdict == "malicious")
    assert {each.start: each.malicious for each in activity.timeline if each.malicious} == malicious
    assert (activity.sessions, activity.step) == (len(own), 10)
    assert host_activity(out, "203.0.113.1").sessions == 0


def test_a_sessions_text_stays_text_in_a_spreadsheet_and_a_terminal(tmp_path):
    session = {"protocol": "\x1b[2J\n", "service": '=HYPERLINK("a","b")', "@x": "-1+1", "id": "its own", "n": -1}
    (tmp_path / "benign.jsonl").write_text(json.dumps({"id": "a", "verdict": "benign", "session": session}) + "\n")
    (row,) = csv.DictReader(io.StringIO(run(tmp_path, "--as", "csv").stdout))
    assert (row["service"], row["'@x"], row["n"]) == ("'" + session["service"], "'-1+1", "-1")
    assert (row["id"], row["session.id"]) == ("a", "its own")
    table = run(tmp_path).stdout
    assert "\\x1b[2J\\n" in table and len(table.splitlines()) == 2


def test_slim_verdicts_are_found_and_a_search_that_cannot_match_them_says_so(tmp_path):
    (tmp_path / "benign.jsonl").write_text(line := '{"id":"a","verdict":"benign"}\n')
    assert run(tmp_path, "--verdict", "benign", "--as", "jsonl").stdout == line
    assert run(tmp_path, "--verdict", "malicious", "--as", "jsonl").output.count("no verdict matches") == 1
    assert "slim" in run(tmp_path, "--address", "10.0.0.5").stderr
    assert "no times" in run(tmp_path, "--since", "2h").stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "holds no verdicts"),
        (("--address", "1' OR '1'='1"), "IPv4 or IPv6"),
        (("--since", "yesterday"), "is not a time"),
        (("--since", "1h", "--until", "2h"), "is after"),
    ],
)
def test_a_mistake_is_named(options, cause, tmp_path):
    result = run(tmp_path, *options)
    assert result.exit_code and cause in result.stderr


def test_duckdb_may_download_nothing():
    with connect() as database:
        assert database.sql("SELECT current_setting('autoinstall_known_extensions')").fetchall() == [(False,)]
