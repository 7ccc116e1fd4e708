"""Putting both sensors' words for a protocol, a service and a state into Zeek's."""

from functools import lru_cache

from producers.core.connections import ICMP, OTHER, SERVICES, TCP, UDP

_PROTOCOLS = {
    **dict.fromkeys(("tcp", "6", "006"), TCP),
    **dict.fromkeys(("udp", "17", "017"), UDP),
    **dict.fromkeys(("icmp", "icmp6", "icmpv6", "ipv6-icmp", "1", "001", "58", "058"), ICMP),
}
_SERVICES = {"tls": "ssl", "krb5": "krb", "dcerpc": "dce_rpc", "failed": "", "unknown": "", "(empty)": ""}
_FIN, _SYN, _RST, _ACK = 1, 2, 4, 16


def protocol_of(word: str) -> int:
    return _PROTOCOLS.get(word.strip().lower(), OTHER)


@lru_cache(maxsize=1024)
def service_of(words: str) -> str:
    """Zeek's service is a set, which it writes in any order."""
    services = {_SERVICES.get(word, word) for word in words.lower().replace(" ", "").split(",")}
    return ",".join(sorted(services - {""}))


def service_code(service: str) -> int:
    """Its index in `SERVICES`. Of several, as in "gssapi,smb", the first that the detections know counts."""
    return next((SERVICES.index(word) for word in service.split(",") if word in SERVICES), SERVICES.index("other"))


def state_of(protocol: int, flags_sent: str, flags_received: str, answered: bool) -> str:
    """Zeek's conn_state, as near as the TCP flags that Suricata saw each way, in hexadecimal, can tell it."""
    if protocol != TCP:
        return "OTH" if protocol != UDP else "SF" if answered else "S0"
    try:
        sent, received = int(flags_sent, 16), int(flags_received, 16)
    except ValueError:  # Suricata logs no flags for a stream that it did not see open
        return "OTH"
    if not sent & _SYN:
        return "OTH"
    if not received & _SYN:
        if received & _RST:
            return "REJ"
        return "OTH" if received & _ACK else "RSTOS0" if sent & _RST else "SH" if sent & _FIN else "S0"
    if (sent | received) & _RST and not sent & received & _FIN:
        return "RSTO" if sent & _RST else "RSTR"
    return ("S1", "S2", "S3", "SF")[(sent & _FIN) + 2 * (received & _FIN)]
