"""Small packet captures, and the real programs that turn a capture into logs."""

import gzip
import io
import shutil
import socket
import subprocess
from collections import Counter
from pathlib import Path

import dpkt

from tests.conftest import need
from tests.producers.sensor_logs import read_all
from tests.support import ROOT, wait_until

START = 1_700_000_000
CLIENT, SERVER, RESOLVER = "10.0.0.1", "192.0.2.7", "10.0.0.53"
_FLAGS = dict(zip("FSRPA", (1, 2, 4, 8, 16), strict=True))


def frame(source, destination, transport):
    protocol = {dpkt.tcp.TCP: 6, dpkt.udp.UDP: 17, dpkt.icmp.ICMP: 1}[type(transport)]
    packet = dpkt.ip.IP(src=socket.inet_aton(source), dst=socket.inet_aton(destination), p=protocol, data=transport)
    return bytes(dpkt.ethernet.Ethernet(data=packet))


def tcp(at, script, port=80, source_port=40000, data=b"", client=CLIENT, server=SERVER):
    """Packets 10 ms apart, from a script such as ">S <SA >A". Each that the client pushes carries the data."""
    packets = []
    for step, (arrow, *flags) in enumerate(script.split()):
        order = 1 if arrow == ">" else -1
        ports = dict(zip(("sport", "dport"), (source_port, port)[::order], strict=True))
        payload = data if "P" in flags and arrow == ">" else b""
        segment = dpkt.tcp.TCP(**ports, flags=sum(map(_FLAGS.get, flags)), data=payload)
        packets.append((START + at + step / 100, frame(*(client, server)[::order], segment)))
    return packets


def lookup(at, name, address=None, query_id=1):
    """A DNS query, and its answer: the address, or that there is no such name."""
    message = dpkt.dns.DNS(id=query_id, qd=[dpkt.dns.DNS.Q(name=name)])
    query = bytes(message)
    message.qr, message.rcode = 1, 0 if address else 3
    message.an = [dpkt.dns.DNS.RR(name=name, ip=socket.inet_aton(address))] if address else []

    def datagram(source_port, port, data):
        return dpkt.udp.UDP(sport=source_port, dport=port, ulen=8 + len(data), data=data)

    return [
        (START + at, frame(CLIENT, RESOLVER, datagram(50000, 53, query))),
        (START + at + 0.01, frame(RESOLVER, CLIENT, datagram(53, 50000, bytes(message)))),
    ]


def ping(at):
    def echo(kind):
        return dpkt.icmp.ICMP(type=kind, data=dpkt.icmp.ICMP.Echo(id=1, seq=1, data=b"ping"))

    return [(START + at, frame(CLIENT, SERVER, echo(8))), (START + at + 0.01, frame(SERVER, CLIENT, echo(0)))]


def capture(packets, writer=dpkt.pcap.Writer):
    out = writer(stream := io.BytesIO())
    for time, packet in sorted(packets, key=lambda each: each[0]):
        out.writepkt(packet, time)
    return stream.getvalue()


def run_program(name, *arguments, **options):
    need(shutil.which(name), f"{name} is not on PATH; .ci/run shows where to get it")
    return subprocess.run([name, *map(str, arguments)], check=True, capture_output=True, timeout=120, **options).stdout


def export_and_collect(trace, folder, version):
    """softflowd sends the capture's flows to nfcapd on this machine. Returns the folder for `nfdump -R`."""
    need(shutil.which("nfcapd"), "nfcapd is not on PATH; .ci/run shows where to get it")
    with socket.socket(type=socket.SOCK_DGRAM) as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    (collected := folder / "collected").mkdir(parents=True)
    listen = ["nfcapd", "-b", "127.0.0.1", "-p", str(port), "-w", collected, "-B", str(8 << 20)]
    with subprocess.Popen(listen, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as collector:
        try:
            wait_until(lambda: _bytes_queued(port) is not None, what="nfcapd")
            own_files = "-p", "pid", "-c", "control"
            sending = "-n", f"127.0.0.1:{port}", "-v", version, "-A", "milli"
            run_program("softflowd", "-d", "-6", "-m", 100_000, "-r", trace, *own_files, *sending, cwd=folder)
            wait_until(lambda: _bytes_queued(port) == 0, what="the last datagram")
        finally:
            collector.terminate()
    return collected


def _bytes_queued(port):
    """At the UDP socket on this port of loopback; None if there is none."""
    sockets = (line.split() for line in Path("/proc/net/udp").read_text().splitlines())
    return next((int(each[4].partition(":")[2], 16) for each in sockets if each[1] == f"0100007F:{port:04X}"), None)


def through_suricata(trace, folder):
    """Suricata's eve.json of the capture, with the outputs that deploy/ recommends."""
    folder.mkdir(exist_ok=True)
    (settings := folder / "suricata.yaml").write_text(
        "%YAML 1.1\n---\n" + (ROOT / "deploy/suricata/detector.yaml").read_text()
    )
    run_program("suricata", "-c", settings, "-r", trace, "-l", folder, "-k", "none", "--runmode", "single")
    (log,) = folder.glob("*.json")
    return log


def zeeks_sessions(trace, folder):
    """From Zeek's log beside a public capture. Zeek's own tests mask the times, so those are made up."""
    log = gzip.decompress(trace.with_name("conn.log.gz").read_bytes()).replace(b"XXXXXXXXXX.XXXXXX", b"%d.0" % START)
    (path := folder / "zeek.log").write_bytes(log[log.index(b"#separator") :] if b"#separator" in log else log)
    return read_all(path)


def agreement(ours, theirs):
    """The share of their sessions for which we have one with the same ends and outcome."""
    told = ("source_ip", "source_port", "destination_ip", "destination_port", "protocol", "outcome")
    ours, theirs = (Counter(tuple(map(each.get, told)) for each in batch.sessions()) for batch in (ours, theirs))
    return (ours & theirs).total() / theirs.total()
