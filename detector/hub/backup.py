"""Backing up the hub's state while it runs, and restoring it."""

import gzip
import shutil
import tarfile
import time
import zlib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from detector.hub.baseline import SITE_MODEL
from detector.hub.bridge import STORE_ID
from detector.hub.state import LABELS, copy_database, require_hub_state
from detector.learning.labels import open_database
from detector.models.storage import load_model
from producers.core.durable import locked, sync_path, writing
from producers.errors import InputError

_TOKEN = "token"


def back_up(state: Path, archive: Path) -> None:
    """Write a new archive that only its owner can read. Each database is as it was at one moment."""
    require_hub_state(state)
    if archive.exists():
        raise InputError(f"{archive} exists already, and may be an earlier backup; choose another name")
    with writing(archive), TemporaryDirectory(prefix=".backup-", dir=archive.parent) as name:
        copy, partial = Path(name, "state"), Path(name, "archive")
        copy.mkdir()
        for part in _parts(state):
            if part.suffix == ".sqlite":
                copy_database(part, copy / part.name)
            elif part.name in (SITE_MODEL, _TOKEN):
                (shutil.copytree if part.is_dir() else shutil.copy)(part, copy / part.name)
        _check(copy)
        with tarfile.open(partial, "w:gz", compresslevel=1) as tar:
            for part in _parts(copy):
                tar.add(part, part.name)
        partial.chmod(0o600)
        sync_path(partial)
        partial.replace(archive)
        sync_path(archive.parent)


def restore(archive: Path, state: Path) -> Path | None:
    """Returns the folder where the state that it replaces is kept, if there was any. The hub must be stopped."""
    with locked(state), writing(state), TemporaryDirectory(prefix=".restore-", dir=state) as name:
        unpacked = Path(name)
        try:
            with tarfile.open(archive, "r:gz") as tar:
                tar.extractall(unpacked, filter="data")
                while tar.fileobj.read(1 << 20):  # gzip checks its sum only at the end
                    pass
        except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"{archive} is damaged, or is not from `detector backup`: {error}") from None
        if not (unpacked / LABELS).exists():
            raise InputError(f"{archive} is not from `detector backup`: it holds no {LABELS}")
        _check(unpacked)
        with closing(open_database(unpacked)) as labels:
            labels.set(STORE_ID, None)  # so that a hub on Kafka reads again what came after the backup
        replaced = None
        if present := _parts(state):
            replaced = Path(mkdtemp(prefix=time.strftime("replaced-%Y%m%d-%H%M%S-"), dir=state))
            for part in present:
                part.rename(replaced / part.name)
        for file in unpacked.rglob("*"):
            sync_path(file)
        for part in _parts(unpacked):
            part.rename(state / part.name)
        sync_path(state)
    return replaced


def _parts(state: Path) -> list[Path]:
    """What is the hub's in a folder, which may hold verdicts too."""
    return sorted(part for pattern in ("[!.]*.sqlite*", SITE_MODEL, _TOKEN) for part in state.glob(pattern))


def _check(state: Path) -> None:
    if (state / SITE_MODEL).exists():
        load_model(state / SITE_MODEL)
