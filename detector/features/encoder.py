"""Choosing a session's features: its numbers, and its categories one-hot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
import orjson

from detector.parts import Part, require
from producers.arrays import Floats, Hashes
from producers.core.batch import Batch
from producers.core.schema import TABLE, Kind, Schema
from producers.errors import InputError
from producers.jit import kernel
from producers.text.cells import hash_cells
from producers.text.write import phrases

ABSENT = -1.0
"""Stands for an optional number that a session lacks. Negative numbers are moved below it."""
MAX_WORDS = 100
MAX_FEATURES = 1000
LARGEST_NUMBER = 1e18
PERIOD_STARTS = {"overnight": 0, "morning": 7, "midday": 11, "afternoon": 16, "evenings": 20}


@dataclass(frozen=True, eq=False)
class Category(Part, kind="category"):
    """One feature for each known word. A word that was never seen sets none of them."""

    field: str
    words: tuple[str, ...]

    @classmethod
    def fit(cls, batch: Batch, field: str, most_words: int = MAX_WORDS) -> Self:
        _, firsts, counts = np.unique(batch.hashes(field), return_index=True, return_counts=True)
        cells = (batch.cell(row, field) for row in firsts[np.argsort(-counts, kind="stable")[:most_words]])
        return cls(field, tuple(sorted(cell.encode().lower().decode() for cell in cells if cell)))  # as hashes fold

    def __post_init__(self) -> None:
        require(all(isinstance(text, str) for text in (self.field, *self.words)), "a category is not text")

    @cached_property
    def hashes(self) -> Hashes:
        text, ends = phrases(orjson.dumps(word)[1:-1] for word in self.words)
        return hash_cells(text, np.column_stack([ends[:-1], ends[1:]]).astype(np.int32).reshape(-1, 1, 2), 0)

    def hashes_in(self, batch: Batch) -> Hashes:
        return batch.hashes(self.field)


@dataclass(frozen=True, eq=False)
class DayPeriod(Category, kind="day_period"):
    """The five periods of Song et al. (2020): from a Kyoto session's start time, or else as its file names them."""

    field: str = "period"
    words: tuple[str, ...] = tuple(PERIOD_STARTS)

    def __post_init__(self) -> None:
        require((self.field, self.words) == ("period", tuple(PERIOD_STARTS)), "these are not the day's periods")

    def hashes_in(self, batch: Batch) -> Hashes:
        hours = batch.number("start_time") / 3600
        by_clock = self.hashes[np.searchsorted(list(PERIOD_STARTS.values()), hours, side="right") - 1]
        return np.where(np.isnan(hours), super().hashes_in(batch), by_clock)


@dataclass(frozen=True, eq=False)
class Encoder(Part, kind="encoder"):
    numbers: tuple[str, ...]
    categories: tuple[Category, ...]
    logarithmic: bool = True
    """Whether numbers become log(1 + x), which keeps one huge transfer from flattening all the others."""

    @classmethod
    def fit(cls, batch: Batch, fields: Sequence[str] | None = None, logarithmic: bool = True) -> Self:
        """For the named fields, or else for the schema's features that any of the sessions has."""
        schema = batch.schema
        names = fields or [field.name for field in schema.fields if field.feature and batch.has(field.name).any()]
        numbers = tuple(name for name in names if name in schema.number_slot)
        if len(names) > MAX_FEATURES:
            raise InputError(f"a model takes up to {MAX_FEATURES} columns, and there are {len(names)}")
        words = min(MAX_WORDS, (MAX_FEATURES - len(numbers)) // max(1, len(names) - len(numbers)))
        categories = tuple(Category.fit(batch, name, words) for name in names if name not in numbers)
        return cls(numbers, categories, logarithmic)

    def __post_init__(self) -> None:
        require(all(isinstance(category, Category) for category in self.categories), "not a category")
        require(0 < len(self.names) <= MAX_FEATURES, f"a model has from 1 to {MAX_FEATURES} features")

    def check(self, schema: Schema) -> None:
        require(all(name in schema.number_slot for name in self.numbers), f"a number is not in {schema.name}")
        require(all(schema.field(each.field).kind == Kind.CATEGORY for each in self.categories), "not a category")

    @cached_property
    def names(self) -> list[str]:
        return [*self.numbers, *(f"{each.field}={word}" for each in self.categories for word in each.words)]

    @cached_property
    def rows(self) -> dict[str, range]:
        """Where each field is among the features."""
        sizes = dict.fromkeys(self.numbers, 1) | {each.field: len(each.words) for each in self.categories if each.words}
        ends = accumulate(sizes.values())
        return {name: range(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

    def rows_of(self, fields: Sequence[str]) -> list[range]:
        if unknown := [name for name in fields if name not in self.rows]:
            raise InputError(f"{unknown[0]!r} is not a feature of these sessions, which have {', '.join(self.rows)}")
        return [self.rows[name] for name in fields]

    def decode(self, features: Floats) -> Floats:
        """The numbers that these values of a numeric feature stand for; NaN where one was absent."""
        sizes = np.where(features < 0, ABSENT - features, features)
        return np.where(
            features == ABSENT, np.nan, np.sign(features) * (np.expm1(sizes) if self.logarithmic else sizes)
        )

    def encode(self, batch: Batch) -> Floats:
        features = np.empty((len(self.names), len(batch)), np.float32)
        row = len(self.numbers)
        numbers = features[:row]
        signed = batch.schema.name == TABLE
        for column, name in zip(numbers, self.numbers, strict=True):
            column[:] = batch.number(name).clip(-LARGEST_NUMBER, LARGEST_NUMBER) if signed else batch.number(name)
        if signed:
            negative = numbers < 0
            np.abs(numbers, out=numbers)
        if self.logarithmic:
            _log1p(numbers.reshape(-1))
        np.fmax(numbers, ABSENT, out=numbers)
        if signed:
            np.subtract(ABSENT, numbers, out=numbers, where=negative)
        for category in self.categories:
            _one_hot(category.hashes, category.hashes_in(batch), features[row : row + len(category.words)])
            row += len(category.words)
        return features


@kernel
def _log1p(numbers: Floats) -> None:
    """In place. Counts and rates repeat, so a small table of earlier results spares most of the logarithms."""
    bits = numbers.view(np.uint32)
    known, logarithms = np.zeros(1024, np.uint32), np.zeros(1024, np.float32)
    for at in range(len(numbers)):
        slot = np.uint32(bits[at] * np.uint32(2654435761)) >> np.uint32(22)
        if known[slot] != bits[at]:
            known[slot], logarithms[slot] = bits[at], np.log1p(numbers[at])
        numbers[at] = logarithms[slot]


@kernel
def _one_hot(words: Hashes, found: Hashes, out: Floats) -> None:
    for row in range(len(words)):
        word, flags = words[row], out[row]
        for session in range(len(found)):
            flags[session] = np.float32(found[session] == word)
