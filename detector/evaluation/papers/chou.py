"""The experiment of Chou et al. (2009), "Ensemble of Machine Learning Algorithms for Intrusion Detection"."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detector.evaluation.confusion import Confusion
from detector.evaluation.distribution import Distribution
from detector.evaluation.importance import permutation_importances
from detector.evaluation.papers.repeats import averaged
from detector.models.ensemble import Ensemble, votes_of
from detector.models.fusion import FUSIONS, Bayesian, Layered
from detector.training.chou import even_families
from detector.training.folds import TrainingSet
from detector.training.presets import CHOU, Recipe
from detector.training.sample import distinct_labelled
from detector.training.threshold import choose_threshold
from producers.arrays import Floats, Ints
from producers.core.batch import Batch
from producers.core.schema import BENIGN
from producers.errors import InputError

TRIALS = 10
TEST_SESSIONS = 215


@dataclass(frozen=True)
class ChouResults:
    summary: dict[str, Any]
    scores: Distribution
    """The scores of the Bayesian combination, over all trials."""
    threshold: float
    """This and the importances are those of the first trial."""
    importances: dict[str, float]


def reproduce_chou(
    training: Batch,
    testing: Batch,
    seed: int = 0,
    trials: int = TRIALS,
    advance: Callable[[], object] = lambda: None,
    recipe: Recipe = CHOU,
) -> ChouResults:
    """`advance` is called after each trial."""
    if testing.schema is not training.schema:
        raise InputError(f"the training sessions are {training.schema.name}, but the test's are {testing.schema.name}")
    training, testing = distinct_labelled(training), distinct_labelled(testing)
    if len(np.unique(testing.labels)) < 2:
        raise InputError("the test sessions must include both benign ones and attacks")
    seeds = np.random.default_rng(seed).integers(2**31, size=trials).tolist()
    first = _Trial(training, testing, recipe, seeds[0])
    figures: list[dict[str, Any]] = []
    scores = Distribution()
    for each in seeds:
        trial = _Trial(training, testing, recipe, each) if figures else first
        figures.append(trial.figures())
        scores.add(trial.bayesian.fuse(trial.votes), trial.labels)
        advance()
    distinct = {"training": Counter(training.families), "testing": Counter(testing.families)}
    summary = {"paper": "chou", "trials": trials, "distinct_sessions": distinct, **averaged(figures)}
    return ChouResults(summary, scores, first.threshold(), first.importances())


class _Trial:
    """One draw of sessions, and one fit of the members, whose votes every rule then fuses."""

    def __init__(self, training: Batch, testing: Batch, recipe: Recipe, seed: int) -> None:
        random = np.random.default_rng(seed)
        self._recipe, self._seed = recipe, seed
        self._data = data = TrainingSet.of(training, recipe, random)
        self._held_out, _ = data.held_out_votes(recipe, seed)
        self._members = data.fit_members(recipe, seed)
        self._rules = {
            name: Layered.fit(self._held_out, data.labels, rule, len(recipe.groups)) for name, rule in FUSIONS.items()
        }
        self._test = testing.take(even_families(testing, random, TEST_SESSIONS))
        self._features = data.scaler.scale(data.encoder.encode(self._test))
        self.labels, self.votes = self._test.labels, votes_of(self._members, self._features)
        self.bayesian = self._rules[Bayesian.kind]

    def figures(self) -> dict[str, Any]:
        recipe, data, families = self._recipe, self._data, self._test.families
        whole = replace(recipe, groups={"all": list(data.encoder.rows)})
        on_all = votes_of(data.fit_members(whole, self._seed), self._features)
        by_group = dict(zip(recipe.groups, np.split(self.votes, len(recipe.groups)), strict=True)) | {"all": on_all}
        alarms = self.bayesian.fuse(self.votes) > 0.5
        return {
            "classifiers": {group: self._each(list(recipe.members), votes) for group, votes in by_group.items()},
            "combiners": {
                name: self._each(list(recipe.groups), rule.by_group(self.votes)) for name, rule in self._rules.items()
            },
            "fusion": {name: _rates(rule.fuse(self.votes), self.labels) for name, rule in self._rules.items()},
            "fusion_out_of_fold": {
                name: _rates(rule.fuse(self._held_out), data.labels) for name, rule in self._rules.items()
            },
            "families": {name: {"dr": alarms[families == name].mean()} for name in sorted(set(families) - {BENIGN})},
        }

    def _each(self, names: list[str], scores: Floats) -> dict[str, Any]:
        return {name: _rates(row, self.labels) for name, row in zip(names, scores, strict=True)}

    def threshold(self) -> float:
        real = slice(self._data.distinct)
        return choose_threshold(self.bayesian.fuse(self._held_out)[real], self._data.labels[real])

    def importances(self) -> dict[str, float]:
        ensemble = Ensemble(self._recipe.names, self._members, self.bayesian)
        return permutation_importances(ensemble.probability, self._data.encoder.rows, self._features, self.labels)


def _rates(scores: Floats, labels: Ints) -> dict[str, float | None]:
    """In the paper's terms: the detection rate, false positive rate and classification rate."""
    rates = Confusion.of(scores, labels).rates()
    return {"dr": rates["recall"], "fpr": rates["false_positive_rate"], "cr": rates["accuracy"]}
