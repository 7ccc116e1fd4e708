"""Files in, files out, each record exactly once.

A checkpoint holds the position in the input together with the length of each output. Whatever lies past those
lengths was written after it, and is cut off before the input is read again.
"""

import logging
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from detector import metrics
from detector.app.cold_start import Feed, require_flows
from detector.models.model import VERDICTS
from detector.stream.held import Held
from detector.stream.loop import COMMIT_SECONDS
from producers.core.batch import Batch
from producers.core.durable import load_state, locked, save_state
from producers.core.schema import Schema
from producers.errors import DetectorError, InputError
from producers.reader import NOTHING_YET, Reader
from producers.records.chunk import Chunk
from producers.records.parse import parse

log = logging.getLogger(__name__)

OUTPUTS = (*VERDICTS, "rejected")
CHECKPOINT = ".checkpoint.json"

_BULK_BYTES = 1 << 18
_READING, _PARSING = (metrics.STAGE.labels(stage) for stage in ("read", "parse"))


class OutputFolder:
    """A sink of `benign.jsonl` and so on. A later run with the same model adds to them; nothing overwrites them."""

    def __init__(self, folder: Path, model: str, stack: ExitStack, keep: bool = True, rotates: bool = False) -> None:
        """`model` names what writes here, until `stack` closes. If it `rotates`, a file that is gone begins anew."""
        self._folder = stack.enter_context(locked(folder))
        self._model, self._keep = model, keep
        self.saved = load_state(folder / CHECKPOINT)
        """The last checkpoint: the reader's `position` and the `worker`'s state, if there was one."""
        lengths = self.saved.get("lengths", {})
        self.had_verdicts = any(map(lengths.get, VERDICTS))
        paths = {stream: folder / f"{stream}.jsonl" for stream in OUTPUTS}
        for stream, path in paths.items():
            if rotates and not path.exists():
                lengths.pop(stream, None)
            found = path.stat().st_size if path.exists() else 0
            if found and not self.saved:
                raise InputError(f"{path} holds results that this run did not write; choose another --out")
            if found < lengths.get(stream, 0):
                raise InputError(
                    f"{path} is shorter than its checkpoint says; choose another --out, or remove this one"
                )
        if any(lengths.values()) and self.saved["model"] != model:
            raise InputError(
                f"{folder} holds the verdicts of another model ({self.saved['model']}); choose another --out"
            )
        self._files = {stream: stack.enter_context(path.open("ab", buffering=0)) for stream, path in paths.items()}
        for stream, file in self._files.items():
            file.truncate(lengths.get(stream, 0))
        self.held = Held(folder / ".held", *self.saved.get("held", ()))
        self.checkpoint(self.saved.get("position"), self.saved.get("worker"))

    def write(self, stream: str, lines: bytes) -> None:
        if self._keep and (file := self._files.get(stream)):
            rest = memoryview(lines)
            try:
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError as error:
                raise DetectorError(f"cannot write {file.name}: {error.strerror}; run again to resume") from error
            if len(lines) >= _BULK_BYTES and sys.platform == "linux":
                # Starts the disk writing while we score, and reuses memory that gigabytes of verdicts would fill.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def flush(self) -> None:
        for file in self._files.values():
            os.fsync(file.fileno())

    def checkpoint(self, position: dict[str, Any] | None, worker: dict[str, Any] | None) -> None:
        lengths = {stream: os.fstat(file.fileno()).st_size for stream, file in self._files.items()}
        progress = {"lengths": lengths, "position": position, "held": self.held.sync(), "worker": worker}
        save_state(self._folder / CHECKPOINT, {"model": self._model, **progress})
        self.held.trim()


class FileSource:
    share = 1.0

    def __init__(self, reader: Reader, out: OutputFolder) -> None:
        self.check_schema: Callable[[Schema, str], None] = require_flows
        """Raises `InputError` for the sessions of a file that cannot be scored."""
        self.finished = False
        self.health: dict[str, float] = {}
        self._reader, self._out = reader, out
        self._skipped, self._unsaved, self._read_at = 0, False, 0.0

    def hold(self) -> Feed:
        """Batches for a baseline. `poll` gives every one of them again, even after a restart."""
        yield from map(parse, self._out.held)
        saved_at = 0.0
        while (chunk := self._read(None)) is not None:
            if chunk is not NOTHING_YET:
                self._out.held.add(chunk)
            if self._unsaved and time.monotonic() - saved_at >= COMMIT_SECONDS:
                self.commit(self._out.saved.get("worker"))
                saved_at = time.monotonic()
            yield None if chunk is NOTHING_YET else parse(chunk)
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

    def _read(self, limit: int | None) -> Chunk | None:
        began = time.perf_counter()
        chunk = self._reader.read(limit)
        metrics.SKIPPED.inc(self._reader.skipped.records - self._skipped)
        self._skipped = self._reader.skipped.records
        if chunk is None or chunk is NOTHING_YET:
            return chunk
        _READING.observe(time.perf_counter() - began)
        self._unsaved = True
        return self._checked(chunk)

    def _checked(self, chunk: Chunk) -> Chunk:
        self.check_schema(chunk.layout.schema, next((origin.source for origin in chunk.places.origins), "the input"))
        return chunk
