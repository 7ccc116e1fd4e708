"""The dns, ssl and http logs reach the site beside the conn log: once, and before the connections they led to."""

import gzip

import pytest

from producers.core.connections import QUERY, TLS
from producers.errors import InputError
from producers.files import chunking, following
from producers.reader import NOTHING_YET, Reader
from producers.site.site import Site
from tests.producers.sensor_logs import CONN, header, lines, row
from tests.producers.test_folders import fill, saved

ENDS = {name: CONN[name] for name in ("uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p")}
START, GAP, AT_ONCE = 1_700_000_000, 100, 5


def records(log, visits):
    """In each visit a name is looked up, and then used."""
    own = {"conn": CONN, "dns": {"query": "", "rcode": 0, "answers": "-"}, "ssl": {"server_name": ""}}[log]
    named = {"dns": "query", "ssl": "server_name"}.get(log, "uid")
    delay = {"dns": 0.0, "conn": 0.5, "ssl": 0.6}[log]
    return [{"ts": 0} | ENDS | own | {"ts": START + GAP * n + delay, named: f"n{n}.example"} for n in visits]


def log_text(log, visits, as_json=False):
    written = records(log, visits)
    return lines(*written) if as_json else header(written[0], log) + "".join(map(row, written))


@pytest.fixture
def story(monkeypatch):
    """What the site is given, in order, as pairs of a log and a visit."""
    told, observe = [], Site.observe

    def hear(_site, events):
        for kind, log in ((QUERY, "dns"), (TLS, "ssl")):
            times = events.table["time"][events.table["kind"] == kind]
            told.extend((log, int(time - START) // GAP) for time in times)

    def watch(site, connections):
        told.extend(("conn", int(time - START) // GAP) for time in connections["start"])
        return observe(site, connections)

    monkeypatch.setattr(Site, "hear", hear)
    monkeypatch.setattr(Site, "observe", watch)
    monkeypatch.setattr(chunking, "LINES_AT_ONCE", AT_ONCE)
    monkeypatch.setattr(following, "WAIT_SECONDS", 0.001)
    monkeypatch.setattr(following, "_SCAN_SECONDS", 0)
    return told


def check(story, visits, lead=AT_ONCE):
    """Everything came once, and each name before its connection but at most `lead` visits early."""
    assert sorted(story) == [(log, n) for log in ("conn", "dns", "ssl") for n in range(visits)]
    reached = -1
    for log, n in story:
        reached = n if log == "conn" else reached
        assert log == "conn" or reached < n <= reached + 1 + lead


def drain(reader):
    """One connection at a time, until it ends or stays quiet."""
    quiet = 0
    while quiet < 10 and (chunk := reader.read(1)) is not None:
        quiet = quiet + 1 if chunk is NOTHING_YET else 0


def hourly(as_json=False):
    return {
        f"2023-11-14/{log}.{hour:02}:00:00-{hour + 1:02}:00:00.log.labeled.gz": gzip.compress(
            log_text(log, range(hour * 20, hour * 20 + 20), as_json).encode()
        )
        for log in ("conn", "dns", "ssl")
        for hour in range(3)
    }


@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize("as_json", [False, True])
def test_an_archive_is_merged_by_time(story, as_json, follow, tmp_path):
    drain(Reader([fill(tmp_path, hourly(as_json))], follow=follow))
    check(story, 60)


def test_a_resumed_reader_tells_its_new_site_the_same_story(story, tmp_path):
    reader = Reader([fill(tmp_path, hourly())])
    for _ in range(40):
        reader.read(1)
    story.clear()
    drain(Reader([tmp_path], position=saved(reader)))
    check(story, 60, lead=20 + AT_ONCE)  # a file is restored in one piece


def test_names_beside_a_followed_log_are_heard_once_through_restarts_and_rotation(story, tmp_path):
    logs, positions, told = tmp_path / "logs", [None], 0
    for first in (0, 20, 40):
        for path in logs.glob("*.log"):
            path.rename(f"{path}.{first}")
        fill(logs, {f"{log}.log": log_text(log, range(first, first + 20)) for log in ("conn", "dns", "ssl")})
        for reads in (7, 0):
            reader = Reader([logs / "conn.log"], position=positions[-1], follow=True, state=tmp_path / "state")
            del story[told:]  # what the site replayed from its own journal
            for _ in range(reads):
                reader.read(1)
            if not reads:
                drain(reader)
            reader.checkpoint(positions.append)
            reader.close()
            told = len(story)
    check(story, 60)


def test_a_wrong_time_neither_holds_the_names_up_nor_lets_them_all_through(story, tmp_path):
    files = {f"{log}.log": log_text(log, range(40)) for log in ("conn", "dns", "ssl")}
    files["dns.log"] = log_text("dns", [0, 1, 999_999, *range(2, 40)])
    files["conn.log"] = log_text("conn", [0, 1, 999_999, *range(2, 40)])
    reader = Reader([fill(tmp_path, files)])
    while reader.read(10) is not None:
        pass
    check([each for each in story if each[1] < 40], 40, lead=10 + AT_ONCE)


@pytest.mark.parametrize("follow", [False, True])
def test_content_decides_where_a_name_misleads(story, follow, tmp_path):
    files = {"a-lookups.log": log_text("dns", range(9)), "ssl.log": log_text("ssl", range(9))}
    drain(Reader([fill(tmp_path, files | {"attack-on-http.log": log_text("conn", range(9))})], follow=follow))
    assert sorted(story) == [(log, n) for log in ("conn", "dns", "ssl") for n in range(9)]


def test_a_dns_log_alone_serves_a_hunt_but_gives_no_sessions(story, tmp_path):
    fill(tmp_path, {"dns.log": log_text("dns", range(12))})
    drain(Reader([tmp_path], notices_only=True))
    assert story == [("dns", n) for n in range(12)]
    with pytest.raises(InputError, match="give the conn log"):
        drain(Reader([tmp_path]))
