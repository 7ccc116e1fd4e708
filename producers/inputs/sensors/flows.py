"""From a sensor's records to sessions: one vocabulary for both sensors, and the window features."""

import re
from dataclasses import replace

import numpy as np

from producers.arrays import Array, Flags, Floats, Ints
from producers.core.batch import Batch
from producers.core.connections import CONNECTION, ICMP, INSIDE, OUTSIDE, PROTOCOLS, STATES, TCP, UDP
from producers.core.places import Rejection
from producers.core.schemas.flow import ANSWERED, ONE_WAY, PARTIAL, REFUSED, UNANSWERED
from producers.inputs.sensors.addresses import is_local, read_addresses, to_many
from producers.inputs.sensors.record import RECORD, combinations, raw_cell
from producers.inputs.sensors.times import LATEST, read_durations, read_times
from producers.inputs.sensors.words import protocol_of, service_code, service_of, state_of
from producers.inputs.sensors.write import COUNTS, LAYOUT, write_flows
from producers.records.chunk import Chunk
from producers.site.site import Site
from producers.text.write import Phrases, phrases

_ETHERNET_HEADER = 14
_ICMP_REQUESTS = (8, 13, 15, 17, 128)
_ANSWERING_PORTS = (53, 137, 1900, 3702, 5353, 5355)
"""Of name services and discovery, whose answers often come from another address than the one that was asked."""
_FIRST_EPHEMERAL_PORT = 32768
_TCP_OUTCOMES = {
    **dict.fromkeys(("S0", "RSTOS0"), UNANSWERED),
    **dict.fromkeys(("OTH", "SH", "SHR", "RSTRH"), PARTIAL),
    "REJ": REFUSED,
}
_PORTS = (("id.orig_p", "icmp_type"), ("id.resp_p", "icmp_code"))
_VOLUMES = ("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes")
_NOT_PLAIN = re.compile(r"[^\w,+.-]", re.ASCII)
_EXPECTED = {"duration": "a number of seconds", "id.orig_h": "an IP address", "id.resp_h": "an IP address"}
_SIDES = np.zeros(256, np.uint8)
_SIDES[list(b"Tt1")], _SIDES[list(b"Ff0")] = INSIDE, OUTSIDE


def flows_of(records: Batch, lines: Chunk, site: Site, with_sessions: bool = True) -> Chunk:
    """The sessions of the records, which were read from `lines`. Only valid ones reach the site."""
    starts, durations = _times(records)
    records, sources, valid_sources = read_addresses(records, "id.orig_h")
    records, destinations, valid_destinations = read_addresses(records, "id.resp_h")
    faults = _faults(records, starts, durations) | {"id.orig_h": ~valid_sources, "id.resp_h": ~valid_destinations}
    table = np.zeros(len(records), CONNECTION)
    table["start"], table["duration"] = starts, np.clip(durations, 0, LATEST)
    table["source"], table["destination"] = sources, destinations
    rejected = records.rejected
    if (invalid := np.any(list(faults.values()), axis=0)).any():
        rejected = (*rejected, *_rejections(records, lines, faults, invalid))
        records, table = records.take(~invalid), table[~invalid]
    nothing = Chunk(LAYOUT, records.text, np.empty((0, 2), np.int32), records.places.take(slice(0)), rejected)
    if not len(records):
        return nothing

    ports = [np.fmax(np.fmax(records.number(port), records.number(icmp)), 0) for port, icmp in _PORTS]
    volumes = np.fmax([records.number(name) for name in _VOLUMES], 0)
    volumes[1::2] = np.fmax(volumes[1::2] - _ETHERNET_HEADER * volumes[::2] * records.has("end"), 0)
    for name, column in zip(COUNTS, (*ports, *volumes), strict=True):
        table[name] = column
    for end, short in (("source", "orig"), ("destination", "resp")):
        table[f"{end}_hash"] = records.hashes(f"id.{short}_h")
        first_letters = records.text[records.spans[:, RECORD.index[f"local_{short}"], 0]]
        table[f"{end}_side"] = _SIDES[first_letters] * records.has(f"local_{short}")
    words, wording, codes = _words(records, volumes[2] > 0)
    table["protocol"], table["service"], table["state"], tcp_outcomes = codes
    outcomes = np.where(table["protocol"] == TCP, tcp_outcomes, _without_handshake(table))
    table["outcome"] = outcomes

    seen = site.observe(table)
    if not with_sessions:
        return nothing
    numbers = np.vstack([table["start"], table["duration"], *ports, volumes])
    flows = write_flows(records, words, wording, outcomes, numbers, seen)
    return replace(flows, places=flows.places.at_sensor(site.sensor), rejected=rejected)


def _without_handshake(table: Array) -> Ints:
    """The outcome of each connection, if it is not TCP."""
    sent, answered, protocols = table["source_packets"] > 0, table["destination_packets"] > 0, table["protocol"]
    outcomes = np.where(sent, np.where(answered, ANSWERED, UNANSWERED), PARTIAL)
    ephemeral = table["destination_port"] >= _FIRST_EPHEMERAL_PORT
    rows = np.flatnonzero((outcomes == UNANSWERED) & (protocols == UDP) & ephemeral)
    if len(answers := rows[np.isin(table["source_port"][rows], _ANSWERING_PORTS)]):
        outcomes[answers[is_local(table["source"][answers])]] = PARTIAL  # from afar, it may be a reflected flood
    outcomes[to_many(table["destination"]) & ~answered] = ONE_WAY
    outcomes[(protocols == ICMP) & ~np.isin(table["source_port"], _ICMP_REQUESTS)] = ONE_WAY
    return outcomes


def _times(records: Batch) -> tuple[Floats, Floats]:
    starts, ends = (read_times(records.text, records.spans, RECORD.index[name]) for name in ("ts", "end"))
    durations = read_durations(records.text, records.spans, RECORD.index["duration"])
    return starts, np.where(records.has("end"), ends - starts, durations)


def _faults(records: Batch, starts: Floats, durations: Floats) -> dict[str, Flags]:
    from_suricata = records.has("end")
    return {
        "ts": np.isnan(starts),
        "end": np.isnan(durations) & from_suricata,
        "duration": np.isnan(durations),
        "proto": ~records.has("proto"),
        "conn_state": ~records.has("conn_state") & ~from_suricata,
    }


def _rejections(records: Batch, lines: Chunk, faults: dict[str, Flags], invalid: Flags) -> list[Rejection]:
    line_at = {tuple(place): row for row, place in enumerate(lines.places.table.tolist())}
    rejections = []
    for row in np.flatnonzero(invalid).tolist():
        name = next(name for name, faulty in faults.items() if faulty[row])
        cell = raw_cell(records, row, name).decode(errors="replace")
        expected = _EXPECTED.get(name, "a time in epoch seconds or ISO 8601")
        reason = f"{name} is {cell:.80}, not {expected}" if cell else f"{name} is missing"
        line = lines.record(line_at[tuple(records.places.table[row].tolist())])
        rejections.append(records.places.reject(row, line, reason))
    return rejections


def _words(records: Batch, answered: Flags) -> tuple[Phrases, Ints, Ints]:
    """Phrases of protocol, service and state; then each record's phrase, and its codes of those and of outcome."""
    distinct, index = combinations(records, "proto", "service", "conn_state", "tcp_flags_ts", "tcp_flags_tc")
    texts, codes = [], []
    for protocol_word, service, given_state, *flags in distinct:
        protocol = protocol_of(protocol_word)
        for was_answered in (False, True):
            state = given_state.upper() or state_of(protocol, flags[0], flags[1], was_answered)
            cells = (PROTOCOLS[protocol], service_of(service), state)
            texts.append("\t".join([_NOT_PLAIN.sub("_", cell[:100]) for cell in cells]).encode())
            state_code = STATES.index(state) if state in STATES else 0
            codes.append((protocol, service_code(cells[1]), state_code, _TCP_OUTCOMES.get(state, ANSWERED)))
    wording = 2 * index + answered
    return phrases(texts), wording, np.array(codes).T[:, wording]
