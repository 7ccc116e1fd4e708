"""Scaled training sessions, and each member's votes on the sessions that it was not fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.model_selection import StratifiedKFold

from detector.features.encoder import ABSENT, Encoder
from detector.features.scaling import Moments, Scaler
from detector.models.ensemble import votes_of
from detector.models.member import Member
from detector.models.view import View, Viewing
from detector.training.presets import Recipe
from detector.training.sample import distinct_labelled, only_labelled
from producers.arrays import Flags, Floats, Ints
from producers.core.batch import Batch
from producers.core.schema import TABLE
from producers.errors import InputError

FOLDS = 3
FEWEST_OF_A_CLASS = 2 * FOLDS

_SHARE_BARE = 0.5
_MOST_IN_A_FOLD = 200_000


@dataclass(frozen=True)
class TrainingSet:
    """The first `distinct` columns are different sessions, and the rest are copies of them."""

    encoder: Encoder
    scaler: Scaler
    extremes: Floats
    """The least and the greatest value of each feature, before the recipe selected among the sessions."""
    features: Floats
    labels: Ints
    distinct: int
    session_of: Ints
    """Each column's original, in whose fold it must stay."""
    repeated: Flags
    """The copies that are no different from their originals."""

    @classmethod
    def of(cls, sessions: Batch, recipe: Recipe, random: np.random.Generator) -> Self:
        # A table may have few columns, so rows that look the same are still different sessions, and each counts.
        is_table = sessions.schema.name == TABLE
        sessions = only_labelled(sessions) if is_table else distinct_labelled(sessions)
        _require_both_classes(sessions.labels)
        encoder = recipe.encoder(sessions)
        features = encoder.encode(sessions)
        extremes = np.column_stack([features.min(axis=1), features.max(axis=1)])
        chosen = recipe.select(sessions, random) if recipe.select else np.arange(len(sessions))
        rows, counts = np.unique(chosen, return_counts=True)
        _require_both_classes(sessions.labels[rows])

        # Some sessions come again without their optional numbers, so that input with no ports is scored well too.
        optional = [row for row, name in enumerate(encoder.numbers) if not sessions.schema.field(name).required]
        optional = [] if is_table else optional
        has_optional = (features[optional] != ABSENT).any(axis=0)[rows]
        originals = np.arange(len(rows))
        repeats, bare = originals.repeat(counts - 1), originals[has_optional & (random.random(len(rows)) < _SHARE_BARE)]
        session_of = np.concatenate([originals, repeats, bare])
        features = features.take(rows[session_of], axis=1)
        features[optional, len(rows) + len(repeats) :] = ABSENT
        repeated = np.repeat([False, True, False], [len(rows), len(repeats), len(bare)])
        labels, scaler = sessions.labels[rows[session_of]], Moments.of(features).snapshot()
        return cls(encoder, scaler, extremes, features, labels, len(rows), session_of, repeated)

    def scaled(self, columns: Ints | None = None) -> Floats:
        return self.scaler.scale(self.features if columns is None else self.features.take(columns, axis=1))

    def fit_members(self, recipe: Recipe, seed: int, columns: Ints | None = None) -> tuple[Member, ...]:
        """In the order of `recipe.names`."""
        features, labels = self.scaled(columns), self.labels if columns is None else self.labels[columns]
        if not recipe.groups:
            return tuple(fit(features, labels, seed) for fit in recipe.members.values())
        extremes = self.scaler.scale(self.extremes)
        views = [View.fit(extremes, self.encoder.rows_of(fields)) for fields in recipe.groups.values()]
        return tuple(
            Viewing(view, fit(view.show(features), labels, seed)) for view in views for fit in recipe.members.values()
        )

    def held_out_votes(
        self, recipe: Recipe, seed: int, folds: int = FOLDS, advance: Callable[[], object] = lambda: None
    ) -> tuple[Floats, Ints]:
        """The votes, by member and column, and each column's fold."""
        random, labels = np.random.default_rng(seed), self.labels[: self.distinct]
        votes, fold_of = np.empty((len(recipe.names), len(self.labels)), np.float32), np.empty_like(self.session_of)
        for fold, (_, held) in enumerate(StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels)):
            is_out = np.isin(self.session_of, held)
            inside, out = np.flatnonzero(~is_out), np.flatnonzero(is_out)
            inside = inside[at_most(_MOST_IN_A_FOLD, self.labels[inside], random)]
            members = self.fit_members(recipe, seed, inside)
            votes[:, out], fold_of[out] = votes_of(members, self.scaled(out)), fold
            advance()
        return votes, fold_of


def at_most(limit: int, labels: Ints, random: np.random.Generator) -> Ints:
    """All the rows, or a sample of about `limit` in which a rare class keeps its share and never dies out."""
    if len(labels) <= limit:
        return np.arange(len(labels))
    classes = (random.permutation(np.flatnonzero(labels == label)) for label in (0, 1))
    return np.sort(
        np.concatenate([rows[: max(FEWEST_OF_A_CLASS, len(rows) * limit // len(labels))] for rows in classes])
    )


def _require_both_classes(labels: Ints) -> None:
    benign, attacks = np.bincount(labels, minlength=2).tolist()
    if min(benign, attacks) < FEWEST_OF_A_CLASS:
        raise InputError(
            f"training needs {FEWEST_OF_A_CLASS} distinct sessions of each class, "
            f"but found {benign} benign and {attacks} attacks"
        )
