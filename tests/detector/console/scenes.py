"""Made-up findings and host summaries, as a sensor's site would send them."""

import random
from itertools import accumulate

from producers.core.notices import HostSummary, Peer
from tests.detector.incidents.flows import START, attack, batch, found

VICTIM, SERVER, DOMAIN = "10.0.0.23", "198.51.100.44", "cdn.example.net"


def beacon(count=200, name=DOMAIN, **fields):
    """The victim calls its server about once a minute."""
    jitter = random.Random(0)
    times = list(accumulate((jitter.uniform(54, 66) for _ in range(count - 1)), initial=START))
    sessions = attack(count, source_ip=VICTIM, destination_ip=SERVER, ts=times.__getitem__, **fields)
    steps = [(start, sum(start <= at < start + 600 for at in times)) for start in range(START, int(times[-1]) + 1, 600)]
    told = {"reason": f"{VICTIM} called {SERVER} about every 60 s.", "name": name, "technique": "T1071.001"}
    drawn = {"latest": tuple(times[-60:]), "timeline": tuple(steps)}
    return found(sessions, id="beacon", behaviour="beacon", score=0.9, severity="high", **told, **drawn)


def summary_of_the_victim(name=DOMAIN):
    def peer(address, name, hosts, new):
        counts = {"sessions": 200, "bytes_sent": 8000, "bytes_received": 1_500_000, "first": START, "last": START + 9e3}
        return Peer(address=address, name=name, port=443, outgoing=True, hosts=hosts, new=new, **counts)

    peers = peer(SERVER, name, 1, True), peer("2001:db8:1:2:3:4:5:6", "mail.example.org", 40, False)
    hours = tuple((START + 3600.0 * hour, 60 + 40 * hour) for hour in range(3))
    span = {"first": START, "last": START + 9e3, "sessions": 400, "timeline": hours}
    return batch(notices=[HostSummary(sensor="east", address=VICTIM, inside=True, peers=peers, **span)])
