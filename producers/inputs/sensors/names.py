"""From Zeek's dns, ssl and http logs, and Suricata's dns, tls, http and alert events, to `Events`.

These only add to what the connections show, so a record that cannot be read is passed over and not rejected.
"""

import re
from contextlib import suppress

import numpy as np
import orjson

from producers.arrays import Array, Bytes, Flags, Ints
from producers.core.batch import Batch
from producers.core.connections import ALERT, ANSWER, EVENT, FIRST_UNPRIVILEGED_PORT, HTTP, QUERY, TLS, Events
from producers.core.schema import Kind, Schema, detail
from producers.inputs.sensors.addresses import complete_addresses, ipv4, ipv6
from producers.inputs.sensors.record import COMMON_FIELDS, distinct_cells, logs_of
from producers.inputs.sensors.times import read_time
from producers.jit import kernel
from producers.records.chunk import Chunk
from producers.records.parse import convert_cells, parse, split
from producers.text.cells import span_at
from producers.text.simd import byte_at
from producers.text.split import BROKEN

NAME = Schema(
    "name record",
    (
        detail("ts"),
        *COMMON_FIELDS,
        detail("query", aliases=("dns.rrname", "queries.rrname", "question.name")),
        detail("rcode", aliases=("dns.rcode", "rcode_name", "dns.response_code")),
        detail("answers", aliases=("dns.answers", "dns.rdata", "grouped.A", "grouped.AAAA", "dns.resolved_ip")),
        detail("dns.type"),
        detail("server_name", aliases=("tls.sni", "quic.sni", "client.server_name", "server.name")),
        detail("method", aliases=("http.http_method", "request.method")),
        detail("http.hostname", aliases=("url.domain",)),
        detail("host"),  # to Suricata, this is its own name
        detail("uri", aliases=("http.url",)),
        detail("alert.signature"),
        detail("alert.severity", Kind.NUMBER, 255),
        detail("direction"),
        detail("flow_id", aliases=("eve.flow_id",)),
    ),
    lambda _: None,
)
NAME_LOGS = {
    **dict.fromkeys(("dns", "dns_red"), QUERY),
    **dict.fromkeys(("ssl", "ssl_red", "tls", "quic"), TLS),
    **dict.fromkeys(("http", "http_red"), HTTP),
    "alert": ALERT,
}
TELLING_FIELDS = {"query": QUERY, "server_name": TLS, "uri": HTTP}
"""What shows the kind of a record that does not name its log."""

_NONE = 255
_RESPONSE_CODES = {b"formerr": 1, b"servfail": 2, b"nxdomain": 3, b"notimp": 4, b"notimpl": 4, b"refused": 5}
_DOMAIN = re.compile(r"(?:[a-z]+://)?(\[[^\]]*\]|[^:/]*)")
_LONGEST = 255
_TS, _TIMESTAMP, _SOURCE, _DESTINATION, _ANSWERS = (
    NAME.index[name] for name in ("ts", "timestamp", "id.orig_h", "id.resp_h", "answers")
)
_COMMA, _QUOTE, _COLON, _BACKSLASH = b',":\\'


def read_names(lines: Chunk) -> Events:
    """The events in records of the `NAME` schema, in the order of their lines."""
    records = _records(lines)
    table = np.zeros(len(records), EVENT)
    _read(records.text, records.spans, table)
    records, valid = complete_addresses(records, "id.orig_h", table["source"])
    records, valid_server = complete_addresses(records, "id.resp_h", table["destination"])
    table["kind"] = kinds = np.where(valid & valid_server & ~np.isnan(table["time"]), _kinds(records), _NONE)
    for end, port in (("source_port", "id.orig_p"), ("destination_port", "id.resp_p")):
        table[end] = np.nan_to_num(records.number(port)).clip(0, 65535)

    is_dns, from_suricata = kinds == QUERY, records.has("flow_id")
    is_response = is_dns & from_suricata & _among(records, "dns.type", b"answer", b"response")
    _face_the_server(records, table, is_response | (kinds == ALERT))
    codes, index = distinct_cells(records, "rcode")
    table["code"] = np.array(list(map(_response_code, codes)), np.uint16)[index] * is_dns
    table["code"][kinds == ALERT] = np.nan_to_num(records.number("alert.severity")[kinds == ALERT], nan=3).clip(1, 255)
    texts = _number_texts(records, table)

    named = table["text"] >= 0
    rows, addresses = _answers(records, np.flatnonzero(is_dns & named))
    answers = table[rows]
    answers["kind"], answers["destination"], answers["code"] = ANSWER, addresses, 0
    # Suricata logs a query and its response apart, so the response is a query again only if it has a failure to tell.
    kept = np.flatnonzero(named & ~(is_response & (table["code"] == 0)))
    order = np.argsort(np.concatenate([kept, rows]), kind="stable")
    return Events(np.concatenate([table[kept], answers], dtype=EVENT)[order], texts)


def _records(lines: Chunk) -> Batch:
    """Only an export's quoted cells are worth a library's time: a log's user agents and URIs are full of quotes."""
    if lines.layout.delimiter not in (None, "\t"):
        return parse(lines)
    spans, forms = split(lines)
    spans[forms == BROKEN] = 0
    return Batch(NAME, lines.text, spans, convert_cells(NAME, lines.text, spans)[0], lines.places)


def _kinds(records: Batch) -> Ints:
    logs, index = logs_of(records)
    shown = np.select([records.has(name) for name in TELLING_FIELDS], list(TELLING_FIELDS.values()), _NONE)
    return np.where((logs == "")[index], shown, np.array([NAME_LOGS.get(log, _NONE) for log in logs], int)[index])


def _among(records: Batch, name: str, *words: bytes) -> Flags:
    cells, index = distinct_cells(records, name)
    found: Flags = np.array([cell.lower() in words for cell in cells], bool)[index]
    return found


def _face_the_server(records: Batch, table: Array, of_packets: Flags) -> None:
    """Suricata gives an alert, and in some versions a DNS response, the addresses of the packet and not the flow."""
    if of_packets.any():
        from_low_port = table["source_port"] < np.minimum(table["destination_port"], FIRST_UNPRIVILEGED_PORT)
        reverse = np.where(records.has("direction"), _among(records, "direction", b"to_client"), from_low_port)
        rows = np.flatnonzero(of_packets & reverse)
        for one, other in (("source", "destination"), ("source_port", "destination_port")):
            table[one][rows], table[other][rows] = table[other][rows], table[one][rows]


def _response_code(cell: bytes) -> int:
    return int(cell) if cell.isdigit() and len(cell) < 5 else _RESPONSE_CODES.get(cell.lower(), 0)


def _number_texts(records: Batch, table: Array) -> list[str]:
    """Fill in each event's index among the texts that this returns, or -1 if it has none."""
    kinds, index_of = table["kind"], {"": -1}
    table["text"] = -1
    for name, chosen in (  # a later one overrules an earlier
        ("query", kinds == QUERY),
        ("server_name", kinds == TLS),
        ("uri", (kinds == HTTP) & _among(records, "method", b"connect")),
        ("host", (kinds == HTTP) & ~records.has("flow_id")),
        ("http.hostname", kinds == HTTP),
        ("alert.signature", kinds == ALERT),
    ):
        if (rows := np.flatnonzero(chosen & records.has(name))).size:
            cells, index = distinct_cells(records, name, rows)
            texts = map(_unescaped if name == "alert.signature" else _domain, cells)
            table["text"][rows] = np.array([index_of.setdefault(text, len(index_of) - 1) for text in texts])[index]
    return list(index_of)[1:]


def _unescaped(cell: bytes) -> str:
    if _BACKSLASH in cell:
        with suppress(orjson.JSONDecodeError):
            return str(orjson.loads(b'"%b"' % cell))[:_LONGEST]
    return cell[:_LONGEST].decode(errors="replace")


def _domain(cell: bytes) -> str:
    """The name alone, in lower case.

    >>> _domain(b"WWW.Example.org.:443"), _domain(b"(empty)")
    ('www.example.org', '')
    """
    name = _unescaped(cell).lower()
    if ":" in name and (found := _DOMAIN.match(name)):
        name = found[1].strip("[]")
    return "" if name == "(empty)" else name.rstrip(".")


def _answers(records: Batch, rows: Ints) -> tuple[Ints, Array]:
    """The row and the `ADDRESS` of each answer that is an address."""
    found = _find_addresses(records.text, records.spans, rows)
    addresses, text = np.zeros(len(found), EVENT["source"]), records.text.data
    addresses["low"] = found[:, 3]
    others = np.flatnonzero(found[:, 3] == 0)
    addresses[others] = np.array([ipv6(bytes(text[a:b]))[0] for a, b in found[others, 1:3].tolist()], addresses.dtype)
    valid = addresses["high"] | addresses["low"] != 0
    return found[valid, 0], addresses[valid]


@kernel
def _read(text: Bytes, spans: Ints, table: Array) -> None:
    for row in range(len(table)):
        each, (start, end) = table[row], span_at(spans, row, _TS)
        if end == start:
            start, end = span_at(spans, row, _TIMESTAMP)
        each["time"] = read_time(text, start, end)
        each["source"]["low"] = ipv4(text, *span_at(spans, row, _SOURCE))
        each["destination"]["low"] = ipv4(text, *span_at(spans, row, _DESTINATION))


@kernel
def _find_addresses(text: Bytes, spans: Ints, rows: Ints) -> Ints:
    """The row, start, end and `ipv4` value of each word of the answers that is IPv4, or has the colons of IPv6."""
    room = 0
    for row in rows:
        room += (spans[row, _ANSWERS, 1] - spans[row, _ANSWERS, 0] + 1) // 3
    found, count = np.empty((room, 4), np.int64), 0
    for row in rows:
        (first, end), colons = span_at(spans, row, _ANSWERS), 0
        for at in range(first, end + 1):
            byte = byte_at(text, at) if at < end else _COMMA
            colons += byte == _COLON
            if byte in (_COMMA, _QUOTE):
                value = ipv4(text, first, at)
                if value or (colons >= 2 and at - first < 46):
                    found[count, 0], found[count, 1], found[count, 2], found[count, 3] = row, first, at, value
                    count += 1
                first, colons = at + 1, 0
    return found[:count]
