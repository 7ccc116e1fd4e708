"""A replay finds its place again when its site has moved, and never takes another's."""

from producers.core.durable import save_state
from producers.files.streams import place_of
from producers.replay.state import POSITION_FILE, state_folder

ROUTE = ("broker:9092", "sessions", "")


def test_only_a_replay_whose_folder_is_gone_hands_its_place_on(tmp_path):
    root, log = tmp_path / "state", tmp_path / "site" / "conn.log"
    log.parent.mkdir()
    (first := state_folder(root, ROUTE, [log])).mkdir(parents=True)
    followed = {place_of(log.with_name("dns.log")): 1, place_of(log): 1}
    save_state(first / POSITION_FILE, {"following": {"read_at": followed}})
    moved = tmp_path / "moved" / "conn.log"
    assert not state_folder(root, ROUTE, [moved]).exists()

    log.parent.rename(moved.parent)
    assert not state_folder(root, ("another:9092", *ROUTE[1:]), [moved]).exists()
    assert (state_folder(root, ROUTE, [moved]) / POSITION_FILE).exists()
