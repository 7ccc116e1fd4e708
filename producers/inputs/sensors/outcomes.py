"""How a connection went, by the same rules for every input: Zeek's state from TCP flags, and the outcome."""

from functools import cache

import numpy as np

from producers.arrays import Array, Ints
from producers.core.connections import ACK, FIN, ICMP, ICMP_REQUESTS, RST, STATES, SYN, TCP, UDP
from producers.core.schemas.flow import ANSWERED, ONE_WAY, PARTIAL, REFUSED, UNANSWERED
from producers.inputs.sensors.addresses import MAPPED
from producers.jit import kernel, step, widen

OTH, S0, SF, REJ = map(STATES.index, ("OTH", "S0", "SF", "REJ"))

_FLAGS = 32
_ANSWERING_PORTS = (53, 137, 1900, 3702, 5353, 5355)
"""Of name services and discovery, whose answers often come from another address than the one that was asked."""
_FIRST_EPHEMERAL_PORT = 32768
_LOCAL_NETWORKS = ((0x0A00_0000, 8), (0xAC10_0000, 12), (0xC0A8_0000, 16), (0xA9FE_0000, 16))
_UNUSUAL_OUTCOMES = {
    **dict.fromkeys(("S0", "RSTOS0"), UNANSWERED),
    **dict.fromkeys(("OTH", "SH", "SHR", "RSTRH"), PARTIAL),
    "REJ": REFUSED,
}
_TCP_OUTCOMES = np.array([_UNUSUAL_OUTCOMES.get(state, ANSWERED) for state in STATES])


def tcp_state(sent: int, received: int) -> str:
    """Zeek's conn_state, as near as the flags that were seen each way can tell it.

    >>> tcp_state(0x02, 0x00), tcp_state(0x02, 0x14), tcp_state(0x1B, 0x1B)
    ('S0', 'REJ', 'SF')
    """
    if not sent & SYN:
        return "OTH"
    if not received & SYN:
        if received & RST:
            return "REJ"
        return "OTH" if received & ACK else "RSTOS0" if sent & RST else "SH" if sent & FIN else "S0"
    if (sent | received) & RST and not sent & received & FIN:
        return "RSTO" if sent & RST else "RSTR"
    return ("S1", "S2", "S3", "SF")[(sent & FIN) + 2 * (received & FIN)]


@cache
def _state_of_flags() -> Ints:
    return np.array([[STATES.index(tcp_state(sent, got)) for got in range(_FLAGS)] for sent in range(_FLAGS)])


def states_of(table: Array, flags: tuple[Ints, Ints] | None) -> Ints:
    """Each connection's state: from its TCP flags where any were recorded, and else from whether it was answered."""
    protocols = table["protocol"]
    states = np.where((protocols == TCP) | (protocols == UDP), np.where(table["destination_packets"] > 0, SF, S0), OTH)
    if flags is None:
        return states
    flagged = (protocols == TCP) & (flags[0] | flags[1] != 0)
    return np.where(flagged, _state_of_flags()[flags[0] % _FLAGS, flags[1] % _FLAGS], states)


@step
def _is_local(high: int, low: int) -> bool:
    """Whether the address is private or link-local."""
    local = high >> 48 & 0xFFFF == 0xFE80
    for network, bits in _LOCAL_NETWORKS:
        local |= high == 0 and (low ^ (MAPPED | network)) >> (32 - bits) == 0
    return local


@step
def _to_many(source: int, high: int, low: int) -> bool:
    """Whether the destination is multicast, or the last address of a /24 or wider network that holds the source."""
    if high:
        return high >> 56 & 0xFF == 0xFF
    host_bits = low & ~(low + 1)
    return low >> 28 == MAPPED >> 28 | 0xE or (host_bits >= 0xFF and source | host_bits == low)


@kernel
def judge_outcomes(table: Array) -> None:
    """Fill in each connection's outcome. Silence is a failure only where an answer was due."""
    for each in table:
        high, low = widen(each["source"]["high"]), widen(each["source"]["low"])
        protocol, source_port, answered = each["protocol"], widen(each["source_port"]), each["destination_packets"] > 0
        if protocol == TCP or each["state"] == REJ:
            outcome = _TCP_OUTCOMES[each["state"]]
        elif protocol == ICMP and source_port not in ICMP_REQUESTS:
            outcome = ONE_WAY
        elif answered:
            outcome = ANSWERED if each["source_packets"] else PARTIAL
        elif _to_many(low, widen(each["destination"]["high"]), widen(each["destination"]["low"])):
            outcome = ONE_WAY
        else:
            is_answer = protocol == UDP and source_port in _ANSWERING_PORTS
            # From afar, an answer to no question may be a reflected flood.
            is_answer &= each["destination_port"] >= _FIRST_EPHEMERAL_PORT and _is_local(high, low)
            outcome = PARTIAL if is_answer or not each["source_packets"] else UNANSWERED
        each["outcome"] = outcome
