"""Incidents that the classifier raises by itself, from sessions that are part of no finding."""

from dataclasses import replace

import numpy as np
import orjson
import pytest

from detector.incidents import store
from detector.incidents.reporting import report_sessions
from detector.incidents.summaries import QUIET_SECONDS
from detector.messages import SessionSummary
from detector.models.model import RESOLVER
from detector.stream.verdicts import write_verdicts
from tests.detector.incidents.flows import NOW, START, attack, batch, found, ordinary, scan


def sizes(site):
    return [(each.finding.subject, each.finding.sessions) for each in site.listed()]


def test_a_model_trained_on_labels_raises_one_incident_for_a_source_with_its_reason(site):
    site.feed(batch(ordinary(50), scan(90), scan(19, "203.0.113.8")))
    (incident,) = site.listed()
    finding = incident.finding
    assert incident.title == "Suspicious traffic from 203.0.113.7 to 10.0.0.1 on 30 ports"
    assert (finding.sensor, finding.first, finding.last, finding.ports.top["7"]) == ("east", START, START + 89, 3)
    assert finding.reason.startswith("Bytes sent: 40 (normally 5")
    assert site.events()[0]["detector"]["samples"][0] == {"id": "log-51", "uid": "C0"}


def test_the_sessions_of_a_finding_raise_no_second_incident(site):
    site.feed(found(scan(90)))
    assert [each.finding.behaviour for each in site.listed()] == ["scan"]


def test_a_model_from_a_baseline_speaks_only_where_labels_have_changed_its_mind(site_model):
    sessions, from_baseline = batch(scan(30)), replace(site_model, notes={"baseline": {}})
    scores = site_model.score(sessions)
    doubted = np.where(np.arange(30) < 12, 0.1, scores.ensemble.score)
    taught = replace(scores, ensemble=replace(scores.ensemble, score=doubted), stages=np.full(30, RESOLVER))

    def reported(model, scores):
        messages = report_sessions(sessions, scores, model, lambda rows: write_verdicts(sessions, scores, rows, "m"))
        return sum(len(each.lines) for each in messages if isinstance(each, SessionSummary))

    retrained = replace(from_baseline, generation=1)
    assert (reported(site_model, scores), reported(retrained, taught)) == (30, 12)
    assert reported(from_baseline, scores) == reported(from_baseline, taught) == reported(retrained, scores) == 0


def test_a_long_pause_or_another_sensor_makes_another_incident(site):
    site.feed(batch(scan(30), scan(40, start=START + 2 * QUIET_SECONDS)))
    site.feed(batch(scan(25), source="another log", sensor="west"))
    site.feed(batch(scan(30), source="a third log"))
    assert [(each.finding.sessions, bool(each.finding.reason)) for each in site.listed()] == [
        (60, True),
        (40, True),
        (25, True),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_counts_are_exact_however_sessions_are_batched_repeated_or_shared_out(site, seed):
    sessions, random = batch(scan(300), ordinary(100), scan(200, "203.0.113.8")), np.random.default_rng(seed)
    for _ in range(4):
        site.feed(sessions.take(random.integers(len(sessions), size=150)))
    site.close()
    site.open()
    for rows in np.array_split(random.permutation(len(sessions)), 5):
        site.feed(sessions.take(rows))
    assert sizes(site) == [("203.0.113.7", 300), ("203.0.113.8", 200)]
    assert site.listed()[0].finding.ports.top == dict.fromkeys(map(str, range(1, 31)), 10)
    before = site.events()
    site.feed(sessions)
    assert site.events() == before


def test_many_sources_travel_in_messages_that_kafka_takes_and_stay_bounded(site, monkeypatch):
    monkeypatch.setattr(store, "MAX_FORMING", 10)
    spoofed = batch(attack(2000, source_ip=lambda n: f"2001:db8::{n:x}"))
    assert max(map(len, site.reports(spoofed))) < 500_000
    site.feed(spoofed)
    site.hub.tick(NOW)
    assert (site.listed(), site.incidents.store.count("forming")) == ([], 10)


@pytest.mark.parametrize("address", ['a "b"\n<c>é' * 50, None])
def test_any_text_in_an_address_stays_harmless(site, address):
    site.feed(batch(scan(30, address)))
    assert site.events()[0]["message"] == "Suspicious traffic from an unknown address to 10.0.0.1 on 30 ports"


def first_format(**changes):
    """As 0.1.0 wrote it: a scan by one source, then a distributed flood."""
    sources = ["203.0.113.9"] * 30 + [f"198.51.100.{n}" for n in range(120)]
    columns = {"block_of": [0] * 150, "lines": list(range(150)), "times": [START * 1000] * 150, "ports": [80] * 150}
    columns |= {"behaviours": [0] * 30 + [7] * 120, "sources": " ".join(sources), "samples": [None] * 150}
    return orjson.dumps(
        {"summary": 1, "blocks": ["log 0 0"], "targets": " ".join(["10.0.0.1"] * 150)} | columns | changes
    )


def test_a_summary_of_the_first_format_keeps_its_behaviours_and_counts_once(site):
    site.hub.receive("reports", [first_format()] * 2, NOW)
    assert [(each.title, each.finding.sessions) for each in site.listed()] == [
        ("Distributed flood from 120 sources to 10.0.0.1 on port 80", 120),
        ("Scan from 203.0.113.9 to 10.0.0.1 on port 80", 30),
    ]


@pytest.mark.parametrize(
    "damage",
    [{"summary": 2}, {"lines": [-1]}, {"sources": "5"}, {"samples": ["1"] * 150}, {"behaviours": [99] * 150},
     {"block_of": [1] * 150}, {"blocks": ["a", "a"]}],
)  # fmt: skip
def test_a_damaged_summary_costs_only_itself(site, damage, caplog):
    site.hub.receive("reports", [first_format(**damage), *site.reports(batch(scan(30), source="other"))], NOW)
    assert sizes(site) == [("203.0.113.7", 30)]
    assert "ignoring a message" in caplog.text
