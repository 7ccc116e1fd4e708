"""A label reaches no further than its evidence. The traffic is simulated, and the model is the site's own baseline."""

from contextlib import closing
from dataclasses import replace

import httpx
import numpy as np
import orjson
import pytest

from detector.learning.generations import Generations
from detector.learning.labels import Label, LabelStore, open_database
from detector.learning.outcomes import Contest
from detector.learning.retrain import retrain
from detector.models.decision import BENIGN, MALICIOUS, is_attack
from detector.models.storage import save_model
from detector.stream.verdicts import write_verdicts
from detector.training.baseline import train_baseline
from producers.core.batch import Batch
from producers.reader import Reader
from producers.simulator import EPOCH, Traffic, conn_log, simulate
from producers.simulator.office import Office
from producers.site.settings import SiteSettings
from tests.support import Process, read_lines, wait_until

BEHAVIOURS = ("scan", "sweep", "flood", "guessing")
SUSPECTS = range(4)


def address(behaviour, suspect):
    return f"10.9.{BEHAVIOURS.index(behaviour)}.{suspect + 1}"


def episode(office, behaviour, source, start):
    """Every suspect does just the same, so nothing but its address tells it from the others."""
    steps = np.arange(300)
    return {
        "scan": lambda: office.knocks(start + steps / 10, source, "10.0.1.9", 1 + steps),
        "sweep": lambda: office.knocks(start + steps / 10, source, [f"10.7.{n // 200}.{n % 200}" for n in steps], 3389),
        "flood": lambda: office.knocks(start + steps / 500, source, "10.0.1.8", 8080),
        "guessing": lambda: office.calls(start + 2.0 * steps + np.sin(steps), source, "10.0.1.7", 22, 1100, 1900, 1.5),
    }[behaviour]()


def read(path, traffic, sensor="east"):
    """With no detections, so that no finding's floor holds a score up."""
    path.write_bytes(conn_log(traffic.in_log_order(), labels=False))
    return Batch.concat(list(Reader([path], site=SiteSettings(sensor, detect=False)).batches()))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    usual = simulate(150, seed=3, attacks=False, shift=False)
    return train_baseline(read(tmp_path_factory.mktemp("usual") / "conn.log", usual))


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Two days on which every suspect acts. Labels are given on the first, and their effect is seen on the second."""
    office, folder = Office(), tmp_path_factory.mktemp("days")

    def day(number):
        start = EPOCH + number * 86400
        acts = [episode(office, each, address(each, n), start + 700 * n) for each in BEHAVIOURS for n in SUSPECTS]
        usual = simulate(100, seed=number, start=start, attacks=False)
        return read(folder / f"{number}.log", Traffic.join([usual, *acts]))

    return day(1), day(2)


def rows_of(batch, source):
    sources, index = batch.distinct("source_ip")
    return np.flatnonzero(index == sources.index(source))


class Analyst:
    """Gives labels to the real store, and runs the real retrain in this process."""

    def __init__(self, trained, batch, database):
        self._database, self._clock = database, 0
        self._store, self._generations = LabelStore(database, trained.base.schema), Generations(database, trained, 0)
        self._batch, self._scores = batch, trained.score(batch)

    def label(self, rows, label):
        with self._database.transaction():
            for verdict in map(orjson.loads, write_verdicts(self._batch, self._scores, rows, "any.0").splitlines()):
                self._clock += 1
                self._store.add_label(Label(verdict["id"], label, verdict), self._clock)

    def fit(self):
        known = self._generations
        models = known.trained, known.serving, known.serving_saw
        contest = Contest(self._database.path.parent, 10_000, *models, known.trained.base.scaler, self._clock)
        known.record(retrain(contest), self._clock)
        return known.serving


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_dismissals_labels_and_undos_blinds_the_model_to_other_hosts(seed, trained, days, tmp_path):
    (first, second), random = days, np.random.default_rng(seed)
    suspects = [address(each, n) for each in BEHAVIOURS for n in SUSPECTS]
    before, seen = trained.score(second), trained.score(first)
    ordinary = np.setdiff1d(np.arange(len(first)), np.hstack([rows_of(first, each) for each in suspects]))
    doubtful = ordinary[np.argsort(-seen.final[ordinary])[:300]]
    given = {}
    with closing(open_database(tmp_path)) as database:
        analyst = Analyst(trained, first, database)
        for step in range(10):
            action = random.choice(["dismiss", "label", "undo"], p=[0.5, 0.25, 0.25]) if given else "dismiss"
            if action == "undo":
                analyst.label(given.pop(random.choice(list(given))), None)
            elif action == "label":
                given[f"review {step}"] = random.choice(doubtful, 40, replace=False)
                analyst.label(given[f"review {step}"], 0)
            else:
                source = random.choice([each for each in suspects if each not in given])
                alarms = np.intersect1d(rows_of(first, source), np.flatnonzero(seen.verdicts == MALICIOUS))
                given[source] = random.choice(alarms, random.choice([3, 5, 100]), replace=False)
                analyst.label(given[source], 0)
            after = analyst.fit().score(second)
            for source in suspects:
                rows = rows_of(second, source)
                was, now = (np.sum(each.verdicts[rows] == MALICIOUS) for each in (before, after))
                assert was > 200, source
                if source in given:
                    assert now <= 0.05 * was, (step, source)
                else:
                    assert now >= was, (step, source)
                    assert is_attack(after.final[rows]).sum() >= is_attack(before.final[rows]).sum()
        analyst.label(np.hstack([doubtful[:1], *given.values()]), None)
        np.testing.assert_array_equal(analyst.fit().score(second).final, before.final)


def test_a_dismissal_excuses_one_kind_of_activity_of_one_host_at_one_sensor(trained, days, tmp_path):
    first, second = days
    scanner, office = address("scan", 0), Office()
    with closing(open_database(tmp_path)) as database:
        analyst = Analyst(trained, first, database)
        analyst.label(rows_of(first, scanner)[[150]], 0)
        model = analyst.fit()
    scan = second.take(rows_of(second, scanner))
    elsewhere = replace(scan, places=scan.places.at_sensor("west"))
    assert np.mean(model.score(scan).verdicts == BENIGN) > 0.95 < np.mean(model.score(elsewhere).verdicts == MALICIOUS)
    for behaviour in BEHAVIOURS[1:]:
        other = read(tmp_path / f"{behaviour}.log", episode(office, behaviour, scanner, EPOCH))
        np.testing.assert_array_equal(model.score(other).final, trained.score(other).final)


def test_a_finding_keeps_a_session_from_being_benign_until_its_host_is_excused(trained, days, tmp_path):
    quiet = days[0].take(trained.score(days[0]).final < 0.05).take(slice(1)).sessions()[0]
    sessions = [quiet | {"finding": "f", "finding_score": floor} for floor in (0.1, 0.6, 0.9)]
    scores = trained.score_sessions([quiet, *sessions])
    assert (scores.verdicts.tolist(), scores.final[1:].tolist()) == ([0, 1, 1, 2], [0.27, 0.6, 0.9])
    with closing(open_database(tmp_path)) as database:
        LabelStore(database, trained.base.schema).add_label(Label("a", 0, {"session": sessions[2]}), 0)
        model = Analyst(trained, days[0], database).fit()
    other_host = sessions[2] | {"source_ip": "10.9.9.9"}
    assert model.score_sessions([*sessions, other_host]).verdicts.tolist() == [0, 0, 0, 2]


def test_the_running_service_still_catches_a_fourth_scanner_and_undoes_a_dismissal(trained, tmp_path):
    save_model(trained, tmp_path / "model")
    (log := tmp_path / "conn.log").write_bytes(conn_log(simulate(5, attacks=False, shift=False), labels=False))
    options = "--follow", "--model", "model", "--out", "out", "--listen", ":0", "--retrain-seconds", 0
    office, hours = Office(), iter(range(1, 99))
    with (
        Process("run", log, *options, cwd=tmp_path) as run,
        httpx.Client(base_url=f"{run.url}/api", timeout=60, trust_env=False) as api,
    ):

        def scan_by(suspect):
            """The verdicts of one more scan."""
            source, start = address("scan", suspect), EPOCH + 7200 * next(hours)
            with log.open("ab") as file:
                file.write(conn_log(episode(office, "scan", source, start), header=False, labels=False))

            def written():
                verdicts = [each for each in read_lines(tmp_path / "out") if each["session"]["ts"] >= start]
                return len(verdicts) == 300 and verdicts

            return wait_until(written)

        def malicious(verdicts):
            return sum(each["verdict"] == "malicious" for each in verdicts)

        def incident_of(suspect):
            listed = api.get("/incidents", params={"address": address("scan", suspect), "behaviour": "scan"}).json()
            sampled = [
                each["id"] for each in listed["incidents"] if api.get(f"/incidents/{each['id']}").json()["samples"]
            ]
            return sampled and sampled[0]

        def settled():
            learning = api.get("/learning").json()
            caught_up = not learning["fitting"] and not learning["new_labels"]
            return caught_up and run.metric("detector_model_generation") == learning["serving"]["number"] > 0

        first = [malicious(scan_by(suspect)) for suspect in range(3)]
        incidents = [wait_until(lambda suspect=suspect: incident_of(suspect)) for suspect in range(3)]
        for incident in incidents:
            assert api.post(f"/incidents/{incident}/not-an-attack").json()["labelled"] > 0
        wait_until(settled, seconds=180)
        fourth = scan_by(3)
        caught_without_labels = [each for each in fourth if each["ensemble_score"] > 0.73]
        assert malicious(caught_without_labels) == len(caught_without_labels) > 280
        assert malicious(fourth) >= 0.95 * max(first) > 280 and fourth[0]["model"][-2:] != ".0"
        assert malicious(scan_by(0)) < 15

        api.delete(f"/incidents/{incidents[0]}/answer").raise_for_status()
        wait_until(settled, seconds=180)
        again = scan_by(0)
        assert all(each["score"] >= each["ensemble_score"] for each in again)
        assert malicious(again) >= 0.95 * max(first) and malicious(scan_by(1)) < 15
        run.stop()
