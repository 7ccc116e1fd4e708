"""The detector as a river classifier."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from river import base

from detector.api.fitting import fit
from detector.api.trained import Detector
from producers.errors import InputError
from producers.inputs.tables.frames import columns_of
from producers.inputs.tables.header import distinct_names

_GROWTH = 0.5
"""A fit waits for this share of the labels that the last one had, so that all of them together cost little more."""


def _named(x: dict[Any, Any]) -> dict[str, Any]:
    """A copy, with its keys spelled as a table's columns are."""
    return dict(zip(distinct_names(x), x.values(), strict=True))


class RiverClassifier(base.Classifier):
    """Learns one labelled session at a time, by refitting the ensemble on the latest `window` of each class.

    `y` is true for an attack. The first fit comes after `grace_period` labels; until then the answer is the share of
    attacks so far. `members` names the ensemble's members, as `--member` does.

    >>> model = RiverClassifier(grace_period=100)
    >>> for size in range(100):
    ...     model.learn_one({"bytes": size, "service": "http"}, size < 30)
    >>> model.predict_one({"bytes": 3, "service": "http"}), model.predict_one({"bytes": 80})
    (True, False)
    """

    def __init__(
        self, window: int = 10_000, grace_period: int = 50, members: Sequence[str] | None = None, seed: int = 0
    ) -> None:
        self.window, self.grace_period, self.members, self.seed = window, grace_period, members, seed
        self.detector: Detector | None = None
        self._benign, self._attacks = (deque[dict[str, Any]](maxlen=window) for _ in range(2))
        self._labels_until_fit = grace_period

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        if y not in (False, True):
            raise InputError(f"y is true for an attack and false otherwise, not {y!r}")
        (self._attacks if y else self._benign).append(_named(x))
        self._labels_until_fit -= 1
        if self._labels_until_fit <= 0 and self._attacks and self._benign:
            sessions = [*self._benign, *self._attacks]
            self._labels_until_fit = max(self.grace_period, int(len(sessions) * _GROWTH))
            columns = dict(sorted(columns_of(sessions).items()))  # so that the order of keys makes no difference
            self.detector = fit(columns, np.arange(len(sessions)) >= len(self._benign), self.members, self.seed or 0)

    def predict_proba_one(self, x: dict[Any, Any], **_: Any) -> dict[Any, float]:
        if self.detector:
            attack = self.detector.score([dict.fromkeys(self.detector.features) | _named(x)])[0].score
        else:
            attack = (len(self._attacks) + 1) / (len(self._attacks) + len(self._benign) + 2)
        return {False: 1 - attack, True: attack}

    @classmethod
    def _unit_test_params(cls) -> Any:
        yield {"window": 50, "grace_period": 100, "members": ("decision-tree",)}
