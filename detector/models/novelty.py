"""Telling the sessions that are unlike any that a model has learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from detector.parts import Part, require, require_array
from producers.arrays import Flags, Floats
from producers.jit import kernel


@dataclass(frozen=True, eq=False)
class Familiar(Part, kind="familiar"):
    """The range of known sessions. One is unfamiliar if it has a larger number, or more unknown words, than any."""

    ceiling: Floats
    """The largest value of each number. The features after the numbers are words."""
    known_words: int
    """The fewest of a session's categories whose word the encoder knew."""

    @classmethod
    def of(cls, features: Floats, numbers: int) -> Self:
        return cls(features[:numbers].max(axis=1), int(features[numbers:].sum(axis=0).min()))

    def __post_init__(self) -> None:
        require_array(self.ceiling, np.float32, None)
        require(0 <= self.known_words < 2**16, "the count of known words is out of range")

    def including(self, features: Floats) -> "Familiar":
        """Widen the range so that it holds these sessions too."""
        more = Familiar.of(features, len(self.ceiling))
        return Familiar(np.maximum(self.ceiling, more.ceiling), min(self.known_words, more.known_words))

    def excludes(self, features: Floats) -> Flags:
        return _outside(features, self.ceiling, self.known_words)


@kernel
def _outside(features: Floats, ceiling: Floats, fewest_words: int) -> Flags:
    excess = np.zeros(features.shape[1], np.float32)
    known_words = np.zeros(features.shape[1], np.float32)
    for feature in range(len(features)):
        values = features[feature]
        if feature < len(ceiling):
            highest = ceiling[feature]
            for session in range(len(values)):
                excess[session] += np.float32(values[session] > highest)
        else:
            for session in range(len(values)):
                known_words[session] += values[session]
    outside = np.empty(len(excess), np.bool_)
    for session in range(len(outside)):
        outside[session] = excess[session] > 0 or known_words[session] < fewest_words
    return outside
