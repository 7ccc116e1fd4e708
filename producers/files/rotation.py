"""Where a log's earlier files go: beside it, as logrotate leaves them, or into zeekctl's folders by date."""

import os
import re
from contextlib import suppress
from pathlib import Path

_SLACK_NANOSECONDS = 60 * 10**9
_DATED_FOLDERS = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


def rotated_since(followed: Path, since: int) -> list[tuple[Path, os.stat_result, bool]]:
    """Files that may hold what was written to a log, or a folder of logs, after that time in nanoseconds.

    They come oldest first, each with whether its name and time show that it does.
    """
    followed = followed.absolute()
    is_folder = followed.is_dir()
    folder, name = (followed, "conn.log") if is_folder else (followed.parent, followed.name)
    rotated_name = re.compile(rf"{re.escape(name)}[-._](\d|gz$)|{re.escape(name.partition('.')[0])}[-._]\d\d[-:\d]")
    beside = [] if is_folder else [path for path in folder.glob("[!.]*") if path != followed]
    archive = folder.parent.glob(f"{_DATED_FOLDERS}/*") if folder.name == "current" else ()
    found = []
    for path in beside + [path for path in archive if rotated_name.match(path.name)]:
        with suppress(OSError):
            if path.is_file() and (status := path.stat()).st_mtime_ns > since - _SLACK_NANOSECONDS:
                found.append((path, status, status.st_mtime_ns > since and bool(rotated_name.match(path.name))))
    return sorted(found, key=lambda each: each[1].st_mtime_ns)
