"""What we take from a sensor's record, under Zeek's names. Suricata's and Elastic's (ECS) are aliases."""

from dataclasses import dataclass

import numpy as np

from producers.arrays import Array, Ints
from producers.core.batch import Batch
from producers.core.schema import Kind, Schema, detail
from producers.text.cells import factorise

SESSION_LOGS = ("conn", "conn_red", "connection", "flow")
"""As Zeek, Corelight, Elastic and Suricata name them."""
UNFINISHED_LOGS = ("open_conn", "conn_long")
"""Logs with the conn log's columns, of connections that it will list again when they end."""

COMMON_FIELDS = (
    detail("timestamp", aliases=("@timestamp",)),  # stands in for an absent ts
    detail("_path", aliases=("event_type", "_stream", "eve.event_type")),
    detail("event.dataset"),
    detail("id.orig_h", aliases=("id_orig_h", "src_ip", "source.ip")),
    detail("id.orig_p", Kind.NUMBER, 65535, ("id_orig_p", "src_port", "source.port")),
    detail("id.resp_h", aliases=("id_resp_h", "dest_ip", "destination.ip")),
    detail("id.resp_p", Kind.NUMBER, 65535, ("id_resp_p", "dest_port", "destination.port")),
)

RECORD = Schema(
    "sensor record",
    (
        detail("ts", aliases=("flow.start", "start")),
        detail("end", aliases=("flow.end",)),  # only Suricata gives it
        *COMMON_FIELDS,
        detail("uid", aliases=("flow_id", "zeek.session_id", "eve.flow_id")),
        detail("community_id"),
        detail("icmp_type", Kind.NUMBER, 255, ("icmp.type", "eve.icmp_type")),
        detail("icmp_code", Kind.NUMBER, 255, ("icmp.code", "eve.icmp_code")),
        detail("proto", aliases=("network.transport",)),
        detail("service", aliases=("app_proto", "network.protocol")),
        detail("conn_state", aliases=("zeek.connection.state",)),
        detail("tcp_flags_ts", aliases=("tcp.tcp_flags_ts",)),
        detail("tcp_flags_tc", aliases=("tcp.tcp_flags_tc",)),
        detail("flow.state"),
        detail("history", aliases=("zeek.connection.history",)),
        detail("local_orig", aliases=("zeek.connection.local_orig",)),
        detail("local_resp", aliases=("zeek.connection.local_resp",)),
        detail("duration"),  # text, because Zeek logs a negative one now and then
        detail("event.duration"),  # in nanoseconds
        detail("orig_pkts", Kind.NUMBER, aliases=("flow.pkts_toserver", "pkts_toserver", "source.packets")),
        detail("orig_ip_bytes", Kind.NUMBER, aliases=("flow.bytes_toserver", "bytes_toserver", "source.bytes")),
        detail("resp_pkts", Kind.NUMBER, aliases=("flow.pkts_toclient", "pkts_toclient", "destination.packets")),
        detail("resp_ip_bytes", Kind.NUMBER, aliases=("flow.bytes_toclient", "bytes_toclient", "destination.bytes")),
        detail("label", Kind.LABEL),
        detail("unfinished", aliases=tuple(f"{log}.ts" for log in UNFINISHED_LOGS)),  # under zeek-kafka's tag
        detail("message"),  # Filebeat's envelope holds the log's line here
    ),
    lambda _: None,
)


@dataclass
class Skipped:
    """What a sensor wrote that is no session."""

    records: int = 0
    files: int = 0

    def __str__(self) -> str:
        return f"{self.records:,} records and {self.files:,} files of other logs and events"


def distinct_cells(records: Batch, name: str, rows: Ints | slice = slice(None)) -> tuple[list[bytes], Ints]:
    """A field's distinct cells among these rows, as written, and each row's index among them."""
    firsts, index = factorise(np.ascontiguousarray(records.hashes(name)[rows]))
    text, spans = records.text.data, records.spans[:, records.schema.index[name]][rows][firsts]
    return [bytes(text[start:end]) for start, end in spans.tolist()], index


def logs_of(records: Batch) -> tuple[Array, Ints]:
    """The names of the logs or events that the records say they are of, "" for none, and each record's index."""
    paths, index = distinct_cells(records, "_path")
    logs = [path.decode(errors="replace").strip().lower() for path in paths]
    if (rows := np.flatnonzero(records.has("event.dataset") & ~records.has("_path"))).size:
        datasets, inner = distinct_cells(records, "event.dataset", rows)
        index[rows] = inner + len(logs)
        logs += [name[5:].decode(errors="replace") if name.startswith(b"zeek.") else "" for name in datasets]
    return np.array(logs, object), index
