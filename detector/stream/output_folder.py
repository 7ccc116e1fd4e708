"""The folder that a run over files writes, with each record exactly once.

A checkpoint holds the position in the input together with the length of each output. Whatever lies past those
lengths was written after it, and is cut off before the input is read again.
"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from detector.models.model import VERDICTS
from detector.stream.held import Held
from producers.core.durable import load_state, locked, save_state
from producers.errors import DetectorError, InputError

OUTPUTS = (*VERDICTS, "rejected")
CHECKPOINT = ".checkpoint.json"

_BULK_BYTES = 1 << 18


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
