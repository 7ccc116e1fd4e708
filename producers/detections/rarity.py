"""How unusual a destination is for this site. Beacons, long connections and uploads all weigh it."""

from typing import NamedTuple, Self

import numpy as np

from producers.arrays import Array, Flags, Floats, Ints
from producers.detections.detection import Facts, ramp
from producers.detections.ports import COMMON, PROXIES, WEB
from producers.detections.words import counted, span
from producers.history.table import DAY, HOUR
from producers.history.traffic import Past, Traffic

_FEW_CLIENTS, _FEW_OF_A_LARGE_SITE = 5, 0.01


def popular_from(past: Past) -> Floats:
    """The number of clients from which a destination is the site's habit."""
    clients: Floats = np.maximum(_FEW_CLIENTS, past.site_hosts * _FEW_OF_A_LARGE_SITE)
    return clients


def is_proxied(traffic: Traffic) -> Flags:
    """Whether a connection goes to a proxy: on a proxy's port, or on a high web port of a host that calls outside."""
    now, relays = traffic.now, WEB[traffic.now.port] & (traffic.now.port > 1024) & traffic.past.to_gateway
    proxied: Flags = now.from_inside & now.to_inside & (now.payload_sent > 100) & (PROXIES[now.port] | relays)
    return proxied


class Rarity(NamedTuple):
    """Shares are from 0 to 1. Where few hosts are watched, to be the only client says nothing."""

    unshared: Floats
    """1 for a single client, falling to 0 where it is popular."""
    rare: Floats
    new: Floats
    in_baseline: Flags
    odd_port: Flags
    unnamed: Flags
    clients: Floats
    age: Floats

    @classmethod
    def of(cls, traffic: Traffic, rows: Ints) -> Self:
        now, past = traffic.now, traffic.past
        clients, first, hosts = past.target_clients[rows], past.target_first[rows], past.site_hosts[rows]
        outbound = now.from_inside[rows] & (~now.to_inside[rows] | (is_proxied(traffic)[rows] & (past.name[rows] != 0)))
        unshared = 1 - ramp((clients - 1) / (popular_from(past)[rows] - 1), 0, 1) ** 1.5
        in_baseline = (first <= past.baseline_ended) & (first >= past.site_began - DAY) & outbound
        age, large = now.start[rows] - first, ramp(hosts, 3, 12) * outbound * ~in_baseline
        new = ramp(np.abs(first - past.site_began), 6 * HOUR, 20 * HOUR) * (age < 3 * DAY)
        direct = outbound & ~now.to_inside[rows]
        odd_port, unnamed = direct & ~COMMON[now.port[rows]], direct & past.unnamed[rows]
        return cls(unshared, large * unshared, large * new, in_baseline, odd_port, unnamed, clients, age)

    @property
    def points(self) -> Floats:
        """Each is worth about a doubling of the evidence that it is added to."""
        points: Floats = 1.5 * self.rare + 1.5 * self.new + 1.5 * self.odd_port + 0.75 * self.unnamed
        return points

    @property
    def facts(self) -> dict[str, Array]:
        return self._asdict()


def explain_rarity(facts: Facts) -> list[str]:
    others = facts["clients"] - 1
    clauses = {
        f"only {counted(others, 'other host')} here used it" if others else "no other host here uses it": facts["rare"],
        f"first seen {span(facts['age'])} earlier" if facts["age"] > 60 else "never seen before": facts["new"],
        "the port is not a common one": facts["odd_port"],
        "no DNS answer led to it": facts["unnamed"],
    }
    return [clause for clause, weight in clauses.items() if weight >= 0.25]
