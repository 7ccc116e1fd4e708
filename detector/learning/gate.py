"""Whether one set of scores is better than another, by labels that neither was fitted on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from detector.models.decision import is_attack
from producers.arrays import Floats, Ints

LEAST_BALANCED_ACCURACY = 0.75
"""Below this the labels are more likely wrong than the model."""
RECALL_PER_FALSE_ALARM = 2.0

_DEVIATIONS = 2.5


@dataclass(frozen=True)
class Rates:
    accuracy: float
    recall: float
    false_positive_rate: float

    @classmethod
    def of(cls, scores: Floats, labels: Ints, weights: Floats | None = None) -> Self:
        """`weights` make a label count for more when it stands for more sessions."""
        counts = np.bincount(2 * labels + is_attack(scores), weights, minlength=4).tolist()
        passed, false_alarms, missed, caught = counts
        recall = caught / (caught + missed) if caught + missed else 1.0
        return cls((passed + caught) / sum(counts), recall, false_alarms / ((passed + false_alarms) or 1))

    @property
    def balanced_accuracy(self) -> float:
        return (self.recall + 1 - self.false_positive_rate) / 2

    def beats(self, other: "Rates") -> bool:
        """Better on balance, and paying for neither kind of error with too much of the other."""
        recall_gained = self.recall - other.recall
        false_alarms_added = self.false_positive_rate - other.false_positive_rate
        return (
            self.balanced_accuracy > other.balanced_accuracy
            and self.balanced_accuracy >= LEAST_BALANCED_ACCURACY
            and self.accuracy >= other.accuracy
            and recall_gained >= RECALL_PER_FALSE_ALARM * false_alarms_added
        )


def better_than_chance(scores: Floats, labels: Ints) -> bool:
    """Whether the scores agree with the labels more than a coin would, by `_DEVIATIONS`.

    A sure score counts for more, since most labels are asked for just where the score is no better than a coin.
    """
    leanings = 2 * scores.astype(np.float64) - 1
    return bool(leanings @ (2 * labels - 1) > _DEVIATIONS * np.linalg.norm(leanings))


def clearly_better(ours: Floats, theirs: Floats, labels: Ints, weights: Floats) -> bool:
    """Better by more than sampling would explain, by labels that can be believed."""
    if not better_than_chance(ours, labels):
        return False
    gains = weights * ((is_attack(ours) == labels).astype(int) - (is_attack(theirs) == labels))
    gains_balance = (
        Rates.of(ours, labels, weights).balanced_accuracy > Rates.of(theirs, labels, weights).balanced_accuracy
    )
    return bool(gains_balance and gains.sum() > 2 * np.linalg.norm(gains))
