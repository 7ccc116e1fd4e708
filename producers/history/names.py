"""The domain names that led to connections, from DNS answers and from the server names of TLS and HTTP."""

from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING

import numpy as np

from producers.arrays import Array, Flags, Floats, Hashes
from producers.core.connections import ALERT, ANSWER, HTTP, TLS, Events
from producers.history.memory import LASTING, Memory
from producers.history.networks import address_keys
from producers.history.table import DAY, HOUR, Table, key_of

if TYPE_CHECKING:
    from tldextract import TLDExtract

_LONGEST_TEXT = 120
_NAMED = np.dtype([("name", "<u8"), ("domain", "<u8")])


@dataclass(frozen=True)
class Lookups:
    """A batch of events, with what is known of each one's name."""

    events: Array
    texts: list[str]
    time: Floats
    source: Hashes
    from_inside: Flags
    to_inside: Flags
    name: Hashes
    """The key of the name, or of an alert's signature."""
    domain: Hashes
    """The key of the registered domain; 0 where there is none, as for a local name or a reverse lookup."""
    subdomain_length: Floats


class Names:
    def __init__(self, memory: Memory) -> None:
        self._texts = memory.table("texts", quiet=LASTING, details=f"S{_LONGEST_TEXT}")
        self._of_address = memory.table("names of addresses", quiet=LASTING, limit=1 << 19, details=_NAMED)
        self._of_connection = memory.table("names of connections", quiet=DAY, details=_NAMED)
        self._answers = memory.values("first and last DNS answer", 2)

    def hear(self, events: Events, from_inside: Flags, to_inside: Flags) -> Lookups:
        table, kinds = events.table, events.table["kind"]
        times, sources = table["time"].copy(), address_keys(table["source"])
        names, domains, lengths = np.array(list(map(_parts, events.texts)), np.uint64).T[:, table["text"]]
        domains[kinds == ALERT] = 0
        self._remember_texts(events, names, times)
        named = np.rec.fromarrays([names, domains], _NAMED)
        answers = np.flatnonzero((kinds == ANSWER) & (domains != 0))
        _note(self._of_address, address_keys(table["destination"])[answers], times[answers], named[answers])
        if len(answers):
            self._answers[:] = self._answers[0] or times[answers[0]], times[answers[-1]]
        served = np.flatnonzero(((kinds == TLS) | (kinds == HTTP)) & (domains != 0))
        _note(self._of_connection, _connection_keys(table[served]), times[served], named[served])
        return Lookups(table, events.texts, times, sources, from_inside, to_inside, names, domains, lengths / 1)

    def of(self, connections: Array, destinations: Hashes) -> tuple[Hashes, Hashes]:
        """The keys of each connection's name and registered domain, or 0."""
        named = self.of_addresses(destinations)
        if len(self._of_connection):
            rows = self._of_connection.find(_connection_keys(connections))
            rows[np.abs(self._of_connection.column("last")[rows] - connections["start"]) > HOUR] = -1
            named[rows >= 0] = self._of_connection.details[rows[rows >= 0]]
        return named["name"].copy(), named["domain"].copy()

    def of_addresses(self, addresses: Hashes) -> Array:
        named = np.zeros(len(addresses), _NAMED)
        if len(self._of_address):
            rows = self._of_address.find(addresses)
            named[rows >= 0] = self._of_address.details[rows[rows >= 0]]
        return named

    def are_logged(self, times: Floats) -> Flags:
        """Whether DNS answers were being logged around each time, so that the lack of a name means something."""
        logged: Flags = (times > self._answers[0]) & (times < self._answers[1] + HOUR)
        return logged

    def text(self, key: int) -> str | None:
        (row,) = self._texts.find(np.array([key], np.uint64))
        return str(self._texts.details[row].decode(errors="replace")) if row >= 0 else None

    def _remember_texts(self, events: Events, keys: Hashes, times: Floats) -> None:
        visit = self._texts.visit(keys, times)
        new = visit.count == 1
        texts = [events.texts[index].encode()[-_LONGEST_TEXT:] for index in events.table["text"][new].tolist()]
        self._texts.details[visit.rows[new]] = texts


def registered_domain(name: str) -> str:
    """What someone registered or rented, by the Public Suffix List; "" if nobody could have.

    >>> registered_domain("www.example.co.uk"), registered_domain("printer.local")
    ('example.co.uk', '')
    """
    parts = _splitter()(name)
    if name.endswith((".arpa", ".local")) or parts.ipv4 or parts.ipv6:
        return ""
    if parts.suffix:
        return parts.domain and f"{parts.domain}.{parts.suffix}"
    return ".".join(name.split(".")[-2:]) if name.count(".") >= 2 else ""  # a site's own ending, or a new one


@cache
def _splitter() -> "TLDExtract":
    from tldextract import TLDExtract  # a run with no names is spared it

    return TLDExtract(cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True)


@lru_cache(maxsize=1 << 16)
def _parts(name: str) -> tuple[int, int, int]:
    domain = registered_domain(name)
    return _key(name), _key(domain) if domain else 0, len(name) - len(domain)


def _key(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def _connection_keys(table: Array) -> Hashes:
    return key_of(address_keys(table["source"]), address_keys(table["destination"]), table["source_port"])


def _note(table: Table, keys: Hashes, times: Floats, named: Array) -> None:
    rows = table.visit(keys, times).rows
    table.details[rows] = named
