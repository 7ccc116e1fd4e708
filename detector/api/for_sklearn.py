"""The detector as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from detector.api.fitting import fit
from producers.arrays import Array, Floats
from producers.core.schemas.table import BENIGN_WORDS
from producers.inputs.tables.frames import Columns, columns_of


class DetectorClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The ensemble and its resolver, for pipelines, searches and cross-validation. It tells two classes apart.

    `X` is a matrix, or a DataFrame that may hold text. `members` names the ensemble's members, as `--member` does.
    `benign` is the class of ordinary traffic: by default one called benign or normal, or else the first. After `fit`,
    `detector_` is a `Detector`, which gives three-way verdicts and can be saved.

    >>> X, y = [[size, size % 3] for size in range(200)], ["scan"] * 50 + ["normal"] * 150
    >>> DetectorClassifier().fit(X, y).predict([[5, 0], [180, 0]]).tolist()
    ['scan', 'normal']
    """

    def __init__(self, members: Sequence[str] | None = None, benign: Any = None, random_state: Any = 0) -> None:
        self.members, self.benign, self.random_state = members, benign, random_state

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise ValueError("DetectorClassifier requires y to be passed, but the target y is None")
        columns, y = self._columns(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(next(iter(columns.values())), y)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported, and y has {len(self.classes_)} class(es); "
                "give y != benign, or use detector.train, which takes any number of attacks"
            )
        if self.benign is not None and self.benign not in self.classes_.tolist():
            raise ValueError(f"benign={self.benign!r} is not among the classes {self.classes_.tolist()}")
        second = self.classes_[1]
        self._benign_is_second = str(second).lower() in BENIGN_WORDS if self.benign is None else second == self.benign
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        self._names = tuple(columns)
        self.detector_ = fit(columns, (y == second) != self._benign_is_second, self.members, seed)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        columns = self._columns(X, reset=False).values()
        attack = self.detector_.score(dict(zip(self._names, columns, strict=True))).score
        return np.column_stack([attack, 1 - attack] if self._benign_is_second else [1 - attack, attack])

    def predict(self, X: Any) -> Array:
        likelier = self.predict_proba(X).argmax(axis=1)
        predicted: Array = self.classes_[likelier]
        return predicted

    def _columns(self, X: Any, reset: bool) -> Columns:
        is_frame = hasattr(X, "columns") and all(X.shape)
        return columns_of(validate_data(self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.input_tags.allow_nan = False, True
        return tags
