import re

import numpy as np
import pytest

from detector.explanation import explain
from producers.core.schemas import KDD, KYOTO
from producers.errors import InputError
from producers.records.parse import batch_of
from tests.made_up import kyoto_sessions


def sending(*sizes, **changes):
    return batch_of(KYOTO, [kyoto_sessions(1)[0] | {"source_bytes": size} | changes for size in sizes])


def test_the_field_that_makes_an_attack_comes_first_beside_its_normal_range(model):
    (explanation,) = explain(model, sending(20))
    driver = explanation.drivers[0]
    assert (driver.field, driver.value) == ("source_bytes", "20")
    assert driver.contribution > 0.8
    low, high = (int(end.replace(",", "")) for end in driver.normal.split(" to "))
    assert 300 < low < 550 and 2300 < high < 4000  # the deciles of the made-up benign sessions are 393 and 3,057
    assert explanation.reason.startswith(f"Bytes sent: 20 (normally {driver.normal})")


def test_contributions_add_up_to_the_score_less_a_benign_one(model):
    batch = batch_of(KYOTO, kyoto_sessions(40, seed=3))
    totals = [sum(driver.contribution for driver in each.drivers) for each in explain(model, batch, top=99)]
    assert np.abs(totals - model.score(batch).final).max() < 0.12


def test_a_reason_never_cites_a_value_in_its_normal_range(model):
    pushing, cited = [], []
    for each in explain(model, batch_of(KYOTO, kyoto_sessions(200, seed=5)), top=99):
        pushing += [driver for driver in each.drivers if driver.contribution > 0]
        cited += [driver for driver in each.drivers if f"{driver.meaning}: {driver.value} (" in each.reason.lower()]

    def is_normal(driver):
        if " to " not in driver.normal:
            return driver.value in driver.normal.split(" or ")
        value, low, high = (float(re.sub("[,%]", "", each)) for each in (driver.value, *driver.normal.split(" to ")))
        return low <= value <= high

    assert cited and any(map(is_normal, pushing)) and not any(map(is_normal, cited))


def test_an_explanation_does_not_depend_on_the_batch(model):
    batch = batch_of(KYOTO, kyoto_sessions(20, seed=4))
    assert explain(model, batch) == [explain(model, batch.take([row]))[0] for row in range(20)]
    assert explain(model, batch.take(slice(0))) == []


def test_absent_numbers_and_unseen_words_are_explained(model):
    (explanation,) = explain(model, sending(20, service="x" * 999, source_port_number=None), top=99)
    assert len(explanation.reason) < 400
    assert "nan" not in {driver.value for driver in explanation.drivers}


def test_another_schema_is_refused(model):
    with pytest.raises(InputError, match="trained on kyoto"):
        explain(model, batch_of(KDD, []))
