"""Counts of right and wrong answers, and the rates that follow from them."""

from typing import NamedTuple, Self

import numpy as np

from detector.models.decision import is_attack
from producers.arrays import Floats, Ints


def share(part: float, whole: float) -> float | None:
    """None when there is nothing to take a share of."""
    return float(part / whole) if whole else None


def outcomes(scores: Floats, labels: Ints) -> Ints:
    """For each session, its field's index in `Confusion`. Calling a session ambiguous hides no error."""
    return 2 * labels.astype(np.int64) + is_attack(scores)


class Confusion(NamedTuple):
    passed: int
    false_alarms: int
    missed: int
    caught: int

    @classmethod
    def of(cls, scores: Floats, labels: Ints) -> Self:
        return cls(*np.bincount(outcomes(scores, labels), minlength=4).tolist())

    @property
    def benign(self) -> int:
        return self.passed + self.false_alarms

    @property
    def attacks(self) -> int:
        return self.missed + self.caught

    @property
    def errors(self) -> int:
        return self.missed + self.false_alarms

    @property
    def majority(self) -> "Confusion":
        """What always answering with the commoner class would give."""
        if self.attacks > self.benign:
            return Confusion(0, self.benign, 0, self.attacks)
        return Confusion(self.benign, 0, self.attacks, 0)

    def rates(self) -> dict[str, float | None]:
        """A rate is None when the sessions lack the class that it needs."""
        recall, false_positive_rate = share(self.caught, self.attacks), share(self.false_alarms, self.benign)
        balanced = None if recall is None or false_positive_rate is None else (recall + 1 - false_positive_rate) / 2
        return {
            "accuracy": share(self.passed + self.caught, sum(self)),
            "balanced_accuracy": balanced,
            "precision": share(self.caught, self.caught + self.false_alarms),
            "recall": recall,
            "f1": share(2 * self.caught, 2 * self.caught + self.errors),
            "false_positive_rate": false_positive_rate,
        }
