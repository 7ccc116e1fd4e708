"""From findings to incidents, through a real worker and a real hub."""

from dataclasses import replace

import numpy as np
import orjson
import pytest

from detector import metrics
from detector.incidents import hosts, store
from detector.incidents.store import Filter
from producers.core.notices import HostSummary, host_score
from producers.errors import InputError
from tests.detector.incidents.flows import NOW, START, batch, finding_of, found, ordinary, scan

HOUR = 3600


def test_a_finding_is_an_incident_with_its_id_and_a_few_of_its_sessions(site):
    sessions = found(scan(90), name="example.org", technique="T1595.001")
    site.feed(sessions)
    (incident,), (event,) = site.listed(), site.events()
    assert (incident.id, incident.finding) == (sessions.notices[0].id, sessions.notices[0])
    assert event["message"] == "Scan from 203.0.113.7 to example.org (10.0.0.1) on 30 ports"
    assert (event["event"]["id"], event["event"]["start"]) == (incident.id, "2020-09-13T12:26:40.000Z")
    assert (event["event"]["reason"], event["event"]["risk_score"]) == ("Most were refused.", 50)
    assert event["related"] == {"ip": ["203.0.113.7", "10.0.0.1"], "hosts": ["example.org"]}
    assert (event["observer"]["name"], event["destination"]["domain"]) == ("east", "example.org")
    assert event["threat"]["technique"] == {"id": ["T1595"], "subtechnique": {"id": ["T1595.001"]}}
    assert [each["uid"] for each in event["detector"]["samples"]] == ["C0", "C45", "C89"]


def test_what_the_hub_hears_does_not_grow_with_a_findings_sessions(site):
    small, large = (sum(map(len, site.reports(found(scan(count))))) for count in (100, 10_000))
    assert large < 1.1 * small


@pytest.mark.parametrize("seed", range(3))
def test_snapshots_and_samples_may_come_in_any_order_and_any_number_of_times(site, seed):
    lines = [line for count in (20, 50, 300) for line in site.reports(found(scan(count)))]
    for line in np.random.default_rng(seed).permutation(np.array(lines * 2, object)):
        site.hub.receive("reports", [line], NOW)
    (incident,), before = site.listed(), site.events()
    assert incident.finding == finding_of(scan(300))
    uids = [each["session"]["uid"] for each in site.incidents.store.samples.of(incident.id)]
    assert uids == ["C0", "C25", "C49", "C150", "C299"]
    site.close()
    site.open()
    site.hub.receive("reports", lines, NOW)
    assert site.events() == before


def test_it_opens_updates_closes_and_takes_late_rows_under_one_id(site):
    for count, severity in ((25, "medium"), (30, "medium"), (60, "medium"), (61, "high")):
        site.feed(found(scan(count), severity=severity))
    site.feed(batch(ordinary(60, START + 2 * HOUR)))
    site.hub.tick(NOW + 10)
    assert site.story() == [("opened", 25), ("updated", 60), ("updated", 61), ("closed", 61)]
    site.feed(found(scan(200)), NOW + 20)
    assert site.statuses() == ["closed"]
    site.feed(found(scan(200) + scan(1, start=START + 2 * HOUR)), NOW + 20)
    site.hub.tick(NOW + 30)
    site.hub.tick(NOW + 30 + HOUR)  # the feed has gone silent
    assert site.story()[4:] == [("updated", 200), ("updated", 201), ("closed", 201)]
    assert [(each["event"]["id"], each["event"]["sequence"]) for each in site.events()] == [
        (site.listed()[0].id, number) for number in range(1, 8)
    ]


def test_each_sensor_has_its_own_hosts_and_time_and_each_finding_its_own_pause(site):
    for sensor in ("east", "west"):
        site.feed(found(scan(60), sensor=sensor))
    site.feed(found(scan(60), behaviour="beacon", quiet_seconds=6 * HOUR))
    site.feed(batch(ordinary(60, START + 2 * HOUR)))
    site.hub.tick(NOW + 10)
    assert {(each.finding.sensor, each.finding.behaviour): each.status for each in site.listed()} == {
        ("east", "scan"): "closed",
        ("east", "beacon"): "open",
        ("west", "scan"): "open",
    }
    assert [host.sensor for host in site.incidents.store.hosts.page().hosts] == ["east", "west"]
    assert metrics.REGISTRY.get_sample_value("detector_sensor_open_incidents", {"sensor": "west"}) == 1


@pytest.mark.parametrize("answer", [None, "attack"])
def test_a_snapshot_that_a_busy_site_holds_back_does_not_close_and_reopen_its_incident(site, answer):
    whole, in_dns = scan(200, ts=lambda n: START + 60 * n), {"behaviour": "DNS tunnel"}
    site.feed(first := found(whole[:30]))
    site.feed(batch(notices=[finding_of(whole[:30], **in_dns)]))
    site.answer(first.notices[0].id, answer)
    site.feed(replace(found(whole), notices=()), NOW + 1)
    site.hub.tick(NOW + 29)
    site.feed(batch(notices=[finding_of(whole), finding_of(whole, **in_dns)]), NOW + 30)
    assert [action for action, _ in site.story()] == ["opened", "opened", "updated", "updated"]
    site.feed(batch(ordinary(200, START + 5 * HOUR)), NOW + 31)
    site.hub.tick(NOW + 70)
    assert site.statuses() == ["closed", "closed"]


@pytest.mark.parametrize("wrong", [1, 15])
def test_a_few_times_years_ahead_close_nothing(site, wrong):
    site.feed(found(scan(60)))
    site.feed(batch(ordinary(wrong, START + 5 * 365 * 86400)))  # a batch of their own, as when following a log
    site.hub.tick(NOW + 10)
    assert site.statuses() == ["open"]


def test_a_damaged_message_costs_only_itself(site, caplog):
    good = site.reports(found(scan(30)))
    notice, samples = (orjson.loads(line) for line in site.reports(found(scan(30, "203.0.113.8")))[:2])
    damaged = [notice | {"notice": notice["notice"] | change} for change in ({"score": 7}, {"severity": "dire"})]
    site.hub.receive("reports", [*map(orjson.dumps, [*damaged, samples | {"samples": [["x", "1"]]}]), *good], NOW)
    assert [each.finding.subject for each in site.listed()] == ["203.0.113.7"]
    assert caplog.text.count("ignoring a message") == 3


def test_listing_filters_orders_and_pages(site):
    site.feed(batch(notices=[finding_of(scan(20 + n, f"203.0.113.{n}", START - n)) for n in range(12)]))
    site.feed(found(scan(20, "2001:db8::1", START + 500), behaviour="flood", severity="high", sensor="west"))
    page = site.incidents.store.page(Filter(), offset=1, limit=2)
    assert ([each.finding.sessions for each in page.incidents], page.total) == ([31, 30], 13)
    floods = site.listed(behaviour="flood")
    assert floods == site.listed(severity="high") == site.listed(since=START + 100) == site.listed(sensor="west") != []
    assert floods == site.listed(address="2001:0DB8::0001") == site.listed(address="2001:db8:")
    sizes = {"203.0.113.1": 1, "203.0.113.0/29": 8, "203.0.113.": 12, "203.0": 12, "10.0.0.1": 13, "' OR 1 --": 0}
    assert {address: len(site.listed(address=address)) for address in sizes} == sizes
    with pytest.raises(InputError, match="severity, latest"):
        site.incidents.store.page(Filter(), order="id; DROP")


def test_an_incident_is_found_by_any_host_of_a_sweep_but_not_by_the_gaps_in_the_internet(site):
    site.feed(found(scan(250, destination_ip=lambda n: f"10.0.7.{n}")))
    site.feed(found(scan(250, lambda n: f"{n % 200 + 11}.0.0.1"), behaviour="scattered probes", host=None))
    found_by = {each: len(site.listed(address=each)) for each in ("10.0.7.50", "10.0.7.240", "10.0.8.1", "99.9.9.9")}
    assert list(found_by.values()) == [1, 1, 0, 0]


def summary_of(address, last=START):
    return HostSummary(sensor="east", address=address, inside=True, first=START, last=last, sessions=last - START)


def test_hosts_are_ranked_by_all_that_stands_against_them(site):
    beacon = finding_of(scan(20, "10.0.0.5"), behaviour="beacon", score=0.7, severity="high")
    others = [finding_of(scan(20, "10.0.0.5")), finding_of(scan(20, "10.0.0.6"), score=0.75)]
    summaries = [summary_of("10.0.0.5", START + 99), summary_of("10.0.0.5"), summary_of("10.0.0.7")]
    site.feed(batch(notices=[beacon, *others, *summaries]))
    stored = site.incidents.store.hosts
    worst, second = stored.page().hosts
    assert (worst.address, worst.behaviours, worst.severity) == ("10.0.0.5", ["beacon", "scan"], "high")
    assert worst.score == pytest.approx(host_score([("beacon", 0.7), ("scan", 0.5)]))
    assert (worst.inside, second.inside, stored.summary("east", "10.0.0.5")) == (True, None, summaries[0])
    site.answer(beacon.id, "expected")
    assert [(each.address, each.score) for each in stored.page(address="10.0.0.0/24").hosts] == [
        ("10.0.0.6", 0.75),
        ("10.0.0.5", 0.5),
        ("10.0.0.7", 0),
    ]


def test_the_store_is_bounded_and_keeps_dismissals_longest(site, monkeypatch):
    monkeypatch.setattr(store, "MAX_INCIDENTS", 2)
    monkeypatch.setattr(hosts, "MAX_UNREMARKABLE_HOSTS", 1)
    for n in range(4):
        site.feed(found(scan(20, f"203.0.113.{n}")), NOW + n)
        site.feed(batch(scan(9, finding="never-told"), notices=[summary_of(f"10.0.0.{n}")]), NOW + n)
    site.answer(site.listed(address="203.0.113.0")[0].id, "expected")
    site.hub.tick(NOW + 2 * HOUR)
    assert {each.finding.subject for each in site.listed()} == {"203.0.113.0", "203.0.113.3"}
    assert [each.address for each in site.incidents.store.hosts.page(address="0.0.0.0/0").hosts] == [
        "203.0.113.3",
        "10.0.0.3",
    ]
    for table, column in (("bodies", "id"), ("involved", "incident"), ("samples", "incident")):
        assert site.incidents.database.value(f"SELECT count(DISTINCT {column}) FROM {table}") == 2
