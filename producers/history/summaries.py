"""Telling what the history holds of some hosts, for a console that is far from the sensor."""

from collections.abc import Iterable, Iterator

import numpy as np

from producers.arrays import Hashes, Ints
from producers.core.connections import ADDRESS, address_of, address_text
from producers.core.notices import HostSummary, Peer
from producers.history.history import FROM_INSIDE, TO_INSIDE, History
from producers.history.networks import address_keys
from producers.history.table import DAY, HOUR, key_of

_BUSIEST_PEERS, _NEWEST_PEERS = 20, 10
_HOURS = 48


class Summaries:
    """Each call looks through all the pairs, so call it seldom."""

    def __init__(self, sensor: str, history: History) -> None:
        self._sensor, self._history = sensor, history
        self._last_in_turn = self._round_began = self._summarised_until = 0.0

    @property
    def has_more(self) -> bool:
        """Whether some hosts still wait for their turn."""
        return bool(self._last_in_turn)

    def of(self, addresses: Iterable[str], others: int) -> Iterator[HostSummary]:
        """Those hosts, and so many of the other inside hosts that have been active, which take turns."""
        pairs = self._history.pairs
        if not len(pairs):
            return
        details, live = pairs.details[: len(pairs)], pairs.column("last") > -np.inf
        ends = np.concatenate([address_keys(details["source"]), address_keys(details["destination"])])
        named = address_keys(np.array(list(map(address_of, addresses)), ADDRESS))
        active = (details["sides"] & FROM_INSIDE > 0) & (pairs.column("last") > self._summarised_until)
        chosen = np.concatenate([named, self._next_in_turn(np.unique(ends[: len(pairs)][active]), others)])
        found = np.flatnonzero(np.isin(ends, chosen) & np.tile(live, 2))
        found = found[np.argsort(ends[found], kind="stable")]
        for own in np.split(found, np.flatnonzero(np.diff(ends[found])) + 1) if len(found) else ():
            yield self._summary(ends[own[:1]], own % len(pairs), own < len(pairs))

    def _next_in_turn(self, hosts: Hashes, count: int) -> Hashes:
        if not self._last_in_turn:
            self._round_began = self._history.now - HOUR  # sessions are logged some time after they begin
        waiting = hosts[hosts > self._last_in_turn]
        self._last_in_turn = float(waiting[count - 1]) if len(waiting) > count else 0.0
        self._summarised_until = self._summarised_until if self._last_in_turn else self._round_began
        return waiting[:count]

    def _summary(self, host: Hashes, rows: Ints, outgoing: np.ndarray) -> HostSummary:
        pairs, hours = self._history.pairs, self._history.hours
        first, last, sessions = (pairs.column(name)[rows] for name in ("first", "last", "count"))
        shown = np.union1d(np.argsort(-sessions)[:_BUSIEST_PEERS], np.argsort(-first * outgoing)[:_NEWEST_PEERS])
        shown = shown[np.argsort(-sessions[shown], kind="stable")]
        numbers = np.arange(max(last.max() // HOUR - _HOURS + 1, first.min() // HOUR), last.max() // HOUR + 1)
        found = hours.find(key_of(np.repeat(host, len(numbers)), numbers))
        counts = np.where(found >= 0, hours.cells[found, hours.columns.index("count")], 0)
        timeline = tuple(zip((numbers * HOUR).tolist(), counts.astype(int).tolist(), strict=True))
        own = pairs.details[rows[0]]
        return HostSummary(
            sensor=self._sensor, address=address_text(*own["source" if outgoing[0] else "destination"].tolist()),
            inside=bool(own["sides"] & (FROM_INSIDE if outgoing[0] else TO_INSIDE)),
            first=float(first.min()), last=float(last.max()), sessions=int(sessions.sum()),
            timeline=timeline if counts.any() else (),
            peers=tuple(self._peers(rows[shown], outgoing[shown])),
        )  # fmt: skip

    def _peers(self, rows: Ints, outgoing: np.ndarray) -> Iterator[Peer]:
        history, details = self._history, self._history.pairs.details[rows]
        peers = np.where(outgoing, details["destination"], details["source"])
        services = history.services.find(details["service"].copy())
        clients = np.where(services >= 0, history.services.column("clients")[services], 0)
        names = history.names.of_addresses(address_keys(peers))["name"]
        figures = (history.pairs.column(name)[rows] for name in ("count", "sent", "received", "first", "last"))
        columns = (each.tolist() for each in (peers, names, details["port"], outgoing, clients, *figures))
        for peer, name, port, opened, hosts, sessions, sent, received, first, last in zip(*columns, strict=True):
            yield Peer(
                address=address_text(*peer), name=history.names.text(name) if name else None, port=port,
                outgoing=opened, sessions=int(sessions), bytes_sent=int(sent if opened else received),
                bytes_received=int(received if opened else sent), first=first, last=last, hosts=int(hosts),
                new=first > max(history.now - DAY, history.began + DAY),
            )  # fmt: skip
