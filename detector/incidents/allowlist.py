"""Traffic that is known and raises no alert. Its verdicts do not change, and its incidents are still counted."""

import logging
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson

from detector import metrics
from detector.database import Database
from producers.arrays import Flags, Ints
from producers.core.places import identity
from producers.errors import InputError

log = logging.getLogger(__name__)

MAX_ENTRIES = 1000


@lru_cache(maxsize=65536)
def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(text)
    except ValueError:
        return None


@dataclass(frozen=True)
class Entry:
    """It matches a session when every part that it gives does."""

    network: str | None = None
    """Where the session comes from."""
    target: str | None = None
    """The network that it goes to."""
    port: int | None = None
    """The target's."""
    expires: str | None = None
    """ISO 8601, by the clock."""
    note: str = ""

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """From the fields above, of which an empty one is left out. Raises `InputError`."""
        try:
            entry = cls(**{name: value for name, value in dict(given).items() if value not in (None, "")})
            networks = (str(ip_network(str(each))) if each else None for each in (entry.network, entry.target))
            expires = None if entry.expires is None else datetime.fromisoformat(str(entry.expires))
            if entry.port is not None and not (type(entry.port) is int and 0 <= entry.port < 65536):
                raise ValueError("a port is a number from 0 to 65535")
            if not (entry.network or entry.target) and entry.port is None:
                raise ValueError("it needs a network, a target or a port")
            until = expires.replace(tzinfo=expires.tzinfo or UTC).isoformat() if expires else None
            return cls(next(networks), next(networks), entry.port, until, str(entry.note)[:500])
        except (TypeError, ValueError) as error:
            raise InputError(f"not an allowlist entry (network, target, port, expires, note): {error}") from None

    @cached_property
    def id(self) -> str:
        return identity(str(self.network), str(self.target), str(self.port))

    def expired(self, now: float) -> bool:
        return self.expires is not None and datetime.fromisoformat(self.expires).timestamp() <= now


class Allowlist:
    """The entries of a TOML file, and those added through the hub."""

    def __init__(self, database: Database, path: Path | None) -> None:
        self._database, self._path = database, path
        self._text = path.read_bytes() if path else b""
        self.from_file = self._parse(self._text)
        self.added = self._stored()
        self.fault: str | None = None
        """Why the file cannot be read, while it cannot."""

    def add(self, entry: Entry) -> None:
        """It replaces an added entry for the same traffic."""
        if len(self.added) >= MAX_ENTRIES:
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

    def matches(self, sources: Sequence[str], targets: Sequence[str], ports: Ints, now: float) -> Flags:
        allowed = np.zeros(len(ports), bool)
        if entries := [entry for entry in (*self.from_file, *self.added) if not entry.expired(now)]:
            origins, destinations = _Addresses(sources), _Addresses(targets)
            for entry in entries:
                on_port = entry.port is None or ports == entry.port
                allowed |= origins.within(entry.network) & destinations.within(entry.target) & on_port
        return allowed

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


class _Addresses:
    """As big-endian bytes behind the IP version, which sort as the addresses do."""

    def __init__(self, texts: Sequence[str]) -> None:
        keys = {text: _sort_key(parse_address(text)) for text in set(texts)}
        self._keys = np.array([keys[text] for text in texts], "S17")

    def within(self, network: str | None) -> Flags | bool:
        if network is None:
            return True
        lowest, highest = _ends(network)
        return (self._keys >= lowest) & (self._keys <= highest)


@lru_cache(maxsize=4 * MAX_ENTRIES)
def _ends(network: str) -> tuple[bytes, bytes]:
    return _sort_key(ip_network(network)[0]), _sort_key(ip_network(network)[-1])


def _sort_key(address: IPv4Address | IPv6Address | None) -> bytes:
    return bytes([address.version]) + address.packed if address else b""
