"""The folder that a run over files writes, with each record exactly once.

One checkpoint holds the position in the input together with the marks of each output file.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from detector import metrics
from detector.models.decision import VERDICTS
from detector.outputs.archive import Archive
from detector.outputs.file import Marks, OutputFile
from detector.outputs.retention import Retention
from detector.stream.held import Held
from producers.core.durable import load_state, locked, save_state
from producers.errors import InputError

OUTPUTS = (*VERDICTS, "rejected")
CHECKPOINT = ".checkpoint.json"


class OutputFolder:
    """A sink of `benign.jsonl` and so on. A later run adds to them, whatever its model; nothing overwrites them."""

    def __init__(
        self, folder: Path, stack: ExitStack, keep_verdicts: bool = True, retention: Retention | None = None
    ) -> None:
        """It stays open until `stack` closes. With a `retention`, even one without limits, it archives its files."""
        self.folder = stack.enter_context(locked(folder))
        self._keep_verdicts = keep_verdicts
        self.saved = _migrated(load_state(folder / CHECKPOINT))
        """The last checkpoint of the run before: the reader's `position` and the `worker`'s state, if there was one."""
        self.had_verdicts = self._has_verdicts = bool(self.saved.get("had_verdicts"))
        for path in (folder / f"{stream}.jsonl" for stream in OUTPUTS):
            if not self.saved and path.exists() and path.stat().st_size:
                raise InputError(f"{path} holds results that no checkpoint accounts for; move that file elsewhere")
        self._checkpoint = {"marks": {}, **self.saved}
        self.files: list[OutputFile] = []
        self._closing = stack.enter_context(ExitStack())
        self._streams = {
            stream: self.open(stream, self._checkpoint["marks"].get(stream, {}), partial(self._save_marks, stream))
            for stream in OUTPUTS
        }
        self.held = Held(folder / ".held", *self.saved.get("held", ()))
        self.checkpoint(self.saved.get("position"), self.saved.get("worker"))
        metrics.watch_disk("out", folder)
        if retention:
            archive = Archive(folder / "archive", self.files, retention)
            archive.start()
            stack.callback(archive.close)

    def open(self, stream: str, marks: Marks, save_marks: Callable[[Marks], None]) -> OutputFile:
        """A file that its caller writes and commits, and that is archived and closed with the others."""
        self.files.append(file := OutputFile(self.folder / f"{stream}.jsonl", marks, save_marks))
        self._closing.callback(file.close)
        return file

    def write(self, stream: str, lines: bytes) -> None:
        if self._keep_verdicts and (file := self._streams.get(stream)):
            file.write(lines)
            self._has_verdicts |= stream in VERDICTS

    def flush(self) -> None:
        for file in self._streams.values():
            file.sync()

    def checkpoint(self, position: dict[str, Any] | None, worker: dict[str, Any] | None) -> None:
        marks = {stream: file.sync() for stream, file in self._streams.items()}
        progress = {"position": position, "held": self.held.sync(), "worker": worker}
        self._save({"marks": marks, "had_verdicts": self._has_verdicts, **progress})
        for stream, file in self._streams.items():
            file.commit(marks[stream])
        self.held.trim()

    def _save_marks(self, stream: str, marks: Marks) -> None:
        self._save(self._checkpoint | {"marks": self._checkpoint["marks"] | {stream: marks}})

    def _save(self, checkpoint: dict[str, Any]) -> None:
        save_state(self.folder / CHECKPOINT, checkpoint)
        self._checkpoint = load_state(self.folder / CHECKPOINT)  # a copy, since the caller's position moves on


def _migrated(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1 saved only the length of each file."""
    if lengths := saved.pop("lengths", None):
        saved["marks"] = {stream: {"": length} for stream, length in lengths.items()}
        saved["had_verdicts"] = any(map(lengths.get, VERDICTS))
    return saved
