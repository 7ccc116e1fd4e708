"""Compressed files, archives and folders as people have them: everything is read once, or named."""

import bz2
import gzip
import io
import json
import logging
import lzma
import shutil
import tarfile
import zipfile
from types import SimpleNamespace

import pytest
from xopen import xopen

from producers.core.batch import Batch
from producers.errors import InputError
from producers.reader import Reader
from tests.producers.sensor_logs import header, lines, numbered, row


def conn_log(first, last):
    return (header() + "".join(map(row, numbered(first, last)))).encode()


def zstd(content):
    with xopen(packed := io.BytesIO(), "wb", threads=0, format="zst") as stream:
        stream.write(content)
    return packed.getvalue()


def tar(members):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def numbers(reader):
    """The number of each connection that it reads."""
    return [int(each["uid"][1:]) for batch in reader.batches() for each in batch.sessions()]


def ids(reader):
    return [batch.places.describe(at)["id"] for batch in reader.batches() for at in range(len(batch))]


def saved(reader):
    return json.loads(json.dumps(reader.position))


HOURS = {"b/conn.01.log.gz": gzip.compress(conn_log(10, 20)), "./a/conn.00.log": conn_log(0, 10), "a/._junk": b"\1"}
PACKED = {
    "conn.log.gz": gzip.compress(conn_log(0, 20)),
    "conn.log.bz2": bz2.compress(conn_log(0, 20)),
    "conn.log.xz": lzma.compress(conn_log(0, 20)),
    "conn.log.zst": zstd(conn_log(0, 20)),
    "two-frames.zst": zstd(conn_log(0, 5)) + zstd(conn_log(5, 20)),
    "no-suffix": zstd(conn_log(0, 20)),
    "unpacked-by-a-browser.gz": conn_log(0, 20),
    "truncated-under-its-writer.log": bytes(3 << 20) + lines(*numbered(0, 20)).encode(),
    "logs.tar": tar(HOURS),
    "logs.tgz": gzip.compress(tar(HOURS)),
    "logs.tar.zst": zstd(tar(HOURS)),
    "logs.zip": zipped(HOURS),
}


@pytest.mark.parametrize("name", PACKED)
def test_a_packed_log_gives_its_sessions_whether_named_or_in_a_folder(name, tmp_path):
    fill(tmp_path, {name: PACKED[name]})
    assert numbers(Reader([tmp_path / name])) == numbers(Reader([tmp_path])) == list(range(20))


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_a_cut_file_costs_only_its_own_end(pack, tmp_path, caplog):
    hours = [pack(conn_log(first, first + 100)) for first in (0, 100, 200)]
    hours[1] = hours[1][:-30]
    reader = Reader([fill(tmp_path, {f"conn.0{hour}.log.z": content for hour, content in enumerate(hours)})])
    read = numbers(reader)
    assert read == [*range(len(read) - 100), *range(200, 300)]
    assert [str(each) for each in reader.failures] == ["cannot read conn.01.log.z: it is cut short"]
    assert "conn.01.log.z" in caplog.text

    (tmp_path / "conn.01.log.z").write_bytes(pack(conn_log(100, 200)))
    assert sorted(read + numbers(Reader([tmp_path], position=saved(reader)))) == list(range(300))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_tar_gives_what_it_still_holds(pack, tmp_path):
    whole = pack(tar({"conn.00.log": conn_log(0, 10), "conn.01.log": conn_log(10, 3000)}))
    reader = Reader([fill(tmp_path, {"logs": whole[: len(whole) // 2]}) / "logs"])
    read = numbers(reader)
    assert len(read) > 10
    assert read == list(range(len(read)))
    assert {str(each).split(":")[0] for each in reader.failures} == {"cannot read logs", "cannot read conn.01.log"}


def test_a_tar_does_not_fill_the_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 20))
    fill(tmp_path, {"logs.tgz": gzip.compress(tar({"conn.log": conn_log(0, 10), "huge": bytes(1 << 20)}))})
    reader = Reader([tmp_path])
    assert numbers(reader) == list(range(10))
    assert any("TMPDIR" in str(each) for each in reader.failures)


def test_every_file_that_is_passed_over_is_named(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    others = {"weird.log": header(["ts", "name"], "weird") + "1\tx\n", "README": "Logs.\n", "empty.log": ""}
    fill(tmp_path, {"conn.log": conn_log(0, 3), "trace.pcap": b"\xd4\xc3\xb2\xa1" + bytes(20), **others})
    (tmp_path / "dangling").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(".")
    reader = Reader([tmp_path])
    assert (numbers(reader), reader.failures) == ([0, 1, 2], [])
    assert all(f"passing over {name}: " in caplog.text for name in [*others, "dangling", "trace.pcap"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"[Content_Types].xml": "<Types/>", "xl/workbook.xml": ""}), "spreadsheet"),
        (gzip.compress(zipped(HOURS)), "cut short or damaged"),
        (gzip.compress(gzip.compress(conn_log(0, 3))), "compressed twice"),
        (b"\x0c\xa5\x02\x00" + bytes(99), "nfdump -r"),
        (b"\xd4\xc3\xb2\xa1\x02", "cannot read input: truncated dump file"),
        (b"7z\xbc\xaf\x27\x1c" + bytes(99), "7-Zip"),
        (b"\x7fELF" + bytes(range(200)), "binary, and in no known format"),
        (conn_log(0, 3).decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(b"\n" * (1 << 20)) * 1000, "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_told_for_what_it_is(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        numbers(Reader([fill(tmp_path, {"input": content}) / "input"]))


@pytest.mark.parametrize(
    "names",
    [
        ["conn.log.10.gz", "conn.log.2.gz", "conn.log.1", "conn.log"],
        [
            "json_streaming_conn.3.log",
            "json_streaming_conn.2.log",
            "json_streaming_conn.1.log",
            "json_streaming_conn.log",
        ],
        ["eve.json-20250228", "eve.json-20250301", "eve.json"],
        ["2025-02-28/conn.23:00:00-00:00:00.log", "2025-03-01/conn.00:00:00-01:00:00.log", "current/conn.log"],
    ],
    ids=lambda names: names[0],
)
def test_rotated_logs_are_read_oldest_first(names, tmp_path):
    fill(tmp_path, {name: lines(*numbered(age, age + 1)) for age, name in enumerate(names)})
    assert numbers(Reader([tmp_path])) == list(range(len(names)))


@pytest.mark.parametrize(("stock_from", "streaming_from"), [(0, 0), (0, 10), (25, 0)])
def test_of_zeeks_two_forms_of_a_log_the_longer_is_read(stock_from, streaming_from, tmp_path):
    files = {
        "conn.log": conn_log(stock_from, 30),
        "json_streaming_conn.1.log": lines(*numbered(streaming_from, 20, _path="conn")),
        "json_streaming_conn.log": lines(*numbered(20, 30, _path="conn")),
    }
    assert numbers(Reader([fill(tmp_path, files)])) == list(range(30))


@pytest.mark.parametrize("from_release", [False, True])
def test_a_moved_folder_is_not_read_again_and_keeps_its_ids(from_release, tmp_path):
    site = fill(tmp_path / "site", {"conn.00.log.gz": gzip.compress(conn_log(0, 10)), "conn.01.log": conn_log(10, 20)})
    ids(reader := Reader([site]))
    position = saved(reader)
    if from_release:
        position["files"] = {name: mark[:2] for name, mark in position["files"].items()}
    fill(site, {"conn.01.log": conn_log(10, 25)})
    unmoved = ids(Reader([site]))

    reader = Reader([site.rename(tmp_path / "moved")], position=position)
    assert ids(reader) == unmoved[20:]
    assert ids(Reader([(tmp_path / "moved").rename(tmp_path / "again")], position=saved(reader))) == []


def test_other_logs_get_ids_of_their_own_though_they_begin_alike(tmp_path):
    fill(tmp_path, {"a/conn.log": conn_log(0, 10), "b/conn.log": conn_log(0, 1) + conn_log(50, 70)})
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    first = ids(reader := Reader([tmp_path / "a"]))
    rest = ids(Reader([tmp_path / name for name in ("b", "copy", "a")], position=saved(reader)))
    assert len({*first, *rest}) == 10 + 21 + 10


def test_a_copy_is_new_input_unless_the_whole_site_was_copied(tmp_path):
    ids(reader := Reader([fill(tmp_path / "site", {"conn.log": conn_log(0, 10)})], state=tmp_path / "site" / ".state"))
    copy = shutil.copytree(tmp_path / "site", tmp_path / "copy")
    assert len(ids(Reader([copy], position=saved(reader), state=tmp_path / "site" / ".state"))) == 10
    assert ids(Reader([copy], position=saved(reader), state=copy / ".state")) == []


def test_a_resumed_reader_restores_the_windows_of_a_moved_log(tmp_path):
    reader = Reader([fill(tmp_path / "site", {"conn.log": conn_log(0, 30)})])
    reader.read(12)
    whole = Batch.concat(list(Reader([tmp_path / "site"]).batches())).sessions()
    resumed = Reader([(tmp_path / "site").rename(tmp_path / "moved")], position=saved(reader))
    assert Batch.concat(list(resumed.batches())).sessions() == whole[12:]
