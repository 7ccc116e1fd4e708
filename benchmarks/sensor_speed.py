"""The time from a sensor's log to verdicts and incidents, beside the time that polars takes only to convert the log.

    python -m benchmarks.sensor_speed [SESSIONS...]

Each time is the best of three whole commands on one core, from start to exit. The office is simulated. The real logs
and the capture are repeated to the size, and are left out where the public data is absent.
"""

import gzip
import os
import resource
import shutil
import subprocess
import sys
import time

import dpkt
import polars as pl

from benchmarks.common import print_head, print_row, scratch
from producers.reader import Reader
from producers.simulator.office import DAY, FIRST_DAY, Office
from tests.support import DATA, command, detector

RUNS = 3
SESSIONS_OF_A_DESK = 744
REAL_LOGS = {
    "Zeek TSV, under attack": "zeek/rotated/*/conn.*",
    "Suricata, under attack": "suricata/slips-test6.eve.json.gz",
}
CAPTURE = DATA / "captures/wikipedia/trace.pcap"
CONVERT_TSV = """
import sys, polars
with open(sys.argv[1]) as log:
    names = next(line for line in log if line.startswith("#fields")).split()[1:]
options = dict(separator="\\t", has_header=False, comment_prefix="#", null_values="-", quote_char=None)
polars.read_csv(sys.argv[1], new_columns=names, infer_schema_length=10000, **options).write_ndjson(sys.argv[2])
"""


def office(sessions, seed):
    """A day of simulated sessions, in the 21 columns of Zeek's conn log."""
    table = Office(max(1, round(sessions / SESSIONS_OF_A_DESK)), seed).day(FIRST_DAY + seed * DAY).in_log_order().table
    frame = pl.DataFrame({name: table[name].tolist() for name in table.dtype.names})
    payload = [(pl.col(f"{end}_bytes") - 40 * pl.col(f"{end}_packets")).clip(0) for end in ("source", "destination")]
    columns = {
        "ts": pl.col("ts").round(6),
        "uid": "C" + pl.col("ts").hash().cast(str).str.head(17),
        **{"id.orig_h": "source_ip", "id.orig_p": "source_port"},
        **{"id.resp_h": "destination_ip", "id.resp_p": "destination_port"},
        **{"proto": "protocol", "service": pl.col("service").replace("-", None)},
        **{"duration": pl.col("duration").round(6), "orig_bytes": payload[0], "resp_bytes": payload[1]},
        **{"conn_state": "state", "local_orig": pl.col("source_ip").str.starts_with("10.")},
        **{"local_resp": pl.col("destination_ip").str.starts_with("10."), "missed_bytes": pl.lit(0)},
        "history": pl.col("state").replace_strict({"S0": "S", "REJ": "Sr"}, default="ShADadFf"),
        **{"orig_pkts": "source_packets", "orig_ip_bytes": "source_bytes"},
        **{"resp_pkts": "destination_packets", "resp_ip_bytes": "destination_bytes"},
        "tunnel_parents": pl.lit(None, str),
    }
    return frame.select(**columns)


def as_tsv(frame):
    with (path := scratch(".log")).open("wb") as log:
        log.write("\t".join(["#separator \\x09\n#path\tconn\n#fields", *frame.columns]).encode() + b"\n")
        letters = pl.col(pl.Boolean).replace_strict({True: "T", False: "F"})
        frame.with_columns(letters).write_csv(log, separator="\t", include_header=False, null_value="-")
    return path


def as_json(frame):
    frame.drop("tunnel_parents").write_ndjson(path := scratch(".json"))
    return path


def as_eve(frame):
    def iso(seconds):
        return (seconds * 1e6).cast(pl.Int64).cast(pl.Datetime).dt.strftime("%Y-%m-%dT%H:%M:%S%.6f+0000")

    start, end, state = iso(pl.col("ts")), iso(pl.col("ts") + pl.col("duration")), pl.col("conn_state")
    frames = {side: pl.col(f"{side}_ip_bytes") + 14 * pl.col(f"{side}_pkts") for side in ("orig", "resp")}
    volumes = {"pkts_toserver": "orig_pkts", "pkts_toclient": "resp_pkts"}
    volumes |= {"bytes_toserver": frames["orig"], "bytes_toclient": frames["resp"]}
    sent = state.replace_strict({"S0": "02", "REJ": "02"}, default="1b")
    received = state.replace_strict({"S0": "00", "REJ": "14"}, default="1b")
    frame.select(
        **{"timestamp": end, "flow_id": pl.col("uid").hash() // 4096, "event_type": pl.lit("flow")},
        **{"src_ip": "id.orig_h", "src_port": "id.orig_p", "dest_ip": "id.resp_h", "dest_port": "id.resp_p"},
        **{"proto": pl.col("proto").str.to_uppercase(), "app_proto": "service"},
        flow=pl.struct(**volumes, start=start, end=end, state=pl.lit("closed"), reason=pl.lit("timeout")),
        tcp=pl.struct(tcp_flags=sent, tcp_flags_ts=sent, tcp_flags_tc=received, syn=pl.lit(True), ack=pl.lit(True)),
    ).write_ndjson(path := scratch(".json"))
    return path


def one_way_records(frame):
    """Each session as an exporter gives it, with a record for each direction that had packets."""
    flags = {"orig": {"S0": 0x02, "REJ": 0x02}, "resp": {"REJ": 0x14}}
    directions = [
        frame.with_row_index().select(
            *("index", "ts", "duration"),
            **{"src_addr": f"id.{side}_h", "dst_addr": f"id.{other}_h"},
            **{"src_port": f"id.{side}_p", "dst_port": f"id.{other}_p", "proto": pl.col("proto").str.to_uppercase()},
            tcp_flags=pl.col("conn_state").replace_strict(flags[side], default=0x1B),
            **{"packets": f"{side}_pkts", "bytes": f"{side}_ip_bytes"},
        )
        for side, other in (("orig", "resp"), ("resp", "orig"))
    ]
    return pl.concat(directions).filter(pl.col("packets") > 0).sort("index", maintain_order=True).drop("index")


def as_goflow2(frame):
    times = {"time_flow_start_ns": pl.col("ts"), "time_flow_end_ns": pl.col("ts") + pl.col("duration")}
    records = one_way_records(frame).with_columns(**{name: (at * 1e9).cast(pl.Int64) for name, at in times.items()})
    records.drop("ts", "duration").write_ndjson(path := scratch(".json"))
    return path


def for_nfdump(frame):
    first = (pl.col("ts") * 1e6).cast(pl.Int64).cast(pl.Datetime).dt.strftime("%Y-%m-%d %H:%M:%S%.3f")
    return one_way_records(frame).select(pl.exclude("ts"), first=first)


def as_nfdump_csv(frame):
    for_nfdump(frame).write_csv(path := scratch(".csv"))
    return path


def as_nfdump_json(frame):
    lines = for_nfdump(frame).rename({"src_addr": "src4_addr", "dst_addr": "dst4_addr"}).write_ndjson()
    objects = lines.replace("{", "{\n\t").replace(',"', ',\n\t"').replace("}\n", "\n},\n")
    (path := scratch(".json")).write_text(f"[\n{objects[:-2]}]\n")
    return path


def repeated_capture(trace, sessions):
    """The same packets again and again, each round after the last one's connections have timed out."""
    with trace.open("rb") as file:
        packets = list(dpkt.pcap.Reader(file))
    period = packets[-1][0] - packets[0][0] + 400
    with (path := scratch(".pcap")).open("wb") as file:
        writer = dpkt.pcap.Writer(file, snaplen=65535)
        for turn in range(-(-sessions // count([trace]))):
            writer.writepkts((at + turn * period, packet) for at, packet in packets)
    return path


def repeated(files, sessions):
    """One plain log of the same lines again and again, until it holds that many sessions."""
    lines = [line for file in files for line in gzip.decompress(file.read_bytes()).splitlines(keepends=True)]
    header = next(number for number, line in enumerate(lines) if not line.startswith(b"#"))
    records = b"".join(line for line in lines if not line.startswith(b"#"))
    with (path := scratch(".log")).open("wb") as log:
        log.writelines([*lines[:header], *[records] * -(-sessions // count(files))])
    return path


def count(files):
    return sum(map(len, Reader(files)))


def timed(arguments):
    """The least wall-clock and CPU seconds of a command, which is given a fresh place to write to."""
    times = []
    for _ in range(RUNS):
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run([*arguments, out := scratch()], check=True, capture_output=True)
        wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append((wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime))
        shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
    return [min(column) for column in zip(*times, strict=True)]


def logs(sessions):
    frame = office(sessions, seed=1)
    writers = {"Zeek TSV": as_tsv, "Zeek JSON": as_json, "Suricata": as_eve}
    writers |= {"nfdump CSV": as_nfdump_csv, "nfdump JSON": as_nfdump_json, "GoFlow2": as_goflow2}
    for name, write in writers.items():
        yield f"{name}, office", write(frame)
    for name, pattern in REAL_LOGS.items():
        if files := sorted(DATA.glob(pattern)):
            yield name, repeated(files, sessions)
    if CAPTURE.exists():
        yield "Capture, browsing", repeated_capture(CAPTURE, sessions)


def main(*sizes):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
    detector("train", as_tsv(office(50_000, seed=0)), "--baseline", "--model", model := scratch())
    print_head("log", "sessions", "seconds", "CPU seconds", "sessions/s", "polars' seconds", "times polars")
    for size in sizes or (1_000, 100_000):
        for name, path in logs(size):
            sessions, (wall, cpu) = count([path]), timed(command("run", path, "--model", model, "--out"))
            theirs = timed([sys.executable, "-c", CONVERT_TSV, path])[0] if "TSV" in name else None
            beside = (f"{theirs:.2f}", f"{wall / theirs:.1f}") if theirs else ("", "")
            print_row(name, sessions, f"{wall:.2f}", f"{cpu:.2f}", round(sessions / wall), *beside)
            path.unlink()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
