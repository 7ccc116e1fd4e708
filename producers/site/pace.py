"""Spacing out a chore by the clock, so that it takes only a small share of the time however large it grows."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_REST_PER_WORK = 30
_LONGEST_REST = 30.0


class Pace:
    def __init__(self, seconds: float) -> None:
        """`seconds` is the usual pause."""
        self._seconds, self._done_at, self._rest = seconds, time.monotonic(), 0.0

    def is_due(self, urgent: bool = False) -> bool:
        return time.monotonic() - self._done_at >= max(self._rest, 0 if urgent else self._seconds)

    @contextmanager
    def taking(self) -> Iterator[None]:
        began = time.thread_time()
        yield
        self._done_at, self._rest = time.monotonic(), min(_LONGEST_REST, _REST_PER_WORK * (time.thread_time() - began))
