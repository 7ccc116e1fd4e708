"""The worker's half of building a site's own model: choosing the sessions that it offers to the hub.

Each session draws a lottery number from its id, and the baseline is those with the lowest numbers. That is a uniform
sample, whichever workers send it, in whatever order and however often.
"""

from collections.abc import Iterator
from zlib import crc32

import numpy as np

from detector.messages import LAST_SECOND, LOTTERY_SIZE, BaselineSample
from producers.arrays import Ints
from producers.core.batch import Batch
from producers.core.places import LINE, ORIGIN, STAMP, Places
from producers.core.schema import Schema
from producers.core.schemas.flow import FLOW
from producers.errors import InputError

KEPT_SESSIONS = 50_000
REBUILT_BY_HUB = "awaits_rebuild"
"""The note on a model that asks its workers to `offer` their sessions."""

_LONGEST_SESSION, _SESSIONS_A_MESSAGE = 2000, 200


def require_flows(schema: Schema, source: str) -> None:
    if schema is not FLOW:
        raise InputError(
            f"{source} holds {schema.name} sessions, and only Zeek and Suricata logs can start without a model; "
            "make one with `detector train FILE --model DIR`, and give --model"
        )


def offer(batch: Batch, seen: int) -> Iterator[BaselineSample]:
    """The sessions whose numbers may be among the lowest of the `seen` so far. Too low a `seen` only offers more."""
    numbers = _lottery_numbers(batch.places)
    chosen = numbers < LOTTERY_SIZE * KEPT_SESSIONS / max(seen, 1)
    chosen &= (batch.times >= 0) & (batch.times < LAST_SECOND)
    drawn = zip(numbers[chosen].tolist(), batch.times[chosen].tolist(), batch.take(chosen).json_lines(), strict=True)
    rows = [
        (number, at, session.decode(errors="replace"))
        for number, at, session in drawn
        if len(session) <= _LONGEST_SESSION
    ]
    for first in range(0, len(rows), _SESSIONS_A_MESSAGE):
        yield BaselineSample(sessions=rows[first : first + _SESSIONS_A_MESSAGE])


def _lottery_numbers(places: Places) -> Ints:
    table = places.table.astype(np.uint64)
    mixed = np.array([crc32(origin.stream.encode()) for origin in places.origins], np.uint64)[table[:, ORIGIN]]
    for part in (table[:, STAMP], table[:, LINE], np.uint64(0)):
        mixed = (mixed ^ part) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return (mixed % np.uint64(LOTTERY_SIZE)).astype(np.int64)
