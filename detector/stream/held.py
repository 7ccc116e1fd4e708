"""Records that were read before there was a model to score them.

They are kept on disk, as packs, since a pipe cannot be read again and a followed log may be rotated away.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from producers.core.durable import sync_path, writing
from producers.errors import InputError
from producers.records.chunk import Chunk, Piece
from producers.wire.pack import decode_pack, encode_packs

MAX_BYTES = 1 << 30
_LENGTH_BYTES = 4


class Held:
    def __init__(self, path: Path, start: int = 0, end: int = 0) -> None:
        """`start` and `end` are what `sync` returned for the last checkpoint."""
        self._path, self._start, self._end = path, start, end
        self.trim()

    def __bool__(self) -> bool:
        return self._start < self._end

    def __iter__(self) -> Iterator[Chunk]:
        offset = self._start
        while offset < self._end:
            chunk, offset = self._read(offset)
            yield chunk

    def add(self, chunk: Piece) -> None:
        if self._end > MAX_BYTES:
            raise InputError(f"{MAX_BYTES >> 20} MiB of records hold too few valid sessions to build a model from")
        with writing(self._path), self._path.open("ab") as file:
            file.writelines(len(pack).to_bytes(_LENGTH_BYTES) + pack for pack in encode_packs(chunk))
            self._end = file.tell()

    def take(self) -> Chunk:
        chunk, self._start = self._read(self._start)
        return chunk

    def sync(self) -> tuple[int, int]:
        if not self:
            return 0, 0
        sync_path(self._path)
        return self._start, self._end

    def trim(self) -> None:
        """Drop what the checkpoint just saved does not need."""
        if not self:
            self._path.unlink(missing_ok=True)
            self._start = self._end = 0
        elif self._path.stat().st_size > self._end:
            os.truncate(self._path, self._end)

    def _read(self, offset: int) -> tuple[Chunk, int]:
        with self._path.open("rb") as file:
            file.seek(offset)
            return decode_pack(file.read(int.from_bytes(file.read(_LENGTH_BYTES)))), file.tell()
