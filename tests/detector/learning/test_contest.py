"""The gate's decisions, on made-up sessions whose truth we control."""

from dataclasses import replace

import numpy as np
import pytest

from detector.learning.contest import Examples, judge
from detector.learning.gate import Rates
from detector.learning.outcomes import KEPT, PROMOTED, WITHDRAWN, Contest
from detector.models.model import STAGES, VERDICTS
from detector.models.resolver import ALL, AMBIGUOUS
from producers.core.batch import Batch
from producers.core.schemas import KYOTO
from producers.records.parse import batch_of
from tests.made_up import kyoto_sessions


def sessions(count, seed, shifted=False):
    return batch_of(KYOTO, kyoto_sessions(count, seed, shifted))


def contest(model, batch, labels=None, saw=0):
    examples = Examples(
        model.score(batch).ensemble,
        batch.labels if labels is None else labels,
        np.ones(len(batch)),
        np.arange(len(batch)) + 1,
    )
    return judge(Contest(None, 10_000, model, model, saw, model.base.scaler, 0), examples)


def accuracy(model, batch):
    return Rates.of(model.score(batch).final, batch.labels).accuracy


def test_confident_mistakes_earn_a_resolver_all_the_traffic(model):
    result, later = contest(model, sessions(300, 1, shifted=True)), sessions(2000, 2, shifted=True)
    assert (result.outcome, result.lessons.resolver.scope) == (PROMOTED, ALL)
    assert accuracy(replace(model, resolver=result.lessons.resolver), later) > accuracy(model, later) + 0.07


def test_a_preset_that_does_not_widen_keeps_to_ambiguous_sessions(model):
    narrow = replace(model, base=replace(model.base, widens=False))
    assert contest(narrow, sessions(600, 1, shifted=True)).evidence["scope"] == AMBIGUOUS


def test_a_handful_of_missed_attacks_is_enough_to_catch_their_like(model):
    missed = [
        each | {"label": -1}
        for each in kyoto_sessions(3000, 3)
        if each["service"] == "ssh" and each["source_bytes"] > 1500
    ]
    result = contest(model, batch_of(KYOTO, missed[:20]))
    assert result.outcome == PROMOTED, result.evidence
    learned = replace(model, resolver=result.lessons.resolver)
    assert accuracy(model, batch_of(KYOTO, missed[20:])) < 0.1 < 0.7 < accuracy(learned, batch_of(KYOTO, missed[20:]))
    assert accuracy(learned, sessions(2000, 4, shifted=True)) > accuracy(model, sessions(2000, 4, shifted=True))


@pytest.mark.parametrize("count", [5, 20, 60, 400])
def test_random_labels_change_nothing(count, model):
    for seed in range(5):
        labels = np.random.default_rng([seed, count]).integers(2, size=count)
        assert contest(model, sessions(count, seed), labels).outcome == KEPT


def test_a_resolver_that_has_gone_stale_is_withdrawn(model):
    stale = replace(model, resolver=contest(model, sessions(300, 1, shifted=True)).lessons.resolver)
    back_to_normal = sessions(2000, 5)
    agreed = back_to_normal.take((model.score(back_to_normal).ensemble.score > 0.5) == back_to_normal.labels)
    assert contest(stale, agreed.take(slice(300))).outcome == WITHDRAWN


def test_a_resolver_is_not_judged_on_labels_that_it_was_fitted_on(model):
    batch = sessions(300, 1, shifted=True)
    result = contest(replace(model, resolver=contest(model, batch).lessons.resolver), batch, saw=300)
    assert (result.outcome, result.evidence["unseen_labels"]) == (KEPT, 0)


@pytest.mark.parametrize(
    ("challenger", "wins"),
    [
        (Rates(0.92, 0.95, 0.11), True),
        (Rates(0.91, 0.96, 0.14), False),  # recall bought with false alarms
        (Rates(0.89, 0.87, 0.02), False),  # false alarms bought with more errors overall
        (Rates(0.90, 0.90, 0.10), False),
    ],
)
def test_the_gate_weighs_both_kinds_of_error(challenger, wins):
    assert challenger.beats(Rates(0.90, 0.90, 0.10)) == wins


def test_benign_labels_alone_cannot_teach_that_the_trained_attacks_are_harmless(model):
    attacks = (batch := sessions(600, 6)).take(batch.labels == 1)
    result = contest(model, attacks.take(slice(60)), np.zeros(60, np.int64))
    learned = model.having_learned(result.lessons, 1) if result.lessons else model
    assert accuracy(learned, attacks) >= 0.95 * accuracy(model, attacks)
    assert [result.evidence[each]["recall"] for each in ("challenger", "serving", "ensemble")] == [None] * 3


def test_labels_that_a_change_of_class_has_overruled_are_forgotten(model):
    before, later = sessions(1500, 7), sessions(2000, 9, shifted=True)
    assert contest(model, Batch.concat([before, sessions(250, 8)])).evidence["forgotten"] == 0
    flipped = [each | {"label": -1} for each in kyoto_sessions(1000, 8) if each["service"] == "ssh"]
    result = contest(model, Batch.concat([before, batch_of(KYOTO, flipped)]))
    assert result.evidence["forgotten"] > 50
    assert accuracy(model.having_learned(result.lessons, 1), later) > accuracy(model, later) + 0.08


def test_a_session_unlike_training_is_not_benign_until_its_like_is_labelled(model):
    huge = [each | {"source_bytes": 10**9, "label": 1} for each in kyoto_sessions(5) if each["service"] != "ssh"]
    scores = model.score_sessions(huge)
    assert {(VERDICTS[v], STAGES[s]) for v, s in zip(scores.verdicts, scores.stages, strict=True)} == {
        ("ambiguous", "novelty")
    }
    result = contest(model, batch_of(KYOTO, [*kyoto_sessions(300, 1, shifted=True), *huge]))
    assert not model.having_learned(result.lessons, 1).score_sessions(huge).verdicts.any()
