"""Where one flow ends and the next begins. nfstream decodes and counts the packets, and these rules follow Zeek's.

nfstream's own streamer has one timeout for every flow. A short one cuts an idle connection into what looks like a
beacon, and a long one reports a scan minutes late.
"""

import heapq
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address
from itertools import count
from typing import Any

from dpkt.dns import DNS, DNS_A, DNS_AAAA
from nfstream.engine import create_engine, setup_dissector

from producers.core.connections import (
    ACK,
    ANSWER,
    FIN,
    FIRST_UNPRIVILEGED_PORT,
    HTTP,
    ICMP,
    ICMP_PARTNERS,
    OTHER,
    QUERY,
    RST,
    SYN,
    TCP,
    TLS,
    UDP,
    address_of,
)
from producers.meter.reports import FLOW

MAX_FLOWS = 500_000
"""With more open at once, those that are nearest to their timeout end early."""

ffi, lib = create_engine()

_BRIEF_MS, _DNS_MS, _DATAGRAM_MS, _ESTABLISHED_MS, _NEVER_MS = 5_000, 10_000, 60_000, 300_000, 2**62
_IP_BYTES, _DISSECTED_PACKETS = 1, 20
_PROTOCOLS = {6: TCP, 17: UDP, 1: ICMP, 58: ICMP}
_DNS_PORT, _MAX_OPEN_QUESTIONS = 53, 64
_NO_VOLUMES = (0,) * 8
_SERVICES = {
    **dict.fromkeys(("smbv1", "smbv23"), "smb"),
    **dict.fromkeys(("http_proxy", "http_connect"), "http"),
    **dict.fromkeys(("mdns", "llmnr"), "dns"),
    **dict.fromkeys(("icmp", "icmpv6", "igmp"), ""),
    **{"ftp_control": "ftp", "ftp_data": "ftp-data", "kerberos": "krb"},
}
_NAME_KINDS = {"tls": TLS, "quic": TLS, "http": HTTP}


@dataclass(slots=True)
class _Flow:
    key: tuple[Any, ...]
    counts: Any
    """nfstream's record of it, in which the source is whoever sent the first packet."""
    protocol: int
    ports: tuple[int, int]
    from_server: bool
    """Whether the first packet that was seen came from the server."""
    flags: list[int] = field(default_factory=lambda: [0, 0])
    questions: dict[int, tuple[float, str]] = field(default_factory=dict)
    """The time and name of each DNS query that awaits its answer, by its id."""
    due: int = 0

    @property
    def is_closed(self) -> bool:
        return bool((self.flags[0] | self.flags[1]) & RST or self.flags[0] & self.flags[1] & FIN)

    @property
    def deadline(self) -> int:
        if self.protocol != TCP:
            timeout = _DNS_MS if _DNS_PORT in self.ports else _DATAGRAM_MS
        else:
            is_attempt = not (self.flags[1] or (self.flags[0] & ACK and self.counts.src2dst_packets > 2))
            timeout = _BRIEF_MS if is_attempt or self.is_closed else _ESTABLISHED_MS
        return int(self.counts.bidirectional_last_seen_ms + timeout)

    def ends(self) -> tuple[Any, ...]:
        """The client's address and port, and the server's."""
        first = _address(ffi.string(self.counts.src_ip_str)), self.ports[0]
        second = _address(ffi.string(self.counts.dst_ip_str)), self.ports[1]
        return (*second, *first) if self.from_server else (*first, *second)


class Flows:
    """Takes packets, and adds to `rows` each flow as it ends and each name as it is known."""

    def __init__(self) -> None:
        self.rows: list[tuple[Any, ...]] = []
        """As `ROW`, but with the text itself."""
        self._dissector = setup_dissector(ffi, lib, _DISSECTED_PACKETS)
        self._options = _IP_BYTES, 0, 0, _DISSECTED_PACKETS, self._dissector, 0
        self._open: dict[tuple[Any, ...], _Flow] = {}
        self._timers: list[tuple[int, int, _Flow]] = []
        self._serials = count()

    def add(self, packet: Any) -> None:
        if self._timers and (self._timers[0][0] <= packet.time or len(self._open) > MAX_FLOWS):
            self.expire(packet.time)
        protocol = _PROTOCOLS.get(packet.protocol, OTHER)
        ports = _icmp_ports(packet) if protocol == ICMP else (packet.src_port, packet.dst_port)
        source, destination = packet.src_ip, packet.dst_ip
        one, other = (source[0], source[1], ports[0]), (destination[0], destination[1], ports[1])
        key = (one, other, protocol) if one < other else (other, one, protocol)
        flags = packet.fin | packet.syn << 1 | packet.rst << 2 | packet.ack << 4 if protocol == TCP else 0
        if (flow := self._open.get(key)) and flags == SYN and flow.is_closed:
            self._end(flow)
            flow = None
        if flow:
            packet.time = max(packet.time, flow.counts.bidirectional_last_seen_ms)
            lib.meter_update_flow(flow.counts, packet, _NEVER_MS, _NEVER_MS, *self._options)
        else:
            packet.direction = 0
            counts = lib.meter_initialize_flow(packet, *self._options)
            flow = self._open[key] = _Flow(key, counts, protocol, ports, _is_from_server(protocol, ports, flags))
        flow.flags[packet.direction] |= flags
        if not flow.due or (flags & (FIN | RST) and flow.deadline < flow.due):
            self._set_timer(flow)
        if protocol == UDP and _DNS_PORT in ports:
            self._read_dns(flow, packet)

    def expire(self, now_ms: float) -> None:
        while self._timers and (self._timers[0][0] <= now_ms or len(self._open) > MAX_FLOWS):
            due, _, flow = heapq.heappop(self._timers)
            if due == flow.due:
                self._end(flow) if flow.deadline <= due else self._set_timer(flow)

    def _set_timer(self, flow: _Flow) -> None:
        flow.due = flow.deadline
        heapq.heappush(self._timers, (flow.due, next(self._serials), flow))

    def _end(self, flow: _Flow) -> None:
        counts, ends, flow.due = flow.counts, flow.ends(), -1
        lib.meter_expire_flow(counts, _DISSECTED_PACKETS, self._dissector)
        application = "" if counts.guessed else ffi.string(counts.application_name).decode().lower().partition(".")[0]
        service, start = _SERVICES.get(application, application), counts.bidirectional_first_seen_ms / 1000
        for asked_at, name in flow.questions.values():
            self._add_name(QUERY, name, 0, asked_at, ends)
        if service in _NAME_KINDS:
            name = ffi.string(counts.requested_server_name).decode(errors="replace")
            self._add_name(_NAME_KINDS[service], name.partition(":")[0], 0, start, ends)
        if flow.from_server and flow.flags[0] & SYN and flow.flags[1] & ACK:  # only the client's SYN was missed
            flow.flags[1] |= SYN
        first = counts.src2dst_packets, counts.src2dst_bytes, flow.flags[0]
        second = counts.dst2src_packets, counts.dst2src_bytes, flow.flags[1]
        volumes = (*second, *first) if flow.from_server else (*first, *second)
        duration = counts.bidirectional_duration_ms / 1000
        self.rows.append((FLOW, service, 0, start, *ends, flow.protocol, duration, *volumes))
        lib.meter_free_flow(counts, _DISSECTED_PACKETS, 0, 1)
        del self._open[flow.key]

    def _read_dns(self, flow: _Flow, packet: Any) -> None:
        """nfstream gives one name for a flow, and neither the answers nor whether the name exists."""
        try:
            message = DNS(_captured(packet)[packet.ip_size - packet.payload_size :])
            question = packet.time / 1000, message.qd[0].name
        except Exception:  # dpkt fails in many ways on what is not DNS
            return
        if not message.qr:
            flow.questions.setdefault(message.id, question)
            if len(flow.questions) > _MAX_OPEN_QUESTIONS:
                asked_at, name = flow.questions.pop(next(iter(flow.questions)))
                self._add_name(QUERY, name, 0, asked_at, flow.ends())
            return
        (asked_at, name), ends = flow.questions.pop(message.id, question), flow.ends()
        self._add_name(QUERY, name, message.rcode, asked_at, ends)
        for answer in message.an:
            if (answer.type, len(answer.rdata)) in ((DNS_A, 4), (DNS_AAAA, 16)):
                self._add_name(
                    ANSWER, name, 0, asked_at, (*ends[:2], address_of(str(ip_address(answer.rdata))), ends[3])
                )

    def _add_name(self, kind: int, name: str, code: int, time: float, ends: tuple[Any, ...]) -> None:
        if name := name.lower().rstrip("."):
            self.rows.append((kind, name, code, time, *ends, *_NO_VOLUMES))


@lru_cache(maxsize=1 << 16)
def _address(text: bytes) -> tuple[int, int]:
    return address_of(text.decode())


def _captured(packet: Any) -> bytes:
    """The packet from its IP header on."""
    return bytes(ffi.buffer(packet.ip_content, packet.ip_content_len))


def _icmp_ports(packet: Any) -> tuple[int, int]:
    """As in Zeek: the type, and then the type that answers it or else the code."""
    kind, code = _captured(packet)[packet.ip_size - packet.transport_size :][:2].ljust(2, b"\0")
    return kind, ICMP_PARTNERS.get(kind, code)


def _is_from_server(protocol: int, ports: tuple[int, int], flags: int) -> bool:
    """A capture can begin in the middle of a connection."""
    if flags & SYN:
        return bool(flags & ACK)
    return protocol == TCP and ports[0] < FIRST_UNPRIVILEGED_PORT <= ports[1]
