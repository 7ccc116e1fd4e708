"""The scores of each class as a fine histogram, from which curves are drawn without keeping the scores."""

from typing import Self

import numpy as np

from detector.evaluation.confusion import Confusion
from producers.arrays import Floats, Ints

STEPS = 10_000
SCORES = np.arange(STEPS + 1) / STEPS


class Distribution:
    def __init__(self) -> None:
        self.counts = np.zeros((2, STEPS + 1), np.int64)
        """By label and entry of `SCORES`. Scores are rounded up, so the side of 0.5 that each is on is exact."""

    @classmethod
    def of(cls, scores: Floats, labels: Ints) -> Self:
        distribution = cls()
        distribution.add(scores, labels)
        return distribution

    def add(self, scores: Floats, labels: Ints) -> None:
        np.add.at(self.counts, (labels, np.ceil(scores.astype(np.float64) * STEPS).astype(np.int64)), 1)

    @property
    def confusion(self) -> Confusion:
        return Confusion(*np.add.reduceat(self.counts, [0, STEPS // 2 + 1], axis=1).ravel().tolist())

    def histogram(self, bins: int) -> Ints:
        """By label and equal bin."""
        counts: Ints = np.add.reduceat(self.counts, np.r_[0, np.arange(1, bins) * STEPS // bins + 1], axis=1)
        return counts

    def weighted(self) -> tuple[Floats, Ints, Ints]:
        """Each score and label that occurs, and how often."""
        labels, steps = np.nonzero(self.counts)
        return SCORES[steps], labels, self.counts[labels, steps]

    def curves(self) -> tuple[Floats, Floats, Floats]:
        """False positive rate, recall and precision as the cut falls from 1 to 0. Both classes must be there."""
        false_alarms, caught = self.counts[:, self.counts.any(axis=0)][:, ::-1].cumsum(axis=1)
        precision = caught / (caught + false_alarms)
        return np.r_[0, false_alarms / false_alarms[-1]], np.r_[0, caught / caught[-1]], np.r_[precision[0], precision]

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve."""
        if not self.counts.any(axis=1).all():
            return None
        false_positive_rate, recall, _ = self.curves()
        return float(np.trapezoid(recall, false_positive_rate))
