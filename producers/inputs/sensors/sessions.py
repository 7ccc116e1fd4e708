"""From connections, and what the site saw around them, to a batch of the flow schema. No number is written as text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from producers.arrays import Array, Bytes, Floats, Ints
from producers.core.batch import Batch
from producers.core.connections import PROTOCOLS, STATES
from producers.core.schemas.flow import FLOW, OUTCOMES, WINDOWS
from producers.jit import kernel, step, widen
from producers.site.site import Observation
from producers.text.simd import WIDTH, below_mask, byte_at, equal_mask, padded
from producers.text.split import within
from producers.text.write import put_byte

_COPIED = {
    "uid": "uid",
    "community_id": "community_id",
    "source_ip": "id.orig_h",
    "destination_ip": "id.resp_h",
    "label": "label",
}
_COUNTS = (
    "source_port",
    "destination_port",
    "source_packets",
    "source_bytes",
    "destination_packets",
    "destination_bytes",
)
_WINDOW_SLOTS = np.array([FLOW.number_slot[field.name] for field in WINDOWS])
_SPACE, _QUOTE, _BACKSLASH, _UNDERSCORE = b' "\\_'


class Words(NamedTuple):
    """A column of text with few distinct values."""

    distinct: Sequence[str]
    of_row: Ints
    """Each row's index in `distinct`."""


def flow_batch(table: Array, seen: Observation, records: Batch, words: Mapping[str, Words]) -> Batch:
    """The sessions. Their text comes from plain `words`, by field, and from the cells that `records` has for it."""
    words = {
        "protocol": Words(PROTOCOLS, table["protocol"]),
        "state": Words(STATES, table["state"]),
        "outcome": Words(OUTCOMES, table["outcome"]),
        "finding": Words(("", *seen.finding_ids), seen.finding_of + 1),
        **words,
    }
    pieces, codes = list[str](), np.empty((len(words), len(table)), np.int32)
    for row, (distinct, of_row) in zip(codes, words.values(), strict=True):
        np.add(of_row, np.int32(len(pieces)), out=row, casting="unsafe")
        pieces += distinct
    edges = np.cumsum([len(records.text), *map(len, pieces)])
    text, spans = padded(records.text, "".join(pieces).encode()), np.zeros((len(table), len(FLOW.fields), 2), np.int32)
    copied = [(FLOW.index[name], records.schema.index[cell]) for name, cell in _COPIED.items() if name not in words]
    worded = np.array([FLOW.index[name] for name in words])
    _point(text, spans, records.spans, np.array(copied, int).reshape(-1, 2), worded, codes, edges)

    numbers, slot = np.empty((len(FLOW.number_slot), len(table))), FLOW.number_slot
    # They are rounded as they will be written, so that a session scores the same after a trip through Kafka.
    timed = {"ts": table["start"], "duration": table["duration"], "finding_score": seen.finding_scores}
    for name, column in timed.items():
        whole = np.floor(column)
        numbers[slot[name]] = (whole * 1e6 + np.floor((column - whole) * 1e6 + 0.5)) / 1e6
    for name in _COUNTS:
        np.floor(table[name], out=numbers[slot[name]], dtype=np.float64)
    numbers[slot["bad_checksum"]] = np.nan
    _to_hundredths(seen.features, _WINDOW_SLOTS, numbers)
    return Batch(FLOW, text, spans, numbers, records.places, rejected=records.rejected)


@step
def _make_plain(text: Bytes, start: int, end: int) -> int:
    """Drop backslashes, as of JSON's escaped slash, and put underscores for what could split a row. Returns the end."""
    strange = 0
    for at in range(start, end, WIDTH):
        hits = below_mask(text, at, _SPACE + 1) | equal_mask(text, at, _QUOTE) | equal_mask(text, at, _BACKSLASH)
        strange |= hits & within(at, end)
    if not strange:
        return end
    to = start
    for at in range(start, end):
        byte = byte_at(text, at)
        if byte != _BACKSLASH:
            to = put_byte(text, to, byte if _SPACE < byte < 128 and byte != _QUOTE else _UNDERSCORE)
    return to


@kernel
def _point(text: Bytes, spans: Ints, cells: Ints, copied: Ints, worded: Ints, codes: Ints, edges: Ints) -> None:
    """Point each `copied` field at the record's own cell, and each `worded` field at the word of its code."""
    for row in range(len(spans)):
        for pair in range(len(copied)):
            field, cell = np.uint64(copied[pair, 0]), np.uint64(copied[pair, 1])
            start, end = widen(cells[row, cell, 0]), widen(cells[row, cell, 1])
            spans[row, field, 0], spans[row, field, 1] = start, _make_plain(text, start, end)
        for column in range(len(worded)):
            field, code = np.uint64(worded[column]), np.uint64(codes[column, row])
            spans[row, field, 0], spans[row, field, 1] = edges[code], edges[code + np.uint64(1)]


@kernel
def _to_hundredths(features: Floats, slots: Ints, numbers: Floats) -> None:
    for column in range(len(slots)):
        rounded = numbers[slots[column]]
        for row in range(len(features)):
            rounded[row] = np.floor(np.float64(features[row, column]) * 100 + 0.5) / 100
