"""What a session is made of: its fields, their kinds and limits, and what its labels mean."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import orjson

from producers.arrays import Flags, Floats, Ints
from producers.text import cells
from producers.text.objects import KeyTable
from producers.text.write import Phrases, phrases

BENIGN = "benign"
UNKNOWN_ATTACK = "unknown attack"
TABLE = "table"
"""The name of every schema that was worked out from a user's own table."""


class Kind(IntEnum):
    NUMBER = cells.NUMBER
    CLOCK = cells.CLOCK
    """HH:MM:SS, read as seconds since midnight."""
    CATEGORY = cells.CATEGORY
    TEXT = cells.TEXT
    LABEL = cells.LABEL
    """Any value at all, so that a label never decides whether a session is scored."""


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind = Kind.NUMBER
    required: bool = True
    feature: bool = True
    """Whether the default preset learns from it."""
    maximum: float = 1e18
    """A number runs from 0 to this. If it is infinite, any finite number is valid, negative or not."""
    aliases: tuple[str, ...] = ()
    lenient: bool = False
    """For a column of a user's table: NaN or Infinity counts as absent, and a category may be written as a number."""
    with_point: bool = False
    """Whether a computed value is written as 2.0 and not 2, for stores that type a field by its first value."""
    since: int = 1
    """The version of its schema that added it."""

    @property
    def is_whole(self) -> bool:
        """Whether it is a port or counts bytes or packets, so that 1.250 and 1,250 can only be thousands."""
        return (self.name.endswith(("_bytes", "_pkts", "_packets")) or self.maximum == 65535) and not self.lenient

    def why_invalid(self, cell: str) -> str:
        """For a cell that `convert` found at fault."""
        if not cell:
            return f"{self.name} is missing"
        if self.lenient:
            return f"{self.name} is {cell:.80}, not a number"
        expected = "a time as HH:MM:SS" if self.kind == Kind.CLOCK else f"a number from 0 to {self.maximum:g}"
        return f"{self.name} is {cell:.80}, not {expected}"


def detail(name: str, kind: Kind = Kind.TEXT, maximum: float = 1e18, aliases: tuple[str, ...] = ()) -> Field:
    """A field that travels with the session but may be absent and is not learned from."""
    return Field(name, kind, required=False, feature=False, maximum=maximum, aliases=aliases)


def added_in(version: int, *fields: Field) -> tuple[Field, ...]:
    """New fields for a released schema. They may be absent, as they are in all that was stored before.

    Labels, packs and models all refer to a field by its name, so a new field may stand anywhere in its schema.
    """
    return tuple(replace(field, required=False, since=version) for field in fields)


@dataclass(frozen=True, eq=False)
class Schema:
    name: str
    fields: tuple[Field, ...]
    family_of: Callable[[str], str | None]
    """From a lower-cased label to `BENIGN`, an attack's family, or None when it says neither."""
    time_field: str | None = None
    """Epoch seconds if a number; if a clock, the day comes from the file's name."""
    training_advice: str = "train a model for them with `detector train FILE --model DIR`"
    label_field: str = "label"
    fewest_features: int = 0
    """Where any one feature may be absent, how many a record must still have to be a session of this schema."""

    @cached_property
    def version(self) -> int:
        return max(field.since for field in self.fields)

    @cached_property
    def index(self) -> dict[str, int]:
        return {field.name: index for index, field in enumerate(self.fields)}

    @cached_property
    def number_slot(self) -> dict[str, int]:
        """Each numeric field's row in `Batch.numbers`."""
        return {field.name: slot for slot, field in enumerate(f for f in self.fields if f.kind <= Kind.CLOCK)}

    @cached_property
    def kinds(self) -> Ints:
        return np.array([field.kind for field in self.fields], np.int64)

    @cached_property
    def required(self) -> Flags:
        return np.array([field.required for field in self.fields])

    @cached_property
    def features(self) -> list[int]:
        """The indices of the fields that the default preset learns from."""
        return [index for index, field in enumerate(self.fields) if field.feature]

    @cached_property
    def maxima(self) -> Floats:
        return np.array([field.maximum for field in self.fields], np.float64)

    @cached_property
    def key_table(self) -> KeyTable:
        """For finding fields in JSON, by their names or their aliases."""
        aliases = {alias: self.index[field.name] for field in self.fields for alias in field.aliases}
        return KeyTable.of(aliases | self.index)

    @cached_property
    def writing_plan(self) -> Ints:
        return np.array([(each.kind, self.number_slot.get(each.name, -1), each.with_point) for each in self.fields])

    @cached_property
    def json_keys(self) -> Phrases:
        return phrases(b',%b:"' % orjson.dumps(field.name) for field in self.fields)

    @cached_property
    def _name_of_spelling(self) -> dict[str, str]:
        spellings = ((_letters(name), field.name) for field in self.fields for name in (*field.aliases, field.name))
        return {letters: name for letters, name in spellings if letters}

    @cached_property
    def whole(self) -> Flags:
        return np.array([field.is_whole for field in self.fields])

    def field(self, name: str) -> Field:
        return self.fields[self.index[name]]

    def name_of(self, heading: str) -> str | None:
        """The field that a heading or key stands for, whatever its case, spacing and punctuation."""
        return heading if heading in self.index else self._name_of_spelling.get(_letters(heading))

    def unexpected(self, expected: "Schema") -> str:
        """Why a session of ours is rejected by a model of another schema."""
        return f"a {self.name} session, where {expected.name} was expected; {self.training_advice}"

    def missing_from(self, headings: Iterable[str]) -> list[str]:
        present = set(map(self.name_of, headings))
        return [field.name for field in self.fields if field.required and field.name not in present]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()
