"""Telling the sessions that are unlike the ones that a model has learned from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from detector.features.encoder import Encoder
from detector.parts import Part, require, require_array
from producers.arrays import Flags, Floats, Ints
from producers.jit import kernel

ENOUGH_OF_A_WORD = 100
"""A word with fewer sessions than this has no range of its own, and takes that of all sessions."""
SLACK = 50
"""A number may pass the largest of n sessions by this many deviations over n, so that few sessions raise few doubts."""


@dataclass(frozen=True, eq=False)
class Familiar(Part, kind="familiar"):
    """The range of some sessions. Another is outside it if it has a larger number, or more unknown words, than any.

    Numbers are compared among the sessions that share a word of one category, such as the service.
    """

    ceilings: Floats
    """For each number, its limit for sessions with none of that category's words, and then for each word."""
    first_word: int
    """Where that category's words begin among the words, which are the features after the numbers."""
    seen: Floats
    """For each word of every category, 1 if a session had it, and otherwise 0."""
    fewest_seen: int
    """The fewest seen words that a session had."""

    @classmethod
    def of(cls, features: Floats, encoder: Encoder, spread: Floats) -> Self:
        """It compares numbers within the category that has the most words. `spread` is each feature's deviation."""
        count = len(encoder.numbers)
        numbers, words = features[:count], features[count:]
        categories = [rows for rows in encoder.rows.values() if rows.start >= count]
        widest = max(categories, key=len, default=range(count, count))
        groups = [np.ones(features.shape[1], bool), *(features[row] > 0 for row in widest)]
        groups = [each if each.sum() >= ENOUGH_OF_A_WORD else groups[0] for each in groups]
        largest = np.column_stack([numbers.max(axis=1, where=each, initial=-np.inf) for each in groups])
        ceilings = np.ascontiguousarray(
            largest + SLACK * spread[:count, None] / [each.sum() for each in groups], np.float32
        )
        return cls(ceilings, widest.start - count, words.max(axis=1), int(words.sum(axis=0).min()))

    def __post_init__(self) -> None:
        require_array(self.ceilings, np.float32, None, None)
        require_array(self.seen, np.float32, None)
        words = self.ceilings.shape[1] - 1
        require(words >= 0 and 0 <= self.first_word <= len(self.seen) - words, "its category is outside the words")
        require(0 <= self.fewest_seen <= len(self.seen), "the count of seen words is out of range")

    def including(self, features: Floats) -> "Familiar":
        """Widen the range so that it holds these sessions too."""
        ceilings, (numbers, words) = self.ceilings.copy(), np.split(features, [len(self.ceilings)])
        np.maximum.at(ceilings.T, self._compare(features)[1], numbers.T)
        seen, fewest = (
            np.maximum(self.seen, words.max(axis=1, initial=0)),
            words.sum(axis=0).min(initial=self.fewest_seen),
        )
        return replace(self, ceilings=ceilings, seen=seen, fewest_seen=int(fewest))

    def excludes(self, features: Floats) -> Flags:
        return self._compare(features)[0]

    def _compare(self, features: Floats) -> tuple[Flags, Ints]:
        require(len(features) == len(self.ceilings) + len(self.seen), "the range is for other features")
        return _compare(features, self.ceilings, self.first_word, self.seen, self.fewest_seen)


@kernel
def _compare(features: Floats, ceilings: Floats, first_word: int, seen: Floats, fewest_seen: int) -> tuple[Flags, Ints]:
    """Return whether each session is outside, and its column of `ceilings`."""
    column, seen_words = np.zeros(features.shape[1], np.uint32), np.zeros(features.shape[1], np.float32)
    for word in range(len(seen)):
        values, known = features[len(ceilings) + word], seen[word]
        place = np.uint32(word - first_word + 1 if 0 <= word - first_word < ceilings.shape[1] - 1 else 0)
        for session in range(len(values)):
            seen_words[session] += values[session] * known
            column[session] = max(column[session], place if values[session] > 0 else np.uint32(0))
    outside = np.empty(len(column), np.bool_)
    for session in range(len(outside)):
        outside[session] = seen_words[session] < fewest_seen
    for number in range(len(ceilings)):
        values, limits = features[number], ceilings[number]
        for session in range(len(values)):
            outside[session] |= values[session] > limits[column[session]]
    return outside, column
