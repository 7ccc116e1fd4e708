"""Each behaviour is found and named, and outages and housekeeping raise nothing."""

import json
from ipaddress import ip_address

import numpy as np
import pytest

from producers.core.notices import Finding
from producers.errors import InputError
from producers.reader import Reader
from producers.simulator import Traffic, conn_log
from producers.simulator.office import DAY, FILE_SERVER, FIRST_DAY, HOUR, Office
from producers.site.settings import SiteSettings
from tests.producers.scenes import HOST, MONITOR, SCENES, SERVER, STRANGER, TODAY, at


def write(path, *parts):
    path.write_bytes(conn_log(Traffic.join(parts).in_log_order()))
    return path


def findings_in(*paths, **settings):
    reader = Reader(paths, site=SiteSettings(**settings), notices_only=True)
    return list({each.id: each for piece in reader for each in piece.notices if isinstance(each, Finding)}.values())


def serious(findings):
    return [each for each in findings if each.severity != "low"]


def with_baseline(office, folder, *more):
    """Yesterday's history, in a model's folder."""
    reader = Reader([write(folder / "yesterday.log", office.day(FIRST_DAY), *more)], notices_only=True)
    list(reader)
    reader.site.save_history(folder)
    return folder


@pytest.fixture(scope="module", params=range(2))
def site(request, tmp_path_factory):
    office = Office(seed=request.param)
    return office, with_baseline(office, tmp_path_factory.mktemp("model")), office.day(TODAY)


@pytest.mark.parametrize("name", SCENES)
def test_a_scene_raises_what_it_should_and_nothing_else(site, name, tmp_path):
    (office, model, day), (play, behaviours) = site, SCENES[name]
    found = serious(findings_in(write(tmp_path / "conn.log", day, play(office)), model=model))
    assert {each.behaviour for each in found} == behaviours, [each.title for each in found]
    assert len(found) <= 3 and all(each.host == HOST and each.technique for each in found)


def test_an_outage_and_the_internets_probing_are_one_low_finding_each(site, tmp_path):
    office, model, day = site
    log = write(
        tmp_path / "conn.log", day, *(SCENES[name][0](office) for name in ("dead server inside", "probes from outside"))
    )
    outage, probes = sorted(findings_in(log, model=model), key=lambda each: each.behaviour, reverse=True)
    assert (outage.behaviour, outage.severity, outage.host) == ("service unreachable", "low", None)
    assert list(outage.destinations.top) == [FILE_SERVER] and "served them before" in outage.reason
    assert (probes.behaviour, probes.severity, probes.sessions, probes.sources.distinct) == (
        "scattered probes",
        "low",
        6000,
        20,
    )


def test_a_beacon_opens_within_the_hour_says_why_and_marks_its_later_sessions(site, tmp_path):
    office, model, day = site
    log = write(tmp_path / "conn.log", day, office.calls(office.every(60, at(9), 6 * HOUR), HOST, STRANGER, 443))
    batches = list(Reader([log], site=SiteSettings(model=model)).batches())
    *_, beacon = (each for batch in batches for each in batch.notices if isinstance(each, Finding))
    assert beacon.reason.startswith("Every 60 s for 6 hours; about 1.")
    assert beacon.reason.endswith("no other host here uses it; first seen 6 hours earlier.")
    assert sum(sessions for _, sessions in beacon.timeline) == beacon.sessions >= 355
    sessions = [each for batch in batches for each in batch.sessions()]
    marked = [each for each in sessions if each.get("finding")]
    assert marked[0]["ts"] < at(10) and {(each["finding"], each["finding_score"]) for each in marked} == {
        (beacon.id, 0.6)
    }
    assert marked == [each for each in sessions if each["destination_ip"] == STRANGER and each["ts"] >= marked[0]["ts"]]


def test_what_a_host_did_in_the_baseline_is_its_habit(tmp_path):
    office = Office()

    def habits(midnight):
        desks = [office.desk(number) for number in range(20)]
        return Traffic.join([
            office.calls(np.array([midnight + 2 * HOUR]), SERVER, STRANGER, 443, 3e9, 5000, 900),
            office.calls(midnight + 3 * HOUR + np.arange(20) * 30, MONITOR, desks, 5985, 9000, 70_000, 20),
            office.calls(office.every(120, midnight, DAY), HOST, "198.51.100.9", 443),
        ])  # fmt: skip

    log = write(tmp_path / "conn.log", office.day(TODAY), habits(TODAY))
    assert {each.behaviour for each in serious(findings_in(log))} == {"upload", "lateral movement", "beacon"}
    assert not findings_in(log, model=with_baseline(office, tmp_path, habits(FIRST_DAY)))


def test_a_scan_that_repeats_does_not_fade(tmp_path):
    office, ports = Office(), np.arange(1, 101)
    scans = (office.knocks(at(hour) + ports, HOST, SERVER, ports) for hour in (1, 1.5, 2, 7, 30))
    assert [each.sessions for each in findings_in(write(tmp_path / "conn.log", *scans))] == [298, 98, 98]


def test_slow_scanners_are_found_among_fifty_thousand_hosts(tmp_path):
    office = Office()
    random, desks = office.dice.random, np.array(list(map(office.desk, range(50_000))), object)
    busy = office.calls(at(random.uniform(0, 1, 150_000)), desks.repeat(3), random.choice(office.sites, 150_000), 443)
    times = [office.every(60, TODAY, HOUR, 0.33) for _ in range(30)]
    scans = (
        office.knocks(each, desk, [f"10.9.{n}.{m}" for m in range(len(each))], 445)
        for n, (each, desk) in enumerate(zip(times, desks, strict=False))
    )
    found = findings_in(write(tmp_path / "conn.log", busy, *scans))
    assert sorted((each.behaviour, each.host) for each in found) == sorted(("scan", desk) for desk in desks[:30])


def test_inside_is_what_the_user_says_or_else_the_log_or_else_the_private_ranges(tmp_path, caplog):
    office, ports = Office(), np.arange(1, 151)
    log = write(tmp_path / "conn.log", office.knocks(at(1) + ports, STRANGER, "203.0.113.5", ports))
    head, rows = log.read_text().rsplit("label\n")
    (said := tmp_path / "said.log").write_text(
        f"{head}label\tlocal_orig\tlocal_resp\n" + rows.replace("\n", "\tT\tF\n")
    )

    def behaviours(path, *internal):
        return [each.behaviour for each in findings_in(path, internal=internal)]

    assert behaviours(said) == behaviours(log, "198.51.100.0/24") == ["scan"]
    assert behaviours(said, "203.0.113.0/24") == ["scattered probes"] and not caplog.text
    assert behaviours(log) == ["scattered probes"] and "no host so far is inside" in caplog.text
    with pytest.raises(InputError, match=r"--internal takes a network.*10\.0\.0/8"):
        behaviours(log, "10.0.0/8")


def queries(path, names, source=HOST, missing=False, answer=None):
    ends = {"id.orig_h": source, "id.orig_p": 5000, "id.resp_h": "10.0.0.53", "id.resp_p": 53, "proto": "udp"}
    reply = {"rcode": 3 * missing} | ({"answers": [answer]} if answer else {})
    with path.open("a") as log:
        for number, name in enumerate(names):
            print(
                json.dumps({"ts": at(1) + number, "uid": "D", "trans_id": number, "query": name} | ends | reply),
                file=log,
            )
    return path


def test_dns_tunnels_and_generated_names_are_told_from_content_networks_and_typing(tmp_path):
    random = np.random.default_rng(0)
    words = [random.bytes(20).hex() for _ in range(120)]
    log = queries(tmp_path / "dns.log", [f"{word}.t.example.org" for word in words])
    queries(log, [f"{word[:9]}.net" for word in words[:40]], MONITOR, missing=True)
    queries(log, [f"{word}.cdn.example.com" for word in words], SERVER, answer=STRANGER)
    queries(
        log,
        [f"{word[:9]}{ending}" for word in words for ending in ("", ".lan", ".corp.example.net")][:90],
        SERVER,
        True,
    )
    queries(log, [ip_address(number).reverse_pointer for number in range(900)], SERVER, missing=True)
    found = {each.behaviour: each for each in findings_in(log)}
    assert {name: each.host for name, each in found.items()} == {"DNS tunnel": HOST, "generated names": MONITOR}
    assert found["DNS tunnel"].name == "example.org" and "120 different names" in found["DNS tunnel"].reason


def test_a_name_is_shown_and_makes_one_server_of_many_addresses(tmp_path):
    office, servers = Office(), [f"198.51.100.{number}" for number in range(1, 60)]
    times = office.every(60, at(2), 2 * HOUR, 0.3)
    write(tmp_path / "conn.log", office.calls(times, HOST, np.resize(servers, len(times)), 443))
    for server in servers:
        queries(tmp_path / "dns.log", ["c2.example.org"], answer=server)
    (beacon,) = findings_in(tmp_path)
    assert (beacon.behaviour, beacon.name, beacon.destinations.distinct) == ("beacon", "c2.example.org", 59)


@pytest.mark.parametrize(
    "line",
    [
        STRANGER, "198.51.100.0/24 ; SBL1", f'"2024-01-01","{STRANGER}:443","x"', "198.51.100.70-198.51.100.80",
        "198[.]51[.]100[.]77", f"{STRANGER}\tIntel::ADDR\tlist\tF", "Example.ORG.", "0.0.0.0 www.example.org",
        "*.example.org, high, a note", "hxxps://www.example.org/a/b#c",
    ],
)  # fmt: skip
def test_a_threat_list_is_read_as_people_keep_it(tmp_path, line):
    office, logs = Office(), tmp_path / "logs"
    logs.mkdir()
    write(logs / "conn.log", office.calls(at(2) + np.arange(2), [HOST, MONITOR], [STRANGER, "192.0.2.1"], 443))
    queries(logs / "dns.log", ["www.example.org"], answer=STRANGER)
    queries(logs / "dns.log", ["notexample.org"], MONITOR, answer="192.0.2.1")
    (listed := tmp_path / "list").write_text(f"\ufeff# from 192.0.2.1\r\nindicator,note\r\n10.0.0.0/8\r\n{line}\r\n")
    assert {(each.behaviour, each.host, each.severity) for each in findings_in(logs, intel=(listed,))} == {
        ("listed contact", HOST, "high")
    }


def test_a_threat_list_is_read_again_when_it_changes_and_holds_when_it_breaks(tmp_path, monkeypatch, caplog):
    from producers.detections import intel

    monkeypatch.setattr(intel, "_LOOK_SECONDS", 0)
    (path := tmp_path / "list").write_text("one.example\n")
    lists = intel.Intel((path,))
    for content in (b"two.example\nthree.example\n", b"\xff\xfe\xff"):
        path.write_bytes(content)
        lists.refresh()
        assert lists.lists("www.two.example") and not lists.lists("one.example")
    assert "keeping the threat lists" in caplog.text
    path.write_text("<html>Not found</html>")
    with pytest.raises(InputError, match="names no address"):
        intel.Intel((path,))
