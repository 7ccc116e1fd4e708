"""What hosts do on an ordinary day, failures and all. Each behaviour is one episode of one host."""

from typing import Any

import numpy as np

from producers.arrays import Floats
from producers.simulator.dice import Dice, Shape
from producers.simulator.traffic import Traffic

RESOLVER, BROADCAST = "10.0.0.53", "10.0.0.255"

_PROVIDERS = [f"198.18.{number}.10" for number in range(30)]
"""Of time, updates and messages. The same programs run on many hosts, and call the same servers."""

SERVED_PORTS = (21, 22, 25, 80, 80, 88, 135, 389, 443, 443, 443, 445, 993, 3306, 3389, 5432, 8080, 8443)
_ANNOUNCEMENTS = (
    ("224.0.0.251", 5353),
    ("224.0.0.252", 5355),
    ("239.255.255.250", 1900),
    ("255.255.255.255", 67),
    (BROADCAST, 137),
    (BROADCAST, 17500),
)


def connections(
    dice: Dice,
    label: str,
    times: Floats,
    source: Any,
    destination: Any,
    port: Any,
    shape: Shape,
    source_port: Any = None,
) -> Traffic:
    if source_port is None:
        source_port = dice.ephemeral_ports(len(times))
    who = {"source_ip": source, "source_port": source_port, "destination_ip": destination, "destination_port": port}
    return Traffic.of(ts=times, label=label, **who, **shape)


def _benign(dice: Dice, times: Floats, source: Any, destination: Any, port: Any, shape: Shape, **more: Any) -> Traffic:
    return connections(dice, "Benign", times, source, destination, port, shape, **more)


def _conversations(dice: Dice, protocol: str, port: int, count: int) -> Shape:
    sent, received = dice.around(dice.scale(200, 4000), count, 1), dice.around(dice.scale(300, 20000), count, 1.7)
    shape = dice.exchange(protocol, port, sent, received, np.minimum(dice.around(dice.scale(0.03, 20), count, 2), 300))
    if protocol == "tcp":
        shape["state"] = dice.random.choice(
            ["SF", "RSTO", "RSTR", "S1", "OTH"], count, p=[0.78, 0.07, 0.05, 0.04, 0.06]
        )
    return shape


def _questions(dice: Dice, protocol: str, port: int, count: int, lost: float) -> Shape:
    sizes = (48, 48) if port == 123 or protocol == "icmp" else (40, dice.scale(60, 200))
    spread = 0.25 * (port == 53)
    sent, received = dice.around(sizes[0], count, spread), dice.around(sizes[1], count, 2 * spread)
    answered = dice.exchange(protocol, port, sent, received, dice.around(dice.scale(0.001, 0.05), count, 0.8))
    return dice.either(lost, dice.unanswered(protocol, count, dice.pick((1, 1, 2, 3)), sent + 28), answered, count)


def browsing(dice: Dice, host: str, start: float) -> Traffic:
    """Look-ups and then connections to a handful of sites, a few of which do not answer."""
    count = dice.count(3, 80)
    times, sites = dice.arrivals(start, count, dice.scale(0.02, 10)), dice.strangers(dice.count(1, count))
    protocol, port = dice.pick([("tcp", 443)] * 4 + [("tcp", 80), ("udp", 443)])
    dead = (
        dice.refused(count)
        if protocol == "tcp" and dice.chance(0.3)
        else dice.unanswered(protocol, count, dice.count(1, 5))
    )
    visits = dice.either(
        dice.pick((0, 0, 0, 0.03, 0.15, 0.6)), dead, _conversations(dice, protocol, port, count), count
    )
    asked = times[dice.random.random(count) < dice.pick((0, 0.5, 1))] - 0.01
    return Traffic.join([
        _benign(dice, times, host, dice.random.choice(sites, count), port, visits),
        _benign(dice, asked, host, RESOLVER, 53, _questions(dice, "udp", 53, len(asked), dice.pick((0, 0, 0.1)))),
    ])  # fmt: skip


def leftovers(dice: Dice, host: str, start: float) -> Traffic:
    """Keep-alives and closing packets of connections that the sensor has forgotten."""
    count = dice.count(1, 20)
    out, back = dice.random.integers(0, 4, (2, count)) * dice.copies
    sizes = {
        "source_packets": out,
        "destination_packets": back,
        "source_bytes": 52 * out,
        "destination_bytes": 52 * back,
    }
    shape = {"protocol": "tcp", "service": "-", "state": "OTH", "duration": dice.scale(1e-5, 30, count)} | sizes
    times, port = (
        dice.arrivals(start, count, dice.scale(1, 900), dice.pick((0.01, None))),
        dice.pick((80, 443, 443, 993, 5223, 5228)),
    )
    return _benign(dice, times, host, dice.random.choice(dice.strangers(dice.count(1, 3)), count), port, shape)


def polling(dice: Dice, host: str, start: float) -> Traffic:
    """Time, names, monitoring and pings, by the clock, from servers that are sometimes down."""
    count, port = dice.count(5, 60), dice.pick((123, 123, 53, 53, 137, 161, 0, 0))
    protocol = "udp" if port else "icmp"
    times = dice.arrivals(start, count, dice.scale(2, 900), dice.pick((0.001, 0.05, 0.5, None)))
    servers = dice.random.choice(_PROVIDERS[: dice.pick((1, 1, 4, 30 if port in (0, 123) else 2))], count)
    shape = _questions(dice, protocol, port, count, dice.pick((0, 0, 0.05, 0.5, 1)))
    return _benign(
        dice, times, host, servers, port, shape, source_port=8 if protocol == "icmp" else dice.pick((None, port))
    )


def checking_in(dice: Dice, host: str, start: float) -> Traffic:
    """A program that syncs by the clock. It stays on the line longer than a beacon, or fetches more."""
    count, port = dice.count(8, 50), dice.pick((80, 443, 443, 993, 5223, 8883))
    stays, fetches = dice.pick(
        ((dice.scale(10, 300), dice.scale(200, 20000)), (dice.scale(0.1, 10), dice.scale(2e4, 1e6)))
    )
    sent, received = dice.around(dice.scale(200, 4000), count, 0.1), dice.around(fetches, count, 0.1)
    shape = dice.exchange("tcp", port, sent, received, dice.around(stays, count, 0.3))
    times = dice.arrivals(start, count, dice.scale(30, 1800), dice.pick((0.001, 0.1)))
    return _benign(dice, times, host, dice.pick(_PROVIDERS[:2]), port, shape)


def monitoring(dice: Dice, host: str, start: float) -> Traffic:
    """A health check opens a service by the clock, reads its banner if it has one, and never tries to log in."""
    count, port = dice.count(20, 150), dice.pick((22, 22, *SERVED_PORTS))
    banners = np.full(count, dice.pick((0, dice.count(20, 100))))
    shape = dice.exchange("tcp", port, np.zeros(count), banners, dice.around(dice.scale(0.001, 0.05), count, 0.3))
    times = dice.arrivals(start, count, dice.scale(2, 120), dice.pick((0.001, 0.05)))
    return _benign(dice, times, host, f"10.0.1.{dice.count(1, 20)}", port, shape)


def replying_late(dice: Dice, host: str, start: float) -> Traffic:
    """Answers that come after the sensor has closed the question, so that they look like connections of their own."""
    count, server, port = dice.count(2, 12), dice.stranger(), dice.pick((53, 123, 443))
    times = dice.arrivals(start, count, dice.scale(5, 600))
    late = times[: dice.count(1, 3)] + dice.scale(10, 100)
    shape = dice.unanswered("udp", len(late), dice.count(1, 3))
    return Traffic.join([
        _benign(dice, times, host, server, port, _questions(dice, "udp", port, count, 0.1)),
        _benign(dice, late, server, host, dice.pick((port, dice.ephemeral_ports(len(late)))), shape, source_port=port),
    ])  # fmt: skip


def announcing(dice: Dice, host: str, start: float) -> Traffic:
    """Broadcasts, and ICMP's notices that something could not be reached."""
    count, (group, port) = dice.count(2, 30), dice.pick(_ANNOUNCEMENTS)
    times = dice.arrivals(start, count, dice.scale(1, 600), dice.pick((0.01, None)))
    if dice.chance(0.3):
        shape = dice.unanswered("icmp", count, dice.count(1, 3), dice.count(56, 576))
        told = dice.random.choice(dice.strangers(dice.count(1, count)), count)
        return _benign(dice, times, host, told, dice.pick((0, 1, 3)), shape, source_port=3)
    shape = dice.unanswered("udp", count, dice.count(1, 6))
    return _benign(dice, times, host, group, port, shape, source_port=dice.pick((None, port)))


def answering(dice: Dice, host: str, start: float) -> Traffic:
    """A printer or a television answers the host's multicast searches."""
    count, device = dice.count(2, 40), f"10.0.1.{dice.count(21, 250)}"
    times = dice.arrivals(start, count, dice.scale(1, 600), dice.pick((0.01, None)))
    shape, port = dice.unanswered("udp", count, dice.count(1, 4)), dice.pick((53, 1900, 3702, 5353))
    return _benign(dice, times, device, host, dice.ephemeral_ports(count), shape, source_port=port)


def waking(dice: Dice, _host: str, start: float) -> Traffic:
    """Devices that are new, or have slept for hours, and whose first few calls fail."""
    return Traffic.join(_wake(dice, time) for time in dice.arrivals(start, 4, 60))


def _wake(dice: Dice, start: float) -> Traffic:
    count, device = dice.count(1, 4), f"10.{dice.count(1, 250)}.{dice.count(1, 250)}.{dice.count(1, 250)}"
    protocol, port = dice.pick((("tcp", 80), ("tcp", 443), ("udp", 53), ("udp", 123), ("icmp", 0)))
    refused = protocol == "tcp" and dice.chance(0.4)
    shape = dice.refused(count) if refused else dice.unanswered(protocol, count, dice.count(1, 4))
    servers = dice.random.choice(dice.strangers(dice.pick((1, count))), count)
    times = dice.arrivals(start, count, dice.scale(0.1, 100))
    calls = _benign(dice, times, device, servers, port, shape, source_port=8 if protocol == "icmp" else None)
    return Traffic.join([browsing(dice, device, start - 2 * 3600), calls]) if dice.chance(0.4) else calls


def serving(dice: Dice, host: str, start: float) -> Traffic:
    """The host answers visitors, most of whom come once."""
    count, (protocol, port) = dice.count(5, 120), dice.pick([*(("tcp", port) for port in SERVED_PORTS), ("udp", 53)])
    visitors = dice.random.choice(dice.strangers(count), count)
    shape = (
        _conversations(dice, protocol, port, count) if protocol == "tcp" else _questions(dice, "udp", port, count, 0)
    )
    return _benign(dice, dice.arrivals(start, count, dice.scale(0.02, 60)), visitors, host, port, shape)


def working(dice: Dice, host: str, start: float) -> Traffic:
    """An application's many connections to its server, on any port."""
    count = dice.count(3, 120)
    protocol, port = dice.pick((("tcp", dice.pick(SERVED_PORTS)), (dice.pick(("tcp", "udp")), dice.count(1024, 65535))))
    count = min(count, 6) if port in (21, 22, 3389) else count
    gap = dice.scale(0.01, 60)
    times = dice.arrivals(start, count, gap, dice.pick((0.05, None)) if gap < 1 else None)
    return _benign(dice, times, host, f"10.0.1.{dice.count(1, 20)}", port, _conversations(dice, protocol, port, count))


def retrying(dice: Dice, host: str, start: float) -> Traffic:
    """A program whose server is down, on a host that is otherwise well."""
    count, protocol = dice.count(1, 12), dice.pick(("tcp", "tcp", "udp"))
    port = dice.pick((80, 443, dice.pick(SERVED_PORTS), dice.count(1024, 65535)))
    tries = dice.count(1, 6)
    shape = (
        dice.refused(count, min(tries, 3))
        if protocol == "tcp" and dice.chance(0.4)
        else dice.unanswered(protocol, count, tries)
    )
    times = dice.arrivals(start, count, dice.scale(0.5, 120), dice.pick((0.02, None)))
    return Traffic.join([browsing(dice, host, start - 300), _benign(dice, times, host, dice.stranger(), port, shape)])


def mirroring(dice: Dice, host: str, start: float) -> Traffic:
    """A new peer-to-peer updater: it tries many peers, of which most are away. It is benign, and looks like a sweep."""
    count = dice.count(30, 90)
    shape = dice.either(0.7, dice.unanswered("tcp", count, 2), _conversations(dice, "tcp", 7680, count), count)
    return _benign(dice, dice.arrivals(start, count, 0.2), host, dice.strangers(count), 7680, shape)


BEHAVIOURS = (
    *[browsing] * 4,
    *[polling, retrying, replying_late, waking] * 2,
    *(leftovers, checking_in, monitoring, announcing, answering, serving, working),
)
