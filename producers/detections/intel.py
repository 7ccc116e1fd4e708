"""Threat lists as people keep them: an address, network or domain a line, in plain text, CSV or Zeek's intel format."""

import logging
import re
import time
from ipaddress import ip_address, ip_network, summarize_address_range
from pathlib import Path

from xopen import xopen

from producers.errors import InputError
from producers.history.networks import Network, Networks

log = logging.getLogger(__name__)

MAX_ENTRIES = 2_000_000

_LOOK_SECONDS = 1.0
_CELLS = re.compile(r"[\s,;|]+")
_COMMENT = re.compile(r"(^|\s)(#|;|//).*")
_URL = re.compile(r"\w+://([^/:]+)")
_DOMAIN = re.compile(r"([\w-]{1,63}\.)+[a-z][a-z0-9-]+")
_WITH_PORT = re.compile(r"([^:]+):\d+")


class Intel:
    """The lists are read again when they change. One that breaks leaves the last entries in force."""

    def __init__(self, paths: tuple[Path, ...]) -> None:
        """Raises `InputError` for a list that cannot be read or names nothing."""
        self._paths, self._looked_at = paths, time.monotonic()
        self._versions = self._current_versions()
        self._read()

    def __bool__(self) -> bool:
        return bool(self._paths)

    def lists(self, name: str) -> bool:
        """Whether the name, or a domain that it is under, is listed."""
        while name and name not in self.domains:
            name = name.partition(".")[2]
        return bool(name)

    def refresh(self) -> None:
        if time.monotonic() - self._looked_at < _LOOK_SECONDS:
            return
        self._looked_at = time.monotonic()
        if (versions := self._current_versions()) != self._versions:
            self._versions = versions
            try:
                self._read()
            except InputError as error:
                log.error("keeping the threat lists as they were: %s", error)

    def _current_versions(self) -> list[object]:
        return [path.exists() and ((status := path.stat()).st_mtime_ns, status.st_size) for path in self._paths]

    def _read(self) -> None:
        entries = [entry for path in self._paths for entry in _entries_of(path)]
        self.domains = {entry for entry in entries if isinstance(entry, str)}
        self.networks = Networks(entry for entry in entries if not isinstance(entry, str))
        if self._paths:
            log.info("the threat lists name %d networks and %d domains", len(self.networks.members), len(self.domains))


def _entries_of(path: Path) -> list[Network | str]:
    entries: list[Network | str] = []
    unusable = 0
    try:
        with xopen(path, "rt", encoding="utf-8-sig", threads=0) as lines:
            for line in lines:
                if line := _COMMENT.sub("", line).strip():
                    found = next(filter(None, map(_entries_in, _CELLS.split(line[:2000]))), [])
                    entries += found
                    unusable += not found
                if len(entries) > MAX_ENTRIES:
                    raise InputError(f"the threat list {path} is over the limit of {MAX_ENTRIES:,} entries")
    except (OSError, EOFError, UnicodeError) as error:
        raise InputError(f"cannot read the threat list {path}: {error}") from None
    if unusable and not entries:
        raise InputError(f"the threat list {path} names no address, network or domain")
    if unusable:
        log.info("%d lines of %s name no address, network or domain", unusable, path)
    return entries


def _entries_in(cell: str) -> list[Network | str]:
    cell = cell.strip("\"'").lower().replace("[.]", ".")
    if host := _URL.match(cell) or _WITH_PORT.fullmatch(cell):
        cell = host[1]
    try:
        first, dash, last = cell.partition("-")
        networks = summarize_address_range(ip_address(first), ip_address(last)) if dash else [ip_network(cell, False)]
        # A hosts file begins each line with an address that leads nowhere.
        return [each for each in networks if not (each.network_address.is_unspecified or each.is_loopback)]
    except (ValueError, TypeError):
        name = cell.removeprefix("*").strip(".")
        return [name] if _DOMAIN.fullmatch(name) else []
