from dataclasses import replace

import numpy as np
import pytest

from detector.features.encoder import ABSENT, MAX_WORDS, DayPeriod, Encoder
from detector.features.scaling import Moments
from producers.core.schemas import KYOTO
from producers.records.parse import batch_of
from tests.made_up import kyoto_sessions

(SESSION,) = kyoto_sessions(1)


def batch(*changes):
    return batch_of(KYOTO, [SESSION | change for change in changes])


def test_numbers_come_first_and_an_unseen_word_sets_nothing():
    encoder = Encoder.fit(batch({"service": "http"}, {"service": "dns"}), ["service", "count", "source_port_number"])
    assert encoder.names == ["count", "source_port_number", "service=dns", "service=http"]
    assert encoder.rows == {"count": range(1), "source_port_number": range(1, 2), "service": range(2, 4)}
    absent = {"count": 0, "source_port_number": None}
    encoded = encoder.encode(batch(absent | {"service": "HTTP"}, absent | {"service": "gopher"}))
    assert encoded.T.tolist() == [[0, ABSENT, 0, 1], [0, ABSENT, 0, 0]]


def test_only_the_commonest_words_are_kept():
    rare = [{"service": f"rare{number}"} for number in range(2 * MAX_WORDS)]
    (category,) = Encoder.fit(batch(*rare, *[{"service": "zebra"}] * 2), ["service"]).categories
    assert len(category.words) == MAX_WORDS
    assert "zebra" in category.words


def test_labels_detectors_and_addresses_are_never_features():
    fields = Encoder.fit(batch({})).rows
    assert not [name for name in fields if name == "label" or name.endswith(("_detection", "_address"))]


@pytest.mark.parametrize(
    ("start_time", "named", "period"),
    [
        ("00:00:00", None, ["overnight"]),
        ("06:59:59", None, ["overnight"]),
        ("07:00:00", None, ["morning"]),
        ("11:00:00", None, ["midday"]),
        ("16:00:00", None, ["afternoon"]),
        ("23:59:59", "Morning", ["evenings"]),
        (None, "Morning", ["morning"]),
        (None, None, []),
    ],
)
def test_the_period_comes_from_the_clock_or_else_the_file(start_time, named, period):
    is_set = Encoder((), (DayPeriod(),)).encode(batch({"start_time": start_time, "period": named}))[:, 0]
    assert [word for word, value in zip(DayPeriod().words, is_set, strict=True) if value] == period


def test_other_periods_are_refused():
    with pytest.raises(ValueError, match="periods"):
        replace(DayPeriod(), words=("day",))


def test_moments_of_parts_add_up_to_those_of_the_whole():
    features = np.random.default_rng(0).normal(1000, 3, (4, 500)).astype(np.float32)
    total = sum((Moments.of(part.copy()) for part in np.split(features, [0, 1, 300], axis=1)), Moments.empty(4))
    assert total.mean == pytest.approx(features.mean(axis=1, dtype=float))
    assert total.deviation == pytest.approx(features.std(axis=1, dtype=float))
