"""Where a log's earlier files go when it is rotated: beside it, or into one of Zeek's archives."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from producers.files.names import NAME_LOGS

_SLACK_NANOSECONDS = 60 * 10**9
_DATED_FOLDERS = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"
_ZEEK_LOGS = [f"{log}.log" for log in ("conn", *NAME_LOGS)]


def rotated_since(followed: Path, since: int) -> list[tuple[Path, os.stat_result, bool]]:
    """Files that may hold what was written to a log, or a folder of logs, after that time in nanoseconds.

    They come oldest first, each with whether its name and time show that it does.
    """
    followed = followed.absolute()
    is_folder = followed.is_dir()
    folder, names = (followed, _ZEEK_LOGS) if is_folder else (followed.parent, [followed.name])
    rotated_name = re.compile("|".join(map(_rotated_name, names)))
    beside = [] if is_folder else [path for path in folder.glob("[!.]*") if path != followed]
    found = []
    for path in beside + [path for path in _archived(folder) if rotated_name.match(path.name)]:
        with suppress(OSError):
            if path.is_file() and (status := path.stat()).st_mtime_ns > since - _SLACK_NANOSECONDS:
                found.append((path, status, status.st_mtime_ns > since and bool(rotated_name.match(path.name))))
    return sorted(found, key=lambda each: each[1].st_mtime_ns)


def _rotated_name(name: str) -> str:
    """A pattern for conn.log.1, conn.log-20250301.gz, conn.09:00:00-10:00:00.log, conn__2025-... and conn.1.log."""
    stem, _, suffix = map(re.escape, name.partition("."))
    return rf"{re.escape(name)}[-._](\d|(gz|bz2|xz|zst)$)|{stem}([-._]|__)\d\d[-:\d]|{stem}\.\d+\.{suffix}"


def _archived(folder: Path) -> Iterator[Path]:
    if folder.name == "current":  # zeekctl
        yield from folder.parent.glob(f"{_DATED_FOLDERS}/*")
    yield from folder.glob("log-queue/*")  # Zeek's supervisor
    if folder.name.startswith("logger") and folder.parts[-3:-1] == ("spool", "zeek"):  # systemd, from Zeek 8.1
        yield from folder.parent.glob("log-queue/*")
        yield from folder.parents[2].glob(f"logs/zeek/{_DATED_FOLDERS}/*")
