"""Finding verdicts in a run's output folder, live and rotated files alike."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Any

import duckdb

from detector.models.decision import VERDICTS
from detector.outputs.columns import connect, key_of, sample_lines, select_columns, session_keys
from detector.outputs.listing import verdict_files
from producers.errors import InputError

Network = IPv4Network | IPv6Network

_ROWS_AT_ONCE = 2048
_TIME_IN_LINE = """try_cast(regexp_extract(line, '"time": ?"([^"]*)', 1) AS TIMESTAMP)"""


@dataclass(frozen=True)
class Query:
    """A verdict must meet every field that is given, by any one of the field's values."""

    networks: tuple[Network, ...] = ()
    """Holding either end of the session."""
    ports: tuple[int, ...] = ()
    """At either end."""
    verdicts: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    """The first moment that is left out."""


def search(out: Path, query: Query) -> Iterator[str]:
    """The matching verdicts as they were written, oldest first. Raises `InputError` if `out` cannot be read."""
    with reading(out, query) as rows:
        result = rows("SELECT line FROM matches ORDER BY time")
        while lines := result.fetchmany(_ROWS_AT_ONCE):
            yield from (line for (line,) in lines)


def why_none(out: Path, query: Query) -> str:
    """The end of a sentence, if the folder's verdicts lack what the query asks about."""
    with reading(out, Query()) as matches:
        counts = "SELECT count(*), count(source_ip), count(destination_port), count(time)"
        ((rows, addresses, ports, times),) = matches(counts + " FROM (FROM matches LIMIT 1000)").fetchall()
    if rows and ((query.networks and not addresses) or (query.ports and not ports)):
        return "; these are slim, or their sessions have no such field"
    return "; these have no times" if rows and (query.since or query.until) and not times else ""


@contextmanager
def reading(out: Path, query: Query) -> Iterator["Matches"]:
    try:
        with verdict_files(out, query.verdicts or VERDICTS) as files, connect() as database:
            yield Matches(database, files, query)
    except duckdb.Error as error:
        raise InputError(f"cannot search {out}: {str(error).splitlines()[0]}") from error


class Matches:
    """Runs SQL in which `matches` is the verdicts that meet a query. Every value is bound, never written into SQL."""

    def __init__(self, database: duckdb.DuckDBPyConnection, files: dict[str, list[Path]], query: Query) -> None:
        self.database = database
        self._values: dict[str, Any] = {}
        conditions = self._conditions(query)
        archived = self._holding_matches(files.get("parquet", []), conditions)
        samples = (
            line
            for form, paths in files.items()
            if form != "parquet"
            for path in paths
            for line in sample_lines(path, compressed=form != "uncompressed")
        )
        lines = [self._lines(form, paths) for form, paths in files.items() if form != "parquet"]
        likely = " UNION ALL ".join(lines or ["SELECT NULL::VARCHAR AS line"])
        # CASE, so that a half-written line is never parsed, in whatever order the filters run.
        whole = f"SELECT CASE WHEN json_valid(line) THEN line END AS line FROM ({likely}) WHERE {self._hints(query)}"
        rows, self._values["paths"] = select_columns(whole, session_keys(samples))
        if archived:
            rows += f" UNION ALL FROM read_parquet({self._bind(_literal(archived))}, hive_partitioning = false)"
        self._sql = f"WITH matches AS (FROM ({rows}) WHERE verdict IS NOT NULL AND {conditions}) "

    def __call__(self, sql: str, before: str = "", **values: Any) -> duckdb.DuckDBPyConnection:
        return self.database.execute(before + self._sql + sql, self._values | values)

    def _bind(self, value: object) -> str:
        self._values[name := f"value{len(self._values)}"] = value
        return f"${name}"

    def _holding_matches(self, archived: list[Path], conditions: str) -> list[Path]:
        """A first pass over the small columns spares expanding the verdicts of every file that holds no match."""
        if not archived or not self._values:
            return archived
        files = "read_parquet($files, filename = true, hive_partitioning = false)"
        sql = f"SELECT DISTINCT filename FROM {files} WHERE {conditions}"
        found = self.database.execute(sql, self._values | {"files": _literal(archived)}).fetchall()
        return sorted(Path(name) for (name,) in found)

    def _lines(self, compression: str, paths: list[Path]) -> str:
        """The CSV reader splits lines without parsing them, which is twice as fast as the JSON reader."""
        return f"""FROM read_csv({self._bind(_literal(paths))}, columns = {{'line': 'VARCHAR'}}, delim = e'\\x01',
            quote = '', escape = '', new_line = '\\n', header = false, auto_detect = false, ignore_errors = true,
            strict_mode = false, max_line_size = 4194304, hive_partitioning = false,
            compression = {self._bind(compression)})"""

    def _conditions(self, query: Query) -> str:
        networks = [
            f"{side}_ip BETWEEN {self._bind(key_of(network[0]))} AND {self._bind(key_of(network[-1]))}"
            for network in query.networks
            for side in ("source", "destination")
        ]
        ports = [f"{self._bind(port)} IN (source_port, destination_port)" for port in query.ports]
        return _all_of(networks, ports, *self._times(query, "time"))

    def _hints(self, query: Query) -> str:
        """Tests of a line's text that every match passes, so that few lines need parsing."""
        networks = [f"regexp_matches(line, {self._bind(_text_of(network))})" for network in query.networks]
        ports = [f"contains(line, {self._bind(str(port))})" for port in query.ports]
        return _all_of(networks, ports, *self._times(query, _TIME_IN_LINE))

    def _times(self, query: Query, time: str) -> list[list[str]]:
        bounds = ((">=", query.since), ("<", query.until))
        return [[f"{time} {sign} {self._bind(at.astimezone(UTC).replace(tzinfo=None))}"] for sign, at in bounds if at]


def _literal(paths: list[Path]) -> list[str]:
    """DuckDB takes every path for a pattern."""
    return [glob.escape(str(path)) for path in paths]


def _all_of(*alternatives: list[str]) -> str:
    return " AND ".join(f"({' OR '.join(each)})" for each in alternatives if each) or "true"


def _text_of(network: Network) -> str:
    r"""A pattern found in every way of writing an address of the network.

    >>> _text_of(IPv4Network("10.1.16.0/23")), _text_of(IPv6Network("2001:db8::/32"))
    ('10\\.1\\.(16|17)', '(?i)2001:0*db8')
    """
    if network.version == 4:
        whole = network.prefixlen // 8
        first, last = network[0].packed, network[-1].packed
        octets = list(map(str, first[:whole]))
        if network.prefixlen % 8:
            octets.append(f"({'|'.join(map(str, range(first[whole], last[whole] + 1)))})")
        return r"\.".join(octets) + r"\." * (len(octets) == 1)
    groups = [group.lstrip("0") for group in network[0].exploded.split(":")[: min(2, network.prefixlen // 16)]]
    return "(?i)" + ":0*".join(filter(None, groups))
