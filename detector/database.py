"""The hub's SQLite files: durable on commit, shared between threads, and marked with a format version."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from producers.core.durable import check_format
from producers.errors import DetectorError

_SETTINGS_TABLE = "CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);"


class StorageError(DetectorError):
    """The database cannot be read or written. What was committed before is intact."""


class Database:
    def __init__(self, path: Path, migrations: Sequence[str]) -> None:
        """The format version is the number of `migrations`, each a script that is never edited once released."""
        self.path = path
        self._lock = threading.RLock()
        with self._reporting():
            self._connection = sqlite3.connect(path, timeout=30, check_same_thread=False, isolation_level=None)
            self._connection.row_factory = sqlite3.Row
            if version := self._connection.execute("PRAGMA user_version").fetchone()[0]:
                check_format(version, len(migrations), path)
            self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            for number, script in enumerate(migrations[version:], version + 1):
                tables = _SETTINGS_TABLE + script if number == 1 else script
                self._connection.executescript(f"BEGIN; {tables}; PRAGMA user_version = {number}; COMMIT")

    def query(self, statement: str, *values: Any) -> list[sqlite3.Row]:
        """Run any one statement. Outside a `transaction`, a change is on disk when this returns."""
        with self._lock, self._reporting():
            return self._connection.execute(statement, values).fetchall()

    def value(self, statement: str, *values: Any) -> Any:
        rows = self.query(statement, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of it reaches the disk or none does. An inner transaction is part of the outer one."""
        with self._lock, self._reporting():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def setting(self, name: str, default: Any = None) -> Any:
        stored = self.value("SELECT value FROM settings WHERE name = ?", name)
        return default if stored is None else orjson.loads(stored)

    def set(self, name: str, value: Any) -> None:
        self.query("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, orjson.dumps(value))

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise StorageError(f"cannot use {self.path}: {error}") from error
