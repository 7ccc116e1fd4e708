"""Probing many hosts on a port, or many ports of a host, at any speed down to one probe an hour."""

import numpy as np

from producers.arrays import Flags, Floats, Hashes, Ints
from producers.core.connections import ICMP, UDP
from producers.detections.detection import HIGH, LOW, MEDIUM, Detection, Facts, Signs
from producers.detections.ports import EVERYDAY, FIRST_EPHEMERAL, SOUGHT, UNACKNOWLEDGED
from producers.detections.words import counted, span
from producers.history.memory import LASTING, Counted, Distinct, Memory
from producers.history.table import DAY, HOUR, MINUTE, key_of
from producers.history.traffic import Connections, Traffic

_WIDE = 3
"""From this many hosts on a port, or ports of a host, failures are signs of a scan."""
_ENOUGH = 18
_CROWD, _CROWD_HOSTS = 3, 5


class _Sweeps:
    """The hosts at which each source has failed lately, against those that have ever served it in the same way."""

    def __init__(self, memory: Memory, name: str) -> None:
        self._hosts = Distinct(memory, f"hosts probed {name}", quiet=HOUR)
        self._servers = memory.table(f"servers {name}", "served", quiet=LASTING, limit=600_000)

    def count(self, traffic: Traffic, rows: Ints, ways: Hashes, probing: Flags) -> tuple[Floats, Flags, Flags]:
        """For each probe among the rows: the hosts so far, whether they are a sweep, and whether it adds to it."""
        now, groups = traffic.now, key_of(traffic.now.source[rows], ways)
        servers = self._servers.visit(groups, now.start[rows]).total("served", ~probing)[probing]
        rows = rows[probing]
        hosts = self._hosts.count(groups[probing], now.destination[rows], now.start[rows])
        sweeping = (hosts.distinct >= _excused_hosts(now, rows, servers)) & (traffic.past.name[rows] == 0)
        return hosts.distinct, sweeping, sweeping & hosts.new & _is_ripe(now, rows, hosts)


class Scan(Detection):
    behaviour, technique, least_verdict_score = "scan", "T1046", 0.95

    def __init__(self, memory: Memory) -> None:
        self._on_a_port, self._on_any_port = _Sweeps(memory, "on a port"), _Sweeps(memory, "on any port")
        self._ports = Distinct(memory, "probed ports", quiet=HOUR)
        self._sources = memory.table("scanners", "weight", "stray", "udp", "icmp", "ports", "hosts", quiet=HOUR)
        self._crowds = memory.table("crowds on ports", "served", quiet=LASTING)
        self._crowd_members = Distinct(memory, "failing crowds", quiet=LASTING)

    def examine(self, traffic: Traffic) -> Signs | None:
        now, past = traffic.now, traffic.past
        # A service that has answered before is down, not probed.
        probing = _is_probe(now) & now.from_inside & (past.service_served == 0) & traffic.unclaimed
        if not len(rows := np.flatnonzero(probing | (past.first_served & now.from_inside))):
            return None
        probing, port, inward = probing[rows], now.port[rows], now.to_inside[rows]
        kinds = key_of(now.protocol[rows], port * (now.protocol[rows] != ICMP), inward)
        hosts, sweeping, adds = self._on_a_port.count(traffic, rows, kinds, probing)
        _, scattered, adds_anywhere = self._on_any_port.count(traffic, rows, key_of(inward, EVERYDAY[port]), probing)
        site_servers = self._crowds.visit(kinds, now.start[rows]).total("served", ~probing)[probing]
        if not len(rows := rows[probing]):
            return None

        times, sources = now.start[rows], now.source[rows]
        ports = self._ports.count(
            key_of(sources, now.destination[rows]), key_of(now.protocol[rows], now.port[rows]), times
        )
        alone = ~self._is_peer_to_peer(now, rows, kinds[probing], hosts, site_servers)
        sweeping, upright = (sweeping | scattered) & alone, ports.distinct >= _WIDE
        other_ports = (upright & ports.new) | (adds_anywhere & alone)
        weights = np.maximum(adds & alone, other_ports * _port_weights(now, rows))

        wide = sweeping | upright
        rows, source = rows[wide], self._sources.visit(sources[wide], times[wide])
        weight, protocols = source.total("weight", weights[wide], DAY), now.protocol[rows]
        facts = {
            "hosts": source.peak("hosts", hosts[wide]),
            "ports": source.peak("ports", ports.distinct[wide]),
            **{
                name: source.total(name, flags) / source.count
                for name, flags in (("stray", now.stray[rows]), ("udp", protocols == UDP), ("icmp", protocols == ICMP))
            },
        }
        scores = np.where(weight >= _ENOUGH - 0.5, np.interp(source.count, (20, 1000), (MEDIUM + 0.05, HIGH)), 0)
        return Signs(rows, sources[wide], scores, facts)

    def explain(self, facts: Facts) -> list[str]:
        how = {"stray": "bare ACK or FIN packet", "udp": "UDP probe", "icmp": "ping"}
        probe = next((words for name, words in how.items() if facts[name] >= 0.5), "connection attempt")
        reach = {"hosts": "hosts on one port", "ports": "ports of one host"}
        return [
            f"{counted(facts['sessions'], probe)} in {span(facts['seconds'])}, to services that have never answered",
            *(f"{facts[name]:,.0f} {words}" for name, words in reach.items() if facts[name] >= _WIDE),
        ]

    def _is_peer_to_peer(self, now: Connections, rows: Ints, kinds: Hashes, hosts: Floats, servers: Floats) -> Flags:
        """Several hosts here look for peers on a port that attackers do not, and some peers answer."""
        wide, crowds = np.flatnonzero(hosts >= _CROWD_HOSTS), np.zeros(len(rows))
        crowds[wide] = self._crowd_members.count(kinds[wide], now.source[rows[wide]], now.start[rows[wide]]).distinct
        peer_to_peer: Flags = (
            (crowds >= _CROWD) & (servers >= _CROWD) & ~SOUGHT[now.port[rows]] & (now.protocol[rows] != ICMP)
        )
        return peer_to_peer


class ScatteredProbes(Detection):
    """The Internet knocks on every address all day, so all that it tries in vain is one finding."""

    behaviour, technique, blames, opens_at = "scattered probes", "T1595", False, LOW
    quiet_seconds, is_digest = DAY, True
    _OPENS_AT_PROBES = 100

    def __init__(self, memory: Memory) -> None:
        self._perimeter = memory.table("perimeter", quiet=DAY)

    def examine(self, traffic: Traffic) -> Signs | None:
        now = traffic.now
        if not len(rows := traffic.rows(_is_probe(now) & ~now.from_inside & (now.to_inside | ~EVERYDAY[now.port]))):
            return None
        whole = np.zeros(len(rows), np.uint64)
        return Signs(rows, whole, LOW * (self._perimeter.visit(whole, now.start[rows]).count >= self._OPENS_AT_PROBES))

    def explain(self, facts: Facts) -> list[str]:
        return [f"{counted(facts['sessions'], 'probe')} from outside in {span(facts['seconds'])}", "none was answered"]


def _is_probe(now: Connections) -> Flags:
    """Not a late answer from a well-known port, which the sensor logs as a connection of its own."""
    late = (now.port >= FIRST_EPHEMERAL) & EVERYDAY[now.source_port] & (now.stray | ~now.tcp)
    probes: Flags = ((now.failed & (now.tcp | ~UNACKNOWLEDGED[now.port])) | now.stray) & ~late
    return probes


def _excused_hosts(now: Connections, rows: Ints, servers: Floats) -> Floats:
    """A client that many hosts have served on a port may fail at many too, as in browsing or file sharing."""
    ports, outward = now.port[rows], ~now.to_inside[rows]
    everyday = EVERYDAY[ports] & outward
    sought = (SOUGHT[ports] & ~everyday) | (now.protocol[rows] == ICMP)
    # IPv6 is too large to sweep, so failures all over it are a lost route.
    return _WIDE + servers * np.where(sought, 2, 10) + np.where(everyday, np.where(now.ipv6[rows], np.inf, 60), 0)


def _is_ripe(now: Connections, rows: Ints, hosts: Counted) -> Flags:
    """A connection is logged when it ends, so a client's failures are known some minutes before its successes."""
    sought = SOUGHT[now.port[rows]] | (now.protocol[rows] == ICMP)
    many = hosts.distinct >= np.where(now.to_inside[rows], 35, 85)
    slow = (now.start[rows] - hosts.group.first >= 10 * MINUTE) & (hosts.group.gap >= 5)
    ripe: Flags = sought | many | slow
    return ripe


def _port_weights(now: Connections, rows: Ints) -> Floats:
    """Transfers, calls and traceroute use many high ports of a host."""
    return np.where(now.port[rows] < FIRST_EPHEMERAL, 1, np.where(now.tcp[rows], 0.25, 0.05))
