"""The second stage, which has the last word on sessions that the ensemble is unsure of."""

from dataclasses import dataclass

import numpy as np

from detector.features.scaling import Scaler
from detector.models.member import Member
from detector.parts import Part, require, require_array
from producers.arrays import Array, Floats, Ints

AMBIGUOUS, ALL = "ambiguous", "all"


@dataclass(frozen=True)
class Opinions:
    """What the ensemble saw and thought: unscaled features, each member's vote, and the fused score."""

    features: Floats
    votes: Floats
    score: Floats

    @classmethod
    def concat(cls, *parts: "Opinions") -> "Opinions":
        return cls(*map(np.hstack, zip(*((part.features, part.votes, part.score) for part in parts), strict=True)))

    def take(self, sessions: Array | slice) -> "Opinions":
        return Opinions(_columns(self.features, sessions), _columns(self.votes, sessions), self.score[sessions])


def _columns(matrix: Floats, sessions: Array | slice) -> Floats:
    if isinstance(sessions, slice):
        return np.ascontiguousarray(matrix[:, sessions])
    return matrix.take(np.flatnonzero(sessions) if sessions.dtype == bool else sessions, axis=1)


def cautious(probability: Floats, caution: float) -> Floats:
    return probability if caution == 1 else probability / (probability + np.float32(caution) * (1 - probability))


def correction_targets(labels: Ints, ensemble: Floats, trust: float) -> Floats:
    """What a member must answer, from 0 to 1, for `corrected` to give these labels."""
    targets: Floats = (labels + trust * (1 - ensemble.astype(np.float64))) / (1 + trust)
    return targets


def corrected(answers: Floats, ensemble: Floats, trust: float) -> Floats:
    if not trust:
        return answers
    scores: Floats = (answers * np.float32(1 + trust) - np.float32(trust) * (1 - ensemble)).clip(0, 1)
    return scores


def resolver_inputs(opinions: Opinions, scaler: Scaler, stacked: bool) -> Floats:
    scaled = scaler.scale(opinions.features)
    return np.vstack([scaled, opinions.votes, opinions.score]) if stacked else scaled


@dataclass(frozen=True, eq=False)
class Resolver(Part, kind="resolver"):
    """After Song et al. (2020), "Reconstructing Classification ... by Embracing Ambiguity", section IV-G."""

    scaler: Scaler
    """The running statistics as they stood at its fit."""
    member: Member
    stacked: bool
    """Whether it sees the ensemble's votes as well as the features."""
    scope: str = AMBIGUOUS
    """`AMBIGUOUS` sessions only, or `ALL` once the labels have shown that it is better on those too."""
    caution: float = 1.0
    """Divides the odds of attack. Where most labels are attacks, a forest leans to false alarms without it."""
    trust: float = 0.0
    """This share of the ensemble's score is kept, and the member adds a correction. See `correction_targets`."""

    def __post_init__(self) -> None:
        require(isinstance(self.scaler, Scaler) and isinstance(self.member, Member), "not a scaler and a member")
        require(self.scope in (AMBIGUOUS, ALL), "an unknown scope")
        require(1 <= self.caution <= 100, "the caution is out of range")
        require(0 <= self.trust <= 1, "the trust is out of range")

    def probability(self, opinions: Opinions) -> Floats:
        answers = self.member.probability(resolver_inputs(opinions, self.scaler, self.stacked))
        return cautious(corrected(answers, opinions.score, self.trust), self.caution)


@dataclass(frozen=True, eq=False)
class Anchors(Part, kind="anchors"):
    """A few training sessions with their out-of-fold opinions.

    They let a resolver be fitted from a handful of labels, even of one class, without forgetting the rest.
    """

    features: Floats
    votes: Floats
    score: Floats
    labels: Ints

    def __post_init__(self) -> None:
        require_array(self.labels, np.int8, None)
        require(set(self.labels.tolist()) == {0, 1}, "the anchors are not of two classes")
        require_array(self.score, np.float32, len(self.labels))
        require_array(self.features, np.float32, None, len(self.labels))
        require_array(self.votes, np.float32, None, len(self.labels))

    @property
    def opinions(self) -> Opinions:
        return Opinions(self.features, self.votes, self.score)
