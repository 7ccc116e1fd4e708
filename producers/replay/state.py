"""The folder in which a replay keeps its place. One root holds those of many replays, each named for what it does."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from producers.core.durable import InUseError, load_state, locked
from producers.core.places import identity
from producers.errors import InputError
from producers.files.streams import place_of

POSITION_FILE = "position.json"


def state_folder(root: Path, route: Sequence[str], paths: Sequence[Path]) -> Path:
    """For a replay of these paths, whose `route` names its broker and topics.

    A new one takes over the folder of a replay that followed the same logs in a folder which is now gone.
    """
    folder = _named(root, route, [place_of(path) for path in paths])
    for other in () if folder.exists() or not paths else sorted(root.glob("replay-*")):
        with suppress(InputError, InUseError):
            followed = list((load_state(other / POSITION_FILE).get("following") or {}).get("read_at", ()))
            by_name = {Path(place).name: place for place in followed}
            guesses = [[place] for place in followed] + [[by_name.get(path.name, "") for path in paths]]
            if any(_named(root, route, places) == other and _have_moved(places, paths) for places in guesses):
                with locked(other):
                    return other.rename(folder)
    return folder


def _named(root: Path, route: Sequence[str], places: Sequence[str]) -> Path:
    return root / f"replay-{identity(*route, *places)}"


def _have_moved(places: Sequence[str], paths: Sequence[Path]) -> bool:
    """A log alone is missing for a moment at each rotation, so it is the folder that must be gone."""
    return len(places) == len(paths) and not any(
        (Path(place) if path.is_dir() else Path(place).parent).exists()
        for place, path in zip(places, paths, strict=True)
    )
