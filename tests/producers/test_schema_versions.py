"""A later release may add a field anywhere in a schema, and what was stored before still opens."""

from dataclasses import replace

import numpy as np
import pytest

from detector.learning.labels import Label
from detector.models.storage import load_model, save_model
from detector.training.train import train
from producers.core.schema import Field, added_in
from producers.core.schemas import KYOTO, SCHEMAS
from producers.records.parse import batch_of, parse
from producers.wire import pack
from tests.made_up import kyoto_sessions

SESSIONS = kyoto_sessions(100)
LATER = replace(KYOTO, fields=(*added_in(KYOTO.version + 1, Field("entropy")), *KYOTO.fields))


@pytest.fixture
def upgrade(monkeypatch):
    def switch_to(schema):
        monkeypatch.setitem(SCHEMAS, KYOTO.name, schema)
        pack._layout.cache_clear()

    yield switch_to
    pack._layout.cache_clear()


def test_stored_packs_labels_and_models_open_with_the_new_field_absent(upgrade, tmp_path):
    before = batch_of(KYOTO, SESSIONS)
    (stored_pack,), scores = pack.encode_packs(before), (model := train(before)).score(before)
    save_model(model, tmp_path / "model")

    upgrade(LATER)
    after = parse(pack.decode_pack(stored_pack))
    assert after.schema is LATER and after.sessions() == SESSIONS and not after.has("entropy").any()
    np.testing.assert_array_equal(load_model(tmp_path / "model").score(after).final, scores.final)
    label = {"id": "a-0-1", "label": "benign", "score": 0.5, "verdict": "ambiguous", "session": SESSIONS[0]}
    assert Label.from_message(label, LATER).verdict["session"] == SESSIONS[0]


def test_a_worker_passes_over_a_field_that_only_a_later_producer_knows(upgrade):
    (later_pack,) = pack.encode_packs(batch_of(LATER, [session | {"entropy": 0.5} for session in SESSIONS]))
    assert parse(pack.decode_pack(later_pack)).sessions() == SESSIONS
    upgrade(LATER)
    assert (parse(pack.decode_pack(later_pack)).number("entropy") == 0.5).all()
