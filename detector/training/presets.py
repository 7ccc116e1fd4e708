"""Recipes: which sessions, features, members and fusion rule make a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from detector.features.encoder import Encoder
from detector.models.decision import DEFAULT_AMBIGUOUS_SHARE
from detector.models.ensemble import MAX_MEMBERS
from detector.models.fusion import Average, Bayesian, FitFusion, Fusion, Layered
from detector.models.member import Fit
from detector.training import chou, song
from detector.training.members import MEMBERS
from detector.training.threshold import PAPER_THRESHOLD
from producers.arrays import Floats, Ints
from producers.core.batch import Batch
from producers.errors import InputError


@dataclass(frozen=True)
class Recipe:
    """Change a preset with `dataclasses.replace`, or make your own.

    >>> Recipe("mine", {name: MEMBERS[name] for name in ("random-forest", "fuzzy-knn")}, fusion=Bayesian.fit).names
    ('random-forest', 'fuzzy-knn')
    """

    name: str
    members: Mapping[str, Fit]
    encoder: Callable[[Batch], Encoder] = Encoder.fit
    fusion: FitFusion = Average.fit
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Named sets of fields. Every member is fitted on each, and votes are fused within and then across them."""
    select: Callable[[Batch, np.random.Generator], Ints] | None = None
    """The rows to train on, which may repeat. None takes them all."""
    threshold: float | None = None
    """The widest band, which is fixed unless `ambiguous_share` is given too. None chooses it on held-out sessions."""
    resolver: Fit | None = None
    """Fits the first resolver. None takes the forest that learning fits for the later ones."""
    stacked: bool = True
    widens: bool = True
    """False keeps to Song's method: only ambiguous sessions are resolved, and no score is calibrated."""
    ambiguous_share: float | None = None
    """The ceiling on ambiguous verdicts. None is a tenth, or no ceiling if there is a `threshold`."""

    def __post_init__(self) -> None:
        if not 0 < len(self.names) <= MAX_MEMBERS:
            raise InputError(f"an ensemble has from 1 to {MAX_MEMBERS} members, not {len(self.names)}")

    @property
    def ceiling(self) -> float | None:
        """The `ambiguous_share` that holds, or None for a fixed band."""
        return self.ambiguous_share or (None if self.threshold else DEFAULT_AMBIGUOUS_SHARE)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the fitted members, in the order of their votes."""
        return tuple(f"{group} {name}" for group in self.groups for name in self.members) or tuple(self.members)

    def fit_fusion(self, votes: Floats, labels: Ints) -> Fusion:
        return Layered.fit(votes, labels, self.fusion, len(self.groups)) if self.groups else self.fusion(votes, labels)


DEFAULT = Recipe(
    "default", {name: MEMBERS[name] for name in ("decision-tree", "random-forest", "gradient-boosting", "perceptron")}
)
SONG = Recipe(
    "song",
    song.MEMBERS,
    song.encoder,
    select=song.balanced,
    threshold=PAPER_THRESHOLD,
    resolver=MEMBERS["gradient-boosting"],
    stacked=False,
    widens=False,
)
CHOU = Recipe("chou", chou.MEMBERS, chou.encoder, Bayesian.fit, chou.GROUPS, chou.even_families)

PRESETS = {recipe.name: recipe for recipe in (DEFAULT, SONG, CHOU)}
