"""Parquet as lines of tab-separated text, so that it is read, resumed and sent like any other table."""

import glob
from collections.abc import Iterator
from contextlib import ExitStack

from producers.errors import InputError
from producers.inputs.columnar import Content

PARQUET = b"PAR1"

_CELLS_AT_ONCE = 200_000
_SOURCE = "read_parquet(?, hive_partitioning = false)"
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def parquet_blocks(content: Content) -> Iterator[bytes]:
    """A header, and then a line for each row."""
    import duckdb

    with ExitStack() as stack:
        source = stack.enter_context(content.on_disk())  # Parquet is read from its end
        try:
            database = stack.enter_context(duckdb.connect(config={**_OFFLINE, "threads": 1}))
            database.execute("SET enable_progress_bar = false")
            path = [glob.escape(str(source.resolve()))]
            columns = database.execute(f"DESCRIBE SELECT * FROM {_SOURCE}", path).fetchall()
            cells = ", ".join(_cell(place, kind) for place, (_, kind, *_) in enumerate(columns, 1))
            database.execute(f"SELECT encode(concat_ws(chr(9), {cells}) || chr(10)) FROM {_SOURCE}", path)
            header = "\t".join(_quoted(name) for name, *_ in columns).encode() + b"\n"
            while (rows := database.fetchmany(max(1, _CELLS_AT_ONCE // len(columns)))) or header:
                yield b"".join([header, *(line for (line,) in rows)])
                header = b""
        except duckdb.Error as error:
            raise InputError(f"cannot read {content.name} as Parquet: {str(error).splitlines()[0]}") from None


def _cell(place: int, kind: str) -> str:
    """SQL for the text of a column, which is named by its place so that its name is never part of a query."""
    text = f"CAST(#{place} AS VARCHAR)"
    if kind in ("FLOAT", "DOUBLE"):
        text = f"CASE WHEN isfinite(#{place}) THEN {text} END"
    elif not kind.endswith(("INT", "INTEGER")):
        flat = rf"regexp_replace({text}, '[\t\r\n]', ' ', 'g')"
        text = f"""CASE WHEN contains({text}, '"') THEN '"' || replace({flat}, '"', '""') || '"' ELSE {flat} END"""
    return f"coalesce({text}, '')"


def _quoted(name: str) -> str:
    return '"{}"'.format(" ".join(name.splitlines()).replace('"', '""'))
