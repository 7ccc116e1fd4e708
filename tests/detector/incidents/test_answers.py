"""The three answers, reversing them, and what a dismissal keeps quiet."""

import numpy as np
import pytest

from detector.incidents.resemblance import resembles
from detector.incidents.store import UnknownIncidentError
from detector.learning.outcomes import Contest
from detector.learning.retrain import retrain
from detector.models.model import VERDICTS
from tests.detector.incidents.flows import NOW, START, attack, batch, finding_of, found, ordinary, scan

DAY = 86400
LASTING = {"quiet_seconds": DAY / 2}


def open_scan(site, *arguments, **fields):
    site.feed(sessions := found(scan(*arguments), **fields))
    return sessions.notices[0].id


@pytest.mark.parametrize(
    ("answer", "labels", "status"),
    [("attack", [1] * 3, "open"), ("false-alarm", [0] * 3, "dismissed"), ("expected", [], "dismissed")],
)
def test_an_answer_acts_once_and_reversing_it_takes_all_of_it_back(site, answer, labels, status):
    name = open_scan(site, 30)
    assert site.answer(name, answer).labelled == site.answer(name, answer).labelled == len(labels)
    site.feed(found(scan(50)))
    assert (site.labels(), site.statuses()) == (labels, [status])
    assert [site.answer(name, None, NOW + 1).unlabelled for _ in range(2)] == [len(labels), 0]
    assert (site.labels(), site.statuses()) == ([], ["open"])
    assert site.story()[1:] == ([] if answer == "attack" else [("dismissed", 30), ("updated", 50)])
    with pytest.raises(UnknownIncidentError):
        site.answer("nothing", answer)


def test_an_answer_leaves_alone_the_labels_that_people_gave_separately(site):
    first, middle, _ = site.incidents.store.samples.of(name := open_scan(site, 30))
    site.hub.label([first | {"label": "malicious"}], NOW)
    assert site.answer(name, "false-alarm").labelled == 2
    site.hub.label([middle | {"label": "malicious"}], NOW)
    assert site.answer(name, "expected").unlabelled == 1
    assert site.labels() == [1, 1]


def test_later_look_alikes_stay_quiet_until_the_dismissal_is_reversed(site):
    site.answer(name := open_scan(site, 30), "expected")
    open_scan(site, 60, "203.0.113.7", START + DAY)
    assert (site.statuses(), site.listed(status="silenced")[0].look_alike_of) == (["dismissed", "silenced"], name)
    assert site.story() == [("opened", 30), ("dismissed", 30)]
    for other in ({"sensor": "west"}, {"behaviour": "flood"}, {"subject": "203.0.113.8"}):
        open_scan(site, 30, "203.0.113.7", START + 2 * DAY, **other)
    assert site.statuses()[2:] == ["open"] * 3
    site.answer(name, None)
    assert site.statuses()[:2] == ["closed", "open"]


def test_a_dismissed_finding_that_grows_raises_a_new_incident_with_its_own_samples(site):
    site.answer(name := open_scan(site, 30), "false-alarm")
    for count in (60, 600, 60, 601):
        site.feed(found(scan(count)))
    larger, dismissed = site.listed()
    assert (dismissed.id, dismissed.status, dismissed.finding.sessions) == (name, "dismissed", 60)
    assert (larger.id, larger.status, larger.earlier) == (f"{name}-2", "open", name)
    assert site.story() == [("opened", 30), ("dismissed", 30), ("opened", 600)]
    assert site.incidents.store.samples.of(name)[-1]["session"]["uid"] == "C29"
    assert site.incidents.store.samples.of(larger.id)[-1]["session"]["uid"] == "C600"


def test_a_silenced_look_alike_opens_when_it_outgrows_the_dismissal(site):
    site.answer(open_scan(site, 30), "expected")
    for count in (30, 300):
        open_scan(site, count, "203.0.113.7", START + DAY)
    assert site.story()[2:] == [("opened", 300)]


def calls(count, start=START, every=60, **fields):
    return attack(count, ts=lambda n: start + n * every, **fields)


def sweep(count, start=START, subnet=1, port=445):
    return scan(count, start=start, destination_ip=lambda n: f"10.0.{subnet}.{n}", destination_port=port)


@pytest.mark.parametrize(
    ("before", "after", "changes", "alike"),
    [
        (calls(30), calls(3000), {"severity": "high"}, True),  # a beacon that goes on
        (calls(60), calls(60, destination_ip="10.9.9.9", start=START + DAY), {}, False),
        (calls(50, every=1), calls(5000, START + DAY, every=1), {}, False),
        (calls(60), calls(60) + calls(60, START + 3600, destination_port=22), {}, False),
        (calls(60), calls(61), {"severity": "critical"}, False),
        (calls(60), calls(61), {"alerts": ("ET MALWARE",)}, False),
        (calls(60), calls(61), {"volume": 10**9}, False),
        (calls(30, every=5), calls(9000, every=5), {"severity": "critical"} | LASTING, True),  # dismissed at once
        (calls(30, every=5), calls(9000, START + DAY, every=5), LASTING, True),
        (calls(30, every=5), calls(9000, START + DAY, every=1), LASTING, False),
        (sweep(80), sweep(250), {}, True),
        (sweep(200), sweep(230, START + DAY), {}, True),
        (sweep(200), sweep(200, START + DAY, subnet=2), {}, False),
        (sweep(200), sweep(200, START + DAY, port=22), {}, False),
        (scan(300), scan(300, start=START + DAY, destination_port=lambda n: 1000 + n % 30), {}, True),
    ],
)
def test_what_is_clearly_new_or_larger(before, after, changes, alike):
    assert resembles(finding_of(after, **changes), finding_of(before)) == alike


def test_a_name_may_move_among_addresses_and_a_burst_does_not_hide_in_a_long_life():
    named = [finding_of(calls(60, START + n * DAY, destination_ip=f"192.0.2.{n}"), name="example.org") for n in (0, 1)]
    assert resembles(named[1], named[0])
    timeline = tuple((START + hour * 3600, 60 if hour < 99 else 2000) for hour in range(100))
    assert not resembles(finding_of(calls(6000), timeline=timeline), finding_of(calls(60)))


@pytest.mark.parametrize("seed", range(3))
def test_reversing_every_answer_leaves_no_trace_whatever_came_between(site, seed):
    random = np.random.default_rng(seed)
    for step in range(40):
        if not step or random.random() < 0.4:
            open_scan(
                site, random.choice([20, 30, 200]), f"203.0.113.{step % 2}", START + random.integers(3).item() * DAY
            )
        else:
            listed, answers = site.listed(), ["attack", "false-alarm", "expected", None]
            site.answer(listed[random.integers(len(listed))].id, answers[random.integers(4)], NOW + step)
    for incident in site.listed():
        site.answer(incident.id, None, NOW + 99)
    assert site.labels() == [] and set(site.statuses()) <= {"open", "closed"}
    last_word = {each["event"]["id"]: each["detector"]["status"] for each in site.events()}
    assert {each.id for each in site.listed(status="open")} == {name for name in last_word if last_word[name] == "open"}


@pytest.mark.parametrize(("answer", "verdict"), [("attack", "malicious"), ("false-alarm", "benign")])
def test_an_answer_decides_the_rest_of_its_finding_and_no_other_until_it_is_reversed(site, answer, verdict):
    def beacon(source):
        check_ins = [each | {"source_ip": source, "finding_score": 0.6} for each in ordinary(30)]
        return found(check_ins, behaviour="beacon")

    def retrained(model):
        result = retrain(Contest(site.folder, 1000, site.model, model, 0, model.base.scaler, 0))
        return site.model.having_learned(result.lessons, model.generation + 1)

    def verdicts(model):
        return [{VERDICTS[code] for code in model.score(each).verdicts} for each in scenes]

    scenes = [beacon("10.0.0.7"), beacon("10.0.0.8"), batch([each | {"source_ip": "10.0.0.7"} for each in ordinary(9)])]
    site.feed(scenes[0])
    assert verdicts(site.model) == [{"ambiguous"}, {"ambiguous"}, {"benign"}]
    site.answer(name := scenes[0].notices[0].id, answer)
    assert verdicts(taught := retrained(site.model)) == [{verdict}, {"ambiguous"}, {"benign"}]
    site.answer(name, None)
    assert verdicts(retrained(taught)) == verdicts(site.model)
