import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from detector.evaluation.confusion import Confusion
from detector.evaluation.distribution import Distribution
from detector.evaluation.importance import SAMPLE_SESSIONS, FeatureSample, permutation_importances
from detector.evaluation.papers.repeats import averaged
from detector.evaluation.plots import roc
from detector.evaluation.tally import Timeline
from detector.learning.reliability import reliability

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.random(20_000).round(6)
LABELS = (RANDOM.random(20_000) < SCORES).astype(np.int8)


def test_rates_and_area_equal_scikit_learn():
    distribution, alarms = Distribution.of(SCORES, LABELS), SCORES > 0.5
    rates = distribution.confusion.rates()
    for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1"):
        assert rates[name] == pytest.approx(getattr(metrics, f"{name}_score")(LABELS, alarms))
    assert rates["false_positive_rate"] == pytest.approx(alarms[LABELS == 0].mean())
    assert distribution.auc == pytest.approx(metrics.roc_auc_score(LABELS, SCORES), abs=1e-5)


@given(st.lists(st.tuples(st.floats(0, 1) | st.sampled_from([0.5, 0.500001]), st.integers(0, 1)), min_size=1))
def test_the_histogram_keeps_each_score_on_its_side_of_a_half(sessions):
    scores, labels = map(np.array, zip(*sessions, strict=True))
    distribution = Distribution.of(scores.round(6), labels)
    assert distribution.confusion == Confusion.of(scores.round(6), labels)
    assert distribution.histogram(20)[:, 10:].sum() == (scores.round(6) > 0.5).sum()


def test_calibrated_scores_lie_on_the_diagonal():
    scores, attacks, sizes = map(np.array, zip(*reliability(*Distribution.of(SCORES, LABELS).weighted()), strict=True))
    assert attacks == pytest.approx(scores, abs=0.04)
    assert sizes.sum() == len(SCORES)


def test_the_drawn_roc_crosses_tied_scores_as_chance_would():
    (curve,) = roc({"constant": Distribution.of(np.full(len(LABELS), 0.7), LABELS)}).figure.data
    assert curve.y == pytest.approx(curve.x)


def test_a_rate_without_its_class_is_none():
    rates = Confusion(passed=9, false_alarms=1, missed=0, caught=0).rates()
    assert (rates["recall"], rates["balanced_accuracy"], rates["false_positive_rate"]) == (None, None, 0.1)


def test_the_majority_baseline_shows_up_an_unbalanced_file():
    rates = Confusion(passed=4, false_alarms=1, missed=5, caught=90).majority.rates()
    assert (rates["accuracy"], rates["balanced_accuracy"], rates["false_positive_rate"]) == (0.95, 0.5, 1)


def test_the_timeline_keeps_its_size_and_every_count():
    timeline = Timeline()
    for positions in np.array_split(np.arange(20_000), 30):
        timeline.add(positions, LABELS[positions])
    assert timeline.counts.shape == (Timeline.STRETCHES, 4)
    assert timeline.counts[:50, 1].tolist() == LABELS.reshape(50, timeline.length).sum(axis=1).tolist()


def test_the_sample_is_bounded_and_the_same_in_any_batches():
    samples = FeatureSample(1), FeatureSample(1)
    for sample, batches in zip(samples, (1, 37), strict=True):
        for rows in np.array_split(np.arange(20_000), batches):
            sample.add(SCORES[None, rows], LABELS[rows])
    assert samples[0].features.shape == (1, SAMPLE_SESSIONS)
    assert np.array_equal(samples[0].features, samples[1].features)


def test_only_the_field_that_is_used_is_important():
    fields, features = {"used": range(1), "idle": range(1, 3)}, np.vstack([SCORES, RANDOM.random((2, 20_000))])
    importances = permutation_importances(lambda columns: columns[0], fields, features, LABELS)
    assert importances == {"used": pytest.approx(1 / 6, abs=0.01), "idle": 0}


def test_repeats_give_a_mean_and_its_standard_error():
    repeats = [{"rule": {"cr": value, "dr": None}} for value in (0.8, 1.0)]
    assert averaged(repeats) == {"rule": {"cr": 0.9, "cr_se": pytest.approx(0.1), "dr": None, "dr_se": None}}
