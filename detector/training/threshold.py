"""Choosing the ambiguity threshold, by equation 6 of Song et al. (2020)."""

import numpy as np

from detector.models.decision import Decision, is_attack
from producers.arrays import Floats, Ints

CANDIDATES = np.arange(1, 50) / 100
PAPER_THRESHOLD = 0.2


def ambiguous_shares(scores: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """For each of `CANDIDATES`, the share of the errors and the share of all sessions that are ambiguous."""
    wrong = is_attack(scores) != labels
    ambiguous = (Decision(threshold).is_ambiguous(scores) for threshold in CANDIDATES)
    of_errors, of_all = np.array([(each[wrong].sum() / max(1, wrong.sum()), each.mean()) for each in ambiguous]).T
    return of_errors, of_all


def choose_threshold(scores: Floats, labels: Ints) -> float:
    """The band that holds the most errors in the least traffic. The scores must be held out."""
    of_errors, of_all = ambiguous_shares(scores, labels)
    return float(CANDIDATES[np.argmax(of_errors - of_all)]) if of_errors.any() else PAPER_THRESHOLD
