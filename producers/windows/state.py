"""The windows of one stream of flows, and how they outlast a restart.

The tables are too large to save at each commit. A file holds a snapshot of them and then a journal of the sightings
since, so a saved position is only a file's name and a length. When the journal grows long, a new file begins.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

import numpy as np

from producers.arrays import Array, Floats
from producers.core.durable import check_format, write_atomically
from producers.errors import InputError
from producers.windows.features import SIGHTING, observe
from producers.windows.tables import Tables

FORMAT = 1
JOURNAL_SESSIONS = 4_000_000

_REPLAYED_AT_ONCE = 1 << 16


class Windows:
    """In memory only."""

    def __init__(self) -> None:
        self.tables = Tables.empty()

    def observe(self, sightings: Array) -> Floats:
        """Add sessions in the order of the log, and return their features."""
        return observe(sightings, *self.tables)

    def clear(self) -> None:
        self.tables = Tables.empty()

    @property
    def position(self) -> dict[str, Any] | None:
        return None

    @contextmanager
    def keeping(self, position: dict[str, Any] | None) -> Iterator[None]:
        """Save the position within this block. After it, no earlier position can be restored."""
        yield

    def close(self) -> None:
        """Leaves what was kept."""


class DurableWindows(Windows):
    def __init__(self, folder: Path, position: dict[str, Any] | None) -> None:
        """As they were at `position`, or empty."""
        super().__init__()
        self._folder = folder
        self._journal: BinaryIO | None = None
        self._name, self._snapshot, self._journalled = "", False, 0
        if position:
            self._restore(position)

    @property
    def position(self) -> dict[str, Any]:
        return {"format": FORMAT, "file": self._name, "snapshot": self._snapshot, "journalled": self._journalled}

    def observe(self, sightings: Array) -> Floats:
        journal = self._journal if self._journal and self._journalled < JOURNAL_SESSIONS else self._begin_file()
        journal.write(sightings.tobytes())
        journal.flush()
        self._journalled += len(sightings)
        return super().observe(sightings)

    @contextmanager
    def keeping(self, position: dict[str, Any] | None) -> Iterator[None]:
        self._sync()
        yield
        if position and position["file"] == self._name:
            for path in self._folder.glob("*.windows"):
                if path.name != self._name:
                    path.unlink()

    def close(self) -> None:
        if self._journal:
            self._journal.close()

    def _sync(self) -> None:
        if self._journal:
            os.fsync(self._journal.fileno())

    def _begin_file(self) -> BinaryIO:
        self._sync()
        self.close()
        self._name, self._snapshot, self._journalled = f"{uuid4().hex}.windows", bool(self.tables.sessions[0]), 0
        snapshot = b"".join(table.data for table in self.tables) if self._snapshot else b""
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / self._name, snapshot)
        self._journal = (self._folder / self._name).open("ab")
        return self._journal

    def _restore(self, position: dict[str, Any]) -> None:
        check_format(position.get("format"), FORMAT, self._folder)
        self._name, self._snapshot, self._journalled = position["file"], position["snapshot"], position["journalled"]
        if not self._name:
            return
        path, tables = self._folder / self._name, self.tables if self._snapshot else ()
        length = sum(table.nbytes for table in tables) + self._journalled * SIGHTING.itemsize
        if not path.is_file() or path.stat().st_size < length:
            raise InputError(f"{path} is missing or cut short, so the earlier run cannot be resumed")
        self._journal = journal = path.open("r+b")
        journal.truncate(length)
        for table in tables:
            journal.readinto(table.data)
        while piece := journal.read(_REPLAYED_AT_ONCE * SIGHTING.itemsize):
            super().observe(np.frombuffer(piece, SIGHTING).copy())
