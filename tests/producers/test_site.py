"""A site gives the same result however its log is cut up, and whenever it is stopped."""

from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from producers.core.notices import Finding, HostSummary
from producers.errors import InputError
from producers.history.table import Table
from producers.reader import Reader
from producers.simulator import EPOCH, Traffic, conn_log, simulate
from producers.simulator.office import Office
from producers.site import journal
from producers.site.settings import SiteSettings
from producers.site.site import Site

SETTINGS = SiteSettings("lab")


@pytest.fixture(scope="module")
def connections(tmp_path_factory):
    """Simulated traffic with attacks, as an input hands it to its site."""
    beacon = Office().calls(EPOCH + np.arange(600.0, 7200, 45), "10.0.3.7", "198.51.100.77", 4444)
    traffic = Traffic.join([simulate(7200, rate=1), beacon]).in_log_order()
    (path := tmp_path_factory.mktemp("log") / "conn.log").write_bytes(conn_log(traffic))
    reader, tables = Reader([path]), []
    observe = reader.site.observe
    reader.site.observe = lambda table: tables.append(table.copy()) or observe(table)
    list(reader)
    return np.concatenate(tables, dtype=tables[0].dtype)


def outcome(site, connections):
    seen = site.observe(connections)
    ids = [seen.finding_ids[index] if index >= 0 else None for index in seen.finding_of]
    return list(zip(ids, seen.features.tolist(), strict=True))


def latest(notices):
    return {each.id: each for each in notices if isinstance(each, Finding)}


@pytest.fixture(scope="module")
def at_once(connections):
    site = Site(SETTINGS)
    return outcome(site, connections), site.take_notices(final=True)


@pytest.mark.parametrize("seed", range(3))
def test_batching_changes_no_session_and_no_finding(connections, at_once, seed):
    cuts = [0, *sorted(set(np.random.default_rng(seed).integers(1, len(connections), 10 * 4**seed))), len(connections)]
    site, sessions, notices = Site(SETTINGS), [], []
    for first, last in pairwise(cuts):
        sessions += outcome(site, connections[first:last])
        notices += site.take_notices()
    found, expected = latest([*notices, *site.take_notices(final=True)]), latest(at_once[1])
    assert sessions == at_once[0]
    assert {"scan", "beacon", "brute force"} <= {each.behaviour for each in expected.values()}
    assert {name: (each.sessions, each.first, each.score, each.ports) for name, each in found.items()} == {
        name: (each.sessions, each.first, each.score, each.ports) for name, each in expected.items()
    }


def test_a_kept_site_resumes_at_its_position_whatever_came_after_it(connections, at_once, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "JOURNAL_ENTRIES", 2)
    position, sessions, notices = None, [], []
    for cuts in ([0, 900], [900, 1500, 2000, 3000, 3001], [3001, len(connections)]):
        with closing(Site(SETTINGS, tmp_path, position)) as site:
            for first, last in pairwise(cuts):
                sessions += outcome(site, connections[first:last])
            with site.keeping(position := site.position):
                notices += site.take_notices(final=True) if cuts[-1] == len(connections) else site.take_notices()
            assert len(list(tmp_path.iterdir())) == 2
            site.observe(connections[:50])  # and then it crashes
    assert sessions == at_once[0]
    counts = [{name: each.sessions for name, each in latest(told).items()} for told in (notices, at_once[1])]
    assert counts[0] == counts[1]
    (tmp_path / f"{position['file']}.journal").write_bytes(b"")
    with pytest.raises(InputError, match="cut short"):
        Site(SETTINGS, tmp_path, position)


@pytest.mark.parametrize("at", [0, 3000])
@pytest.mark.parametrize("wrong", [1.0, 1.9e9])
def test_a_few_wrong_times_change_no_finding(connections, at_once, at, wrong):
    strays, site = connections[:15].copy(), Site(SETTINGS)
    strays["start"], strays["source"]["low"] = wrong, strays["source"]["low"] ^ 0x8000
    site.observe(np.concatenate([connections[:at], strays, connections[at:]], dtype=connections.dtype))
    found = latest(site.take_notices(final=True))
    assert found.keys() == latest(at_once[1]).keys()
    assert all(1.6e9 < each.first <= each.last < 1.8e9 for each in found.values())


def test_the_hosts_of_findings_are_summarised(at_once):
    summaries = {each.address: each for each in at_once[1] if isinstance(each, HostSummary)}
    for finding in latest(at_once[1]).values():
        summary = summaries[finding.sources.busiest]
        assert summary.sessions >= finding.sources.top[summary.address] and summary.peers
        assert summary.inside == summary.address.startswith("10.")


def test_a_flood_of_keys_that_are_seen_once_displaces_no_regular_and_takes_no_more_room():
    table, regulars = Table([], quiet_seconds=3600, limit=4096), np.arange(1, 500, dtype=np.uint64)
    for _ in range(5):
        table.visit(regulars, np.zeros(len(regulars)))
    for second in range(100):
        table.visit(np.random.default_rng(second).integers(1, 2**64, 500, np.uint64), np.full(500, float(second)))
    assert len(table.keys) <= 4096
    assert table.visit(regulars, np.full(len(regulars), 100.0)).count.tolist() == [6] * len(regulars)
