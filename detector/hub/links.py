"""Joining a worker to a hub in the same process."""

import time

from detector.hub.hub import Hub
from detector.messages import is_report
from detector.stream.ports import Sink


class HubLink:
    """A sink that hands the hub its messages directly, and everything to the sink behind it.

    Requests are held until the report that follows them, which sets the clock that their delay counts from.
    Other messages wait for it too, so that they cost the hub one transaction between them.
    """

    def __init__(self, sink: Sink, hub: Hub) -> None:
        self._sink, self._hub = sink, hub
        self._requests: list[bytes] = []
        self._reports: list[bytes] = []

    def write(self, stream: str, lines: bytes) -> None:
        self._sink.write(stream, lines)
        if stream == "review":
            self._requests += lines.splitlines()
        elif stream == "reports":
            self._reports.append(lines)
            if is_report(lines):
                self._hand_over()

    def flush(self) -> None:
        self._sink.flush()
        if self._reports:  # in lockstep, a commit comes with no report before it
            self._hub.receive("reports", self._reports, time.time())
            self._reports = []

    def _hand_over(self) -> None:
        with self._hub.learner(), self._hub.database.transaction():
            self._hub.receive("reports", self._reports, time.time())
            self._hub.receive("review", self._requests, time.time())
        self._requests, self._reports = [], []
