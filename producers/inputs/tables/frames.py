"""From a data frame to a batch, a column at a time. It needs neither pandas nor polars to be installed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from producers.arrays import Array, Floats, Ints
from producers.core.batch import Batch
from producers.core.places import Origin, Places
from producers.core.schema import Field, Schema
from producers.errors import InputError
from producers.inputs.tables.header import distinct_names
from producers.records.parse import convert_cells
from producers.records.tidy import plain_cell
from producers.text.write import phrases

Columns = dict[str, Array]

_NUMERIC = frozenset((int, float, np.int64, np.float64, np.float32, type(None)))
_ORIGIN = Origin("python", "python")


def columns_of(data: Any) -> Columns:
    """The columns of a pandas or polars DataFrame, a matrix, a dict of columns, one dict or many.

    >>> columns_of([{"port": 80}, {"port": 22, "service": "ssh"}])
    {'port': array([80., 22.]), 'service': array([None, 'ssh'], dtype=object)}
    """
    if hasattr(data, "iloc") and data.ndim == 1:  # one row of a DataFrame
        data = data.to_dict()
    if hasattr(data, "columns"):
        pairs = list(data.items() if hasattr(data, "items") else ((name, data[name]) for name in data.columns))
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        pairs = list(enumerate(data.T))
    elif isinstance(data, Mapping):
        one_row = not all(isinstance(values, list | tuple) or getattr(values, "ndim", 0) for values in data.values())
        pairs = [(name, [values] if one_row else values) for name, values in data.items()]
    else:
        rows = list(data) if hasattr(data, "__iter__") else [data]
        if not all(isinstance(row, Mapping) for row in rows):
            raise InputError(f"give a path, a DataFrame or dicts, not this {type(data).__name__}")
        names = dict.fromkeys(name for row in rows for name in row)
        pairs = [(name, [row.get(name) for row in rows]) for name in names]
    arrays = [_array(values) for _, values in pairs]
    if len({len(array) for array in arrays}) > 1:
        raise InputError("the columns are not all of the same length")
    return dict(zip(distinct_names(name for name, _ in pairs), arrays, strict=True))


def batch_of_columns(schema: Schema, columns: Columns) -> Batch:
    """A session for each row, from columns named as the schema's fields. Raises `InputError` for an invalid row."""
    count = len(next(iter(columns.values()), ()))
    spans = np.zeros((count, len(schema.fields), 2), np.int32)
    numbers = np.full((len(schema.number_slot), count), np.nan)
    words: list[bytes] = []
    worded: dict[int, Ints] = {}
    for name, values in columns.items():
        field = schema.field(name)
        if name in schema.number_slot:
            numbers[schema.number_slot[name]] = _numbers(field, values)
        else:
            cells, codes = distinct_cells(field, values)
            if field.required and "" in cells:
                raise _invalid(field, values, codes == cells.index(""))
            worded[schema.index[name]] = codes + len(words)
            words += (orjson.dumps(cell)[1:-1] for cell in cells)
    text, ends = phrases(words)
    for index, codes in worded.items():
        spans[:, index, 0], spans[:, index, 1] = ends[codes], ends[codes + 1]
    return Batch(schema, text, spans, numbers, Places.consecutive(_ORIGIN, 1, count))


def distinct_cells(field: Field, values: Array) -> tuple[list[str], Ints]:
    """A column's distinct values as a file would hold them, and each row's index among them."""
    if values.dtype.kind in "biuf":
        distinct, codes = np.unique(values, return_inverse=True)
        return [_cell(field, value) for value in distinct.tolist()], codes
    listed = values.tolist()
    try:
        index = {value: code for code, value in enumerate(dict.fromkeys(listed))}
    except TypeError:  # a cell holds a list or a dict
        return distinct_cells(field, np.array([str(value) for value in listed], object))
    return [_cell(field, value) for value in index], np.fromiter(map(index.__getitem__, listed), np.int64, len(listed))


def _array(values: Any) -> Array:
    array = np.fromiter(values, object, len(values)) if isinstance(values, list | tuple) else np.asarray(values)
    if array.dtype == object and _NUMERIC.issuperset(map(type, array)):
        return array.astype(np.float64)
    return array.astype(str) if array.dtype.kind == "M" else array


def _cell(field: Field, value: Any) -> str:
    if isinstance(value, float | np.floating):
        is_whole = value.is_integer() and abs(float(value)) < 2**53
        value = None if np.isnan(value) else int(value) if is_whole else value
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    text = "" if value is None else str(value).encode(errors="replace").decode()
    cell = plain_cell(field, text)
    return "" if cell in ("-", "<NA>", "NaT") else cell


def _numbers(field: Field, values: Array) -> Floats:
    if values.dtype.kind in "biuf":
        numbers: Floats = values.astype(np.float64, copy=False)
        if field.lenient:
            return np.where(np.isinf(numbers), np.nan, numbers)
        invalid: Array = (numbers < 0) | (numbers > field.maximum) | (np.isnan(numbers) & field.required)
    else:
        cells, codes = distinct_cells(field, values)
        numbers, invalid = (each[codes] for each in read_numbers(field, cells))
    if invalid.any():
        raise _invalid(field, values, invalid)
    return numbers


def read_numbers(field: Field, cells: list[str]) -> tuple[Floats, Array]:
    """The value of each plain cell of a numeric field, and whether it is invalid."""
    text, ends = phrases(cell.encode() for cell in cells)
    spans = np.column_stack([ends[:-1], ends[1:]]).astype(np.int32).reshape(-1, 1, 2)
    numbers, faults = convert_cells(Schema(field.name, (field,), lambda _: None), text, spans)
    return numbers[0], faults >= 0


def _invalid(field: Field, values: Array, invalid: Array) -> InputError:
    row = int(invalid.argmax())
    return InputError(f"row {row}, counting from 0: {field.why_invalid(_cell(field, values[row]))}")
