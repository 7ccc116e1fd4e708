"""Kyoto and KDD files, as published and as people save them."""

import csv
import gzip
import io
import json
import zipfile

import numpy as np
import pytest

from producers.core.batch import Batch
from producers.errors import InputError
from producers.reader import Reader
from tests.made_up import COLUMNS, as_rows, kyoto_sessions, write_kyoto

SESSIONS = kyoto_sessions(40)


def read(*paths, **options):
    batches = list(Reader(paths, **options).batches())
    return Batch.concat(batches), [each for batch in batches for each in batch.rejected]


def ids(batch):
    return [batch.places.describe(row)["id"] for row in range(len(batch))]


def table(columns=COLUMNS, heading=str, cell=str, **dialect):
    text = io.StringIO()
    rows = ([cell(session[name]) for name in columns] for session in SESSIONS)
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([map(heading, columns), *rows])
    return text.getvalue()


SAVED = {
    "bare": as_rows(SESSIONS),
    "no last newline": as_rows(SESSIONS).rstrip(),
    "commas": table(),
    "semicolons and decimal commas": table(
        delimiter=";", cell=lambda v: f"{v:.6f}".replace(".", ",") if type(v) is float else v
    ),
    "thousands with commas": table(cell=lambda v: f"{v:,}" if type(v) is int else v),
    "thousands with spaces": table(cell=lambda v: f"{v:,}".replace(",", "\xa0") if type(v) is int else v),
    "thousands with points": table(
        cell=lambda v: f"{v:,}".translate(str.maketrans(",.", ".,")) if type(v) in (int, float) else v
    ),
    "a separator ends each row, bare": as_rows(SESSIONS).replace("\n", "\t\n"),
    "pipes": table(delimiter="|"),
    "spaces": table(delimiter=" "),
    "padded cells": table(delimiter="\t", cell=" {} ".format),
    "quoted": table(quoting=csv.QUOTE_ALL),
    "windows": "\ufeff" + table(lineterminator="\r\n"),
    "old mac": table(lineterminator="\r"),
    "byte-order mark, bare": "\ufeff" + as_rows(SESSIONS),
    "capitals": table().upper(),
    "spaced headings": table(heading=lambda name: name.replace("_", " ").title()),
    "reordered": table(COLUMNS[::-1]),
    "title and blank rows": "Honeypot sessions\n\n" + table().replace("\n", "\n,,\n\n", 5),
    "numbered headings": table(heading=lambda name: COLUMNS.index(name)),
    "header again": table() + ",".join(COLUMNS) + "\n",
    "json lines": "".join(json.dumps(session) + "\n" for session in SESSIONS),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_files_values(form, tmp_path):
    (tmp_path / "saved").write_bytes(SAVED[form].encode())
    (saved, rejected), (clean, _) = read(tmp_path / "saved"), read(write_kyoto(tmp_path / "clean", 40))
    assert not rejected
    np.testing.assert_array_equal(saved.numbers, clean.numbers)
    for name in ("service", "flag", "protocol", "label"):
        np.testing.assert_array_equal(saved.hashes(name), clean.hashes(name))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"name,age\nAda,36\n", "no header or valid record"),
        (table().encode("utf-16"), "UTF-8"),
        (json.dumps(SESSIONS, indent=2).encode(), "one session a line"),
        (table(COLUMNS[1:]).encode(), "no column for duration"),
        (table([*COLUMNS, "count"]).encode(), "2 columns for count"),
        (gzip.compress(as_rows(SESSIONS).encode())[:-20], "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_refused_with_its_cause(content, message, tmp_path):
    (tmp_path / "input").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "input")


def test_bad_first_and_cut_off_last_lines_are_rejected_at_their_lines(tmp_path):
    (tmp_path / "input").write_text("garbage\n" + as_rows(SESSIONS)[:-30])
    batch, rejected = read(tmp_path / "input")
    assert (len(batch), [each.line for each in rejected]) == (39, [1, 41])


def test_a_nul_in_the_first_line_costs_only_that_line(tmp_path):
    (tmp_path / "input").write_text("1\0" + as_rows(SESSIONS))
    batch, (rejection,) = read(tmp_path / "input")
    assert (len(batch), rejection.line) == (39, 1)


def test_a_point_in_a_byte_count_marks_thousands_though_the_row_has_no_other_sign(tmp_path):
    (tmp_path / "input").write_text("1.250,tcp,http,SF,8.153," + "0," * 36 + "normal.\n")
    batch, _ = read(tmp_path / "input")
    assert (batch.number("duration")[0], batch.number("src_bytes")[0]) == (1.25, 8153)


def test_a_monthly_zip_and_a_folder_are_read_in_date_order_with_dates_from_names(tmp_path):
    (tmp_path / "all").mkdir()
    with zipfile.ZipFile(tmp_path / "all" / "201501.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("Kyoto/20150102.txt", "Kyoto/20150101.txt"):
            archive.writestr(name, as_rows(SESSIONS[:1]))
    (tmp_path / "all" / "z20141231.txt.gz").write_bytes(gzip.compress(as_rows(SESSIONS[:1]).encode()))
    (tmp_path / "all" / "README").write_text("Three days.\n")
    days = read(tmp_path / "all")[0].times.astype("datetime64[s]").astype("datetime64[D]")
    assert days.astype(str).tolist() == ["2014-12-31", "2015-01-01", "2015-01-02"]


def test_ids_differ_between_copies_passes_and_repeats_but_not_between_readings(tmp_path):
    paths = [write_kyoto(tmp_path / name, 10) for name in ("a", "b", "a")]
    first, again = (ids(read(*paths, passes=2)[0]) for _ in range(2))
    assert first == again
    assert len(set(first)) == 60


@pytest.mark.parametrize("lines", [1, 40, 55, 80])
def test_reading_resumes_at_any_line(lines, tmp_path):
    path = write_kyoto(tmp_path / "input", 40)
    reader = Reader([path], passes=3)
    for _ in range(lines):
        reader.read(1)
    rest, _ = read(path, passes=3, position=json.loads(json.dumps(reader.position)))
    assert ids(rest) == ids(read(path, passes=3)[0])[lines:]


def test_resuming_a_file_that_was_edited_is_refused(tmp_path):
    reader = Reader([path := write_kyoto(tmp_path / "input", 40)])
    reader.read(20)
    path.write_text(as_rows(SESSIONS[:1] + SESSIONS[5:]))
    with pytest.raises(InputError, match="has changed"):
        read(path, position=reader.position)


@pytest.mark.parametrize(
    ("name", "benign", "attacks"),
    [
        ("kyoto/20061101.txt", 338, 3323),
        ("kyoto/2015-02.tsv.gz", 10_000, 10_000),
        ("kyoto/2015-01-01-full-day.csv.gz", 41_495, 339_610),
        ("kdd99/corrected.gz", 60_593, 250_436),
        ("kdd99/kddcup.data_10_percent.gz", 97_278, 396_743),
        ("nsl-kdd/KDDTrain+.txt.gz", 67_343, 58_630),
        ("nsl-kdd/with-header.csv.gz", 13_449, 11_743),
    ],
)
def test_each_published_file_is_read_whole(name, benign, attacks, data):
    batch, rejected = read(data / name)
    assert (np.bincount(batch.labels).tolist(), rejected) == ([benign, attacks], [])


@pytest.mark.parametrize("name", ["KDDTest+.arff.gz", "excel-export.csv.gz"])
def test_copies_of_nsl_kdd_hold_the_same_sessions(name, data):
    (copy, rejected), (original, _) = read(data / "nsl-kdd" / name), read(data / "nsl-kdd" / "KDDTest+.txt.gz")
    assert not rejected
    np.testing.assert_array_equal(copy.numbers, original.numbers)
    np.testing.assert_array_equal(copy.labels, original.labels)
