"""One retrain: fit a challenger on the window, and decide from held-out labels what should serve."""

from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from detector.learning.challenger import fit_challenger
from detector.learning.gate import Rates, better_than_chance, clearly_better, deserves_to_serve
from detector.learning.labels import LabelStore, open_database
from detector.learning.outcomes import KEPT, PROMOTED, WITHDRAWN, Contest, Result
from detector.models.resolver import ALL, AMBIGUOUS, Opinions, cautious
from producers.arrays import Flags, Floats, Ints
from producers.core.places import LINE
from producers.records.parse import batch_of

ANCHORS_PER_TREE = 50
"""Few enough that a handful of labels outvotes them where the two disagree."""
HALF_LIVES_IN_A_WINDOW = 4
CAUTIONS = (1.0, 1.5, 2.5, 4.0, 9.0)

_STAND_IN = 1e-6
_NOTICEABLY_NEARER = 0.005


@dataclass(frozen=True)
class Examples:
    """Labelled sessions, oldest first."""

    opinions: Opinions
    labels: Ints
    probabilities: Floats
    """Of having been asked for."""
    sequences: Ints


def run_contest(contest: Contest) -> Result:
    base = contest.serving.base
    with closing(open_database(contest.folder)) as database:
        window = LabelStore(database, base.schema).window(contest.window)
    batch = batch_of(base.schema, window.sessions)
    if not len(batch):
        return Result(KEPT, None, {"why": "there are no labels", "labels": 0})
    valid = batch.places.table[:, LINE] - 1
    columns = (np.array(column)[valid] for column in (window.labels, window.probabilities, window.sequences))
    return judge(contest, Examples(base.consider(base.encoder.encode(batch)), *columns))


@dataclass(frozen=True)
class _Trial:
    """A challenger's held-out scores, and the labels that any scores are measured by."""

    ensemble: Floats
    unsure: Flags
    held_out: Floats
    labels: Ints
    weights: Floats

    def rates(self, scores: Floats) -> Rates:
        return Rates.of(scores, self.labels, self.weights)

    def distance(self, scores: Floats) -> float:
        return float(self.weights @ np.abs(scores - self.labels))

    def scores(self, scope: str, caution: float) -> Floats:
        """The final scores, were the challenger to serve on these terms."""
        return np.where(self.unsure | (scope == ALL), cautious(self.held_out, caution), self.ensemble)

    def best_terms(self, widens: bool) -> tuple[str, float]:
        """The least caution with which it beats the ensemble, and the better scope at that caution."""
        for caution in CAUTIONS:
            narrow, wide = (self.rates(self.scores(scope, caution)) for scope in (AMBIGUOUS, ALL))
            scope, rates = (ALL, wide) if widens and wide.beats(narrow) else (AMBIGUOUS, narrow)
            if rates.beats(self.rates(self.ensemble)):
                return scope, caution
        return AMBIGUOUS, 1.0


def judge(contest: Contest, examples: Examples) -> Result:
    serving, anchors, count = contest.serving, contest.serving.base.anchors, len(examples.labels)
    opinions, labels = Opinions.concat(examples.opinions, anchors.opinions), np.append(examples.labels, anchors.labels)
    recency = 0.5 ** (np.arange(count)[::-1] * HALF_LIVES_IN_A_WINDOW / contest.window)
    chances = np.append(recency, np.full(len(anchors.labels), ANCHORS_PER_TREE / len(anchors.labels)))
    challenger, held_out = fit_challenger(opinions, labels, chances, contest.scaler, serving.base.stacked, contest.seed)

    # A class that has no labels yet is judged on its anchors, which are too light to count in the accuracy.
    weights = np.append(recency / examples.probabilities, _STAND_IN * ~np.isin(anchors.labels, examples.labels))
    current = serving.decide(opinions)
    trial = _Trial(opinions.score, current.unsure, held_out, labels, weights)
    scope, caution = trial.best_terms(serving.base.widens)
    scores, defended = trial.scores(scope, caution), opinions.score
    unseen = np.append(examples.sequences > contest.serving_saw, np.zeros(len(anchors.labels), bool))
    if serving.resolver:  # it was fitted on the older labels, so there the challenger stands in for it
        defended = np.where(unseen, current.final, trial.scores(serving.resolver.scope, serving.resolver.caution))

    ours, theirs, ensemble = map(trial.rates, (scores, defended, opinions.score))
    evidence: dict[str, Any] = {
        "labels": count, "attacks": int(examples.labels.sum()), "unseen_labels": int(unseen.sum()),
        "sequence": int(examples.sequences[-1]), "scope": scope, "caution": caution,
        "challenger": asdict(ours), "serving": asdict(theirs), "ensemble": asdict(ensemble),
    }  # fmt: skip
    if not any(better_than_chance(each[:count], examples.labels) for each in (scores, opinions.score)):
        return Result(KEPT, None, evidence | {"why": f"{count} labels are too few, or too much at odds, to judge by"})
    nearer = trial.distance(defended) - trial.distance(scores) > _NOTICEABLY_NEARER * weights[unseen].sum()
    if deserves_to_serve(ours, theirs, ensemble, nearer):
        visible = _compare(ours, theirs) != _compare(theirs, theirs)
        gain = _compare(ours, theirs) if visible else "as few errors, with surer scores,"
        why = f"{gain} on {count} held-out labels; it serves {scope} sessions"
        return Result(PROMOTED, replace(challenger, scope=scope, caution=caution), evidence | {"why": why})
    if serving.resolver and clearly_better(
        opinions.score[unseen], current.final[unseen], labels[unseen], weights[unseen]
    ):
        why = f"the ensemble alone did better than the resolver on the {unseen.sum()} labels since its fit"
        return Result(WITHDRAWN, None, evidence | {"why": why})
    rival = theirs if ours.beats(ensemble) else ensemble
    return Result(KEPT, None, evidence | {"why": f"no clear gain: {_compare(ours, rival)}"})


def _compare(ours: Rates, theirs: Rates) -> str:
    return (
        f"recall {theirs.recall:.2%} to {ours.recall:.2%}, "
        f"false positives {theirs.false_positive_rate:.2%} to {ours.false_positive_rate:.2%}"
    )
