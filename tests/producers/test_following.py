"""Following a log through all that happens to it. Its sessions must be those of the whole log read at once."""

import gzip
import json
import os
import shutil
import time

import pytest

from producers.files import following, tail
from producers.reader import Reader
from producers.records.parse import parse
from tests.producers.sensor_logs import header, lines, numbered, read_all, row

_QUIET_READS = 10


class Site:
    """A sensor that writes numbered connections, and a reader that follows them."""

    def __init__(self, folder, as_json, whole_folder, log="logs/current/conn.log"):
        self.log, self._state, self._as_json = folder / log, folder / "state", as_json
        self.log.parent.mkdir(parents=True)
        self.reader, self.followed = None, self.log.parent if whole_folder else self.log
        self._written, self._sessions, self.ids, self._saved = 0, [], [], [None]

    def text(self, count, new=False):
        records, self._written = numbered(self._written, self._written + count), self._written + count
        return lines(*records) if self._as_json else header() * new + "".join(map(row, records))

    def write(self, count, path=None):
        path = path or self.log
        self.append(self.text(count, new=not path.exists()), path)

    def append(self, text, path=None):
        time.sleep(0.01)  # so that the files' times differ
        with (path or self.log).open("a") as file:
            file.write(text)

    def start(self):
        self.reader = Reader([self.followed], position=self._saved[-1], follow=True, state=self._state)

    def stop(self):
        self.reader.checkpoint(lambda position: self._saved.append(json.loads(json.dumps(position))))
        self.reader.close()

    def read(self, unfinished=0):
        """All that was written but for the lines that are unfinished, and a little longer in case more comes."""
        quiet, expected = 0, self._written - unfinished
        while (quiet := quiet + 1) < _QUIET_READS * (1 if len(self._sessions) >= expected else 300):
            self.keep(batch := parse(self.reader.read()))
            quiet *= not len(batch)
        assert len(self._sessions) == expected

    def keep(self, batch):
        assert not batch.rejected
        self._sessions += batch.sessions()
        self.ids += [batch.places.describe(at)["id"] for at in range(len(batch))]

    def check(self):
        """Each connection came once, in order, under its own id and with the windows of the whole log."""
        self.read()
        (whole := self._state.with_name("whole.log")).write_text(lines(*numbered(0, self._written)))
        assert [each["uid"] for each in self._sessions] == [f"C{n}" for n in range(self._written)]
        assert self._sessions == read_all(whole).sessions()
        assert len(set(self.ids)) == self._written


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(following, "WAIT_SECONDS", 0.001)
    monkeypatch.setattr(following, "_SCAN_SECONDS", 0)


@pytest.fixture(params=["tsv", "json", "tsv folder"])
def site(request, tmp_path):
    site = Site(tmp_path, "json" in request.param, "folder" in request.param)
    site.start()
    yield site
    site.reader.close()


def rename(site):
    site.log.rename(site.log.with_name(f"conn.log.{time.time_ns()}"))


def copy_and_truncate(site):
    shutil.copy(site.log, site.log.with_name(f"conn.log.{time.time_ns()}"))
    site.log.write_bytes(b"")


def archive(site):
    """As zeekctl does."""
    (day := site.log.parent.with_name("2023-11-14")).mkdir(exist_ok=True)
    hour = len(list(day.iterdir()))
    (day / f"conn.{hour:02}:00:00-{hour + 1:02}:00:00.log.gz").write_bytes(gzip.compress(site.log.read_bytes()))
    site.log.unlink()


def renumber(site):
    """As json-streaming-logs does."""
    for number in range(3, -1, -1):
        if (older := site.log.with_suffix(f".{number}.log") if number else site.log).exists():
            older.rename(site.log.with_suffix(f".{number + 1}.log"))


ROTATIONS = pytest.mark.parametrize("rotate", [rename, copy_and_truncate, archive, renumber])


def test_it_waits_for_a_missing_file_and_for_the_rest_of_a_line(site):
    site.read()
    text = site.text(3, new=True)
    for piece, unfinished in ((text[:20], 3), (text[20:-30], 1), (text[-30:-1], 1), ("\n", 0)):
        site.append(piece)
        site.read(unfinished)
    site.check()


@ROTATIONS
def test_it_reads_the_rest_of_a_rotated_log_and_then_the_new_one(site, rotate):
    for _ in range(3):
        site.write(5)
        site.read()
        site.write(2)
        rotate(site)
    site.write(20)
    site.check()


def test_a_writer_may_go_on_with_a_renamed_file_until_it_has_been_quiet(site, monkeypatch):
    site.write(3)
    site.read()
    site.log.rename(old := site.log.with_name("elsewhere"))
    site.read()
    site.write(2, old)
    site.read()
    monkeypatch.setattr(tail, "LINGER_SECONDS", 0)
    site.write(2)
    site.check()


def test_a_restart_resumes_with_its_windows_even_in_the_middle_of_a_line(site):
    site.write(30)
    site.append((text := site.text(4))[:-25])
    site.read(unfinished=1)
    site.stop()
    site.append(text[-25:])
    site.start()
    site.check()


@ROTATIONS
@pytest.mark.parametrize("rotations", [1, 2])
def test_a_restart_catches_up_with_what_was_rotated_meanwhile(site, rotate, rotations):
    site.write(5)
    site.read()
    site.stop()
    for _ in range(rotations):
        site.write(4)
        rotate(site)
    site.write(3)
    site.start()
    site.check()


@pytest.mark.parametrize("site", ["tsv", "json"], indirect=True)
def test_logs_that_were_rotated_before_it_first_started_are_left_alone(site):
    site.log.with_name("conn.log.1").write_text(lines(*numbered(100, 105)))
    os.utime(site.log.with_name("conn.log.1"), (time.time() - 1,) * 2)
    site.write(3)
    site.read()
    site.stop()
    site.write(3)
    site.start()
    site.check()


@pytest.mark.parametrize("whole_folder", [False, True])
def test_a_restart_catches_up_with_the_archive_of_a_zeek_that_systemd_runs(whole_folder, tmp_path):
    site = Site(tmp_path, False, whole_folder, "var/spool/zeek/logger-1/conn.log")
    site.start()
    site.write(5)
    site.read()
    site.stop()
    site.write(2)
    (day := tmp_path / "var/logs/zeek/2023-11-14").mkdir(parents=True)
    (day / "conn.22:00:00-23:00:00.log.gz").write_bytes(gzip.compress(site.log.read_bytes()))
    site.log.unlink()
    site.write(4)
    (queue := tmp_path / "var/spool/zeek/log-queue").mkdir()
    site.log.rename(queue / "conn__2023-11-14-23-00-00__2023-11-15-00-00-00__.log")
    site.write(3)
    site.start()
    site.check()


def test_rotation_while_it_catches_up_loses_nothing(tmp_path):
    site = Site(tmp_path, True, False, "logs/json_streaming_conn.log")
    site.start()
    site.write(5)
    site.read()
    site.stop()
    for _ in range(2):
        site.write(4)
        renumber(site)
    site.write(3)
    site.start()
    site.keep(parse(site.reader.read(1)))
    renumber(site)
    site.write(3)
    site.check()


def test_a_folder_with_both_forms_of_zeeks_log_is_read_once_through_rotation(tmp_path):
    site = Site(tmp_path, True, True)
    streaming = site.log.with_name("json_streaming_conn.log")

    def write_both():
        site.append(text := site.text(4))
        site.append(text.replace('{"', '{"_path": "conn", "'), streaming)

    write_both()
    site.start()
    site.read()
    archive(site)
    site.read()
    site.stop()
    site.start()
    site.read()
    write_both()
    site.check()


def test_a_moved_site_resumes_with_its_ids_and_catches_up_with_rotation(site, tmp_path):
    site.write(5)
    site.read()
    site.stop()
    site.write(2)
    rename(site)
    site.write(3)
    moved = (tmp_path / "logs").rename(tmp_path / "moved")
    site.log, site.followed = (moved / path.relative_to(tmp_path / "logs") for path in (site.log, site.followed))
    site.start()
    site.check()
    assert len({each.rpartition("-")[0] for each in site.ids[:7]}) == 1
