"""From a user's own labelled table to sessions to train on, with a schema worked out from the table."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from detector.training.columns import SURVEYED_ROWS, Role, role_of
from detector.training.giveaways import splits_the_classes, why_a_giveaway
from detector.training.sample import sample_sessions
from producers.core.batch import Batch
from producers.core.schema import Kind, detail
from producers.core.schemas.table import BENIGN_WORDS, BLANKS, MAX_COLUMNS, Table, plain_label
from producers.errors import InputError, listing
from producers.inputs.tables.files import LabelledTables, column_named
from producers.inputs.tables.frames import Columns, batch_of_columns, distinct_cells
from producers.reader import Reader
from producers.records.chunk import Chunk, Layout
from producers.records.parse import parse

log = logging.getLogger(__name__)

MAX_LABELS = 200

_ROWS_AT_ONCE = 10_000
_ANY_CELL = detail("cell", Kind.LABEL)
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
    names, rows = tuple(cells.schema.index), _surveyed(len(cells))
    labels, codes = cells.distinct(column_named(names, choices.label_column, "label column"))
    survey = {name: [cells.cell(row, name) for row in rows] for name in names}
    table, left_out = _describe(survey, _count(labels, codes), choices, tables.partial_columns)

    def typed(first: int) -> Batch:
        part = cells.take(slice(first, first + _ROWS_AT_ONCE))
        return parse(Chunk.of_records(Layout(table.schema), part.json_lines(), part.places))

    return _screened(table, left_out, choices, map(typed, range(0, len(cells), _ROWS_AT_ONCE)), limit, seed)


def read_columns(columns: Columns, choices: TableChoices, limit: int | None = None, seed: int = 0) -> Batch:
    """The same for a data frame's columns."""
    if not 0 < len(columns) <= MAX_COLUMNS or not len(next(iter(columns.values()))):
        raise InputError(f"a table needs some rows and up to {MAX_COLUMNS:,} columns")
    label = column_named(tuple(columns), choices.label_column, "label column")
    labels = _count(*distinct_cells(_ANY_CELL, columns[label]))
    table, left_out = _describe(survey_of(columns), labels, choices, ())
    needed = {name: columns[name] for name in (*table.features, label)}
    return _screened(table, left_out, choices, [batch_of_columns(table.schema, needed)], limit, seed)


def survey_of(columns: Columns) -> dict[str, list[str]]:
    """A sample of each column's cells, as text."""
    sampled = {name: distinct_cells(_ANY_CELL, values[_surveyed(len(values))]) for name, values in columns.items()}
    return {name: [cells[code] for code in codes] for name, (cells, codes) in sampled.items()}


def _surveyed(count: int) -> list[int]:
    return sorted(np.random.default_rng(0).choice(count, min(count, SURVEYED_ROWS), replace=False).tolist())


def _count(labels: list[str], codes: np.ndarray) -> Counter[str]:
    counts = Counter[str]()
    for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
        counts[plain_label(label)] += count
    return counts


def _describe(
    survey: dict[str, list[str]], labels: Counter[str], choices: TableChoices, partial: Collection[str]
) -> tuple[Table, dict[str, str]]:
    """The table as a sample of its cells shows it, and why each column that it leaves out is left out."""
    names = tuple(survey)
    label_column = column_named(names, choices.label_column, "label column")
    ignored = {column_named(names, name, "ignored column") for name in choices.ignore}
    used = {column_named(names, name, "used column") for name in choices.use}
    benign, attacks = _classes(label_column, labels, choices.benign)
    roles = {
        name: role_of(name, cells, insist=name in used)
        for name, cells in survey.items()
        if name not in (label_column, *ignored)
    }
    left_out = {name: role.value for name, role in roles.items() if role not in (Role.NUMBER, Role.CATEGORY)}
    left_out |= {name: "not in every table" for name in roles if name in partial}
    numbers, categories = (
        tuple(name for name in roles if roles[name] is role and name not in left_out)
        for role in (Role.NUMBER, Role.CATEGORY)
    )
    return Table(names, numbers, categories, numbers + categories, label_column, benign, attacks), left_out


def _classes(column: str, labels: Counter[str], given: Sequence[object]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The benign labels and the others."""
    benign = tuple(dict.fromkeys(map(plain_label, given)))
    held = listing([f"{label or '(empty)':.40} ({count:,} rows)" for label, count in labels.most_common()], 20)
    attacks = tuple(sorted({*labels} - {*benign} - BLANKS - {column.lower()}))
    if len(labels) > MAX_LABELS:
        raise InputError(f"{column} has {len(labels):,} different values, so it is not a label column; it holds {held}")
    if not benign:
        raise InputError(f"say with --benign which label means benign; {column} holds {held}")
    if "" in benign:
        raise InputError(f"an empty label means that a row has none, so it cannot mean benign; {column} holds {held}")
    if absent := [label for label in benign if label not in labels]:
        raise InputError(f"no row has the benign label {absent[0]!r}; {column} holds {held}")
    if not attacks:
        raise InputError(f"training needs attacks too, but {column} holds only {held}")
    log.info("%s holds %s", column, held)
    for label in attacks:
        if re.search("|".join(BENIGN_WORDS), label) and not re.search("abnormal|(non|not|un).?(benign|normal)", label):
            log.warning("the label %r counts as an attack; if it is none, add --benign %r", label, label)
    return benign, attacks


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
            log.warning(
                "%s may give the label away and is left out: %s. To learn from it, add --use %r", name, why, name
            )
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
