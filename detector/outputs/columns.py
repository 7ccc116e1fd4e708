"""The columns that DuckDB reads out of verdicts, whatever their schema, and the Parquet files that store them.

Each row has `line`, the verdict exactly as it was written, beside the few columns that searches filter on.
"""

import glob
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address, IPv6Address
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import orjson
from xopen import xopen

from producers.errors import DetectorError

_SIDES = {"source": "(source|src|orig|client)", "destination": "(destination|dest|dst|resp|server)"}
_PARTS = {"ip": "(id|ip|ipv[46])?{}(ip|h|host)?(addr|address)?", "port": "(id|l4)?{}(port|p)(number)?"}
_SPELLINGS = {f"{side}_{part}": re.compile(_PARTS[part].format(_SIDES[side])) for side in _SIDES for part in _PARTS}
"""What a session's key is for, by its letters: `source_ip_address`, `Src IP` and `IPV4_SRC_ADDR` are all one."""
_ROW_GROUP = 16384

# An address becomes 32 hexadecimal digits, with IPv4 mapped into IPv6, so that a network is a range of them.
_MACROS = r"""
CREATE MACRO ipv4_key(a) AS printf('00000000000000000000ffff%02x%02x%02x%02x',
    try_cast(split_part(a, '.', 1) AS UTINYINT), try_cast(split_part(a, '.', 2) AS UTINYINT),
    try_cast(split_part(a, '.', 3) AS UTINYINT), try_cast(split_part(a, '.', 4) AS UTINYINT));
CREATE MACRO padded(part) AS regexp_replace('000' || replace(part, ':', ':000') || ':', '0*(\w{4}):|0*:', '\1', 'g');
CREATE MACRO ipv6_key(a) AS
    rpad(padded(split_part(a, '::', 1)), 32 - length(padded(split_part(a, '::', 2)))::INT, '0')
    || padded(split_part(a, '::', 2));
CREATE MACRO address_key(a) AS CASE
    WHEN NOT contains(a, ':') THEN ipv4_key(a)
    WHEN contains(a, '.') THEN ipv4_key(split_part(a, ':', -1))
    WHEN regexp_full_match(a, '[0-9a-fA-F:]{2,39}') THEN ipv6_key(lower(a)) END;
"""


def key_of(address: IPv4Address | IPv6Address) -> str:
    """
    >>> key_of(IPv4Address("10.0.0.5"))
    '00000000000000000000ffff0a000005'
    """
    return f"{int(address) | (0xFFFF << 32 if address.version == 4 else 0):032x}"


def address_of(key: str) -> str:
    address = IPv6Address(int(key, 16))
    return str(address.ipv4_mapped or address)


@contextmanager
def connect(**settings: str | int) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database in memory that never downloads an extension."""
    with tempfile.TemporaryDirectory(prefix="detector-") as spill:
        fixed: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        with duckdb.connect(config={**fixed, "temp_directory": spill, "memory_limit": "2GB", **settings}) as database:
            database.execute("SET enable_progress_bar = false; SET parquet_metadata_cache = true;" + _MACROS)
            yield database


def role_of(key: str) -> str | None:
    """
    >>> role_of(" Destination Port"), role_of("id.orig_h"), role_of("source_bytes")
    ('destination_port', 'source_ip', None)
    """
    letters = "".join(filter(str.isalnum, key)).lower()
    return next((role for role, spelling in _SPELLINGS.items() if spelling.fullmatch(letters)), None)


def session_keys(lines: Iterable[bytes]) -> list[str]:
    keys: dict[str, object] = {}
    for line in lines:
        with suppress(ValueError, KeyError, TypeError):
            keys |= orjson.loads(line)["session"]
    return list(keys)


def sample_lines(path: Path, compressed: bool = False) -> list[bytes]:
    """A few lines from all over the file, since a new model may have brought another schema."""
    if compressed:
        with xopen(path, "rb", threads=0) as file:
            return list(islice(file, 16))
    with path.open("rb") as file:
        size, lines = path.stat().st_size, list[bytes]()
        for offset in (*range(0, size, size // 16 + 1), max(0, size - 8192)):
            file.seek(offset)
            lines += islice(file, 8)
        return lines


def select_columns(lines: str, keys: Iterable[str]) -> tuple[str, list[str]]:
    """SQL for the columns of a query's `line`s, and the value of its `$paths`. `keys` are those seen in sessions."""
    paths, cells = ["/time", "/verdict"], dict[str, str]()
    for key in dict.fromkeys((*_SPELLINGS, *keys)):
        if role := role_of(key):
            paths.append("/session/" + key.replace("~", "~0").replace("/", "~1"))
            cells[role] = cells.get(role, "") + f"cells[{len(paths)}], "
    cell = {role: f"coalesce({listed}NULL)" for role, listed in cells.items()}
    sql = f"""
        SELECT try_cast(cells[1] AS TIMESTAMP) AS time, cells[2] AS verdict,
            address_key({cell["source_ip"]}) AS source_ip, try_cast({cell["source_port"]} AS INT) AS source_port,
            address_key({cell["destination_ip"]}) AS destination_ip,
            try_cast({cell["destination_port"]} AS INT) AS destination_port, line
        FROM (SELECT line, json_extract_string(line, $paths) AS cells FROM ({lines}))"""
    return sql, paths


def write_parquet(path: Path, target: Path) -> None:
    """Raises `ValueError` unless every line is JSON and would come back byte for byte."""
    lines = "SELECT json::VARCHAR AS line FROM read_ndjson_objects($file, hive_partitioning = false)"
    sql, paths = select_columns(lines, session_keys(sample_lines(path)))
    form = f"FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 7, PARQUET_VERSION v2, ROW_GROUP_SIZE {_ROW_GROUP}"
    path, target = path.absolute(), target.absolute()
    try:
        with connect(threads=1, memory_limit="512MB") as database:
            given = {"file": glob.escape(str(path)), "paths": paths, "target": str(target)}
            database.execute(f"COPY ({sql}) TO $target ({form}, USE_TMP_FILE false)", given)
            stored = database.execute("SELECT sum(strlen(line) + 1) FROM read_parquet(?)", [glob.escape(str(target))])
            if stored.fetchall() != [(path.stat().st_size,)]:
                raise ValueError(f"{path} would not come back as it is")
    except duckdb.IOException as error:
        raise DetectorError(str(error)) from error
    except duckdb.Error as error:
        raise ValueError(str(error)) from error
