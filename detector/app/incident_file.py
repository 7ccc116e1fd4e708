"""incidents.jsonl, as a receiver of the outbox."""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

from detector.incidents.outbox import Outbox
from detector.outputs.file import Marks
from detector.stream.output_folder import OutputFolder
from producers.core.durable import load_state, save_state
from producers.errors import DetectorError


class IncidentFile:
    """Each event exactly once. Its progress is saved beside the file, since the outbox may come from a backup."""

    name, at_once = "file", 1000

    def __init__(self, out: OutputFolder, outbox: Outbox) -> None:
        self._progress_path = out.folder / ".incidents.json"
        self._progress: dict[str, Any] = load_state(self._progress_path) or {"marks": {}, "number": 0, "checksum": None}
        self._file = out.open("incidents", self._progress["marks"], self._save)
        self._interrupted = False
        events, number = outbox.after(self._progress["number"] - 1, 1)
        self.delivered = number if events and crc32(events[0]) == self._progress["checksum"] else None
        """The number of the file's last event, if this outbox holds that very event."""

    def send(self, events: Sequence[bytes], last_number: int) -> None:
        if self._interrupted:  # only the next start can cut off what was half written
            raise DetectorError(f"cannot write {self._file.path}; run again to resume")
        self._interrupted = True
        self._file.write(b"".join(event + b"\n" for event in events))
        self._save(marks := self._file.sync(), number=last_number, checksum=crc32(events[-1]))
        self._file.commit(marks)
        self._interrupted = False

    def _save(self, marks: Marks, **progress: int) -> None:
        self._progress |= {"marks": marks, **progress}
        save_state(self._progress_path, self._progress)
