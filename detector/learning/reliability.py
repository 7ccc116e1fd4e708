"""How far scores can be believed: the two curves that the evaluation report and the console draw."""

from typing import NamedTuple

import numpy as np

from detector.models.decision import Decision, is_attack
from producers.arrays import Floats, Ints

BINS = 10
_THRESHOLDS = (*(np.arange(49, 0, -1) / 100).tolist(), 0.005, 0.002, 0.001)


class Bin(NamedTuple):
    """The sessions in one tenth of the range of scores."""

    score: float
    """Their mean."""
    attacks: float
    """The share of them that are attacks, which equals `score` if that is a true probability."""
    sessions: float


class Trade(NamedTuple):
    """What one fixed band would give."""

    threshold: float
    ambiguous_share: float
    confident_error: float
    """The share of the other verdicts that are wrong."""


def reliability(scores: Floats, labels: Ints, weights: Floats | Ints | None = None) -> list[Bin]:
    """Return the bins that hold a session, lowest first.

    >>> reliability(np.array([0.25, 0.25, 1.0]), np.array([0, 1, 1]))
    [Bin(score=0.25, attacks=0.5, sessions=2.0), Bin(score=1.0, attacks=1.0, sessions=1.0)]
    """
    weights = np.ones(len(scores)) if weights is None else weights
    bins = np.minimum(scores * BINS, BINS - 1).astype(np.int64)
    sums = (np.bincount(bins, weights * each).tolist() for each in (scores, labels, 1))
    return [Bin(score / size, attacks / size, size) for score, attacks, size in zip(*sums, strict=True) if size]


def calibration_error(bins: list[Bin]) -> float:
    """The mean gap between a session's bin's score and its share of attacks."""
    return sum(each.sessions * abs(each.score - each.attacks) for each in bins) / sum(each.sessions for each in bins)


def trades(scores: Floats, labels: Ints, weights: Floats | Ints | None = None) -> list[Trade]:
    """Return a point for each band that leaves some verdict confident, narrowest first.

    >>> points = trades(np.array([0.0, 0.3, 0.9, 1.0]), np.array([0, 1, 1, 1]))
    >>> tuple(points[0]), tuple(points[-1])
    ((0.49, 0.0, 0.25), (0.001, 0.5, 0.0))
    """
    weights = np.ones(len(scores)) if weights is None else weights
    total, errors, points = float(weights.sum()), weights * (is_attack(scores) != labels), []
    for threshold in _THRESHOLDS:
        sure = ~Decision(threshold).is_ambiguous(scores)
        if confident := float(weights @ sure):
            points.append(Trade(threshold, 1 - confident / total, float(errors @ sure) / confident))
    return points
