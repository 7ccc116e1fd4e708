"""What every input tells the windows and the detections, as typed columns: connections, and the names around them."""

from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address

import numpy as np

from producers.arrays import Array

PROTOCOLS = ("tcp", "udp", "icmp", "other")
TCP, UDP, ICMP, OTHER = range(4)

FIN, SYN, RST, ACK = 1, 2, 4, 16
"""The bits of TCP's flags."""

FIRST_UNPRIVILEGED_PORT = 1024

STATES = ("OTH", "S0", "S1", "S2", "S3", "SF", "REJ", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR")
"""Zeek's conn_state. One that is not listed counts as OTH."""

SERVICES = ("", "other", "dns", "http", "ssl", "ssh", "ftp", "ftp-data", "smb", "rdp", "ntp")
"""What the sensor recognised in the payload, in Zeek's words, as far as the detections care."""

ICMP_REQUESTS = (8, 13, 15, 17, 128)
_ICMP_PAIRS = ((8, 0), (13, 14), (15, 16), (17, 18), (10, 9), (128, 129), (133, 134), (135, 136))
ICMP_PARTNERS = dict(_ICMP_PAIRS) | {reply: request for request, reply in _ICMP_PAIRS}
"""As in Zeek, an ICMP message's ports are its type and the type that goes with it, or else its code."""

UNSAID, OUTSIDE, INSIDE = range(3)

ADDRESS = np.dtype([("high", "<u8"), ("low", "<u8")])
"""An IPv6 address as two integers, with IPv4 mapped into ::ffff:0:0/96. Zero stands for no address."""

CONNECTION = np.dtype(
    [
        ("start", "<f8"),
        ("duration", "<f8"),
        ("source", ADDRESS),
        ("destination", ADDRESS),
        ("source_hash", "<u8"),  # `hash_cells` of the address as text, by which the windows know it
        ("destination_hash", "<u8"),
        ("source_bytes", "<f8"),  # IP bytes, headers included
        ("destination_bytes", "<f8"),
        ("source_packets", "<f4"),
        ("destination_packets", "<f4"),
        ("source_port", "<u2"),
        ("destination_port", "<u2"),
        ("protocol", "u1"),  # an index into PROTOCOLS
        ("outcome", "u1"),  # into the flow schema's OUTCOMES
        ("state", "u1"),  # into STATES
        ("service", "u1"),  # into SERVICES
        ("source_side", "u1"),  # UNSAID, or what Zeek's local_orig says
        ("destination_side", "u1"),
    ],
    align=True,
)

QUERY, ANSWER, TLS, HTTP, ALERT = range(5)
NO_SUCH_NAME = 3

EVENT = np.dtype(
    [
        ("time", "<f8"),
        ("source", ADDRESS),  # the client
        ("destination", ADDRESS),  # the server; for an ANSWER, one address that the name resolved to
        ("text", "<i4"),  # an index into `Events.texts`
        ("source_port", "<u2"),
        ("destination_port", "<u2"),
        ("code", "<u2"),  # a QUERY's response code, 0 if it had none; an ALERT's severity, 1 being the worst
        ("kind", "u1"),
    ],
    align=True,
)


@dataclass(frozen=True)
class Events:
    """DNS queries and answers, the server names of TLS and HTTP, and a sensor's alerts."""

    table: Array = field(default_factory=lambda: np.empty(0, EVENT))
    texts: list[str] = field(default_factory=list)
    """Domain names in lower case, with no port and no final dot; or the signatures of alerts."""

    def __len__(self) -> int:
        return len(self.table)


def address_text(high: int, low: int) -> str:
    """The usual spelling of an `ADDRESS`.

    >>> address_text(*address_of("192.0.2.7"))
    '192.0.2.7'
    """
    if high == 0 and low >> 32 == 0xFFFF:
        return f"{low >> 24 & 255}.{low >> 16 & 255}.{low >> 8 & 255}.{low & 255}"
    return str(IPv6Address(high << 64 | low))


def address_of(text: str) -> tuple[int, int]:
    """The halves of an `ADDRESS`. Raises `ValueError`."""
    address = ip_address(text)
    return divmod(int(address) | (0xFFFF << 32 if address.version == 4 else 0), 1 << 64)
