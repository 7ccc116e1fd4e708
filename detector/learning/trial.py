"""Measuring a challenger's held-out scores against the labels, and choosing the terms on which it would serve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from detector.learning.gate import Rates
from detector.models.decision import Decision, is_attack
from detector.models.model import Base
from detector.models.resolver import ALL, AMBIGUOUS, cautious
from producers.arrays import Flags, Floats, Ints

CAUTIONS = (1.0, 1.5, 2.5, 4.0, 6.0, 9.0)
ENOUGH_OF_A_CLASS = 10
RECALL_TO_KEEP = 0.97
"""While few attacks are labelled, a challenger must still catch this share of the attacks among the anchors."""


@dataclass(frozen=True)
class Trial:
    """Each array holds the labelled sessions, and then the base's anchors."""

    base: Base
    ensemble: Floats
    held_out: Floats
    labels: Ints
    weights: Floats
    count: int
    """How many of them are labelled sessions."""

    @cached_property
    def unsure(self) -> Flags:
        return Decision(self.base.threshold).is_ambiguous(self.ensemble)

    @cached_property
    def class_sizes(self) -> list[int]:
        """How many labels say benign, and how many malicious."""
        sizes: list[int] = np.bincount(self.labels[: self.count], minlength=2).tolist()
        return sizes

    def rates(self, scores: Floats) -> Rates:
        return Rates.of(scores, self.labels, self.weights)

    def measured(self, scores: Floats) -> dict[str, float | None]:
        """The rates that people are shown. One that no label measured is None, since anchors stood in for it."""
        rates, (benign, attacks) = self.rates(scores), self.class_sizes
        return {
            "accuracy": round(rates.accuracy, 5),
            "recall": rates.recall if attacks else None,
            "false_positive_rate": rates.false_positive_rate if benign else None,
        }

    def scores(self, scope: str, caution: float) -> Floats:
        """The final scores, were the challenger to serve on these terms."""
        scores = np.where(self.unsure | (scope == ALL), cautious(self.held_out, caution), self.ensemble)
        return self.base.keeping_alarms(scores, self.ensemble)

    def keeps_recall(self, scores: Floats) -> bool:
        """Whether the scores still catch the attacks that the labels say too little about."""
        caught = np.flatnonzero((self.labels == 1) & is_attack(self.ensemble))
        kept = is_attack(scores[caught[caught >= self.count]])
        return self.class_sizes[1] >= ENOUGH_OF_A_CLASS or kept.sum() >= RECALL_TO_KEEP * len(kept)

    def best_terms(self) -> tuple[str, float]:
        """The least caution with which the challenger beats the ensemble, and the better scope at that caution."""
        for caution in CAUTIONS:
            wide_scores = self.scores(ALL, caution)
            narrow, wide = self.rates(self.scores(AMBIGUOUS, caution)), self.rates(wide_scores)
            widens = self.base.widens and not narrow.beats(wide) and self.keeps_recall(wide_scores)
            scope, rates = (ALL, wide) if widens else (AMBIGUOUS, narrow)
            if rates.beats(self.rates(self.ensemble)):
                return scope, caution
        return AMBIGUOUS, 1.0
