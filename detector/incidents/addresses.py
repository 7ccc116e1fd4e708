"""Addresses as keys: text that sorts as the addresses do, so that a network is a range in Python and in SQL alike."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from producers.core.notices import Tally

Network = IPv4Network | IPv6Network

_PARTIAL_IPV4 = re.compile(r"\d{1,3}(\.\d{1,3}){0,2}\.?")
_PARTIAL_IPV6 = re.compile(r"([0-9a-f]{1,4}:){1,6}([0-9a-f]{1,4}:?)?", re.IGNORECASE)


@lru_cache(maxsize=65536)
def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(text)
    except ValueError:
        return None


def address_key(text: str) -> str:
    """Text that is no address has the empty key, which lies in no network.

    >>> address_key("10.0.0.9") < address_key("10.0.0.10") < address_key("::1")
    True
    """
    return f"{address.version}{address.packed.hex()}" if (address := parse_address(text)) else ""


def key_range(text: str) -> tuple[str, str]:
    """The lowest and highest key of an address, a network, or the first groups of an address.

    For any other text it is a range that holds nothing.

    >>> key_range("10.1.") == key_range("10.1.0.0/16")
    True
    """
    if _PARTIAL_IPV4.fullmatch(text := text.strip()):
        groups = text.rstrip(".").split(".")
        text = f"{'.'.join([*groups, '0', '0', '0'][:4])}/{8 * len(groups)}"
    elif _PARTIAL_IPV6.fullmatch(text):
        groups = text.rstrip(":").split(":")
        text = f"{':'.join(groups)}::/{16 * len(groups)}"
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        return "z", ""
    return address_key(str(network[0])), address_key(str(network[-1]))


def enclosing_network(addresses: Tally) -> Network | None:
    """The smallest network that holds them all, if they are of one IP version.

    >>> enclosing_network(Tally(lowest="10.0.0.3", highest="10.0.0.200"))
    IPv4Network('10.0.0.0/24')
    """
    lowest, highest = parse_address(addresses.lowest), parse_address(addresses.highest)
    if not lowest or not highest or lowest.version != highest.version:
        return None
    differing_bits = (int(lowest) ^ int(highest)).bit_length()
    return ip_network((lowest.packed, lowest.max_prefixlen - differing_bits), strict=False)


def local_network(addresses: Tally) -> Network | None:
    """The `enclosing_network`, unless it is wider than a site's would be: a /16, or a /48 in IPv6."""
    network = enclosing_network(addresses)
    return network if network and network.prefixlen >= (16 if network.version == 4 else 48) else None
