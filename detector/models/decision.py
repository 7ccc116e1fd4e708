"""The one place where a score becomes a verdict."""

from dataclasses import dataclass

import numpy as np

from detector.models.novelty import Familiar
from detector.parts import Part, require
from producers.arrays import Flags, Floats, Ints

VERDICTS = ("benign", "ambiguous", "malicious")
BENIGN, AMBIGUOUS, MALICIOUS = range(3)
EVEN_ODDS = 0.5
DEFAULT_AMBIGUOUS_SHARE = 0.1
NARROWEST = 0.45
"""A ceiling on the ambiguous share never raises the threshold past this, so the band never closes."""


def is_attack(scores: Floats) -> Flags:
    """Which class each score favours, even where its verdict is ambiguous. Accuracy and recall count this."""
    return scores > EVEN_ODDS


def as_written(scores: Floats) -> Floats:
    """Round to the six places that a verdict shows, so that its reader reaches the same verdict from them."""
    return np.rint(scores.astype(np.float64) * 1e6) / 1e6


@dataclass(frozen=True, eq=False)
class Decision(Part, kind="decision"):
    """Makes scores into probabilities, and sorts those into three verdicts as Song et al. (2020) do.

    >>> [VERDICTS[each] for each in Decision(0.2).verdicts(np.array([0.19, 0.2, 0.8, 0.81]))]
    ['benign', 'ambiguous', 'ambiguous', 'malicious']
    """

    threshold: float
    """Scores from here to 1 minus this are ambiguous. That range is the band."""
    ambiguous_share: float | None = None
    """The most of the traffic that the band should hold. None fixes the band."""
    sharpness: float = 1.0
    """The calibration: the odds of attack are raised to this power, which moves no score across one half."""
    familiar: Familiar | None = None
    """The range of the known benign sessions. If it is given, a session outside it is never confidently benign."""

    def __post_init__(self) -> None:
        require(0 < self.threshold < EVEN_ODDS, "the threshold is not between 0 and 0.5")
        require(self.ambiguous_share is None or 0 < self.ambiguous_share <= 1, "the ambiguous share is out of range")
        require(0.1 <= self.sharpness <= 10, "the sharpness is out of range")
        require(isinstance(self.familiar, Familiar | None), "a part is of the wrong kind")

    def calibrated(self, scores: Floats) -> Floats:
        """Return the probability of attack for each score.

        >>> Decision(0.2, sharpness=2).calibrated(np.array([0, 0.25, 0.5, 1])).round(2).tolist()
        [0.0, 0.1, 0.5, 1.0]
        """
        if self.sharpness == 1:
            return scores
        for_attack, for_benign = scores**self.sharpness, (1 - scores) ** self.sharpness
        probabilities: Floats = for_attack / (for_attack + for_benign)
        return probabilities

    def verdicts(self, scores: Floats) -> Ints:
        """Return an index into `VERDICTS` for each score."""
        written = as_written(scores)
        return (written >= self.threshold).astype(np.int8) + (written > 1 - self.threshold)

    def is_ambiguous(self, scores: Floats) -> Flags:
        ambiguous: Flags = self.verdicts(scores) == AMBIGUOUS
        return ambiguous

    def raised_to(self, scores: Floats, floors: Floats) -> Floats:
        """Raise each score to its floor, and at least into the band. A floor of NaN leaves the score alone."""
        return np.fmax(scores, np.maximum(floors, self.threshold))
