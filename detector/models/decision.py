"""The one place where a score becomes a verdict."""

from dataclasses import dataclass

import numpy as np

from detector.parts import Part, require
from producers.arrays import Flags, Floats, Ints

VERDICTS = ("benign", "ambiguous", "malicious")
BENIGN, AMBIGUOUS, MALICIOUS = range(3)
EVEN_ODDS = 0.5


def is_attack(scores: Floats) -> Flags:
    """Which class each score favours, even where its verdict is ambiguous. Accuracy and recall count this."""
    return scores > EVEN_ODDS


def as_written(scores: Floats) -> Floats:
    """Round to the six places that a verdict shows, so that its reader reaches the same verdict from them."""
    return np.rint(scores.astype(np.float64) * 1e6) / 1e6


@dataclass(frozen=True)
class Decision(Part, kind="decision"):
    """Sorts scores into the three verdicts, as Algorithm 1 of Song et al. (2020) does.

    >>> [VERDICTS[each] for each in Decision(0.2).verdicts(np.array([0.19, 0.2, 0.8, 0.81]))]
    ['benign', 'ambiguous', 'ambiguous', 'malicious']
    """

    threshold: float
    """Scores from here to 1 minus this are ambiguous. That range is the band."""

    def __post_init__(self) -> None:
        require(0 < self.threshold < EVEN_ODDS, "the threshold is not between 0 and 0.5")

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
