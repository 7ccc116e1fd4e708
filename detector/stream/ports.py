"""Where batches come from and where lines go. Files and Kafka are one of each."""

from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, Protocol

from producers.core.batch import Batch


class Idle(NamedTuple):
    """Nothing more is waiting now."""

    cause: str | None = None


Feed = Generator[Batch | Idle, None, None]
"""The first sessions of an input, from which a site's own model is built."""


class Turns(Protocol):
    def pieces(self, batch: Batch, scored: int, report: Callable[[], object]) -> Iterator[Batch]:
        """Cut a batch into the pieces to score, and call `report` between them. The loop leaves reporting to this."""


class Source(Protocol):
    @property
    def finished(self) -> bool:
        """No batch will ever come again."""

    @property
    def share(self) -> float:
        """The part of the deployment's traffic that comes through this source."""

    @property
    def health(self) -> dict[str, float]:
        """`lag` in messages and `latency` in seconds, where the source knows them."""

    def poll(self, limit: int | None) -> Batch | None:
        """The next batch, or None after a short wait. It holds at most `limit` records, unless it is one pack."""

    def accept(self) -> None:
        """All batches so far have been written to the sink, so a later `commit` may pass them."""

    def commit(self, worker_state: dict[str, Any]) -> bool:
        """Never read the accepted batches again. Call it only after the sink's `flush`. False means "try later"."""

    def on_release(self, commit: Callable[[], None]) -> None:
        """Have `commit` called, while that is still possible, before part of the input goes to another worker."""


class Sink(Protocol):
    def write(self, stream: str, lines: bytes) -> None:
        """Takes whole lines of JSON, and may block while the destination is slow. Returning is not delivery."""

    def flush(self) -> None:
        """Block until all that was written is delivered. Raises a `DetectorError` if any of it cannot be."""
