"""What we take from a sensor's record, under Zeek's names, with Suricata's as aliases."""

from dataclasses import dataclass

import numpy as np

from producers.arrays import Flags, Ints
from producers.core.batch import Batch
from producers.core.schema import Kind, Schema, detail

RECORD = Schema(
    "sensor record",
    (
        detail("ts", aliases=("flow.start", "start")),
        detail("end", aliases=("flow.end",)),  # only Suricata gives it
        detail("_path", aliases=("event_type", "_stream")),
        detail("uid", aliases=("flow_id",)),
        detail("community_id"),
        detail("id.orig_h", aliases=("id_orig_h", "src_ip")),
        detail("id.orig_p", Kind.NUMBER, 65535, ("id_orig_p", "src_port")),
        detail("id.resp_h", aliases=("id_resp_h", "dest_ip")),
        detail("id.resp_p", Kind.NUMBER, 65535, ("id_resp_p", "dest_port")),
        detail("icmp_type", Kind.NUMBER, 255),
        detail("icmp_code", Kind.NUMBER, 255),
        detail("proto"),
        detail("service", aliases=("app_proto",)),
        detail("conn_state"),
        detail("local_orig"),
        detail("local_resp"),
        detail("tcp_flags_ts", aliases=("tcp.tcp_flags_ts",)),
        detail("tcp_flags_tc", aliases=("tcp.tcp_flags_tc",)),
        detail("duration"),  # text, because Zeek logs a negative one now and then
        detail("orig_pkts", Kind.NUMBER, aliases=("flow.pkts_toserver", "pkts_toserver")),
        detail("orig_ip_bytes", Kind.NUMBER, aliases=("flow.bytes_toserver", "bytes_toserver")),
        detail("resp_pkts", Kind.NUMBER, aliases=("flow.pkts_toclient", "pkts_toclient")),
        detail("resp_ip_bytes", Kind.NUMBER, aliases=("flow.bytes_toclient", "bytes_toclient")),
        detail("label", Kind.LABEL),
        detail("message"),  # Filebeat's envelope holds the log's line here
    ),
    lambda _: None,
)

SESSION_LOGS = ("conn", "flow")
UNFINISHED_LOGS = ("open_conn", "conn_long")
"""Logs with the conn log's columns, of connections that it will list again when they end."""


@dataclass
class Skipped:
    """What a sensor wrote that is no session."""

    records: int = 0
    files: int = 0

    def __str__(self) -> str:
        return f"{self.records:,} records and {self.files:,} files of other logs and events"


def raw_cell(records: Batch, row: int, name: str) -> bytes:
    start, end = records.spans[row, RECORD.index[name]]
    return records.text[start:end].tobytes()


def combinations(records: Batch, *names: str) -> tuple[list[list[str]], Ints]:
    """The distinct combinations of these fields' cells, and each record's index among them."""
    digests = np.zeros(len(records), np.uint64)
    for name in names:
        digests = digests * np.uint64(31) + records.hashes(name)
    _, firsts, index = np.unique(digests, return_index=True, return_inverse=True)
    return [[raw_cell(records, row, name).decode(errors="replace") for name in names] for row in firsts], index


def of_other_logs(records: Batch) -> Flags:
    """Which records say that they belong to another log, or are another event."""
    if not records.has("_path").any():
        return np.zeros(len(records), bool)
    logs, index = combinations(records, "_path")
    return np.array([log.lower() not in ("", *SESSION_LOGS) for (log,) in logs])[index]
