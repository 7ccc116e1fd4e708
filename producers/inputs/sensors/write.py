"""Writing sessions as tab-separated text, which a pack carries and `parse` reads back, wherever they are scored."""

import numpy as np

from producers.arrays import Bytes, Floats, Ints
from producers.core.batch import Batch
from producers.core.schemas.flow import FINDING, FLOW, OUTCOMES, WINDOWS
from producers.inputs.sensors.record import RECORD
from producers.jit import kernel, step, widen
from producers.records.chunk import Chunk, Layout
from producers.site.site import Observation
from producers.text.simd import PADDING, WIDTH, below_mask, byte_at, equal_mask
from producers.text.split import within
from producers.text.write import (
    LONGEST_NUMBER,
    Phrases,
    cell_bytes,
    phrases,
    put,
    put_byte,
    put_decimal,
    put_digits,
    put_integer,
    put_phrase,
)

_COPIED = {
    "uid": "uid",
    "community_id": "community_id",
    "source_ip": "id.orig_h",
    "destination_ip": "id.resp_h",
    "label": "label",
}
TIMES = ("ts", "duration")
COUNTS = (
    "source_port",
    "destination_port",
    "source_packets",
    "source_bytes",
    "destination_packets",
    "destination_bytes",
)
LAYOUT = Layout(
    FLOW,
    "\t",
    (
        *_COPIED,
        "protocol",
        "service",
        "state",
        "outcome",
        *TIMES,
        *COUNTS,
        *(field.name for field in (*WINDOWS, *FINDING)),
    ),
)

_COPIED_FIELDS = np.array([RECORD.index[name] for name in _COPIED.values()])
_OUTCOMES = phrases(f"\t{outcome}".encode() for outcome in OUTCOMES)
_TIMES = len(TIMES)
_TAB, _NEWLINE, _SPACE, _QUOTE, _BACKSLASH, _UNDERSCORE, _POINT, _ZERO = b'\t\n "\\_.0'


def write_flows(
    records: Batch, words: Phrases, wording: Ints, outcomes: Ints, numbers: Floats, seen: Observation
) -> Chunk:
    """`wording` indexes `words`, each a protocol, service and state. `numbers` has the rows `TIMES` and `COUNTS`."""
    findings = phrases(f"\t{finding}\t".encode() for finding in ("", *seen.finding_ids))
    each = int(np.diff(words.ends).max() + np.diff(findings.ends).max()) + LONGEST_NUMBER * len(LAYOUT.columns)
    out = np.empty(cell_bytes(records.spans, np.arange(len(records))) + each * len(records) + PADDING, np.uint8)
    bounds = _write(
        out,
        records.text,
        records.spans,
        *words,
        wording,
        *_OUTCOMES,
        outcomes,
        numbers,
        seen.features,
        *findings,
        seen.finding_of,
        seen.finding_scores,
    )
    return Chunk(LAYOUT, out[: bounds[-1, 1] + 1 + PADDING], bounds, records.places)


@step
def _put_plain(out: Bytes, to: int, text: Bytes, start: int, end: int) -> int:
    """A cell without backslashes, as in JSON's escaped slash, and with underscores for what else could split it."""
    strange = 0
    for at in range(start, end, WIDTH):
        hits = below_mask(text, at, _SPACE + 1) | equal_mask(text, at, _QUOTE) | equal_mask(text, at, _BACKSLASH)
        strange |= hits & within(at, end)
    if not strange:
        return put(out, to, text, start, end)
    for at in range(start, end):
        byte = byte_at(text, at)
        if byte != _BACKSLASH:
            to = put_byte(out, to, byte if _SPACE < byte < 128 and byte != _QUOTE else _UNDERSCORE)
    return to


@step
def _put_hundredths(out: Bytes, to: int, value: float) -> int:
    hundredths = widen(value * 100 + 0.5)
    whole = hundredths // 100
    to = put_byte(out, to, _ZERO + whole) if whole < 10 else put_integer(out, to, whole)
    return put_digits(out, put_byte(out, to, _POINT), hundredths % 100, 2) if hundredths % 100 else to


@kernel
def _write(
    out: Bytes,
    text: Bytes,
    spans: Ints,
    words: Bytes,
    word_ends: Ints,
    wording: Ints,
    outcome_words: Bytes,
    outcome_ends: Ints,
    outcomes: Ints,
    numbers: Floats,
    features: Floats,
    findings: Bytes,
    finding_ends: Ints,
    finding_of: Ints,
    finding_scores: Floats,
) -> Ints:
    bounds, to = np.empty((len(spans), 2), np.int32), 0
    for row in range(len(spans)):
        bounds[row, 0] = to
        for field in _COPIED_FIELDS:
            to = _put_plain(out, to, text, widen(spans[row, field, 0]), widen(spans[row, field, 1]))
            to = put_byte(out, to, _TAB)
        to = put_phrase(out, to, words, word_ends, wording[row])
        to = put_phrase(out, to, outcome_words, outcome_ends, outcomes[row])
        for column in range(len(numbers)):
            to, value = put_byte(out, to, _TAB), numbers[column, row]
            to = put_decimal(out, to, value) if column < _TIMES else put_integer(out, to, widen(value))
        for column in range(features.shape[1]):
            to = _put_hundredths(out, put_byte(out, to, _TAB), features[row, column])
        to = put_phrase(out, to, findings, finding_ends, finding_of[row] + 1)
        if finding_scores[row] >= 0:
            to = put_decimal(out, to, finding_scores[row])
        bounds[row, 1] = to
        to = put_byte(out, to, _NEWLINE)
    return bounds
