"""The compiled parser, held to the standard libraries."""

import json
import math
import re
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from producers.core.places import Origin
from producers.core.schemas import KYOTO
from producers.records.chunk import MAX_RECORD_BYTES, Chunk, Layout
from producers.records.parse import batch_of, parse
from producers.text.cells import NUMBER, convert
from producers.text.simd import joined
from tests.made_up import COLUMNS, as_rows, kyoto_sessions

SESSION = kyoto_sessions(1)[0]
PLAIN = json.dumps(SESSION).encode()
ROW = as_rows([SESSION]).encode().rstrip()

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**62), 2**62)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def parse_rows(lines):
    return parse(Chunk.of_lines(Layout(KYOTO, "\t", tuple(COLUMNS)), lines, Origin("s", "rows")))


@st.composite
def damaged(draw, record):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(record)))
        patch = draw(st.binary(max_size=3) | st.sampled_from([bytes([byte]) for byte in b'",:{}\\ \t-.e0']))
        record = record[:at] + patch + record[at + draw(st.integers(0, 4)) :]
    return record


def test_rows_and_json_give_the_same_sessions():
    sessions = kyoto_sessions(200)
    rows, objects = parse_rows(as_rows(sessions).encode()), batch_of(KYOTO, sessions)
    assert rows.sessions() == objects.sessions() == sessions
    np.testing.assert_array_equal(rows.numbers, objects.numbers)
    assert rows.labels.tolist() == [int(session["label"] < 0) for session in sessions]


@given(st.floats(0, 1e17) | st.integers(0, 10**17))
def test_a_number_is_read_as_python_reads_it(value):
    batch = batch_of(KYOTO, [json.dumps(SESSION | {"duration": value}).encode()])
    assert math.isclose(batch.number("duration")[0], value, rel_tol=1e-14, abs_tol=1e-290)


def test_every_short_cell_is_a_number_exactly_when_json_says_so():
    cells = [
        bytes(cell) for length in range(1, 9) for cell in product(b"09.:" if length > 5 else b"019./:e-", repeat=length)
    ]
    text, bounds = joined(cells)
    numbers = np.empty((1, len(cells)))
    convert(
        text,
        bounds[:, None].copy(),
        np.array([NUMBER]),
        np.array([True]),
        np.array([False]),
        np.array([np.inf]),
        numbers,
    )
    grammar = re.compile(rb"-?(0|[1-9]\d*)(\.\d+)?(e-?\d{1,2})?")
    for cell, value in zip(cells, numbers[0].tolist(), strict=True):
        if grammar.fullmatch(cell):
            assert value == (pytest.approx(float(cell), rel=1e-14, abs=0) if b"e" in cell else float(cell)), cell
        elif not re.search(rb"e-?\d{3}", cell):
            assert math.isnan(value), cell


@given(st.dictionaries(st.text().map("x{}".format), json_values, max_size=3), st.sampled_from([None, 2]), st.booleans())
def test_extra_fields_and_pretty_printing_are_kept_whole_on_one_line(extra, indent, ascii_only):
    batch = batch_of(KYOTO, [json.dumps(extra | SESSION, indent=indent, ensure_ascii=ascii_only).encode()])
    document = batch.text[slice(*batch.documents[0])].tobytes()
    assert b"\n" not in document
    assert json.loads(document) == extra | SESSION
    assert batch.sessions() == [SESSION]


@given(damaged(PLAIN))
def test_damaged_json_costs_only_itself_and_what_passes_is_valid(record):
    batch = batch_of(KYOTO, [PLAIN, record, PLAIN])
    assert len(batch) + len(batch.rejected) == 3
    assert batch.sessions()[0] == batch.sessions()[-1] == SESSION
    if not batch.rejected:
        assert json.loads(batch.text[slice(*batch.documents[1])].tobytes()) == json.loads(record)


@given(damaged(ROW).filter(lambda row: b"\n" not in row))
def test_a_damaged_row_costs_only_itself_and_what_passes_reads_back_the_same(row):
    batch = parse_rows(b"\n".join([ROW, row, ROW]))
    assert len(batch) + len(batch.rejected) == 3
    assert batch.sessions()[0] == batch.sessions()[-1] == SESSION
    np.testing.assert_array_equal(batch_of(KYOTO, batch.json_lines()).numbers, batch.numbers)


@given(st.binary(max_size=200))
def test_any_bytes_are_a_rejection_with_a_reason_or_blank(record):
    for batch in (batch_of(KYOTO, [record]), parse_rows(record)):
        assert not len(batch)
        assert all(json.loads(rejection.to_json())["reason"] for rejection in batch.rejected)


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (PLAIN[:-9], "not valid JSON"),
        (b"[1, 2]", "not a JSON object"),
        (PLAIN.replace(b'"flag": "', b'"flag": "\xff'), "not valid UTF-8"),
        (json.dumps(SESSION | {"duration": math.nan}).encode(), "not valid JSON"),
        (SESSION | {"duration": "NaN"}, "duration is NaN, not a number"),
        (SESSION | {"duration": "inf"}, "duration is inf, not a number"),
        (SESSION | {"duration": 1e30}, "duration is 1e"),
        (SESSION | {"count": -1}, "count is -1, not a number from 0"),
        (SESSION | {"count": True}, "count is true"),
        (SESSION | {"count": [1]}, "count is [1]"),
        (SESSION | {"count": None}, "count is missing"),
        (SESSION | {"count": "1,234"}, "decimals or thousands"),
        (SESSION | {"source_bytes": "2.000"}, "source_bytes is 2.000, whose point may mark decimals or thousands"),
        (SESSION | {"service": 80}, "service is not text"),
        (SESSION | {"service": ""}, "service is missing"),
        (SESSION | {"source_port_number": 70000}, "from 0 to 65535"),
        (SESSION | {"start_time": "noon"}, "not a time"),
        ({name: value for name, value in SESSION.items() if name != "flag"}, "flag is missing"),
        (PLAIN[:-1] + b', "x": ' + b"[" * 200 + b"]" * 200 + b"}", "nested deeper than the limit"),
        (SESSION | {"x": "y" * MAX_RECORD_BYTES}, "longer than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_session_is_rejected_with_its_cause(record, reason):
    batch = batch_of(KYOTO, [SESSION, record])
    (rejection,) = batch.rejected
    assert reason in rejection.reason
    assert (len(batch), rejection.line) == (1, 2)
    assert rejection.input


@pytest.mark.parametrize(
    ("cell", "value"), [(".5", 0.5), ("+2", 2), ("007", 7), ("0,25", 0.25), (" 3 ", 3), ("1E2", 100)]
)
def test_other_spellings_of_a_number_are_read_and_written_as_json(cell, value):
    batch = parse_rows(as_rows([SESSION | {"duration": cell}]).encode())
    assert batch.number("duration")[0] == batch.sessions()[0]["duration"] == value


def test_a_byte_count_with_a_point_is_read_only_where_that_is_certain():
    cells = [("0.5", "1.250"), ("0,5", "2.000"), ("0.5", "2.0"), ("0.5", "0.000"), ("0.5", "2.000")]
    sessions = [SESSION | {"duration": duration, "source_bytes": size} for duration, size in cells]
    batch = parse_rows(as_rows(sessions).encode())
    assert batch.number("source_bytes").tolist() == [1250, 2000, 2, 0]
    assert [each.line for each in batch.rejected] == [5]


@pytest.mark.parametrize("form", ["b'{}'", "'{}'"])
def test_a_word_as_scikit_learn_or_weka_quotes_it_is_that_word(form):
    quoted = SESSION | {name: form.format(SESSION[name]) for name in ("service", "flag", "label")}
    assert parse_rows(as_rows([quoted]).encode()).sessions() == batch_of(KYOTO, [quoted]).sessions() == [SESSION]


@given(json_values)
def test_no_label_can_get_a_session_rejected(label):
    assert len(batch_of(KYOTO, [SESSION | {"label": label}]).sessions()) == 1


def test_an_absent_port_is_not_zero():
    batch = batch_of(KYOTO, [SESSION | {"source_port_number": None}])
    assert np.isnan(batch.number("source_port_number")[0])
    assert "source_port_number" not in batch.sessions()[0]
