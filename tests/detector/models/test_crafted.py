"""Models that someone has edited, with the checksum put right: each is refused, or scores like any other."""

import copy
from dataclasses import replace

import numpy as np
import orjson
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from detector.models.fusion import Bayesian
from detector.models.model import Model
from detector.models.storage import FORMAT, _checksum, from_bytes, to_bytes
from detector.parts import Part, describe
from detector.training.members import MEMBERS
from detector.training.presets import DEFAULT
from detector.training.train import train
from producers.core.schemas import KYOTO
from producers.errors import InputError
from producers.records.parse import batch_of
from tests.made_up import kyoto_sessions

SESSIONS = batch_of(KYOTO, kyoto_sessions(300, seed=9))
INTEGERS = st.sampled_from([-(2**31), -1, 0, 1, 2, 255, 256, 65_535, 65_536, 2**31 - 1]) | st.integers(-5, 300)
VALUES = (
    st.none() | st.booleans() | INTEGERS | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=3)
    | st.sampled_from([[], {}, [[]], {"json": 1}, "kdd", "flow", "all", "label", *Part.kinds])
    | st.integers(0, 80).map(lambda number: {"array": str(number)})
)  # fmt: skip
RESHAPES = (
    lambda array: array[:-1], lambda array: array[:0], lambda array: array[..., :-1], lambda array: array[None],
    lambda array: array[::-1], lambda array: array.T, lambda array: array.astype(np.float64),
    lambda array: np.concatenate([array, array]), lambda array: np.array(array.flat[0]),
)  # fmt: skip


@pytest.fixture(scope="module")
def parts():
    """A small model with every kind of member."""
    groups = {"sizes": ["source_bytes", "destination_bytes", "service"], "others": ["duration", "flag"]}
    model = train(SESSIONS, replace(DEFAULT, members=MEMBERS, fusion=Bayesian.fit, groups=groups))
    arrays = {}
    return describe(model, arrays), arrays


def slots(value):
    """Every place in a description that holds a value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def assert_refused_or_sound(data):
    try:
        model = from_bytes(data, Model, "the model")
        scores = model.score(SESSIONS)
    except InputError:
        return
    assert ((scores.final >= 0) & (scores.final <= 1)).all()
    assert set(scores.verdicts) <= {0, 1, 2}


def sealed(description, arrays):
    packed = safetensors.numpy.save({name: array.copy() for name, array in arrays.items()})
    manifest = {"format": FORMAT, "sha256": _checksum(description, packed), "content": description}
    return orjson.dumps(manifest) + b"\n" + packed


def test_the_model_loads_when_it_is_left_alone(parts):
    assert len(from_bytes(sealed(*parts), Model, "the model").score(SESSIONS).final) == len(SESSIONS)


def test_an_array_in_place_of_a_flag_is_refused(parts):
    description = copy.deepcopy(parts[0])
    description["base"]["encoder"]["logarithmic"] = {"array": "0"}
    with pytest.raises(InputError, match="logarithmic is of the wrong type"):
        from_bytes(sealed(description, parts[1]), Model, "the model")


@given(st.data())
def test_an_edited_description(parts, data):
    description = copy.deepcopy(parts[0])
    places = list(slots(description))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    other, other_key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = data.draw(VALUES | st.just(copy.deepcopy(other[other_key])))
    assert_refused_or_sound(sealed(description, parts[1]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.data())
def test_an_edited_array(parts, data):
    description, arrays = parts
    name = data.draw(st.sampled_from([name for name, array in arrays.items() if array.size]))
    array = arrays[name].copy()
    if data.draw(st.booleans()):
        array = data.draw(st.sampled_from(RESHAPES))(array)
    else:
        value = data.draw(st.floats(width=32) if array.dtype.kind == "f" else INTEGERS)
        array.flat[data.draw(st.integers(0, array.size - 1))] = np.array(value).astype(array.dtype)
    assert_refused_or_sound(sealed(description, arrays | {name: array}))


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_on_the_way_is_always_refused(model, where, flip, cut):
    data = bytearray(to_bytes(model))
    at = int(where * len(data))
    data[at:] = b"" if cut else bytes([data[at] ^ flip]) + data[at + 1 :]
    with pytest.raises(InputError):
        from_bytes(bytes(data), Model, "the model")
