"""Turning FILE arguments into the files to read, in the order in which they were written."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from producers.errors import InputError, UnknownFormatError
from producers.files.archives import list_members
from producers.files.streams import STANDARD_INPUT, InputFile, day_in

_ARCHIVE = re.compile(r"\.(zip|tar(\.\w+)?|tgz|tbz2?|txz|tzst)$", re.IGNORECASE)
_NUMBERED = re.compile(r"(json_streaming_\w+)\.(\d+)\.log.*|(.+\.(?:log|json|jsonl|csv))\.(\d{1,3})(?:\.\w+)?")
"""Rotations that count upwards with age: json-streaming-logs' and logrotate's."""
_ROTATION_FOLDER = re.compile(r"current|log-queue|[\d_-]+")


def find_files(paths: Iterable[Path]) -> list[InputFile]:
    """The files in the order given. Those of a folder or archive come oldest first, as far as their names tell."""
    return [file for path in paths for file in sorted(_expand(path), key=_age)]


def sensor_folder(file: InputFile) -> str:
    """The file's folder below what the user named, without the levels that only sort one sensor's logs by time."""
    folders = Path(file.name).parts[:-1] if file.folder else file.path.absolute().parts[-2:-1]
    return "/".join(folder for folder in folders if not _ROTATION_FOLDER.fullmatch(folder))


def _expand(path: Path) -> list[InputFile]:
    if path == STANDARD_INPUT:
        return [InputFile(path)]
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        return list(_walk(path, path, set()))
    return (path.is_file() and _members(path)) or [InputFile(path)]


def _walk(folder: Path, root: Path, seen: set[Path]) -> Iterator[InputFile]:
    """It follows links to folders, since zeekctl's `current` is one, and enters each folder once."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    try:
        with os.scandir(folder) as listed:
            entries = sorted((entry for entry in listed if not _hidden(entry.name)), key=os.DirEntry.is_symlink)
    except OSError as error:
        yield InputFile(folder, None, root, InputError(f"cannot read {folder}: {error.strerror}"))
        return
    for entry in entries:
        path = folder / entry.name
        if entry.is_dir():
            yield from _walk(path, root, seen)
        elif not entry.is_file():
            yield InputFile(path, None, root, UnknownFormatError(f"{path.relative_to(root)}: it is no ordinary file"))
        else:
            yield from (_ARCHIVE.search(entry.name) and _members(path)) or [InputFile(path, None, root)]


def _members(path: Path) -> list[InputFile]:
    if not (listing := list_members(path)):
        return []
    files = [InputFile(path, name, path) for name in listing.members if not any(map(_hidden, Path(name).parts))]
    if listing.damage:
        files.append(InputFile(path, None, path.parent, InputError(f"cannot read {path.name}: {listing.damage}")))
    return files


def _hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX")) and name != ".."


def _age(file: InputFile) -> tuple[float, Path, str, int]:
    """A name with no date is that of the log which is still being written, so it comes last."""
    day = file.day or day_in(file.name) or math.inf
    name, number = file.location.name, 0
    if rotated := _NUMBERED.fullmatch(name):
        name, number = rotated[3] or f"{rotated[1]}.log", int(rotated[2] or rotated[4]) + 1
    return day, file.location.parent, name, -number
