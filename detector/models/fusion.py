"""Rules that fuse the members' probabilities into one: the four of Chou et al. (2009), section II-D."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import numpy as np
from scipy.special import expit

from detector.models.decision import is_attack
from detector.parts import Part, require, require_array
from producers.arrays import Floats, Ints


@runtime_checkable
class Fusion(Protocol):
    def fuse(self, votes: Floats) -> Floats:
        """One float32 probability of attack per session, from a row of them per member."""


FitFusion = Callable[[Floats, Ints], Fusion]
"""Makes a rule from the members' out-of-fold votes, and labels of both classes."""


def _total(rows: Floats) -> Floats:
    """Row by row, since `ndarray.sum` adds in another order when there is a single session."""
    total: Floats = sum(rows[1:], rows[0])
    return total


@dataclass(frozen=True)
class Average(Part, kind="average"):
    """Also the confidence score of Song et al. (2020), equation 3."""

    @classmethod
    def fit(cls, _votes: Floats, _labels: Ints) -> Self:
        return cls()

    def fuse(self, votes: Floats) -> Floats:
        return _total(votes) / np.float32(len(votes))


@dataclass(frozen=True)
class Majority(Average, kind="majority"):
    """The share of members that vote for attack. Also the confidence score of Song et al. (2020), equation 2."""

    def fuse(self, votes: Floats) -> Floats:
        return super().fuse(is_attack(votes).astype(np.float32))


@dataclass(frozen=True, eq=False)
class DempsterShafer(Part, kind="dempster_shafer"):
    """Dempster's rule. A member puts mass on the two classes as far as it is reliable, and the rest on "unknown".

    The score is the belief in attack plus half of what stays unknown, and 0.5 under total conflict.
    """

    reliability: Floats

    @classmethod
    def fit(cls, votes: Floats, labels: Ints) -> Self:
        return cls((is_attack(votes) == labels).mean(axis=1))

    def __post_init__(self) -> None:
        require_array(self.reliability, np.float64, None)
        require(((self.reliability >= 0) & (self.reliability <= 1)).all(), "a reliability is not from 0 to 1")

    def fuse(self, votes: Floats) -> Floats:
        require(len(votes) == len(self.reliability), "the rule is for other members")
        attack, benign = np.zeros((2, votes.shape[1]))
        unknown = 1.0
        for vote, reliability in zip(votes.astype(np.float64), self.reliability, strict=True):
            for_attack, for_benign, doubt = reliability * vote, reliability * (1 - vote), 1 - reliability
            attack = attack * (for_attack + doubt) + unknown * for_attack
            benign = benign * (for_benign + doubt) + unknown * for_benign
            unknown *= doubt
        agreed = attack + benign + unknown
        fused: Floats = np.divide(attack + unknown / 2, agreed, out=np.full(len(agreed), 0.5), where=agreed != 0)
        return fused.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Bayesian(Part, kind="bayesian"):
    """The posterior given each member's decision, taking the members to be independent within a class."""

    confusions: Ints
    """Out-of-fold counts by member, true class and decided class."""

    @classmethod
    def fit(cls, votes: Floats, labels: Ints) -> Self:
        counts = [np.bincount(2 * labels + is_attack(vote), minlength=4) for vote in votes]
        return cls(np.array(counts, np.int64).reshape(-1, 2, 2))

    def __post_init__(self) -> None:
        require_array(self.confusions, np.int64, None, 2, 2)
        require(len(self.confusions) and (self.confusions >= 0).all(), "a confusion matrix is missing or negative")

    def fuse(self, votes: Floats) -> Floats:
        require(len(votes) == len(self.confusions), "the rule is for other members")
        counts = self.confusions + 1.0  # so that no member has a veto
        classes = counts.sum(axis=2)
        likelihood = np.log(counts / classes[:, :, None])
        evidence = likelihood[:, 1] - likelihood[:, 0]
        log_odds = _total(np.where(is_attack(votes), evidence[:, 1:], evidence[:, :1]))
        fused: Floats = expit(log_odds + np.log(classes[0, 1] / classes[0, 0])).astype(np.float32)
        return fused


@dataclass(frozen=True, eq=False)
class Layered(Part, kind="layered"):
    """Fuses within equal, consecutive groups of members, and then across the groups."""

    within: tuple[Fusion, ...]
    across: Fusion

    @classmethod
    def fit(cls, votes: Floats, labels: Ints, rule: FitFusion, groups: int) -> Self:
        within = tuple(rule(group, labels) for group in np.split(votes, groups))
        return cls(within, rule(_by_group(within, votes), labels))

    def __post_init__(self) -> None:
        require(self.within and all(isinstance(rule, Fusion) for rule in (*self.within, self.across)), "not a rule")

    def by_group(self, votes: Floats) -> Floats:
        return _by_group(self.within, votes)

    def fuse(self, votes: Floats) -> Floats:
        return self.across.fuse(self.by_group(votes))


def _by_group(rules: Sequence[Fusion], votes: Floats) -> Floats:
    require(len(votes) % len(rules) == 0, "the rule is for other members")
    return np.stack([rule.fuse(group) for rule, group in zip(rules, np.split(votes, len(rules)), strict=True)])


FUSIONS: dict[str, FitFusion] = {rule.kind: rule.fit for rule in (Majority, Average, DempsterShafer, Bayesian)}
