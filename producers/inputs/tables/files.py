"""Reading files as a user's own table, with or without a model that says what its columns are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from producers.core.schema import TABLE, Schema
from producers.core.schemas.table import TRAIN_ON_A_TABLE, TableSchema, untyped
from producers.errors import InputError, UnknownFormatError, listing
from producers.inputs.decoding import Decoding, Format
from producers.inputs.tables.header import Header, find_header, other_format
from producers.records.chunk import Chunk, Layout


@dataclass(frozen=True)
class Tables:
    """Any table, its columns matched by name to `schema`. With none, each file's cells are carried as they are."""

    schema: Schema | None = None
    name: str = TABLE

    def recognise(self, head: Sequence[bytes]) -> Decoding | None:
        if not (header := _header(head, "train a model for it with `detector train FILE --model DIR`")):
            return None
        schema = self.schema or untyped(header.names)
        if not header.named and len(header.names) > len(schema.fields):
            raise UnknownFormatError(_other_table(schema))
        return Decoding(header.lines, partial(Chunk.of_lines, layout_of(schema, header.delimiter, header.names)))


@dataclass
class LabelledTables:
    """The tables of one training. All are read into the columns of the first that has the label column."""

    label_column: str
    name: str = TABLE
    schema: Schema | None = None
    partial_columns: set[str] = field(default_factory=set)
    """The columns that some table lacks."""

    def recognise(self, head: Sequence[bytes]) -> Decoding | None:
        if not (header := _header(head, "train on it without --label-column")):
            return None
        column_named(header.names, self.label_column, "label column", UnknownFormatError)
        self.schema = schema = self.schema or untyped(header.names)
        layout = layout_of(schema, header.delimiter, header.names)
        lacking = {*schema.index} - {*layout.columns}
        if len(lacking) > len(schema.fields) / 2:
            raise InputError(f"it is another kind of table than the first, having no {listing(sorted(lacking))}")
        self.partial_columns |= lacking if header.delimiter else set()
        return Decoding(header.lines, partial(Chunk.of_lines, layout))


def format_for(schema: Schema | None, chosen: str | None) -> str | Format | None:
    """What a `Reader` should read files as, for a model of this schema and the format that the user chose."""
    return Tables(schema) if isinstance(schema, TableSchema) and chosen in (None, TABLE) else chosen


def column_named(columns: Sequence[str], name: str, role: str, error: type[InputError] = InputError) -> str:
    """The column that a user means, whatever their case and spacing. Raises `error` with those that there are."""
    if found := untyped(columns).name_of(name.strip()) or untyped(columns).name_of(f"column{name}"):
        return found
    ends = columns if len(columns) <= 100 else (*columns[:50], "...", *columns[-50:])
    hint = " (repeat the option for several)" * ("," in name)
    raise error(f"the {role} {name!r}{hint} is not among the columns: {', '.join(ends)}")


def match_columns(schema: Schema, names: Sequence[str]) -> tuple[str | None, ...]:
    """The field for each column, or None. A column spelled exactly as a field comes before one that resembles it."""
    taken = {*names} & {*schema.index}
    fields = []
    for name in names:
        found = schema.name_of(name)
        fields.append(found if found == name or found not in taken else None)
        taken.add(found or name)
    return tuple(fields)


@lru_cache(maxsize=64)
def layout_of(schema: Schema, delimiter: str | None, names: tuple[str, ...]) -> Layout:
    """How to read these columns as the schema's. Raises `InputError` if one that the model needs is not there."""
    columns = match_columns(schema, names)
    missing = [each.name for each in schema.fields if each.feature and each.name not in columns]
    if delimiter is None and isinstance(schema, TableSchema):  # JSON leaves out the key of an empty cell
        missing = [name for name in missing if name not in schema.table.gaps]
    if len(missing) > len(schema.features) / 2:
        raise UnknownFormatError(_other_table(schema))
    if missing:
        raise InputError(
            f"it has no column for {listing(missing)}, which the model learned from; "
            f"add it, or train again with --ignore {missing[0]!r}"
        )
    return Layout(schema, delimiter, columns)


def _header(head: Sequence[bytes], advice: str) -> Header | None:
    if other := other_format(head):
        raise UnknownFormatError(f"it is {other}, not a plain table; {advice}")
    return find_header(head)


def _other_table(schema: Schema) -> str:
    learned = listing([schema.fields[index].name for index in schema.features])
    return (
        f"its columns are not those that the model learned from ({learned}); "
        f"train a model for it with `detector train FILE --model DIR` or, if it is a table, {TRAIN_ON_A_TABLE}"
    )
