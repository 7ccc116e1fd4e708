"""How much a model leans on each field, whatever its members are."""

from collections.abc import Callable, Mapping

import numpy as np

from producers.arrays import Floats, Ints
from producers.core.batch import UNLABELLED

SAMPLE_SESSIONS = 4000
NOTE = "How far the mean squared error of the score rises when one field is shuffled among the sessions."


class FeatureSample:
    """A uniform sample of the labelled sessions, the same however they are batched."""

    def __init__(self, width: int) -> None:
        self.features: Floats = np.empty((width, 0), np.float32)
        self.labels: Ints = np.empty(0, np.int8)
        self._lots, self._random = np.empty(0), np.random.default_rng(0)

    def add(self, features: Floats, labels: Ints) -> None:
        lots = self._random.random(len(labels))
        bar = self._lots[-1] if len(self._lots) == SAMPLE_SESSIONS else 1
        if len(rows := np.flatnonzero((lots < bar) & (labels != UNLABELLED))):
            lots = np.concatenate([self._lots, lots[rows]])
            kept = np.argsort(lots, kind="stable")[:SAMPLE_SESSIONS]
            self.features = np.hstack([self.features, features[:, rows]]).take(kept, axis=1)
            self.labels, self._lots = np.concatenate([self.labels, labels[rows]])[kept], lots[kept]


def permutation_importances(
    score: Callable[[Floats], Floats], fields: Mapping[str, range], features: Floats, labels: Ints
) -> dict[str, float]:
    """See `NOTE`. A category's rows move together."""

    def error(columns: Floats) -> float:
        return float(np.mean((score(columns) - labels) ** 2))

    order, intact, importances = np.random.default_rng(0).permutation(len(labels)), error(features), {}
    for field, rows in fields.items():
        shuffled = features.copy()
        shuffled[rows] = features[rows][:, order]
        importances[field] = error(shuffled) - intact
    return importances
