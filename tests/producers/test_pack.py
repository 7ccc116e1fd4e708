import json
from dataclasses import replace

import numpy as np
import pytest
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st

from producers.core.notices import HostSummary
from producers.core.places import Origin, Places
from producers.core.schemas import KDD, KYOTO
from producers.errors import InputError
from producers.kafka.client import Fetched
from producers.records.chunk import MAX_RECORD_BYTES, Chunk, Layout
from producers.records.parse import parse
from producers.wire.keys import encode_keys, places_of
from producers.wire.messages import decode_messages, split_at_packs
from producers.wire.pack import MAX_PACK_BYTES, decode_pack, encode_packs
from tests.made_up import COLUMNS, as_rows, kyoto_sessions

SESSIONS = kyoto_sessions(60)
LAYOUT, ORIGIN = Layout(KYOTO, "\t", tuple(COLUMNS)), Origin("abc-0", 'a "b".txt', 86400)
CHUNK = Chunk.of_lines(LAYOUT, as_rows(SESSIONS).encode(), ORIGIN, 10)
(PACK,) = encode_packs(CHUNK)
odd_keys = (
    st.none()
    | st.binary(max_size=12)
    | st.sampled_from(
        [
            b"detector 5",
            b"detector [] 0 5",
            b'detector ["a","source",null] 0 ',
            b'detector ["a","source",null] 0 ' + b"9" * 19,
        ]
    )
)


def listed(chunks):
    return [(chunk.places.describe(row), chunk.record(row)) for chunk in chunks for row in range(len(chunk))]


def received(values, keys=None, schema=KYOTO):
    count = len(values)
    fetched = Fetched(("topic", 0), range(0, 2 * count, 2), [1234] * count, keys or [None] * count, values)
    return [parse(decode_messages(piece, schema)) for piece in split_at_packs(fetched)]


def resealed(header):
    rest = json.dumps(header).encode() + b"\n" + PACK.partition(b"\n")[2]
    return b"#detector-pack 1 %08x %b" % (crc32c(rest), rest)


@given(st.lists(st.booleans(), min_size=60, max_size=60), st.integers(100, 5000))
def test_packs_of_any_size_carry_each_record_and_its_place(keep, size):
    chunk = CHUNK.take(np.array(keep))
    packs = list(encode_packs(chunk, size))
    assert listed(map(decode_pack, packs)) == listed([chunk])
    assert all(len(pack) < size + 1000 for pack in packs)


def test_a_line_too_long_for_a_message_travels_as_a_rejection():
    lines = as_rows(SESSIONS[:1]).encode()
    packs = list(encode_packs(Chunk.of_lines(LAYOUT, lines + b"\1" * 8 * MAX_RECORD_BYTES + b"\n" + lines, ORIGIN)))
    batches = received(packs)
    assert max(map(len, packs)) < 1_000_000
    assert sum(map(len, batches)) == 2
    assert [(each.line, each.truncated) for batch in batches for each in batch.rejected] == [(2, True)]


@given(st.integers(0, len(PACK) - 1), st.integers(1, 255), st.booleans())
def test_any_damage_to_a_pack_is_noticed(at, flip, cut):
    with pytest.raises(InputError):
        decode_pack(PACK[:at] if cut else PACK[:at] + bytes([PACK[at] ^ flip]) + PACK[at + 1 :])


odd_values = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["kyoto", "kdd", "\t", "duration", "é", ""]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.fixed_dictionaries(dict.fromkeys(("stream", "source", "day"), inner))
    ),
)


@given(
    st.sampled_from(["schema", "delimiter", "columns", "origins", "runs", "rejected", "notices", "version"]), odd_values
)
def test_a_crafted_header_is_refused_or_harmless(name, value):
    header = json.loads(PACK.partition(b"\n")[0].split(b" ", 3)[3])
    (batch,) = received([resealed(header | {name: value})])
    assert len(batch.sessions()) + len(batch.rejected) in (1, len(SESSIONS))


def test_a_pack_past_its_limit_or_from_a_later_version_is_refused():
    with pytest.raises(InputError, match="limit"):
        decode_pack(PACK + bytes(MAX_PACK_BYTES))
    with pytest.raises(InputError, match="upgrade"):
        decode_pack(PACK.replace(b"pack 2", b"pack 3", 1))


def test_a_session_has_the_same_id_packed_or_alone():
    batch = parse(CHUNK)
    (alone,) = received(batch.json_lines(), encode_keys(batch.places))
    assert [alone.places.describe(row) for row in range(60)] == [place for place, _ in listed([decode_pack(PACK)])]
    np.testing.assert_array_equal(alone.times, batch.times)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([0, 7]), st.integers(1, 10**18 - 1)) | odd_keys))
def test_stamped_and_foreign_keys_mix_and_each_keeps_its_own_place(marks):
    def placed(mark):
        return Places((Origin(mark[0], "source"),), np.array([[0, *mark[1:]]]))

    keys = [encode_keys(placed(mark))[0] if isinstance(mark, tuple) else mark for mark in marks]
    places = places_of(Fetched(("topic", 0), range(len(keys)), [1234] * len(keys), keys, []))
    for row, mark in enumerate(marks):
        if isinstance(mark, tuple):
            assert places.describe(row) == placed(mark).describe(0)
        else:
            assert places.describe(row)["id"].endswith(f"-{row + 1}-1234")


def test_packs_sessions_and_tombstones_mix_and_each_is_accounted_for():
    single = json.dumps(SESSIONS[0]).encode()
    values = [single, None, PACK, single, b" ", PACK[:-5], b"#no", single]
    batches = received(values, [b"someone's 7", *[None] * 7])
    ids = [batch.places.describe(row)["id"] for batch in batches for row in range(len(batch))]
    assert len(ids) == len(set(ids)) == 63
    assert [each.line for batch in batches for each in batch.rejected] == [3, 9, 11, 13]


def test_a_pack_of_another_schema_is_rejected_record_by_record():
    (batch,) = received([PACK], schema=KDD)
    assert {each.reason.partition(";")[0] for each in batch.rejected} == {"a kyoto session, where kdd was expected"}
    assert [each.line for each in batch.rejected] == list(range(10, 70))


def test_notices_travel_in_packs_of_their_own_that_a_broker_takes():
    hosts = tuple(
        HostSummary(sensor="east", address=str(n), inside=True, first=0, last=1, sessions=1, timeline=((0.5, 1),) * 999)
        for n in range(200)
    )
    packs = list(encode_packs(replace(CHUNK, notices=hosts)))
    batches = received(packs)
    assert tuple(notice for batch in batches for notice in batch.notices) == hosts
    assert max(map(len, packs)) < 1_000_000 and sum(map(len, batches)) == len(SESSIONS)


def test_rejections_from_the_producer_arrive_whole():
    rejection = CHUNK.places.reject(0, b"what it was", "why not")
    batches = received(list(encode_packs(replace(CHUNK, rejected=(rejection,)))))
    assert [each for batch in batches for each in batch.rejected] == [rejection]
