"""How a site outlasts a restart.

Its tables are too large to save at each commit. So a snapshot of them is followed by a journal of the connections and
events since, and a saved position is only a name and a length. When the journal grows long, a new snapshot is taken.
"""

import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO
from uuid import uuid4

import numpy as np
import orjson
from numpy.lib.format import read_array, write_array
from xopen import xopen

from producers.arrays import Array
from producers.core.connections import CONNECTION, EVENT, Events
from producers.core.durable import check_format, replacing, sync_path, writing
from producers.errors import InputError
from producers.history.table import as_bytes
from producers.windows.features import SIGHTING
from producers.windows.tables import Tables
from producers.windows.windows import Windows

FORMAT = 2
JOURNAL_BYTES = 32 << 20
JOURNAL_ENTRIES = 100_000

_ENTRY = struct.Struct("<QQ")
"""The bytes of an entry's table, and of its texts. Only events have texts."""
_REPLAYED_AT_ONCE = 1 << 14

Arrays = dict[str, Array]


def save_arrays(path: Path, arrays: Arrays) -> None:
    """One after another in NumPy's format, behind their names, and compressed with Zstandard."""
    with replacing(path) as file, xopen(file, "wb", compresslevel=1, threads=0, format="zst") as packed:
        for array in (np.array(list(arrays)), *arrays.values()):
            write_array(SimpleNamespace(write=packed.write), array, allow_pickle=False)  # or it writes past xopen


def load_arrays(path: Path) -> Arrays:
    """Raises `InputError`."""
    try:
        with xopen(path, "rb", threads=0, format="zst") as packed:
            stream = SimpleNamespace(read=packed.read)
            return {name: read_array(stream) for name in read_array(stream).tolist()}
    except Exception as error:  # each decompressor has an error class of its own
        raise InputError(f"{path} is missing or damaged: {error}") from None


class Journal:
    def __init__(self, folder: Path, position: dict[str, Any] | None, snapshot: Callable[[], Arrays]) -> None:
        """`snapshot` gives the site's state whenever a new file begins."""
        self._folder, self._snapshot, self._saved = folder, snapshot, position or {}
        self._file: BinaryIO | None = None
        self._entries, self._room = 0, JOURNAL_BYTES
        if position:
            check_format(position.get("format"), FORMAT, folder)
        self.position: dict[str, Any] = position or {"format": FORMAT, "file": "", "length": 0}

    def last_snapshot(self) -> Arrays | None:
        if not self._saved.get("file"):
            return None
        path = self._folder / self._saved["file"]
        return _from_format_1(path, self._saved) if self._saved["format"] == 1 else load_arrays(path)

    def since_snapshot(self) -> Iterator[Array | Events]:
        """What was added up to the saved position. The next `add` begins a new file."""
        if length := self._saved.get("length"):
            with _opened(self._folder / f"{self._saved['file']}.journal", length) as file:
                for are_events, entries in groupby(_entries(file, length), lambda entry: isinstance(entry, Events)):
                    yield from (iter if are_events else _joined)(entries)

    def add(self, entry: Array | Events) -> None:
        """Call it before the site takes the entry in."""
        table, texts = (entry.table, orjson.dumps(entry.texts)) if isinstance(entry, Events) else (entry, b"")
        with writing(self._folder):
            if not self._file or self._file.tell() >= self._room or self._entries >= JOURNAL_ENTRIES:
                self._file = self._begin_file()
            self._file.writelines([_ENTRY.pack(table.nbytes, len(texts)), as_bytes(table).tobytes(), texts])
            self._file.flush()
        self._entries, self.position = self._entries + 1, self.position | {"length": self._file.tell()}

    @contextmanager
    def keeping(self, position: dict[str, Any] | None) -> Iterator[None]:
        """Save the position within this block. After it, no earlier position can be restored."""
        if self._file:
            sync_path(Path(self._file.name))
        yield
        if position and position["file"] == self.position["file"]:
            for path in self._folder.glob("*.windows*"):
                if not path.name.startswith(position["file"] or "/"):
                    path.unlink()

    def close(self) -> None:
        if self._file:
            with writing(self._folder), self._file:
                os.fsync(self._file.fileno())
            self._file = None

    def _begin_file(self) -> BinaryIO:
        self.close()
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / f"{uuid4().hex}.windows"
        file = path.with_name(f"{path.name}.journal").open("wb")
        save_arrays(path, self._snapshot())
        self._entries, self._room = 0, max(JOURNAL_BYTES, 2 * path.stat().st_size)
        self.position = {"format": FORMAT, "file": path.name, "length": 0}
        return file


def _opened(path: Path, length: int) -> BinaryIO:
    if not path.is_file() or path.stat().st_size < length:
        raise InputError(f"{path} is missing or cut short, so the earlier run cannot be resumed")
    return path.open("rb")


def _entries(file: BinaryIO, length: int) -> Iterator[Any]:
    while file.tell() < length:
        table, texts = map(file.read, _ENTRY.unpack(file.read(_ENTRY.size)))
        rows = np.frombuffer(table, EVENT if texts else CONNECTION).copy()
        yield Events(rows, orjson.loads(texts)) if texts else rows


def _joined(tables: Iterator[Any]) -> Iterator[Array]:
    """A live sensor's entries are a line or two each, and would be slow to take in singly."""
    some, count = [], 0
    for table in tables:
        some.append(table)
        if (count := count + len(table)) >= _REPLAYED_AT_ONCE:
            yield np.concatenate(some, dtype=CONNECTION)
            some, count = [], 0
    if some:
        yield np.concatenate(some, dtype=CONNECTION)


def _from_format_1(path: Path, position: dict[str, Any]) -> Arrays:
    """That format holds only the windows: their tables, if it has a snapshot, and then sightings."""
    windows = Windows()
    tables: Tables | tuple[()] = windows.tables if position["snapshot"] else ()
    journalled = position["journalled"] * SIGHTING.itemsize
    with _opened(path, sum(table.nbytes for table in tables) + journalled) as file:
        for table in tables:
            file.readinto(table.data)  # type: ignore[attr-defined]
        for first in range(0, journalled, piece := _REPLAYED_AT_ONCE * SIGHTING.itemsize):
            windows.observe(np.frombuffer(file.read(min(piece, journalled - first)), SIGHTING).copy())
    return windows.saved()
