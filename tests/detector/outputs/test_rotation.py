"""The output folder through crashes, outside rotations and its own archiving."""

import json
import os
import random
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from detector.outputs import archive
from detector.outputs.archive import Archive
from detector.outputs.retention import Retention
from detector.outputs.search import Query, search
from detector.stream.output_folder import CHECKPOINT, OutputFolder
from producers.core.durable import save_state
from tests.made_up import as_rows, kyoto_sessions
from tests.support import Process, invoke, wait_until


def verdict(number):
    return b'{"id":"a-%d","verdict":"benign","padding":"%b"}\n' % (number, b"x" * (number % 7 * 150))


def numbers(folder):
    lines = [line for path in folder.rglob("benign*") for line in path.read_bytes().splitlines()]
    return sorted(int(json.loads(line)["id"][2:]) for line in lines)


class Run:
    """Writes numbered lines as the loop does, and starts again from its checkpoint."""

    def __init__(self, folder):
        self.folder, self.path, self.stack, self.rotations = folder, folder / "benign.jsonl", ExitStack(), 0
        self.restart()

    def restart(self):
        self.stack.close()
        self.out = OutputFolder(self.folder, self.stack)
        self.next = (self.out.saved.get("position") or {"next": 0})["next"]

    def write(self):
        self.out.write("benign", verdict(self.next) + verdict(self.next + 1))
        self.next += 2

    def commit(self):
        self.out.checkpoint({"next": self.next}, None)

    def crash_while_writing(self):
        self.write()
        os.truncate(self.path, self.path.stat().st_size - 9)
        self.restart()

    def _rotated(self):
        self.rotations += 1
        return self.path.with_name(f"benign.jsonl.{self.rotations}")

    def rename(self):
        self.path.touch()
        self.path.rename(self._rotated())

    def rename_and_create(self):
        self.rename()
        self.path.touch()

    def copy_and_truncate(self):
        self.path.touch()
        shutil.copy(self.path, self._rotated())
        os.truncate(self.path, 0)

    def write_between_copy_and_truncate(self):
        self.commit()  # so that no archiving is pending, which would move the lines that were copied
        self.write()
        shutil.copy(self.path, self._rotated())
        self.write()
        if self.next % 4:
            self.commit()
        os.truncate(self.path, 0)
        self.out.flush()

    def archive(self):
        self.out.files[0].rotate(self.folder / "archive")


@pytest.fixture
def no_fsync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.mark.parametrize("seed", range(10))
def test_any_order_of_crashes_and_rotations_leaves_each_line_once(seed, tmp_path, no_fsync):
    run, draw = Run(tmp_path), random.Random(seed)
    steps = [run.write] * 4 + [run.commit] * 2 + [run.restart, run.crash_while_writing, run.archive]
    steps += [run.rename, run.rename_and_create, run.copy_and_truncate, run.write_between_copy_and_truncate]
    for step in draw.choices(steps, k=150):
        step()
    run.write()
    run.commit()
    run.stack.close()
    assert numbers(tmp_path) == list(range(run.next))
    assert b'"a-%d"' % (run.next - 1) in run.path.read_bytes() or list(tmp_path.glob("archive/*"))


def test_the_next_line_after_a_rename_goes_to_the_new_file(tmp_path):
    run = Run(tmp_path)
    run.write()
    run.rename_and_create()
    run.write()
    run.stack.close()
    assert run.path.read_bytes() == verdict(2) + verdict(3)


def test_a_file_that_was_edited_or_replaced_is_added_to_and_never_cut(tmp_path):
    run = Run(tmp_path)
    run.write()
    run.commit()
    run.path.write_bytes(others := b"".join(map(verdict, range(100, 110))))
    run.restart()
    run.write()
    run.stack.close()
    assert run.path.read_bytes() == others + verdict(2) + verdict(3)


def test_a_checkpoint_of_the_first_release_still_cuts_what_followed_it(tmp_path):
    (tmp_path / "benign.jsonl").write_bytes(verdict(0) + verdict(1)[:20])
    save_state(tmp_path / CHECKPOINT, {"model": "a", "lengths": {"benign": len(verdict(0))}, "position": {"next": 1}})
    run = Run(tmp_path)
    run.write()
    run.stack.close()
    assert run.out.had_verdicts and numbers(tmp_path) == [0, 1, 2]


def drain(run, retention, now=None):
    archiver = Archive(run.folder / "archive", run.out.files, retention)
    while archiver.step(now or time.time()):
        pass
    return sorted(run.folder.glob("archive/*"))


def test_archived_lines_come_back_as_they_were_whatever_they_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "FIRST_ROTATION", 1)
    run = Run(tmp_path / "a [b]*'")
    odd = '{"id":"é\\u00e9","verdict":"malicious","score":0.50,"session": {"n":1e3,"n":123456789012345678901}}'
    run.out.write("malicious", odd.encode() + b"\n")
    run.out.write("benign", verdict(1) + b"not JSON\n")
    run.out.write("rejected", b'{"reason":"none"}\n')
    assert not drain(run, Retention())  # nothing is committed yet
    run.commit()
    assert [path.suffix for path in drain(run, Retention())] == [".zst", ".parquet", ".zst"]
    assert sorted(search(run.folder, Query())) == sorted([odd, verdict(1).decode().strip()])
    run.stack.close()


def test_only_keep_deletes_and_it_takes_the_oldest_of_its_own_files(tmp_path):
    run, now = Run(tmp_path), time.time()
    (folder := tmp_path / "archive").mkdir()
    paths = [folder / f"benign-2024010{day}T000000.000000Z.parquet" for day in range(5)] + [folder / "notes.txt"]
    for days, path in zip((50, 40, 30, 20, 10, 99), paths, strict=True):
        path.write_bytes(bytes(1000))
        os.utime(path, (now - days * 86400,) * 2)
    assert drain(run, Retention()) == paths
    assert drain(run, Retention.parse("45d")) == paths[1:]
    assert drain(run, Retention.parse("4kB")) == paths[2:]
    run.write()
    run.commit()
    drain(run, Retention.parse("45d"), now + 46 * 86400)
    assert not numbers(tmp_path)  # even a quiet site's live file expires
    run.stack.close()


@pytest.mark.parametrize("text", ["500m", "10", "0d", "-1d", "soon"])
def test_an_unclear_limit_is_refused(text):
    with pytest.raises(ValueError, match=text):
        Retention.parse(text)


def test_a_followed_run_that_is_killed_keeps_each_verdict_once_in_less_room_than_its_input(model_folder, tmp_path):
    rows, out, draw = as_rows(kyoto_sessions(1000)) * 50, tmp_path / "out", random.Random(0)
    (path := tmp_path / "input").write_text("")
    arguments = "run", path, "--follow", "--model", model_folder, "--out", out, "--no-learn", "--listen", ":0"

    def lines():
        return sorted(json.loads(line)["line"] for line in search(out, Query()))

    for last in (False, False, True):
        before = set(out.glob("archive/*"))
        with path.open("a") as file:
            file.write(rows)
        with Process(*arguments) as run:
            wait_until(lambda: set(out.glob("archive/*")) - before)  # noqa: B023
            time.sleep(draw.uniform(0, 0.2))
            if last:
                assert 0 < run.metric('detector_disk_free_bytes{folder="out"}') <= shutil.disk_usage(out).total
                wait_until(lambda: run.metric("detector_output_bytes"))
                run.stop()
    invoke(*(each for each in arguments if each != "--follow"), "--keep", "1y")
    assert lines() == list(range(1, 150_001))
    assert sum(map(os.path.getsize, filter(Path.is_file, out.rglob("*")))) < path.stat().st_size
