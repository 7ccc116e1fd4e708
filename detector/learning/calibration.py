"""Fitting the power of the odds at which scores are true probabilities."""

import numpy as np

from detector.models.decision import NARROWEST, Decision
from producers.arrays import Floats, Ints

_SHARPNESSES = np.round(2 ** (np.arange(-8, 13) / 8), 3)
_DOUBT_OF_CHANGE = 1.0
"""How much squared error a change of a factor of e must save, so that a few labels change little."""


def fit_sharpness(scores: Floats, labels: Ints, weights: Floats | None = None) -> float:
    """Return the `Decision.sharpness` with the least squared error on these held-out scores."""
    scores = scores.astype(np.float64)

    def cost(sharpness: float) -> float:
        errors = np.square(Decision(NARROWEST, sharpness=sharpness).calibrated(scores) - labels)
        return float(len(labels) * np.average(errors, weights=weights) + _DOUBT_OF_CHANGE * np.log(sharpness) ** 2)

    return float(min(_SHARPNESSES.tolist(), key=cost))
