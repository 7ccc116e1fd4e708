"""From whatever a Python program holds (paths, a data frame or dicts) to batches of sessions."""

from collections.abc import Iterator
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

from producers.core.batch import Batch
from producers.core.schema import Kind, Schema
from producers.core.schemas import closest_schema
from producers.core.schemas.table import TableSchema
from producers.errors import InputError, listing
from producers.inputs.datasets import KDD_FILES, KYOTO_FILES
from producers.inputs.tables.files import format_for, layout_of, match_columns
from producers.inputs.tables.frames import Columns, batch_of_columns, columns_of
from producers.reader import Reader
from producers.site.settings import SiteSettings


def paths_in(data: Any) -> list[Path]:
    """The files that `data` names, if it is a path or a list of them."""
    listed = data if isinstance(data, list | tuple) else [data]
    return [Path(each).expanduser() for each in listed] if all(isinstance(x, str | PathLike) for x in listed) else []


def batches_in(data: Any, schema: Schema | None = None, labels: bool = True) -> Iterator[Batch]:
    """Sessions for a model of `schema` or, with none, of whichever dataset the data turns out to be."""
    if paths := paths_in(data):
        site = SiteSettings(detect=schema is not None)  # findings raise scores, but training has no use for them
        with closing(Reader(paths, format_for(schema, None), site=site)) as reader:
            yield from reader.batches()
        if reader.failures:
            raise reader.failures[0]
    elif columns := columns_of(data):
        if isinstance(schema, TableSchema):
            fields = _table_fields(schema, tuple(columns), keys_may_lack=not hasattr(data, "columns"))
        else:
            schema, fields = _dataset_fields(columns, schema)
        unused = () if labels else (Kind.TEXT, Kind.LABEL)
        named = zip(fields, columns.values(), strict=True)
        yield batch_of_columns(
            schema, {name: each for name, each in named if name and schema.field(name).kind not in unused}
        )


def _table_fields(schema: Schema, names: tuple[str, ...], keys_may_lack: bool) -> tuple[str | None, ...]:
    try:
        return layout_of(schema, None if keys_may_lack else ",", names).columns
    except InputError as error:
        raise InputError(f"the data does not fit the model: {error}") from None


def _dataset_fields(columns: Columns, expected: Schema | None) -> tuple[Schema, tuple[str | None, ...]]:
    """Kyoto's and KDD's files have no header, so columns that are only numbered are told by how many they are."""
    names = tuple(columns)
    if all(name.isdecimal() for name in names):
        for dataset in (KYOTO_FILES, KDD_FILES):
            if bare := next((each for each in dataset.bare_columns if len(each) == len(names)), None):
                return dataset.schema, bare
    if not (schema := closest_schema(names) or expected):
        raise InputError(
            f"the columns ({listing(names)}) are not Kyoto's or KDD's. For a table of your own, give label_column= and "
            "benign=. For a sensor's log, give its path"
        )
    if missing := schema.missing_from(names):
        raise InputError(f"the data has no column for {listing(missing)}, which {schema.name} sessions need")
    return schema, match_columns(schema, names)
