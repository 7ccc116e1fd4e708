"""The hub's labels, triggers and generations, with its real store and trainer process."""

import multiprocessing
from contextlib import closing
from dataclasses import replace

import numpy as np
import orjson
import pytest

from detector.features.scaling import Moments
from detector.hub.hub import Hub
from detector.learning.labels import MAX_LOOK_ALIKES, UnknownSessionError
from detector.learning.policy import LearningPolicy
from producers.errors import InputError
from tests.made_up import kyoto_sessions
from tests.support import wait_until

POLICY = LearningPolicy(label_delay=100, wait_for_fit=True)
SHIFTED = kyoto_sessions(400, seed=1, shifted=True)


def request(number, labelled=False, **changes):
    session = SHIFTED[number % len(SHIFTED)] | ({} if labelled else {"label": None})
    fields = {"id": f"r{number}", "score": 0.4, "reason": "audit", "probability": 0.5, "signature": number}
    return orjson.dumps(fields | {"session": session} | changes)


def report(model, sessions, worker="a", mean=0.0):
    width = len(model.base.encoder.names)
    moments = Moments(sessions, np.full(width, mean), np.zeros(width)).to_json()
    return orjson.dumps({"worker": worker, "base": model.base.id, "sessions": sessions, "moments": moments})


def label(number, name):
    return orjson.dumps({"id": f"r{number}", "label": name})


def window(hub, size=10_000):
    with hub.learner() as learner:
        return list(learner.labels.window(size).labels)


def history(hub):
    with hub.learner() as learner:
        return learner.generations.history()


@pytest.fixture
def open_hub(model, tmp_path):
    return lambda **policy: closing(Hub(model, tmp_path, replace(POLICY, **policy), now=0))


def test_labels_may_come_early_twice_corrected_and_out_of_order_and_survive_a_restart(open_hub):
    with open_hub() as hub:
        hub.receive("labels", [label(0, "malicious")], at=1)
        assert window(hub) == []
        hub.receive("review", [request(0), request(1), request(2), request(0)], at=2)
        hub.receive("labels", [label(1, "malicious"), label(1, "malicious"), label(2, "benign")], at=3)
        hub.receive("labels", [label(1, "benign"), label(2, None)], at=5)
        hub.receive("labels", [label(1, "malicious")], at=3)  # delivered again, after its correction
    with open_hub() as hub:
        assert window(hub) == [1, 0]


def test_a_bare_id_that_was_never_held_is_refused_but_a_whole_verdict_is_taken(open_hub):
    with open_hub() as hub:
        with pytest.raises(UnknownSessionError, match="never held"):
            hub.label([{"id": "x", "label": "malicious"}], now=1)
        with pytest.raises(InputError, match="duration is missing"):
            hub.label([{"id": "x", "label": "malicious", "session": {}}], now=1)
        hub.label([{"id": "x", "label": "malicious", "session": SHIFTED[0]}], now=1)
        assert window(hub) == [1]


def test_nonsense_in_a_topic_costs_only_itself(open_hub, model):
    nonsense = [
        b"",
        b"{",
        b"[]",
        b"7",
        b'{"id": 1}',
        b"\xff",
        request(9, probability=0),
        b'{"worker": "a", "sessions": -1}',
    ]
    with open_hub() as hub:
        for stream, sound in (("review", request(0)), ("labels", label(0, "benign")), ("reports", report(model, 7))):
            hub.receive(stream, [*nonsense, sound], at=1)
        with hub.learner() as learner:
            assert (window(hub), learner.reports.clock) == ([0], 7)


def test_a_records_own_label_answers_after_the_delay_and_never_overrules_a_person(open_hub, model):
    with open_hub() as hub:
        hub.receive("review", [request(0, labelled=True), request(1, labelled=True)], at=0)
        contrary = SHIFTED[1]["label"] > 0
        hub.label([{"id": "r1", "label": "malicious" if contrary else "benign"}], now=1)
        for sessions, expected in ((99, [contrary]), (100, [contrary, SHIFTED[0]["label"] < 0])):
            hub.receive("reports", [report(model, sessions)], at=1)
            hub.tick(now=1)
            assert window(hub) == expected


def test_reports_are_safe_to_repeat_and_merge_across_workers(open_hub, model):
    with open_hub() as hub, hub.learner() as learner:
        hub.receive(
            "reports", [report(model, 300), report(model, 100, "b", 4.0), report(model, 300), report(model, 50)], 1
        )
        merged = learner.reports.moments(model.base)
        assert (learner.reports.clock, merged.count, merged.mean[0]) == (400, 400, 1.0)
        assert merged.deviation[0] == pytest.approx(np.std([0] * 300 + [4] * 100))


def test_a_flood_cannot_fill_the_window_nor_one_class_push_out_the_other(open_hub, model):
    attack, benign = (next(each for each in SHIFTED if each["label"] == label) for label in (-1, 1))
    with open_hub(retrain_labels=10**6, retrain_sessions=10**9, window=300) as hub:
        hub.receive("review", [request(number, session=benign) for number in range(10)], at=0)
        hub.receive("review", [request(number, session=attack, signature=7) for number in range(10, 1000)], at=0)
        hub.receive("reports", [report(model, 100)], at=0)
        with hub.learner() as learner:
            learner.labels.answer_due(100)
            learner.labels.prune(300)
        assert np.bincount(window(hub, 300)).tolist() == [10, MAX_LOOK_ALIKES]
        assert np.bincount(window(hub, 40)).tolist() == [10, 20]
        assert hub.database.value("SELECT count(*) FROM reviews") == 10 + MAX_LOOK_ALIKES


def test_generations_are_triggered_recorded_pinned_and_rolled_back(open_hub, model):
    with open_hub() as hub:
        hub.receive("review", [request(number, labelled=True) for number in range(300)], at=0)
        hub.receive("reports", [report(model, 100, mean=2.0)], at=0)
        hub.tick(now=1)
        newest = history(hub)[0]
        assert (newest.number, newest.outcome, newest.serving, newest.evidence["labels"]) == (1, "promoted", True, 300)
        assert hub.serving.resolver.scaler.mean[0] == 2.0
        assert hub.serving.base is model.base

        with hub.learner() as learner:
            learner.generations.roll_back()
        hub.label([{"id": "x", "label": "malicious", "session": SHIFTED[0]}], now=2)
        hub.tick(now=POLICY.retrain_seconds)
        assert len(history(hub)) == 2
        hub.tick(now=POLICY.retrain_seconds + 1)
        assert (history(hub)[0].outcome, history(hub)[0].evidence["trigger"]) == ("promoted", "timer")
        assert hub.serving.generation == 0
    with open_hub() as hub, hub.learner() as learner:
        assert (hub.serving.generation, learner.generations.pinned) == (0, True)
        learner.generations.pin(1)
        assert hub.serving.name == f"{model.base.id}.1"
        with pytest.raises(InputError, match="cannot serve"):
            learner.generations.pin(9)


def test_a_rise_in_errors_starts_a_fit_and_a_killed_trainer_costs_only_that_fit(open_hub, model):
    def scored(number, right):
        return request(number, labelled=True, score=float((SHIFTED[number % 400]["label"] < 0) == right))

    with open_hub(retrain_labels=10**6, wait_for_fit=False) as hub:
        others = set(multiprocessing.active_children())
        hub.receive("review", [scored(number, right=number < 300) for number in range(400)], at=0)
        hub.receive("reports", [report(model, 100)], at=0)
        hub.tick(now=1)
        (trainer,) = wait_until(lambda: set(multiprocessing.active_children()) - others)
        trainer.kill()
        wait_until(lambda: hub.tick(now=2) or len(history(hub)) == 2)
        assert (history(hub)[0].outcome, history(hub)[0].evidence["trigger"]) == ("failed", "drift")
        wait_until(lambda: hub.tick(now=100) or len(history(hub)) == 3, seconds=180)
        assert history(hub)[0].outcome == "promoted"


def test_taking_labels_back_ends_their_effect_and_the_history_outlives_the_base(open_hub, model, tmp_path):
    def label_all(hub, name_of, now):
        hub.label([{"id": f"r{number}", "label": name_of(each)} for number, each in enumerate(SHIFTED)], now)
        hub.tick(now)

    with open_hub() as hub:
        hub.receive("review", [request(number) for number in range(len(SHIFTED))], at=0)
        label_all(hub, lambda each: "malicious" if each["label"] < 0 else "benign", now=1)
        assert not np.array_equal(hub.serving.score_sessions(SHIFTED).final, model.score_sessions(SHIFTED).final)
        label_all(hub, lambda _: None, now=2)
        np.testing.assert_array_equal(hub.serving.score_sessions(SHIFTED).final, model.score_sessions(SHIFTED).final)
    rebuilt = replace(model, base=replace(model.base, threshold=0.011))
    with closing(Hub(rebuilt, tmp_path, POLICY, now=3)) as hub:
        assert [(each.outcome, each.base == model.base.id, each.can_serve, each.serving) for each in history(hub)] == [
            ("trained", False, True, True),
            *[(outcome, True, False, False) for outcome in ("withdrawn", "promoted", "trained")],
        ]


def test_open_requests_never_pass_their_limit_though_no_label_comes(open_hub, monkeypatch):
    monkeypatch.setattr("detector.learning.labels.MAX_OPEN_REQUESTS", 200)
    with open_hub() as hub:
        for first in range(0, 700, 7):
            hub.receive("review", [request(number) for number in range(first, first + 7)], at=0)
            assert min(first + 7, 190) <= hub.database.value("SELECT count(*) FROM reviews") <= 200
        assert hub.database.value("SELECT 1 FROM reviews WHERE id = 'r699'")
