"""Made-up records in each sensor's own form, and cutting and matching real captures."""

import gzip
import json

import numpy as np

from producers.core.batch import Batch
from producers.reader import Reader

CONN = {
    "ts": 1700000000.25,
    "uid": "C1",
    "id.orig_h": "10.0.0.1",
    "id.orig_p": 40000,
    "id.resp_h": "192.0.2.7",
    "id.resp_p": 443,
    "proto": "tcp",
    "service": "ssl",
    "duration": 1.5,
    "orig_bytes": 300,
    "resp_bytes": 900,
    "conn_state": "SF",
    "local_orig": "T",
    "local_resp": "F",
    "missed_bytes": 0,
    "history": "ShADadFf",
    "orig_pkts": 5,
    "orig_ip_bytes": 500,
    "resp_pkts": 4,
    "resp_ip_bytes": 1060,
}
EVE = {
    "timestamp": "2023-11-15T00:20:00.000000+0200",
    "flow_id": 17,
    "event_type": "flow",
    "src_ip": "10.0.0.1",
    "src_port": 40000,
    "dest_ip": "192.0.2.7",
    "dest_port": 443,
    "proto": "TCP",
    "app_proto": "tls",
    "flow": {
        "pkts_toserver": 5,
        "pkts_toclient": 4,
        "bytes_toserver": 570,
        "bytes_toclient": 1116,
        "start": "2023-11-15T00:13:20.250000+0200",
        "end": "2023-11-15T00:13:21.750000+0200",
        "state": "closed",
    },
    "tcp": {"tcp_flags": "1b", "tcp_flags_ts": "1b", "tcp_flags_tc": "1b", "state": "closed"},
}


def header(fields=CONN, log="conn"):
    return f"#separator \\x09\n#path\t{log}\n#fields\t" + "\t".join(fields) + "\n"


def row(record, delimiter="\t"):
    return delimiter.join(map(str, record.values())) + "\n"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def numbered(first, last, **more):
    """Connections a second apart, whose uid is their number."""
    return [CONN | {"ts": CONN["ts"] + n, "uid": f"C{n}", "id.resp_p": 440 + n % 7} | more for n in range(first, last)]


def port_scan(source, target, ports, start=CONN["ts"], **more):
    """Ten refused connections a second, to ports from 1 up."""
    refused = CONN | {"conn_state": "REJ", "history": "Sr", "service": "-", "duration": 0.0001, "local_resp": "T"}
    refused |= {"orig_bytes": 0, "resp_bytes": 0, "orig_pkts": 1, "resp_pkts": 1, "orig_ip_bytes": 44}
    refused |= {"resp_ip_bytes": 40, "id.orig_h": source, "id.resp_h": target} | more
    return [refused | {"ts": start + n / 10, "uid": f"C{source}-{start}-{n}", "id.resp_p": 1 + n} for n in range(ports)]


def read_all(*paths):
    return Batch.concat(list(Reader(paths).batches()))


def halves(path, folder):
    """A capture as two lists of files: of an archive's own, or else written into the folder."""
    if path.is_dir():
        files = sorted(path.glob("*/conn.*"))
        return files[: len(files) // 2], files[len(files) // 2 :]
    lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    start = next(number for number, line in enumerate(lines) if not line.startswith((b"#", b"ts")))
    middle, first, second = (start + len(lines)) // 2, folder / "first.log", folder / "second.log"
    folder.mkdir(exist_ok=True)
    first.write_bytes(b"".join(lines[:middle]))
    second.write_bytes(b"".join(lines[:start] + lines[middle:]))
    return [first], [second]


def matching_rows(ours, theirs):
    """The rows, in each of two sensors' batches, of the flows with the same ends that began within a second."""
    ends = ("source_ip", "source_port", "destination_ip", "destination_port", "protocol")
    waiting, pairs = {}, []
    for at, session in enumerate(theirs.sessions()):
        waiting.setdefault(tuple(session[name] for name in ends), []).append(at)
    for at, session in enumerate(ours.sessions()):
        alike = waiting.get(tuple(session[name] for name in ends), [])
        if near := [other for other in alike if abs(theirs.times[other] - session["ts"]) < 1]:
            alike.remove(near[0])
            pairs.append((at, near[0]))
    return np.array(pairs).T
