"""From a user's own labelled table to sessions to train on, with a schema worked out from the table."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from detector.training.columns import ANY_CELL, Role, role_of, survey_of, surveyed_rows
from detector.training.giveaways import splits_the_classes, why_a_giveaway
from detector.training.sample import sample_sessions
from detector.training.table_labels import Labels
from producers.core.batch import Batch
from producers.core.schema import Kind, Schema
from producers.core.schemas.table import MAX_COLUMNS, Table
from producers.errors import InputError, listing
from producers.inputs.tables.files import LabelledTables, column_named
from producers.inputs.tables.frames import Columns, batch_of_columns, distinct_cells
from producers.reader import Reader
from producers.records.chunk import Chunk, Layout
from producers.records.parse import parse

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 2000
_SECOND_COPY = re.compile(r"([._]\d|_duplicated_\d)$")
"""How we, pandas, DuckDB and polars number a repeated name."""


@dataclass(frozen=True)
class TableChoices:
    """What the user says of a table. Names and labels match whatever their case and spacing."""

    label_column: str
    benign: Sequence[object]
    """The labels of ordinary traffic. Every other label is an attack."""
    ignore: Sequence[str] = ()
    use: Sequence[str] = ()
    """Columns to learn from although they look like an id, a time or a giveaway."""


def read_tables(paths: Iterable[Path], choices: TableChoices, limit: int | None = None, seed: int = 0) -> Batch:
    """The labelled sessions of CSV, Parquet or JSON-lines files, or a sample of `limit`."""
    tables = LabelledTables(choices.label_column)
    with closing(Reader(paths, tables)) as reader:
        cells = sample_sessions(reader.batches(), limit, seed, labelled=False)
    if reader.failures:
        raise InputError("not every table could be read, so no model was trained")
    column = column_named(tuple(cells.schema.index), choices.label_column, "label column")
    _, firsts, codes = np.unique(cells.hashes(column), return_index=True, return_inverse=True)
    labels = Labels.of(column, [cells.cell(row, column) for row in firsts], codes, choices.benign)
    survey = survey_of(cells, surveyed_rows(labels.is_benign, labels.is_attack))
    table, left_out = _describe(survey, labels, choices, tables.partial_columns)
    batches = _typed(cells, table.schema)
    del cells  # so that they are freed once they have been read again
    return _screened(table, left_out, choices, batches, limit, seed)


def _typed(cells: Batch, schema: Schema) -> Iterator[Batch]:
    """The rows as scoring will parse them, with no text but that of their categories and label."""
    worded = [field.kind == Kind.CATEGORY or field.name == schema.label_field for field in schema.fields]
    for first in range(0, len(cells), _ROWS_AT_ONCE):
        part = cells.take(slice(first, first + _ROWS_AT_ONCE))
        batch = parse(Chunk.of_records(Layout(schema), part.json_lines(), part.places))
        batch.spans[:, np.logical_not(worded)] = 0
        yield batch


def read_columns(columns: Columns, choices: TableChoices, limit: int | None = None, seed: int = 0) -> Batch:
    """The same for a data frame's columns."""
    if not 0 < len(columns) <= MAX_COLUMNS or not len(next(iter(columns.values()))):
        raise InputError(f"a table needs some rows and up to {MAX_COLUMNS:,} columns")
    column = column_named(tuple(columns), choices.label_column, "label column")
    labels = Labels.of(column, *distinct_cells(ANY_CELL, columns[column]), choices.benign)
    survey = survey_of(columns, surveyed_rows(labels.is_benign, labels.is_attack))
    table, left_out = _describe(survey, labels, choices, ())
    needed = {name: columns[name] for name in (*table.features, column)}
    return _screened(table, left_out, choices, [batch_of_columns(table.schema, needed)], limit, seed)


def _describe(
    survey: dict[str, list[str]], labels: Labels, choices: TableChoices, partial: Collection[str]
) -> tuple[Table, dict[str, str]]:
    """The table as a sample of its cells shows it, and why each column that it leaves out is left out."""
    names = tuple(survey)
    unwanted = {labels.column, *(column_named(names, name, "ignored column") for name in choices.ignore)}
    used = {column_named(names, name, "used column") for name in choices.use}
    roles = {name: role_of(name, cells, insist=name in used) for name, cells in survey.items() if name not in unwanted}
    left_out = {name: role.value for name, role in roles.items() if role not in (Role.NUMBER, Role.CATEGORY)}
    for name in (name for name in roles if roles[name] is Role.ROW_NUMBER):
        _warn_of_giveaway(name, "its name says that it numbers the rows")
    left_out |= {name: "not in every table" for name in roles if name in partial}
    numbers, categories = (
        tuple(name for name in roles if roles[name] is role and name not in left_out)
        for role in (Role.NUMBER, Role.CATEGORY)
    )
    gaps = numbers + categories
    return Table(names, numbers, categories, gaps, labels.column, labels.benign, labels.attacks), left_out


def _warn_of_giveaway(name: str, why: str) -> None:
    log.warning("%s may give the label away and is left out: %s. To learn from it, add --use %r", name, why, name)


def _screened(
    table: Table,
    left_out: dict[str, str],
    choices: TableChoices,
    batches: Iterable[Batch],
    limit: int | None,
    seed: int,
) -> Batch:
    """The labelled sessions, under a schema without the columns that say nothing or give the label away."""
    sessions = sample_sessions(batches, limit, seed)
    used = {table.schema.name_of(name) for name in choices.use}
    for name in table.features if 0 < sessions.labels.mean() < 1 else ():
        if name in used:
            continue
        if why := _why_idle(sessions, name):
            left_out[name] = why
        elif why := why_a_giveaway(sessions, name):
            left_out[name] = "a giveaway"
            _warn_of_giveaway(name, why)
        elif name in table.numbers and splits_the_classes(sessions.number(name), sessions.labels):
            log.warning("%s alone gives the label away. If real traffic would not do that, add --ignore %r", name, name)
    for why in dict.fromkeys(left_out.values()):
        log.info("left out as %s: %s", why, listing([name for name in left_out if left_out[name] == why], 20))
    numbers, categories = (
        tuple(name for name in each if name not in left_out) for each in (table.numbers, table.categories)
    )
    if not numbers + categories:
        reasons = listing([f"{name} is {why}" for name, why in left_out.items()] or ["all are ignored"])
        raise InputError(f"no column is left to learn from ({reasons}); name any that should count with --use")
    gaps = tuple(name for name in numbers + categories if not sessions.has(name).all())
    kept = msgspec.structs.replace(table, numbers=numbers, categories=categories, gaps=gaps)
    slots = [sessions.schema.number_slot[name] for name in numbers]
    return replace(sessions, schema=kept.schema, numbers=sessions.numbers[slots])


def _why_idle(sessions: Batch, name: str) -> str | None:
    read: Callable[[str], np.ndarray] = sessions.number if name in sessions.schema.number_slot else sessions.hashes
    values, original = read(name).view(np.uint64), _SECOND_COPY.sub("", name)
    if (values == values[0]).all():
        return "constant"
    alike = original != name and original in sessions.schema.number_slot and name in sessions.schema.number_slot
    return "a repeated column" if alike and np.array_equal(values, read(original).view(np.uint64)) else None
