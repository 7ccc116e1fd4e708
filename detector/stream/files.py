"""Batches from files. The position in them is saved with the output folder's checkpoint."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from detector import metrics
from detector.stream.baseline import require_flows
from detector.stream.loop import COMMIT_SECONDS
from detector.stream.output_folder import OutputFolder
from detector.stream.ports import Feed, Idle
from producers.core.batch import Batch
from producers.core.schema import Schema
from producers.files.streams import STANDARD_INPUT
from producers.reader import NOTHING_YET, Reader
from producers.records.chunk import Piece
from producers.records.parse import parse

_READING, _PARSING = (metrics.STAGE.labels(stage) for stage in ("read", "parse"))


class FileSource:
    share = 1.0

    def __init__(self, reader: Reader, out: OutputFolder, paths: Sequence[Path] = ()) -> None:
        self.check_schema: Callable[[Schema, str], None] = require_flows
        """Raises `InputError` for the sessions of a file that cannot be scored."""
        self.finished = False
        self.health: dict[str, float] = {}
        self._reader, self._out, self._paths = reader, out, paths
        self._skipped, self._unsaved, self._read_at = 0, False, 0.0

    def hold(self) -> Feed:
        """Batches for a baseline. `poll` gives every one of them again, even after a restart."""
        yield from map(parse, self._out.held)
        saved_at = 0.0
        try:
            while (chunk := self._read(None)) is not None:
                if chunk is not NOTHING_YET:
                    self._out.held.add(chunk)
                if self._unsaved and time.monotonic() - saved_at >= COMMIT_SECONDS:
                    self.commit(self._out.saved.get("worker"))
                    saved_at = time.monotonic()
                yield Idle(self._missing()) if chunk is NOTHING_YET else parse(chunk)
        except GeneratorExit:
            pass  # there are enough, or the run is stopping
        self.commit(self._out.saved.get("worker"))

    def poll(self, limit: int | None) -> Batch | None:
        chunk = self._checked(self._out.held.take()) if self._out.held else self._read(limit)
        self.finished = chunk is None
        if chunk is None or chunk is NOTHING_YET:
            return None
        self._read_at = time.perf_counter()
        with _PARSING.time():
            return parse(chunk)

    def accept(self) -> None:
        """A file is never drained, so rejections move its checkpoint on too."""
        self.health["latency"] = time.perf_counter() - self._read_at
        metrics.LATENCY.observe(self.health["latency"])

    def commit(self, worker_state: dict[str, Any] | None) -> bool:
        self._reader.checkpoint(lambda position: self._out.checkpoint(position, worker_state))
        self._unsaved = False
        return True

    def on_release(self, commit: Callable[[], None]) -> None:
        """Nobody takes a file away from its reader."""

    def _missing(self) -> str | None:
        absent = [path for path in self._paths if path != STANDARD_INPUT and not path.exists()]
        return f"{absent[0]} does not exist yet" if absent else None

    def _read(self, limit: int | None) -> Piece | None:
        began = time.perf_counter()
        chunk = self._reader.read(limit)
        metrics.SKIPPED.inc(self._reader.skipped.records - self._skipped)
        self._skipped = self._reader.skipped.records
        if chunk is None or chunk is NOTHING_YET:
            return chunk
        _READING.observe(time.perf_counter() - began)
        self._unsaved = True
        return self._checked(chunk)

    def _checked(self, chunk: Piece) -> Piece:
        self.check_schema(chunk.schema, next((origin.source for origin in chunk.places.origins), "the input"))
        return chunk
