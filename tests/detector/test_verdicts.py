"""The compiled writer of verdicts, held to the standard libraries."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.stream.verdicts import write_verdicts
from producers.core.places import Origin, Places
from producers.core.schemas import KYOTO
from producers.records.chunk import Chunk
from producers.records.parse import batch_of, parse
from tests.made_up import kyoto_sessions

SESSIONS = kyoto_sessions(1100)
numbers = st.integers(0, 18).flatmap(lambda digits: st.integers(10**digits // 10, 10**digits - 1))


@given(numbers, numbers, st.integers(0, 2_900_000), st.floats(0, 1))
def test_a_verdicts_id_time_and_score_are_written_as_python_writes_them(model, stamp, line, day, score):
    places = Places((Origin("abc-0", 'a "b".log', day * 86400, "east"),), np.array([[0, stamp, line]]))
    batch = replace(batch_of(KYOTO, SESSIONS[:1]), places=places)
    scores = replace(model.score(batch), final=np.array([round(score, 6)]))
    verdict = json.loads(write_verdicts(batch, scores, np.arange(1), "m.0", slim=True))
    assert verdict.items() >= (places.describe(0) | {"sensor": "east", "score": round(score, 6)}).items()
    assert datetime.fromisoformat(verdict["time"]) == datetime.fromtimestamp(batch.times[0], UTC)
    assert "session" not in verdict


def test_each_verdict_holds_its_own_session_whether_that_came_as_json_or_as_a_row(model):
    objects, rows = batch_of(KYOTO, SESSIONS), np.arange(len(SESSIONS))[::-1].copy()
    for batch in (objects, parse(Chunk.of_batch(objects))):
        verdicts = map(json.loads, write_verdicts(batch, model.score(batch), rows, "m.0").splitlines())
        assert [(each["line"], each["session"]) for each in verdicts] == [(row + 1, SESSIONS[row]) for row in rows]
