"""From a sensor's records to sessions: one vocabulary for both sensors, and the window features."""

import re
from dataclasses import replace

import numpy as np

from producers.arrays import Array, Flags, Floats, Hashes, Ints
from producers.core.batch import Batch
from producers.core.places import Rejection
from producers.core.schemas.flow import ANSWERED, ONE_WAY, PARTIAL, REFUSED, UNANSWERED
from producers.inputs.sensors.addresses import is_local, to_many, with_short_addresses
from producers.inputs.sensors.record import RECORD, combinations, raw_cell
from producers.inputs.sensors.times import LATEST, read_durations, read_times
from producers.inputs.sensors.words import ICMP, PROTOCOLS, TCP, UDP, protocol_of, service_of, state_of
from producers.inputs.sensors.write import LAYOUT, write_flows
from producers.records.chunk import Chunk
from producers.text.write import Phrases, phrases
from producers.windows.features import SIGHTING
from producers.windows.state import Windows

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


def flows_of(records: Batch, lines: Chunk, windows: Windows) -> Chunk:
    """The sessions of the records, which were read from `lines`. Only valid ones enter the windows."""
    starts, durations = _times(records)
    faults = _faults(records, starts, durations)
    rejected = records.rejected
    if (invalid := np.any(list(faults.values()), axis=0)).any():
        rejected = (*rejected, *_rejections(records, lines, faults, invalid))
        records, starts, durations = records.take(~invalid), starts[~invalid], durations[~invalid]
    if not len(records):
        return Chunk(LAYOUT, records.text, np.empty((0, 2), np.int32), records.places, rejected)

    records = with_short_addresses(records)
    ports = [np.fmax(np.fmax(records.number(port), records.number(icmp)), 0) for port, icmp in _PORTS]
    volumes = np.fmax([records.number(name) for name in _VOLUMES], 0)
    volumes[1::2] = np.fmax(volumes[1::2] - _ETHERNET_HEADER * volumes[::2] * records.has("end"), 0)
    sent, answered = volumes[0] > 0, volumes[2] > 0
    words, wording, protocols, outcomes = _words(records, answered)
    outcomes = np.where(protocols == TCP, outcomes, _without_handshake(records, protocols, ports, sent, answered))

    failed = (outcomes == UNANSWERED) | (outcomes == REFUSED)
    hosts = records.hashes("id.orig_h"), records.hashes("id.resp_h")
    features = windows.observe(sightings_of(starts, *hosts, protocols, ports[0], ports[1], failed))
    numbers = np.vstack([starts, np.clip(durations, 0, LATEST), *ports, volumes])
    return replace(write_flows(records, words, wording, outcomes, numbers, features), rejected=rejected)


def sightings_of(
    starts: Floats,
    sources: Hashes,
    destinations: Hashes,
    protocols: Ints,
    source_ports: Array,
    destination_ports: Array,
    failed: Flags,
) -> Array:
    sightings = np.empty(len(starts), SIGHTING)
    sightings["start"], sightings["source"], sightings["destination"] = starts, sources, destinations
    sightings["source_port"], sightings["failed"] = source_ports, failed
    sightings["service"] = protocols * 65536 + np.where(protocols == ICMP, source_ports, destination_ports)
    return sightings


def _without_handshake(records: Batch, protocols: Ints, ports: list[Floats], sent: Flags, answered: Flags) -> Ints:
    """The outcome of each record, if it is not TCP."""
    outcomes = np.where(sent, np.where(answered, ANSWERED, UNANSWERED), PARTIAL)
    rows = np.flatnonzero((outcomes == UNANSWERED) & (protocols == UDP) & (ports[1] >= _FIRST_EPHEMERAL_PORT))
    if len(answers := rows[np.isin(ports[0][rows], _ANSWERING_PORTS)]):
        outcomes[answers[is_local(records, answers, "id.orig_h")]] = PARTIAL  # from afar, it may be a reflected flood
    outcomes[to_many(records.text, records.spans, RECORD.index["id.resp_h"]) & ~answered] = ONE_WAY
    outcomes[(protocols == ICMP) & ~np.isin(ports[0], _ICMP_REQUESTS)] = ONE_WAY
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
        **{name: ~records.has(name) for name in ("id.orig_h", "id.resp_h", "proto")},
        "conn_state": ~records.has("conn_state") & ~from_suricata,
    }


def _rejections(records: Batch, lines: Chunk, faults: dict[str, Flags], invalid: Flags) -> list[Rejection]:
    line_at = {tuple(place): row for row, place in enumerate(lines.places.table.tolist())}
    rejections = []
    for row in np.flatnonzero(invalid).tolist():
        name = next(name for name, faulty in faults.items() if faulty[row])
        cell = raw_cell(records, row, name).decode(errors="replace")
        expected = "a number of seconds" if name == "duration" else "a time in epoch seconds or ISO 8601"
        reason = f"{name} is {cell:.80}, not {expected}" if cell else f"{name} is missing"
        line = lines.record(line_at[tuple(records.places.table[row].tolist())])
        rejections.append(records.places.reject(row, line, reason))
    return rejections


def _words(records: Batch, answered: Flags) -> tuple[Phrases, Ints, Ints, Ints]:
    """Phrases of protocol, service and state; then each record's phrase, protocol and, if it is TCP, outcome."""
    distinct, index = combinations(records, "proto", "service", "conn_state", "tcp_flags_ts", "tcp_flags_tc")
    texts, codes = [], []
    for protocol_word, service, given_state, *flags in distinct:
        protocol = protocol_of(protocol_word)
        for was_answered in (False, True):
            state = given_state.upper() or state_of(protocol, flags[0], flags[1], was_answered)
            cells = (PROTOCOLS[protocol], service_of(service), state)
            texts.append("\t".join([_NOT_PLAIN.sub("_", cell[:100]) for cell in cells]).encode())
            codes.append((protocol, _TCP_OUTCOMES.get(state, ANSWERED)))
    wording = 2 * index + answered
    protocols, outcomes = np.array(codes).T[:, wording]
    return phrases(texts), wording, protocols, outcomes
