"""Messages between workers and the hub, in this format and in the one that 0.1.0 left in its topics."""

import orjson
import pytest

from detector.messages import FORMAT, BaselineSample, WorkerReport, decode, decode_serving_model, encode
from producers.errors import InputError

MOMENTS = {"count": 3, "mean": [0.5], "squares": [2.0]}
FIRST_REPORT = {"worker": "w", "base": "b", "sessions": 3, "moments": MOMENTS, "flow_time": None, "lag": 4}


def test_messages_of_the_first_format_are_read_and_written_again():
    report = decode(orjson.dumps(FIRST_REPORT))
    assert isinstance(report, WorkerReport) and (report.lag, report.moments.mean) == (4, [0.5])
    sample = decode(b'{"baseline": 1, "sessions": [[7, 1.5, "{}"]]}')
    assert isinstance(sample, BaselineSample) and sample.sessions == [(7, 1.5, "{}")]
    assert [decode(encode(each)) for each in (report, sample)] == [report, sample]
    pointer = {"model": "b.2", "generation": 2, "notes": {}, "base": ["k"], "resolver": []}
    assert decode_serving_model(orjson.dumps(pointer)).generation == 2


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (FIRST_REPORT | {"sessions": -1}, "sessions"),
        (FIRST_REPORT | {"verdicts": {"benign": "many"}}, "verdicts"),
        (FIRST_REPORT | {"moments": MOMENTS | {"mean": []}}, "differ in number"),
        (FIRST_REPORT | {"type": "report", "format": FORMAT + 1}, "upgrade detector"),
        ({"type": "unheard-of", "format": FORMAT + 1}, "upgrade detector"),
        ({"type": "unheard-of", "format": FORMAT}, "unheard-of"),
        ([], "not a worker's message"),
    ],
)
def test_a_message_that_is_damaged_or_too_new_is_refused_with_the_cause(message, complaint):
    with pytest.raises(InputError, match=complaint):
        decode(orjson.dumps(message))
