"""Fitting a challenger on labelled sessions, and deciding from held-out labels what should serve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detector.learning.calibration import fit_sharpness
from detector.learning.challenger import ForestData, fit_challenger
from detector.learning.forgetting import find_change
from detector.learning.gate import better_than_chance, clearly_better
from detector.learning.outcomes import KEPT, PROMOTED, WITHDRAWN, Contest, Result
from detector.learning.trial import ENOUGH_OF_A_CLASS, Trial
from detector.models.decision import Decision
from detector.models.model import Lessons, Model
from detector.models.resolver import Opinions, Resolver
from producers.arrays import Floats, Ints
from producers.core.schemas.flow import FLOW

ANCHORS_PER_TREE = 30
"""Few enough that a handful of labels outvotes them where the two disagree."""
ANCHOR_WEIGHT = 0.1
HALF_LIVES_IN_A_WINDOW = 4

_STAND_IN = 1e-9


@dataclass(frozen=True)
class Examples:
    """Labelled sessions, oldest first."""

    opinions: Opinions
    labels: Ints
    probabilities: Floats
    """The chance that each session had of being chosen for a label."""
    sequences: Ints

    @property
    def weights(self) -> Floats:
        """These undo half of the sampling. Undoing all of it would let two or three audits decide every contest."""
        return self.probabilities**-0.5


def judge(contest: Contest, examples: Examples) -> Result:
    """Precedents play no part here, and the result has none."""
    serving, count = contest.serving, len(examples.labels)
    if not count:
        return Result(KEPT, None, {"why": "there are no labels to learn a pattern from", "labels": 0})
    challenger, trial, opinions = _try_challenger(contest, examples)
    labels, weights, ensemble = trial.labels, trial.weights, opinions.score
    scope, caution = trial.best_terms()
    scores, defended = trial.scores(scope, caution), ensemble
    current = replace(serving, decision=Decision(serving.base.threshold)).decide(opinions).final
    unseen = np.append(examples.sequences > contest.serving_saw, np.zeros(len(labels) - count, bool))
    if serving.resolver:  # it was fitted on the older labels, so there the challenger stands in for it
        defended = np.where(unseen, current, trial.scores(serving.resolver.scope, serving.resolver.caution))

    evidence: dict[str, Any] = {
        "labels": count, "attacks": trial.class_sizes[1], "unseen_labels": int(unseen.sum()),
        "forgotten": int((weights[:count] == 0).sum()), "scope": scope, "caution": caution,
        "challenger": trial.measured(scores), "serving": trial.measured(defended), "ensemble": trial.measured(ensemble),
    }  # fmt: skip

    def kept(why: str) -> Result:
        return Result(KEPT, None, evidence | {"why": why})

    if not any(better_than_chance(each[:count], examples.labels) for each in (scores, ensemble)):
        return kept(f"{count} labels are too few, or too much at odds, to judge by")
    if not trial.keeps_recall(scores):
        return kept("it would miss attacks that the labels say nothing about")
    newer = (labels[unseen], weights[unseen])
    if not trial.rates(scores).beats(trial.rates(ensemble)):
        if serving.resolver and clearly_better(ensemble[unseen], current[unseen], *newer):
            why = f"the ensemble alone did better than the resolver on the {unseen.sum()} labels since its fit"
            return Result(WITHDRAWN, Lessons(None, contest.trained.decision), evidence | {"why": why})
        return kept(f"no clear gain over the ensemble alone: {_change(evidence['ensemble'], evidence['challenger'])}")
    if not unseen.any() or clearly_better(current[unseen], scores[unseen], *newer):
        return kept(f"no gain over the serving generation on the {unseen.sum()} labels since its fit")
    resolver = replace(challenger, scope=scope, caution=caution)
    gain = _change(evidence["ensemble"], evidence["challenger"])
    why = f"against the ensemble alone, {gain} on {count} held-out labels, for {scope} sessions"
    return Result(PROMOTED, Lessons(resolver, _decision(contest.trained, examples, scores)), evidence | {"why": why})


def _try_challenger(contest: Contest, examples: Examples) -> tuple[Resolver, Trial, Opinions]:
    """Fit on the labels and the base's anchors. The opinions that it returns are of both.

    Labels that a change has overruled are left out, if that does clearly better on the labels since the change.
    """
    base, count = contest.serving.base, len(examples.labels)
    anchors, each_anchor = base.anchors, np.ones(len(base.anchors.labels))
    opinions, labels = Opinions.concat(examples.opinions, anchors.opinions), np.append(examples.labels, anchors.labels)
    recency = 0.5 ** (np.arange(count)[::-1] * HALF_LIVES_IN_A_WINDOW / contest.window)
    chances = np.append(recency, each_anchor * ANCHORS_PER_TREE / len(each_anchor))
    data = ForestData(opinions, labels, chances, np.append(np.ones(count), each_anchor * ANCHOR_WEIGHT))
    challenger, held_out = fit_challenger(data, contest.scaler, base.stacked, contest.seed)
    # A class that has no labels yet is judged on its anchors, which are too light to count in the accuracy.
    weights = np.append(recency * examples.weights, _STAND_IN * ~np.isin(anchors.labels, examples.labels))
    if change := find_change(base, opinions.features, labels):
        data, since = data._replace(chances=chances * ~change.overruled), slice(change.start, count)
        forgetful, its_scores = fit_challenger(data, contest.scaler, base.stacked, contest.seed)
        if clearly_better(its_scores[since], held_out[since], labels[since], np.ones(count)[since]):
            challenger, held_out, weights = forgetful, its_scores, weights * ~change.overruled
    return challenger, Trial(base, opinions.score, held_out, labels, weights, count), opinions


def _decision(trained: Model, examples: Examples, held_out: Floats) -> Decision:
    """What has been labelled benign is familiar, and the labels calibrate the scores.

    Flows keep their calibration, since a new one would move the scores of hosts that no label is about.
    """
    decision, labels = trained.decision, examples.labels
    if decision.familiar:
        decision = replace(decision, familiar=decision.familiar.including(examples.opinions.take(labels == 0).features))
    fixed = trained.base.schema is FLOW or not trained.base.widens
    if fixed or np.bincount(labels, minlength=2).min() < ENOUGH_OF_A_CLASS:
        return decision
    return replace(decision, sharpness=fit_sharpness(held_out[: len(labels)], labels, examples.weights))


def _change(before: dict[str, float | None], after: dict[str, float | None]) -> str:
    names = {"recall": "recall", "false_positive_rate": "false positives"}
    return ", ".join(f"{names[key]} {before[key]:.2%} to {after[key]:.2%}" for key in names if after[key] is not None)
