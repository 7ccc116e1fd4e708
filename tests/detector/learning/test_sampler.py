import numpy as np
import pytest

from detector.learning.budget import Budget
from detector.learning.policy import LearningPolicy
from detector.learning.sampler import REASONS, Sampler, look_alike_signatures
from detector.models.model import AMBIGUOUS
from producers.core.schemas import KYOTO
from producers.records.parse import batch_of
from tests.detector.incidents.flows import START, ordinary
from tests.detector.incidents.flows import batch as flows
from tests.made_up import kyoto_sessions


@pytest.fixture(scope="module")
def batch():
    return batch_of(KYOTO, kyoto_sessions(20_000, seed=7))


def choose(model, batch, budget, seed=0, sampler=None):
    scores = model.score(batch)
    signatures = look_alike_signatures(model.base, scores.ensemble.features)
    return (sampler or Sampler(seed)).choose(model, scores, signatures, budget)


@pytest.mark.parametrize("budget", [0.005, 0.05, 0.5])
def test_the_budget_is_nearly_all_spent_and_never_overdrawn(budget, model, batch):
    rows = choose(model, batch, budget).rows
    assert np.all(np.arange(1, len(rows) + 1) <= (rows + 1) * budget + 1e-6)
    assert len(rows) > 0.9 * budget * len(batch)


def test_most_requests_are_ambiguous_and_the_rest_audit_confident_sessions(model, batch):
    verdicts = model.score(batch).verdicts
    assert np.mean(verdicts == AMBIGUOUS) < 0.3
    assert 0.5 < np.mean(verdicts[choose(model, batch, 0.02).rows] == AMBIGUOUS) < 0.8


def test_weighing_requests_by_their_chance_recovers_the_traffic(model, batch):
    estimates = [np.sum(1 / choose(model, batch, 0.05, seed).probabilities) for seed in range(5)]
    assert np.mean(estimates) == pytest.approx(len(batch), rel=0.05)


def test_the_choice_does_not_depend_on_batching(model, batch):
    sampler, pieces = Sampler(0), []
    for first in range(0, len(batch), 777):
        pieces.append(first + choose(model, batch.take(slice(first, first + 777)), 0.05, sampler=sampler).rows)
    np.testing.assert_array_equal(np.concatenate(pieces), choose(model, batch, 0.05).rows)


def test_copies_of_one_ambiguous_session_do_not_crowd_out_the_others(model, batch):
    doubtful = np.argsort(np.abs(model.score(batch).final - 0.5))[:1000]
    rows = np.random.default_rng(0).permutation(np.append(doubtful, np.full(9000, doubtful[0])))
    requests = choose(model, batch.take(rows), 0.03)
    assert np.mean(rows[requests.rows[requests.reasons != REASONS.index("audit")]] == doubtful[0]) < 0.3


def test_a_session_unlike_training_is_asked_for_however_confident(model, batch):
    sessions = batch.take(slice(2000)).sessions()
    sessions[1500] |= {"service": "gopher", "source_bytes": 10**9}
    requests = choose(model, batch_of(KYOTO, sessions), 0.05)
    assert dict(zip(requests.rows, requests.reasons, strict=True))[1500] == REASONS.index("unfamiliar")


def test_workers_without_labels_share_one_hourly_budget():
    unlabelled = batch_of(KYOTO, [session | {"label": None} for session in kyoto_sessions(100)])
    earned = 0
    for share in (1 / 3, 2 / 3):
        budget = Budget(LearningPolicy(labels_per_hour=30), now=0)
        earned += sum(budget.per_session(unlabelled, 60 * minute, share) * 100 for minute in range(1, 601))
    assert earned == pytest.approx(10.25 * 30, rel=0.01)  # ten hours, and a quarter's head start


@pytest.mark.parametrize("wrong_time", [0, START + 5 * 365 * 86400])
@pytest.mark.parametrize("size", [10, 3600])
def test_an_archive_earns_the_hours_that_it_covers_whatever_a_few_wrong_times_say(wrong_time, size):
    sessions = [session | {"label": None} for session in ordinary(7200)]
    for session in sessions[:15] + sessions[3000:3015]:
        session["ts"] = wrong_time
    archive, budget = flows(sessions), Budget(LearningPolicy(labels_per_hour=40), now=0)
    earned = sum(budget.per_session(archive.take(slice(at, at + size)), 0, 1) * size for at in range(0, 7200, size))
    assert earned == pytest.approx(2.25 * 40, rel=0.03)
