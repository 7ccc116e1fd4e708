"""Files that survive a crash whole, and folders that only one process may use."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from producers.errors import DetectorError, InputError

STATE_FORMAT = 1


class InUseError(DetectorError):
    """Another process holds the folder; try later, or use another."""


def default_state_root() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "detector"


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Names the path in a failure. The system's own error for a full disk names none."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DetectorError(f"cannot write {path}: {error.strerror or error}") from error


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """After a crash, `path` holds either what it held before or all that was written within this block."""
    temporary = path.with_name(f".{path.name}.new")
    with writing(path):
        try:
            with temporary.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    sync_path(path.parent)


def sync_path(path: Path) -> None:
    """Put a file's content, or a folder's list of names, on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with writing(path):
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_format(found: object, supported: int, what: object) -> None:
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{what} is damaged: it has no format version")
    if found > supported:
        raise InputError(f"{what} has format {found}, newer than this version reads ({supported}); upgrade detector")


def save_state(path: Path, state: dict[str, Any]) -> None:
    write_atomically(path, orjson.dumps({"format": STATE_FORMAT, **state}, option=orjson.OPT_SERIALIZE_NUMPY))


def load_state(path: Path) -> dict[str, Any]:
    """What `save_state` wrote, or nothing if it never did."""
    try:
        state = dict(orjson.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    check_format(state.pop("format", None), STATE_FORMAT, path)
    return state


@contextmanager
def locked(folder: Path) -> Iterator[Path]:
    """Creates the folder and holds it. The lock ends with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError(f"{folder} is in use by another detector process") from None
        yield folder
