"""Files that hold the same traffic as others beside them, so that only one of the two may be read.

Zeek's json-streaming-logs package writes each log a second time, as `json_streaming_conn.log` and so on. A capture
that lies beside a conn log is what Zeek made that log from.
"""

import math
import re
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from producers.errors import InputError, UnknownFormatError
from producers.files.listing import sensor_folder
from producers.files.streams import InputFile

_ZEEK_LOG = re.compile(r"(json_streaming_)?(conn|dns|ssl|http)(?:\.|__|-\d)")
_CAPTURE = re.compile(r"\.(pcap|pcapng|cap)(\.\w+)?$")
_FIRST_TIME = re.compile(rb'^(\d+\.\d+)\t|"ts": ?"?([^",}]+)', re.MULTILINE)
_LAG_SECONDS = 300


class Twins:
    def __init__(self, position: dict[str, Any] | None, following: bool) -> None:
        self.position: dict[str, tuple[bool, float]] = dict(position or {})
        """For each log of each sensor, whether its streaming form is the one read, and when that was last written."""
        self._following = following

    def marked(self, files: list[InputFile]) -> list[InputFile]:
        """The same files, of which each that repeats another has that as its `problem`."""
        logs: dict[str, tuple[list[InputFile], list[InputFile]]] = defaultdict(lambda: ([], []))
        for file in files:
            if named := _ZEEK_LOG.match(file.location.name):
                logs[f"{sensor_folder(file)}/{named[2]}"][bool(named[1])].append(file)
        reasons = {
            file: "Zeek writes the same records to its " + ("stock" if file in forms[True] else "streaming") + " log"
            for key, forms in logs.items()
            for file in self._repeats(key, forms)
        }
        logged = {file.location.parent for key, forms in logs.items() if key.endswith("conn") for file in forms[False]}
        for file in files:
            if file.folder and _CAPTURE.search(file.name) and file.location.parent in logged:
                reasons[file] = "the conn log beside it stands for it; name the capture itself to read it"
        return [
            replace(file, problem=UnknownFormatError(f"{file.name}: {reasons[file]}")) if file in reasons else file
            for file in files
        ]

    def reads_streaming(self) -> bool:
        """Whether Zeek's own archive would repeat what is read from a folder of its current logs."""
        return self.position.get("/conn", (False,))[0]

    def _repeats(self, key: str, forms: tuple[list[InputFile], list[InputFile]]) -> list[InputFile]:
        """What was written well after the chosen form stopped repeats nothing: Zeek's settings have changed."""
        streaming, written_at = self.position.get(key) or (self._prefers_streaming(*forms), 0.0)
        written_at = max([written_at, *map(_written_at, forms[streaming])])
        self.position[key] = streaming, written_at
        return [file for file in forms[not streaming] if _written_at(file) < written_at + _LAG_SECONDS]

    def _prefers_streaming(self, stock: list[InputFile], streaming: list[InputFile]) -> bool:
        """Both end now, so the one that begins earlier holds all of the other. Only the stock logs are archived."""
        if not (stock and streaming) or self._following:
            return not stock
        return min(map(_first_time, streaming)) + 1 < _first_time(stock[0])


def _written_at(file: InputFile) -> float:
    with suppress(OSError):
        return file.path.stat().st_mtime
    return 0.0


def _first_time(file: InputFile) -> float:
    with suppress(InputError, ValueError), closing(file.content()) as content:
        if found := _FIRST_TIME.search(next(content, b"")):
            text = (found[1] or found[2]).decode()
            return datetime.fromisoformat(text).timestamp() if "T" in text else float(text)
    return math.inf
