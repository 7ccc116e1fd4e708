"""Putting every sensor's words for a protocol, a service and a state into Zeek's."""

import re
from functools import lru_cache

from producers.core.connections import ICMP, OTHER, SERVICES, STATES, TCP, UDP
from producers.inputs.sensors.outcomes import OTH, REJ, S0, SF, tcp_state

NO_STATE = len(STATES)

_PROTOCOLS = {
    **dict.fromkeys(("tcp", "6", "006"), TCP),
    **dict.fromkeys(("udp", "17", "017"), UDP),
    **dict.fromkeys(("icmp", "icmp6", "icmpv6", "ipv6-icmp", "1", "001", "58", "058"), ICMP),
}
_SERVICES = {"tls": "ssl", "krb5": "krb", "dcerpc": "dce_rpc", "failed": "", "unknown": "", "(empty)": ""}
_NOT_PLAIN = re.compile(r"[^\w,+.:/=-]", re.ASCII)
_LIST_MARKS = str.maketrans("", "", " []\"'")
_LONGEST = 100


def plain_word(word: str) -> str:
    """With underscores for whatever would need escaping in JSON, or could split a row."""
    return _NOT_PLAIN.sub("_", word[:_LONGEST])


def protocol_of(word: str) -> int:
    return _PROTOCOLS.get(word.strip().lower(), OTHER)


@lru_cache(maxsize=1024)
def service_of(words: str) -> tuple[str, int]:
    """The service, and its index in `SERVICES`. It is a set, in any order, and the first that detections know counts.

    >>> service_of("smb,gssapi"), service_of("TLS")
    (('gssapi,smb', 8), ('ssl', 4))
    """
    services = sorted({_SERVICES.get(word, word) for word in words.lower().translate(_LIST_MARKS).split(",")} - {""})
    known = next((word for word in services if word in SERVICES), "other" if services else "")
    return plain_word(",".join(services)), SERVICES.index(known)


def state_of(protocol: int, answered: bool, given: str, flags_sent: str, flags_received: str, flow_state: str) -> int:
    """The index in `STATES` of what Zeek gave, or else of what Suricata's flags and flow state amount to."""
    if given := given.strip().upper():
        return STATES.index(given) if given in STATES else NO_STATE
    if protocol == UDP:
        # Suricata counts an ICMP "unreachable" as an answer, but unlike a real answer it leaves the flow new.
        return S0 if not answered else REJ if flow_state == "new" else SF
    try:
        return STATES.index(tcp_state(int(flags_sent, 16), int(flags_received, 16))) if protocol == TCP else OTH
    except ValueError:  # Suricata logs no flags for a stream that it did not see open
        return OTH
