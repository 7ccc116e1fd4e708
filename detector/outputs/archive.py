"""Rotating, compressing and expiring a run's output files, in a thread beside the scoring."""

import logging
import os
import re
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path

from xopen import xopen

from detector import metrics
from detector.models.decision import VERDICTS
from detector.outputs.file import OutputFile
from detector.outputs.retention import Retention
from producers.core.durable import sync_path
from producers.errors import DetectorError

log = logging.getLogger(__name__)

FIRST_ROTATION, SMALLEST_ROTATION, LARGEST_ROTATION = 32 << 20, 1 << 20, 512 << 20
_TICK_SECONDS, _RETRY_SECONDS, _CLOSING_SECONDS = 0.5, 60, 30
_DAY = 86400
_OURS = re.compile(r"[a-z]+-\d{8}T\d{6}\.\d{6}Z\.(jsonl|jsonl\.zst|parquet)")


class Archive:
    """A rotated file waits in the folder as JSON lines until its compressed form is whole, so a crash loses nothing."""

    def __init__(self, folder: Path, files: list[OutputFile], retention: Retention) -> None:
        """More `files` may be added to the list later."""
        self._folder, self._files, self._retention = folder, files, retention
        self._listed_at, self._listing = -inf, dict[Path, os.stat_result]()
        self._oldest_line = min([time.time(), *(file.path.stat().st_mtime for file in files if file.size)])
        self._closing, self._deadline = threading.Event(), inf
        self._thread = threading.Thread(target=self._run, name="archive", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Blocks while the last rotated files are compressed. The next run takes up any that would take too long."""
        self._deadline = time.monotonic() + _CLOSING_SECONDS
        self._closing.set()
        self._thread.join()

    def step(self, now: float) -> bool:
        """Rotate if that is due, expire, and compress one file. Returns whether more may be waiting."""
        self._rotate_if_due(now)
        self._expire(now)
        waiting = next((path for path in self._archived() if path.suffix == ".jsonl"), None)
        if waiting:
            _compress(waiting)
            self._listed_at = -inf
        metrics.OUTPUT_BYTES.set(self._live_size + self._archived_size)
        return bool(waiting)

    def _run(self) -> None:
        closing, pause = False, 0.0
        while not closing:
            closing, pause = self._closing.wait(pause), _TICK_SECONDS
            try:
                while self.step(time.time()) and time.monotonic() < self._deadline:
                    pass
            except (OSError, DetectorError) as error:
                log.warning("cannot archive into %s, so its files stay as they are for now: %s", self._folder, error)
                pause = _RETRY_SECONDS

    @property
    def _live_size(self) -> int:
        return sum(file.size for file in self._files)

    @property
    def _archived_size(self) -> int:
        """Files that wait to be compressed do not count, or their brief bulk would expire older ones."""
        return sum(found.st_size for path, found in self._archived().items() if path.suffix != ".jsonl")

    def _archived(self) -> dict[Path, os.stat_result]:
        """Oldest first. A year's files are listed again only when the folder has just changed."""
        with suppress(FileNotFoundError):
            if self._folder.stat().st_mtime > self._listed_at - 2:  # a file system's clock may be coarse
                began = time.time()
                found = {path: path.stat() for path in self._folder.iterdir() if _OURS.fullmatch(path.name)}
                self._listed_at, self._listing = began, dict(sorted(found.items(), key=lambda each: each[1].st_mtime))
            return self._listing
        return {}

    def _rotate_if_due(self, now: float) -> None:
        # Rotations grow with the archive, so that the folder stays smaller than its input and has few files.
        size = max(SMALLEST_ROTATION, self._archived_size / 2) if self._archived() else FIRST_ROTATION
        size = min(size, LARGEST_ROTATION, self._retention.size / 4)
        seconds = min(_DAY, self._retention.seconds / 4) if self._retention.seconds < inf else inf
        if self._live_size >= size or now - self._oldest_line >= seconds:
            self._oldest_line = now
            for file in self._files:
                file.rotate(self._folder)
            self._listed_at = -inf

    def _expire(self, now: float) -> None:
        room_for_live_files = min(self._retention.size / 4, LARGEST_ROTATION)
        excess = self._archived_size + room_for_live_files - self._retention.size
        for path, found in self._archived().items():
            if now - found.st_mtime <= self._retention.seconds and (excess <= 0 or path.suffix == ".jsonl"):
                break
            path.unlink(missing_ok=True)
            excess -= found.st_size
            log.debug("deleted %s, as --keep asks", path)


def _compress(path: Path) -> None:
    """Verdicts become Parquet, which is quick to search. Other lines, and any that are not JSON, become zstd."""
    from detector.outputs.columns import write_parquet  # DuckDB is slow to import

    if path.name.startswith(VERDICTS):
        with suppress(ValueError):
            return _replace(path, ".parquet", write_parquet)
    return _replace(path, ".jsonl.zst", _write_zstd)


def _write_zstd(path: Path, target: Path) -> None:
    with path.open("rb") as lines, xopen(target, "wb", format="zst", threads=0) as compressed:
        shutil.copyfileobj(lines, compressed)


def _replace(path: Path, suffix: str, write: Callable[[Path, Path], None]) -> None:
    partial, written_at = path.with_name(".partial"), path.stat().st_mtime
    try:
        write(path, partial)
        os.utime(partial, (written_at, written_at))
        sync_path(partial)
        partial.replace(path.with_suffix(suffix))
    finally:
        partial.unlink(missing_ok=True)
    sync_path(path.parent)
    path.unlink()
