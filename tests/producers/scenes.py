"""Simulated days at an office, each with one event whose right outcome is known. They prove no accuracy."""

import numpy as np

from producers.simulator import Traffic
from producers.simulator.office import DAY, FILE_SERVER, FIRST_DAY, HOUR
from producers.simulator.ordinary import RESOLVER

TODAY = FIRST_DAY + DAY
HOST, MONITOR, SERVER, PROXY, STRANGER = "10.1.0.7", "10.0.1.20", "10.0.1.30", "10.0.1.40", "198.51.100.77"
SCENES = {}


def at(hour):
    return TODAY + hour * HOUR


def scene(*behaviours, **variants):
    """The behaviours of medium severity or above that it must raise against `HOST`, and no others."""

    def register(function):
        for name, values in (variants or {"": ()}).items():
            title = f"{function.__name__} {name}".strip().replace("_", " ")
            SCENES[title] = (lambda office, values=values: function(office, *values)), set(behaviours)

    return register


def desks(office, count=None):
    return [office.desk(number) for number in range(count or office.desks) if office.desk(number) != HOST]


def spread(office, value, count, share=0.03):
    return value * office.dice.random.uniform(1 - share, 1 + share, count)


@scene("beacon", fast=(5, 0.1), a_minute=(60, 0), jittered=(300, 0.5), hourly=(HOUR, 0.02), slow=(3 * HOUR, 0.1))
def beacon(office, seconds, jitter):
    times = office.every(seconds, at(1), 23 * HOUR, jitter)
    return office.calls(times, HOST, STRANGER, 443, spread(office, 1500, len(times), jitter))


@scene("beacon", in_turn=(5, False), at_random=(40, True))
def rotating_beacon(office, servers, shuffled):
    times = office.every(90, at(9), 12 * HOUR, 0.2)
    turns = office.dice.random.integers(servers, size=len(times)) if shuffled else np.arange(len(times)) % servers
    return office.calls(times, HOST, office.dice.strangers(servers)[turns], 443)


@scene("beacon", steady=(0.01,), jittered=(0.2,))
def beacon_through_a_busy_proxy(office, jitter):
    times, count = office.every(120, TODAY, DAY, jitter), 300 * office.desks
    pages = at(office.dice.random.uniform(8, 18, count)), np.resize([HOST, *desks(office)], count), PROXY, 3128
    sizes = office.dice.around(1500, count, 0.8), office.dice.around(9000, count, 1.5)
    return Traffic.join([office.calls(times, HOST, PROXY, 3128), office.calls(*pages, *sizes)])


@scene("beacon")
def beacon_to_a_dead_server(office):
    return office.knocks(office.every(30, at(9), 2 * HOUR, 0.1), HOST, STRANGER, 4444)


@scene("long connection", all_day=(20, 443), odd_port=(4, 4444), an_evening=(6, 443))
def shell(office, hours, port):
    return office.calls(np.array([at(2)]), HOST, STRANGER, port, 300_000, 50_000, hours * HOUR)


@scene("upload", at_once=(1, 2e9), in_pieces=(400, 1e6))
def upload(office, pieces, size):
    times = at(20) + np.cumsum(office.dice.random.exponential(8, pieces))
    return office.calls(times, HOST, STRANGER, 443, spread(office, size, pieces, 0.6), 4000, 6)


@scene("lateral movement", smb=(445, 5), rdp=(3389, 300), winrm=(5985, 20), ssh=(22, 900))
def lateral_movement(office, port, gap):
    return office.calls(at(10) + gap * np.arange(12), HOST, desks(office)[:12], port, 80_000, 20_000, 90)


@scene("scan", tcp=("tcp", 1), udp=("udp", 1), slow=("tcp", 900))
def port_scan(office, protocol, gap):
    return office.knocks(at(2) + gap * np.arange(80), HOST, SERVER, np.arange(1000, 1080), protocol)


@scene("scan", ack=("RSTRH", 1), fin=("SH", 0), null=("OTH", 0))
def stealthy_scan(office, state, resets):
    scan = office.knocks(at(11) + np.arange(200) / 10, HOST, SERVER, np.arange(1, 201))
    scan.table["state"], scan.table["source_bytes"] = state, 40
    scan.table["destination_packets"], scan.table["destination_bytes"] = resets, 40 * resets
    return scan


@scene("scan", shares=("tcp", 445, 300), web=("tcp", 443, 2), pings=("icmp", 0, 0.1))
def sweep(office, protocol, port, gap):
    return office.knocks(at(9) + gap * np.arange(100), HOST, [f"10.9.0.{n}" for n in range(1, 101)], port, protocol)


@scene("flood")
def flood(office):
    return office.knocks(at(12) + np.arange(2000) / 200, HOST, STRANGER, 80)


@scene(
    "brute force",
    ssh=(22, 60, 3),
    odd_port=(8022, 5, 2.5),
    database=(1433, 0.3, 0.05),
    slowly=(3390, 40, 1.5),
    unknown_port=(4022, 1, 0.3),
    web=(8080, 0.2, 0.1),
)
def guessing(office, port, gap, duration):
    times = office.every(gap, at(13), 500 * gap, 0.3)
    return office.calls(times, HOST, SERVER, port, spread(office, 1100, len(times)), 1600, duration)


@scene("password spraying", smb=(445, 0.2), odd_port=(2200, 2))
def spraying(office, port, duration):
    targets = desks(office) * 2
    return office.calls(at(13) + 20 * np.arange(len(targets)), HOST, targets, port, 450, 600, duration)


@scene(inside=(FILE_SERVER, 445), outside=(STRANGER, 8444), never_seen=(SERVER, 22))
def dead_server(office, server, port):
    return Traffic.join(office.knocks(office.every(3, at(10), HOUR, 0.5), desk, server, port) for desk in desks(office))


@scene()
def one_client_of_a_dead_server(office):
    return office.knocks(office.every(2, at(10), 3 * HOUR), HOST, SERVER, 5432)


@scene()
def the_internet_is_down(office):
    visits = [(at(office.dice.random.uniform(14, 16, 150)), desk) for desk in desks(office)]
    return Traffic.join(office.knocks(*each, office.dice.random.choice(office.sites, 150), 443) for each in visits)


@scene()
def lost_ipv6_route(office):
    times = office.every(2, at(9), 2 * HOUR, 0.9)
    servers = [f"2001:db8:{number:x}::53" for number in office.dice.random.integers(1, 400, len(times))]
    return office.knocks(times, "fd00::53", servers, 53, "udp")


@scene(banner=(22, 0, 40, 0.01), page=(8080, 120, 400, 0.02), login=(22, 3000, 3500, 0.3), query=(5432, 300, 500, 0.01))
def health_checks(office, port, sent, received, duration):
    servers = [f"10.0.1.{number}" for number in range(100, 104)]
    return Traffic.join(
        office.calls(office.every(30, TODAY, DAY), MONITOR, each, port, sent, received, duration) for each in servers
    )


@scene()
def peer_updates(office):
    parts = []
    for desk in desks(office):
        for start in office.every(2 * HOUR, at(8), 8 * HOUR, 0.5):
            peers, there = office.dice.random.permutation(desks(office))[:25], office.dice.random.random(25) < 0.1
            times = start + np.arange(25)
            parts.append(office.calls(times[there], desk, peers[there], 7680, 900, 2e6, 20))
            parts.append(office.knocks(times[~there], desk, peers[~there], 7680))
    return Traffic.join(parts)


@scene()
def file_sharing(office):
    random, times = office.dice.random, office.every(1, at(19), HOUR, 0.9)
    peers, there = office.dice.strangers(len(times)), random.random(len(times)) < 0.25
    ports = np.where(random.random(len(times)) < 0.4, 6881, random.integers(1024, 65536, len(times)))
    shared = office.calls(times[there], HOST, peers[there], ports[there], 30_000, 900_000, 60)
    return Traffic.join([shared, office.knocks(times[~there], HOST, peers[~there], ports[~there])])


@scene(outside=(STRANGER,), inside=(SERVER,))
def passive_ftp(office, server):
    ports, sizes = office.dice.random.integers(40_000, 50_000, 300), office.dice.around(50_000, 300, 1.5)
    files = office.calls(at(14) + np.arange(300), HOST, server, ports, 0, sizes)
    return Traffic.join([office.calls(np.array([at(14)]), HOST, server, 21, 9000, 30_000, 320), files])


@scene()
def video_call(office):
    return office.calls(np.array([at(10)]), HOST, STRANGER, 8801, 2e9, 2.2e9, 3 * HOUR, "udp")


@scene(at_once=(0.2, STRANGER, 443), over_the_day=(8, STRANGER, 443), through_a_proxy=(1, PROXY, 3128))
def agent_on_every_desk(office, hours, server, port):
    starts = at(9) + np.linspace(0, hours * HOUR, office.desks - 1)
    return Traffic.join(
        office.calls(office.every(60, start, at(24) - start, 0.1), desk, server, port)
        for start, desk in zip(starts, desks(office), strict=True)
    )


@scene()
def busy_resolver(office):
    times = at(office.dice.random.uniform(0, 24, 8000))
    return office.calls(
        times, RESOLVER, office.dice.random.choice(office.dice.strangers(30), 8000), 53, 45, 150, 0.03, "udp"
    )


@scene()
def probes_from_outside(office):
    return Traffic.join(
        office.knocks(at(hour) + np.arange(300), stranger, SERVER, np.arange(1, 301))
        for hour, stranger in enumerate(office.dice.strangers(20))
    )
