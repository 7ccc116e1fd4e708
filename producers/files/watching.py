"""Which files there are now under the followed paths, and which have been rotated away from them unread."""

import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from producers.errors import InputError
from producers.files.listing import find_files
from producers.files.names import name_logs_beside
from producers.files.rotation import rotated_since
from producers.files.streams import InputFile, place_of
from producers.files.tail import Inode, inode_of
from producers.files.twins import Twins

log = logging.getLogger(__name__)

Key = tuple[Inode, str | None]


@dataclass(frozen=True)
class Found:
    file: InputFile
    root: Path
    """The followed path that it belongs to."""
    status: os.stat_result
    only_if_marked: bool = False
    """Nothing about its name says that it is the log; only its content can."""

    @property
    def key(self) -> Key:
        return inode_of(self.status), self.file.member

    @property
    def version(self) -> tuple[int, int]:
        return self.status.st_size, self.status.st_mtime_ns


class Watcher:
    def __init__(self, paths: list[Path], twins: Twins, position: dict[str, Any]) -> None:
        self.named = paths
        beside = (other for path in paths if not path.is_dir() for other in name_logs_beside(path))
        self.roots = list(dict.fromkeys([*paths, *beside]))
        self._twins = twins
        read_at = position.get("read_at", {})
        moves = _moves(list(read_at), [place_of(root) for root in self.roots])
        self._read_at: dict[str, int] = {moves.get(place, place): at for place, at in read_at.items()}
        """For each root, when the file that was last read had been written, in nanoseconds."""
        self.headers: dict[str, str] = {_moved(log, moves): text for log, text in position.get("headers", {}).items()}
        """For each of Zeek's logs, by its root's place and its name, the header that it last had."""
        self._missed = {root: self._read_at[place_of(root)] for root in self.roots if place_of(root) in self._read_at}
        """For each root, the time since which its rotated files are to be looked for at the next scan."""
        for root in self.roots:
            if root in paths and not root.exists():
                log.info("waiting for %s to appear", root)
            if not (root.is_dir() or (root.exists() and root.stat().st_size)):
                self._read_at.setdefault(place_of(root), time.time_ns())

    @property
    def position(self) -> dict[str, Any]:
        return {"read_at": dict(self._read_at), "headers": dict(self.headers)}

    def present(self) -> list[Found]:
        """By name, as an archive is, but what was written since the last read goes by its time."""
        present = []
        for root in self.roots:
            since = self._read_at.get(place_of(root), math.inf)
            present += sorted(self._files_of(root), key=lambda found: max(found.status.st_mtime_ns, since))
        return present

    def rotated(self) -> list[Found]:
        """What `look_for_rotated` has asked for, and at first what was rotated while nobody followed."""
        missed, self._missed = self._missed, {}
        candidates = [
            Found(InputFile(path), root, status, only_if_marked=not surely)
            for root, since in missed.items()
            if not (root.is_dir() and self._twins.reads_streaming())
            for path, status, surely in rotated_since(root, since)
            if surely or root in self.named
        ]
        owned = {root.absolute() for root in self.roots}
        owned |= {each.file.path for each in candidates if not each.only_if_marked}
        return [each for each in candidates if not (each.only_if_marked and each.file.path in owned)]

    def look_for_rotated(self, root: Path, since: int | None = None) -> None:
        """By default, for what was written after the file that was last read."""
        if since := since or self._read_at.get(place_of(root)):
            self._missed[root] = min(since, self._missed.get(root, since))

    def note_read(self, root: Path, status: os.stat_result) -> None:
        place = place_of(root)
        self._read_at[place] = max(self._read_at.get(place, 0), status.st_mtime_ns)

    def _files_of(self, root: Path) -> Iterator[Found]:
        with suppress(InputError, FileNotFoundError):
            for file in self._twins.marked(find_files([root])):
                with suppress(FileNotFoundError):  # it went while we looked
                    yield Found(file, root, file.path.stat())


def _moves(saved: list[str], current: list[str]) -> dict[str, str]:
    """The new place of each root that has moved: the one of the same name, or the only one that is left."""
    gone, new = [place for place in saved if place not in current], [place for place in current if place not in saved]
    if len(gone) == len(new) == 1:
        return {gone[0]: new[0]}
    by_name = {Path(place).name: place for place in new}
    return {place: by_name.pop(Path(place).name) for place in gone if Path(place).name in by_name}


def _moved(log_name: str, moves: dict[str, str]) -> str:
    return next((new + log_name.removeprefix(old) for old, new in moves.items() if log_name.startswith(old)), log_name)
