import pytest

from producers.errors import InputError
from producers.reader import Reader
from producers.replay.pacing import Rate, Speed
from tests.made_up import as_rows, kyoto_sessions


def due(pace, paths, passes=1):
    reader = Reader(paths, passes=passes)
    return [moment for chunk in iter(lambda: reader.read(2), None) for moment in pace.due(chunk).tolist()]


def day(path, *times):
    path.write_text("".join(as_rows([kyoto_sessions(1)[0] | {"start_time": time}]) for time in times))
    return path


def test_a_rate_spaces_records_evenly_across_chunks(tmp_path):
    assert due(Rate(4), [day(tmp_path / "a", *["00:00:00"] * 5)]) == [0, 0.25, 0.5, 0.75, 1]


def test_a_speed_follows_recorded_times_and_sends_late_or_bad_records_at_once(tmp_path):
    path = day(tmp_path / "a", "10:00:00", "10:00:20", "10:00:05", "soon", "10:01:00")
    assert due(Speed(10), [path]) == [0, 2, 2, 2, 6]


def test_a_speed_runs_on_past_midnight_and_into_the_next_pass(tmp_path):
    paths = [day(tmp_path / "20150101.txt", "23:59:50"), day(tmp_path / "20150102.txt", "00:00:10", "00:00:11")]
    assert due(Speed(1), paths, passes=2) == [0, 20, 21, 21, 41, 42]


def test_a_speed_is_refused_for_records_without_times(tmp_path):
    (path := tmp_path / "kdd").write_text("0,tcp,http,SF," + "0," * 37 + "normal.\n")
    with pytest.raises(InputError, match="use --rate"):
        due(Speed(1), [path])
