"""What the meter writes to its standard output: reports, each after its length."""

from collections.abc import Iterator
from typing import IO

import msgspec
import numpy as np

from producers.core.connections import ADDRESS

FLOW = 255
"""The `kind` of a row that is a flow. Any other is the kind of an `EVENT`."""

ROW = np.dtype(
    [
        ("kind", "u1"),
        ("text", "<i4"),  # an index into the report's texts: a flow's service, or an event's name
        ("code", "<u2"),
        ("start", "<f8"),
        ("source", ADDRESS),
        ("source_port", "<u2"),
        ("destination", ADDRESS),
        ("destination_port", "<u2"),
        ("protocol", "u1"),
        ("duration", "<f8"),
        ("source_packets", "<f4"),
        ("source_bytes", "<f8"),
        ("source_flags", "u1"),
        ("destination_packets", "<f4"),
        ("destination_bytes", "<f8"),
        ("destination_flags", "u1"),
    ]
)


class Report(msgspec.Struct):
    rows: bytes = b""
    """An array of `ROW`."""
    texts: list[str] = []
    dropped: int = 0
    """The packets so far that the kernel discarded because they came too fast."""
    error: str | None = None
    """Why this report is the last."""

    def write(self, stream: IO[bytes]) -> None:
        packed = msgspec.msgpack.encode(self)
        stream.write(len(packed).to_bytes(4) + packed)
        stream.flush()


def read_reports(stream: IO[bytes]) -> Iterator[Report]:
    """Until the stream ends, or is cut off within a report."""
    while (size := int.from_bytes(stream.read(4))) and len(packed := stream.read(size)) == size:
        yield msgspec.msgpack.decode(packed, type=Report)
