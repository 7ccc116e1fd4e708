"""`detector hunt`, and the same findings as incidents of `run`."""

import json

import pytest

from detector import hunt
from producers.simulator.office import FIRST_DAY, HOUR, Office
from tests.made_up import kyoto_sessions
from tests.producers.scenes import HOST, SCENES, STRANGER, TODAY, at
from tests.producers.test_detections import queries, write
from tests.support import invoke, invoke_json, read_lines

HOSTILE = "<img src=x>\x1b[2j.example.org"


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """Yesterday's log, and a folder of today's, in which one host beacons and scans."""
    site, folder = Office(desks=12), tmp_path_factory.mktemp("office")
    (today := folder / "today").mkdir()
    beacon = site.calls(site.every(60, at(9), 4 * HOUR, 0.1), HOST, STRANGER, 443)
    write(today / "conn.log", site.day(TODAY), beacon, SCENES["port scan tcp"][0](site))
    queries(today / "dns.log", [HOSTILE], answer=STRANGER)
    return write(folder / "yesterday.log", site.day(FIRST_DAY)), today


def test_it_ranks_hosts_and_findings_and_names_stay_text(office, tmp_path):
    found = invoke_json("hunt", office[1], "--report", tmp_path / "hunt.html")
    beacon, scan, *leads = found["findings"]
    assert [beacon[key] for key in ("behaviour", "source", "destination", "port")] == ["beacon", HOST, STRANGER, 443]
    assert (beacon["severity"], scan["behaviour"], scan["severity"]) == ("high", "scan", "medium")
    assert all(lead["severity"] == "low" for lead in leads)
    assert found["hosts"][0]["address"] == HOST and found["hosts"][0]["score"] > beacon["score"] > scan["score"]
    page, text = (tmp_path / "hunt.html").read_text(), str(hunt(str(office[1])))
    assert "&lt;img" in page and "<img" not in page and page.count("<svg") > len(found["findings"])
    assert beacon["reason"][:40] in text and "example.org" in text and "\x1b" not in text


def test_a_dataset_is_refused(tmp_path):
    (path := tmp_path / "kyoto.jsonl").write_text("".join(json.dumps(each) + "\n" for each in kyoto_sessions(5)))
    assert "a hunt needs a sensor's logs" in invoke("hunt", path, fails=True).stderr


def test_run_raises_the_same_findings_knows_the_baseline_and_doubts_their_later_sessions(office, tmp_path):
    invoke("train", office[0], "--baseline", "--model", tmp_path / "model")
    invoke("run", office[1], "--model", tmp_path / "model", "--out", tmp_path / "out", "--no-learn")
    events = {each["rule"]["name"]: each for each in read_lines(tmp_path / "out", ["incidents"])}
    assert events.keys() == {"beacon", "scan"} and events["beacon"]["related"]["ip"] == [HOST, STRANGER]
    assert "first seen" in events["beacon"]["event"]["reason"]
    check_ins = [each for each in read_lines(tmp_path / "out") if each["session"]["destination_ip"] == STRANGER]
    assert {each["verdict"] for each in check_ins if each["session"]["ts"] > at(10)} <= {"ambiguous", "malicious"}


@pytest.mark.parametrize(
    ("capture", "behaviour", "named"),
    [
        ("compromised/merlin", "beacon", "24.199.110.233"),
        ("compromised/zetaswitch", "beacon", "172.208.51.75"),
        ("compromised/rita-proxy", "beacon", "www.honestimnotevil.com"),
        ("compromised/iodine", "DNS tunnel", "pirate.sea"),
        ("compromised/simda-dga", "generated names", ".com"),
        ("zeek/rotated", "beacon", "73.54.23.243"),
    ],
)
def test_a_real_implant_comes_first(data, capture, behaviour, named):
    first = hunt(data / capture).findings[0]
    assert (first.behaviour, named in first.title, first.severity) == (behaviour, True, "high")


def test_clean_captures_give_only_leads_and_a_sensors_alerts_are_shown(data):
    for path in (*data.glob("zeek/clean/*"), *data.glob("zeek/labelled/ctu-*")):
        assert [each.title for each in hunt(path).findings if each.severity != "low"] == []
    (probes, *_) = hunt(data / "suricata/slips-test6.eve.json.gz").findings
    assert probes.behaviour == "scattered probes" and any(alert.startswith("ET SCAN") for alert in probes.alerts)
