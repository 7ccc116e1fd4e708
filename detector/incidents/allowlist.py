"""Traffic that is known and raises no alert. Its verdicts do not change, and its incidents are still listed."""

import logging
import tomllib
from dataclasses import asdict
from pathlib import Path

import orjson

from detector import metrics
from detector.database import Database
from detector.incidents.entry import Entry, extent_of
from producers.core.notices import Finding
from producers.errors import InputError

log = logging.getLogger(__name__)

MAX_ENTRIES = 1000


class EntryExistsError(InputError):
    """The allowlist already has a different entry for the same traffic."""


class Allowlist:
    """The entries of a TOML file, and those added through the hub."""

    def __init__(self, database: Database, path: Path | None) -> None:
        self._database, self._path = database, path
        self._text = path.read_bytes() if path else b""
        self.from_file = self._parse(self._text)
        self.added = self._stored()
        self.fault: str | None = None
        """Why the file cannot be read, while it cannot."""

    @property
    def entries(self) -> list[Entry]:
        return [*self.from_file, *self.added]

    def add(self, entry: Entry, replace: bool = False) -> None:
        """Raises `EntryExistsError` rather than change an added entry's note or expiry, unless asked to `replace`."""
        existing = next((each for each in self.added if each.id == entry.id), None)
        if existing and existing != entry and not replace:
            raise EntryExistsError("the allowlist already has an entry for this traffic")
        if not existing and len(self.added) >= MAX_ENTRIES:
            raise InputError(f"the allowlist is at its limit of {MAX_ENTRIES} entries; remove some")
        self._database.query("REPLACE INTO allowlist VALUES (?, ?)", entry.id, orjson.dumps(asdict(entry)))
        self.added = self._stored()

    def remove(self, entry_id: str) -> None:
        if not self._database.query("DELETE FROM allowlist WHERE id = ? RETURNING id", entry_id):
            raise InputError(f"no added entry has the id {entry_id:.40}; one from the file is removed there")
        self.added = self._stored()

    def reload(self) -> None:
        """A file that is broken or gone leaves its last entries in force."""
        if not self._path:
            return
        fault = None
        try:
            if (text := self._path.read_bytes()) != self._text:
                self.from_file, self._text = self._parse(text), text
                log.info("read %d allowlist entries from %s", len(self.from_file), self._path)
        except (InputError, OSError) as error:
            if (fault := str(error)) != self.fault:
                log.error("keeping the allowlist as it was: %s", fault)
        self.fault = fault
        metrics.ALLOWLIST_BROKEN.set(fault is not None)

    def covering(self, finding: Finding, now: float) -> str | None:
        """The id of the first entry in force that covers all of the finding."""
        extent = extent_of(finding)
        return next((entry.id for entry in self.entries if entry.covers(extent) and not entry.expired(now)), None)

    def _stored(self) -> list[Entry]:
        return [Entry(**orjson.loads(entry)) for (entry,) in self._database.query("SELECT entry FROM allowlist")]

    def _parse(self, text: bytes) -> list[Entry]:
        try:
            tables = tomllib.loads(text.decode("utf-8-sig"))
            if not isinstance(entries := tables.pop("allow", []), list) or tables or len(entries) > MAX_ENTRIES:
                raise InputError(f"it may hold only [[allow]] tables, up to {MAX_ENTRIES} of them")
            return list(map(Entry.parse, entries))
        except (ValueError, InputError) as error:
            raise InputError(f"the allowlist {self._path}: {error}") from None
