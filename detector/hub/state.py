"""The folder that `--state` names, which holds all that the hub keeps."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from detector.database import StorageError
from producers.errors import InputError

log = logging.getLogger(__name__)

INCIDENTS, LABELS = "incidents.sqlite", "learning.sqlite"


def require_hub_state(state: Path) -> None:
    if not (state / LABELS).exists():
        raise InputError(f"{state} is not the state of a hub: it holds no {LABELS}")


def copy_database(source: Path, target: Path) -> None:
    """Copy one moment of a database that may be in use. A crash leaves `target` whole or absent."""
    partial = target.with_name(f".{target.name}.new")
    partial.unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(source, timeout=30)) as old, closing(sqlite3.connect(partial)) as new:
            old.backup(new)
    except sqlite3.Error as error:
        raise StorageError(f"cannot copy {source} to {target}: {error}") from error
    partial.replace(target)


def adopt_incidents(default: Path, state: Path) -> None:
    """Version 0.1.0 kept incidents and the allowlist in the `default` folder, whatever `state` was. Move them."""
    if default.resolve() == state.resolve():
        return
    if (stranded := default / INCIDENTS).exists() and not (state / INCIDENTS).exists() and _format_of(stranded) == 1:
        copy_database(stranded, state / INCIDENTS)
        for part in default.glob(f"{INCIDENTS}*"):
            part.unlink()
        log.info("moved the incidents and the allowlist from %s to %s", default, state)
    if stranded.exists() or (default / LABELS).exists():
        log.warning("%s holds the state of an earlier run, which is not used since --state is %s", default, state)


def _format_of(database: Path) -> int:
    try:
        with closing(sqlite3.connect(database)) as connection:
            return int(connection.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.Error as error:
        raise StorageError(f"cannot use {database}: {error}") from error
