"""Writing verdicts as lines of JSON, with each session's own bytes spliced in."""

from functools import lru_cache

import numpy as np
import orjson

from detector.models.model import STAGES, VERDICTS, Scores
from producers.arrays import Bytes, Floats, Ints
from producers.core.batch import Batch
from producers.core.clock import YEAR_10000
from producers.core.places import LINE, ORIGIN, STAMP, Origin
from producers.jit import kernel, step, widen
from producers.text.digits import LONGEST_NUMBER, put_decimal, put_digits, put_integer
from producers.text.simd import PADDING, padded
from producers.text.write import Phrases, phrases, put, put_byte, put_phrase

_ENSEMBLE_SCORE, _TIME, _SESSION, _END, _STAGE = range(3, 8)
_ORIGINS = _STAGE + len(STAGES)
_DASH, _COLON, _POINT, _T, _Z, _QUOTE = b'-:.TZ"'
_ROWS_IN_CACHE = 512
_NO_DOCUMENTS = padded(), np.empty((0, 2), np.int32)


def write_verdicts(batch: Batch, scores: Scores, rows: Ints, model: str, slim: bool = False) -> bytes:
    """A line for each of those rows."""
    words, ends = _phrases(model, scores.threshold, batch.places.origins)
    room = len(rows) * (ends[_ORIGINS] + 2 * np.diff(ends[_ORIGINS:]).max() + 6 * LONGEST_NUMBER) + PADDING
    if not slim:
        room += batch.room_for(rows) if batch.documents is None else np.diff(batch.documents[rows]).sum(dtype=np.int64)
    out, size = np.empty(room, np.uint8), 0
    columns = batch.places.table, batch.times, scores.verdicts, scores.final, scores.ensemble.score, scores.stages
    at_once = _ROWS_IN_CACHE if batch.documents is None and not slim else len(rows) + 1
    for some in (rows[first : first + at_once] for first in range(0, len(rows), at_once)):
        size += _write(out[size:], some, words, ends, *columns, *(_NO_DOCUMENTS if slim else batch.as_documents(some)))
    return out[:size].tobytes()


@lru_cache(maxsize=64)
def _phrases(model: str, threshold: float, origins: tuple[Origin, ...]) -> Phrases:
    fixed = [
        *(f'","verdict":"{verdict}","score":' for verdict in VERDICTS),
        ',"ensemble_score":',
        ',"time":"',
        ',"session":',
        "}\n",
        *(f',"stage":"{stage}","threshold":{threshold},"model":"{model}",' for stage in STAGES),
    ]
    pieces = [phrase.encode() for phrase in fixed]
    for origin in origins:
        place = {"sensor": origin.sensor, "source": origin.source} if origin.sensor else {"source": origin.source}
        pieces += (b'{"id":' + orjson.dumps(origin.stream + "-")[:-1], orjson.dumps(place)[1:-1] + b',"line":')
    return phrases(pieces)


@step
def _put_time(out: Bytes, to: int, epoch_seconds: float) -> int:
    """ISO 8601 in UTC, with the date by Howard Hinnant's `civil_from_days`."""
    seconds, micros = divmod(int(epoch_seconds * 1e6 + 0.5), 1_000_000)
    era, day_of_era = divmod(seconds // 86400 + 719_468, 146_097)
    year_of_era = (day_of_era - day_of_era // 1460 + day_of_era // 36524 - day_of_era // 146_096) // 365
    day_of_year = day_of_era - (365 * year_of_era + year_of_era // 4 - year_of_era // 100)
    months_from_march = (5 * day_of_year + 2) // 153
    to = put_byte(out, put_digits(out, to, era * 400 + year_of_era + (months_from_march >= 10), 4), _DASH)
    to = put_byte(out, put_digits(out, to, (months_from_march + 2) % 12 + 1, 2), _DASH)
    to = put_byte(out, put_digits(out, to, day_of_year - (153 * months_from_march + 2) // 5 + 1, 2), _T)
    to = put_byte(out, put_digits(out, to, seconds % 86400 // 3600, 2), _COLON)
    to = put_byte(out, put_digits(out, to, seconds % 3600 // 60, 2), _COLON)
    to = put_digits(out, to, seconds % 60, 2)
    if micros:
        to = put_digits(out, put_byte(out, to, _POINT), micros, 6)
    return put_byte(out, put_byte(out, to, _Z), _QUOTE)


@kernel
def _write(
    out: Bytes, rows: Ints, words: Bytes, ends: Ints, places: Ints, times: Floats, verdicts: Ints, final: Floats,
    ensemble: Floats, stages: Ints, text: Bytes, documents: Ints,
) -> int:  # fmt: skip
    to = 0
    for index, row in enumerate(rows):
        origin, line = _ORIGINS + 2 * places[row, ORIGIN], places[row, LINE]
        to = put_integer(out, put_phrase(out, to, words, ends, origin), line)
        if places[row, STAMP]:
            to = put_integer(out, put_byte(out, to, _DASH), places[row, STAMP])
        to = put_decimal(out, put_phrase(out, to, words, ends, widen(verdicts[row])), final[row])
        score = np.rint(np.float64(ensemble[row]) * 1e6) / 1e6 if ensemble[row] >= 0 else final[row]
        to = put_decimal(out, put_phrase(out, to, words, ends, _ENSEMBLE_SCORE), score)
        to = put_phrase(out, to, words, ends, _STAGE + widen(stages[row]))
        to = put_integer(out, put_phrase(out, to, words, ends, origin + 1), line)
        if 0 <= times[row] < YEAR_10000 - 1:
            to = _put_time(out, put_phrase(out, to, words, ends, _TIME), times[row])
        if len(documents):
            to = put_phrase(out, to, words, ends, _SESSION)
            to = put(out, to, text, widen(documents[index, 0]), widen(documents[index, 1]))
        to = put_phrase(out, to, words, ends, _END)
    return to
