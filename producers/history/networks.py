"""Sets of networks, and which addresses lie in them."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network

import numpy as np

from producers.arrays import Array, Flags, Hashes, Ints
from producers.core.connections import address_of
from producers.history.table import key_of
from producers.jit import kernel

Network = IPv4Network | IPv6Network


class Networks:
    """Of networks that overlap, only the widest is kept.

    >>> from producers.core.connections import ADDRESS
    >>> PRIVATE.hold(np.array([address_of("10.1.2.3"), address_of("192.0.2.1")], ADDRESS)).tolist()
    [True, False]
    """

    def __init__(self, networks: Iterable[Network]) -> None:
        ends = {each: (address_of(str(each[0])), address_of(str(each[-1]))) for each in networks}
        self.members: list[Network] = []
        for network in sorted(ends, key=lambda each: (ends[each][0], -each.num_addresses)):
            if not self.members or ends[network][0] > ends[self.members[-1]][1]:
                self.members.append(network)
        self._ends = np.array([ends[each] for each in self.members], np.uint64).reshape(-1, 4)

    def find(self, addresses: Array) -> Ints:
        """For each `ADDRESS`, the index in `members` of the network that holds it, or -1."""
        return _find(self._ends, addresses["high"].copy(), addresses["low"].copy())

    def hold(self, addresses: Array) -> Flags:
        return self.find(addresses) >= 0


def address_keys(addresses: Array) -> Hashes:
    return key_of(addresses["high"], addresses["low"])


@kernel
def _find(ends: Hashes, highs: Hashes, lows: Hashes) -> Ints:
    found = np.empty(len(highs), np.int64)
    for at in range(len(highs)):
        high, low, begun, later = highs[at], lows[at], -1, len(ends)
        while later - begun > 1:
            middle = (begun + later) >> 1
            reached = (ends[middle, 0] < high) | ((ends[middle, 0] == high) & (ends[middle, 1] <= low))
            begun, later = (middle, later) if reached else (begun, middle)
        held = begun >= 0 and (high < ends[begun, 2] or (high == ends[begun, 2] and low <= ends[begun, 3]))
        found[at] = begun if held else -1
    return found


PRIVATE = Networks(
    map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16", "127.0.0.0/8",
                     "fc00::/7", "fe80::/10", "::1"))
)  # fmt: skip
