"""The schema of a user's own table. Training works it out from the table, and the model carries it."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from producers.core.schema import BENIGN, TABLE, Field, Kind, Schema

MAX_COLUMNS = 2000
BLANKS = frozenset((
    "", "-", "?", "na", "n/a", "<na>", "#n/a", "#div/0!", "nan", "null", "none", "unknown", "(empty)", "\\n",
))  # fmt: skip
"""What people and their tools write for a number or a label that is not known, in lower case."""
BENIGN_WORDS = ("benign", "normal")
TRAIN_ON_A_TABLE = "`detector train FILE --label-column NAME --benign VALUE --model DIR`"


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What each column of a table is for. A column that is neither a number nor a category only travels along.

    >>> table = Table(("host", "bytes", "kind"), ("bytes",), label_column="kind", benign=("ok",), attacks=("scan",))
    >>> [table.family_of(label) for label in ("ok", "scan", "worm", "")]
    ['benign', 'scan', 'worm', None]
    """

    columns: tuple[str, ...]
    numbers: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    """The numbers and categories that had empty cells in training."""
    label_column: str = ""
    benign: tuple[str, ...] = ()
    attacks: tuple[str, ...] = ()
    """The other labels that training saw. Both lists are spelled by `plain_label`."""

    def __post_init__(self) -> None:
        if not 0 < len(set(self.columns)) == len(self.columns) <= MAX_COLUMNS or not all(self.columns):
            raise ValueError(f"a table has from 1 to {MAX_COLUMNS} columns, each with a name of its own")
        if not {*self.features, self.label_column or self.columns[0]} <= {*self.columns}:
            raise ValueError("a feature or the label is not among the table's columns")

    @classmethod
    def from_json(cls, description: Any) -> "Table":
        """Raises `ValueError`."""
        return msgspec.convert(description, cls)

    @property
    def features(self) -> tuple[str, ...]:
        return self.numbers + self.categories

    @property
    def schema(self) -> "TableSchema":
        """The same object for equal tables, since schemas are compared by identity."""
        return _SCHEMAS.get(self) or _SCHEMAS.setdefault(self, _schema_of(self))

    def family_of(self, label: str) -> str | None:
        """A new label is a new attack, unless it comes from another scheme: 0 among names, or "normal" among codes."""
        label = plain_label(label)
        if label in self.benign:
            return BENIGN
        if label in BLANKS or label == self.label_column.lower():
            return None
        if label in self.attacks:
            return "attack" if label == BENIGN or self.attacks in (("1",), ("true",)) else label
        same_scheme = any(label.isdecimal() == known.isdecimal() for known in self.attacks)
        return label if same_scheme and label not in (*BENIGN_WORDS, "0", "false") else None


@dataclass(frozen=True, eq=False, kw_only=True)
class TableSchema(Schema):
    table: Table

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or an unpickled schema must be the original."""
        return getattr, (self.table, "schema")


_SCHEMAS = WeakValueDictionary[Table, TableSchema]()


def plain_label(label: object) -> str:
    """One spelling for labels that mean the same, such as 0 and 0.0, or NORMAL and normal with a full stop."""
    written = unicodedata.normalize("NFKC", label.decode(errors="replace") if isinstance(label, bytes) else str(label))
    text = "".join(filter(str.isprintable, written)).strip().removesuffix(".").lower()
    return text.removesuffix(".0") if text.lstrip("-").replace(".", "", 1).isdecimal() else text


def untyped(columns: Sequence[str]) -> TableSchema:
    """The schema of a table that no model has described: each cell is carried as it is written."""
    return Table(tuple(columns)).schema


def _schema_of(table: Table) -> TableSchema:
    kinds = dict.fromkeys(table.numbers, Kind.NUMBER) | dict.fromkeys(table.categories, Kind.CATEGORY)
    fields = tuple(
        Field(name, kinds.get(name, Kind.LABEL), False, name in kinds, math.inf, lenient=True) for name in table.columns
    )
    return TableSchema(
        TABLE,
        fields,
        table.family_of,
        training_advice=f"train a model for it with {TRAIN_ON_A_TABLE}",
        label_field=table.label_column,
        fewest_features=math.ceil(len({*table.features} - {*table.gaps}) / 2),
        table=table,
    )
