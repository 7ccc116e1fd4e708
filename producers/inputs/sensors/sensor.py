"""One sensor's stream, which may span many files: its connections pass through one site and become sessions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from producers.arrays import Array, Flags, Ints
from producers.core.batch import Batch
from producers.core.connections import address_text
from producers.core.places import Places, Rejection
from producers.core.schemas.flow import FLOW, PARTIAL, UNANSWERED
from producers.inputs.sensors.connections import read_connections
from producers.inputs.sensors.events import read_events
from producers.inputs.sensors.health import Health
from producers.inputs.sensors.names import read_names
from producers.inputs.sensors.outcomes import judge_outcomes, states_of
from producers.inputs.sensors.record import RECORD, Skipped
from producers.inputs.sensors.sessions import Words, flow_batch
from producers.inputs.sensors.words import plain_word, service_of
from producers.records.chunk import NOTHING_YET, Chunk, Piece
from producers.site.site import Site
from producers.text.cells import factorise, hash_cells
from producers.text.simd import joined


@dataclass
class Sensor:
    site: Site = field(default_factory=Site)
    with_sessions: bool = True
    """False only feeds the site, for a caller that wants nothing but its notices."""
    skipped: Skipped = field(default_factory=Skipped)
    health: Health = field(default_factory=Health)
    is_restoring: bool = False
    """Whether the records are passing through the site a second time, because the site was not kept."""

    @contextmanager
    def restoring(self) -> Iterator[None]:
        self.is_restoring = True
        try:
            yield
        finally:
            self.is_restoring = False

    def with_notices(self, piece: Piece) -> Piece:
        """The piece with what the site has to say."""
        notices = self.site.take_notices()
        return replace(piece, notices=notices) if notices else piece

    def decode_events(self, lines: Chunk) -> Batch:
        """The sessions in lines of JSON. Bad records never make it raise."""
        events = read_events(lines)
        self.skipped.records += events.others
        self.hear(events.named)
        sessions = self.decode_records(events.connections, events.lines)
        self.health.count_one_way_flows(events.one_way_flows)
        return sessions

    def hear(self, lines: Chunk) -> None:
        """Tell the site of the names and alerts in records of the `NAME` schema."""
        if len(lines) and len(events := read_names(lines)):
            self.health.names += len(events)
            self.site.hear(events)

    def decode_records(self, records: Batch, lines: Chunk) -> Batch:
        """The sessions of `RECORD`s that were read from `lines`. Only valid ones reach the site."""
        if not len(records):
            return _no_sessions(records)
        table, records, services, bad_checksums = read_connections(records, lines)
        return self._observe(table, records, {"service": services}, bad_checksums)

    def sessions(
        self,
        table: Array,
        places: Places,
        rejected: tuple[Rejection, ...] = (),
        flags: tuple[Ints, Ints] | None = None,
        unseen: Flags | None = None,
        **words: tuple[list[str], Ints],
    ) -> Batch:
        """The sessions of an array of `CONNECTION` that has its times, addresses, ports, protocols and volumes.

        `flags` are all the TCP flags that were sent, and all that were received. `words` may give a `service`, a `uid`
        or a `label`, each as its distinct values and every connection's index among them. `unseen` marks the
        connections whose answer the sensor may have missed.
        """
        table["state"] = states_of(table, flags)
        plain = {name: Words(list(map(plain_word, distinct)), of_row) for name, (distinct, of_row) in words.items()}
        if "service" in words:
            services, of_row = list(map(service_of, words["service"][0])), words["service"][1]
            plain["service"] = Words([service for service, _ in services], of_row)
            table["service"] = np.array([code for _, code in services], np.uint8)[of_row]
        for end in ("source", "destination"):
            firsts, of_row = factorise(table[end]["high"] * np.uint64(0x9E3779B97F4A7C15) + table[end]["low"])
            plain[f"{end}_ip"] = Words([address_text(*halves) for halves in table[end][firsts].tolist()], of_row)
            text, bounds = joined([address.encode() for address in plain[f"{end}_ip"].distinct])
            table[f"{end}_hash"] = hash_cells(text, bounds.reshape(-1, 1, 2), 0)[of_row]
        no_cells = np.zeros((len(table), len(RECORD.fields), 2), np.int32)
        records = Batch(RECORD, NOTHING_YET.text, no_cells, np.empty((0, len(table))), places, rejected=rejected)
        return self._observe(table, records, plain, np.zeros(len(table), bool), unseen)

    def _observe(
        self,
        table: Array,
        records: Batch,
        words: Mapping[str, Words],
        bad_checksums: Flags,
        unseen: Flags | None = None,
    ) -> Batch:
        if not len(table):
            return _no_sessions(records)
        judge_outcomes(table)
        damaged = np.flatnonzero(bad_checksums)
        doubted = damaged if unseen is None else np.flatnonzero(unseen)
        table["outcome"][doubted[table["outcome"][doubted] == UNANSWERED]] = PARTIAL  # the sensor lost the answer
        self.health.count_connections(len(table), len(damaged))
        seen = self.site.observe(table)
        if self.is_restoring or not self.with_sessions:
            return _no_sessions(records)
        sessions = flow_batch(table, seen, records, words)
        sessions.number("bad_checksum")[damaged] = 1
        return replace(sessions, places=sessions.places.at_sensor(self.site.sensor))


def _no_sessions(records: Batch) -> Batch:
    spans, numbers = np.empty((0, len(FLOW.fields), 2), np.int32), np.empty((len(FLOW.number_slot), 0))
    return Batch(FLOW, NOTHING_YET.text, spans, numbers, records.places.take(slice(0)), rejected=records.rejected)
