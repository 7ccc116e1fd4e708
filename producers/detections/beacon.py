"""An implant checking in with its server, seconds to hours apart.

Ordinary programs keep time too, so a rhythm counts for more where the destination is rare and new.
"""

import numpy as np

from producers.arrays import Flags, Floats, Hashes, Ints
from producers.core.connections import ICMP, UDP
from producers.detections.detection import HIGH, MEDIUM, Detection, Facts, Signs, ramp, score_of
from producers.detections.ports import COMMON, SHELLS, WEB
from producers.detections.rarity import Rarity, explain_rarity, is_proxied, popular_from
from producers.detections.rhythm import Rhythm, Rhythms
from producers.detections.words import size, span
from producers.history.memory import LASTING, Distinct, Memory
from producers.history.table import DAY, HOUR, MINUTE, key_of
from producers.history.traffic import Traffic

_ENOUGH_POINTS, _FAINT_POINTS = 2.6, 0.5
_PATIENCE = 45 * MINUTE
"""A video or a busy page keeps time for a while, and an agent takes a while to reach every desk."""
_FINDINGS_OF_A_HOST = 2
"""A host's further servers share one more finding."""
_FEW_HOSTS = 3
_DNS, _NTP, _NTP_BYTES = 53, 123, 96


class Beacon(Detection):
    behaviour, technique, quiet_seconds, revises = "beacon", "T1071", 12 * HOUR, True
    least_verdict_score = 0.6

    def __init__(self, memory: Memory) -> None:
        self._rhythms = Rhythms(memory, "check-ins", limit=300_000)
        self._rotations = Rhythms(memory, "check-ins at any server", limit=1 << 17)
        self._servers = Distinct(memory, "servers of beacons", quiet=DAY)
        self._likes = Distinct(memory, "rhythms through proxies", quiet=LASTING)
        self._places = memory.table("places of beacons", "place", quiet=DAY)

    def examine(self, traffic: Traffic) -> Signs | None:
        now, past = traffic.now, traffic.past
        proxied = is_proxied(traffic)
        through_proxy = proxied & (past.name == 0)  # where it leads is not known, so neither is who else goes there
        rows = traffic.rows(_may_check_in(traffic))
        channels = key_of(now.source[rows], _servers(traffic, rows))
        unpopular = (past.target_clients < popular_from(past))[rows] | through_proxy[rows]
        wanted = unpopular | (self._places.find(channels) >= 0)  # a finding is revised when its server proves popular
        rows, channels = rows[wanted], channels[wanted]
        if not len(rows):
            return None

        rhythm = self._rhythms.follow(channels, now.start[rows], (now.sent * now.served)[rows], now.destination[rows])
        rotating = self._prefer_rotation(traffic, rows, channels, rhythm)
        steady = rhythm.check_ins >= 3
        rows, channels, rhythm, rotating = rows[steady], channels[steady], rhythm.take(steady), rotating[steady]
        rarity = Rarity.of(traffic, rows)
        blind, internal = through_proxy[rows], now.to_inside[rows] & now.from_inside[rows] & ~proxied[rows]
        evidence = _evidence(traffic, rows, rhythm, rarity, wary=internal | ~now.from_inside[rows])
        evidence[rotating] *= 0.6 + 0.4 * rarity.rare[rotating]  # where few hosts are watched, every server is rare
        for table, chosen in ((self._rhythms, ~rotating), (self._rotations, rotating)):
            evidence[chosen] = table.best(rhythm.rows[chosen], evidence[chosen])
        spreading = (rarity.clients > 1) & (now.start[rows] - past.target_joined[rows] < HOUR) & ~blind
        unshared = rarity.unshared.copy()
        unshared[blind] = self._is_own_rhythm(traffic, rows[blind], rhythm.take(blind))
        scores = score_of(evidence * unshared)
        scores = np.where(internal | spreading | (rhythm.seconds < _PATIENCE), scores * (MEDIUM - 0.01), scores)
        facts = rhythm._asdict() | rarity.facts | {"rotating": rotating, "proxied": proxied[rows]}
        subjects = self._subjects(traffic, rows, channels, scores)
        scores[subjects != channels] = np.maximum(scores[subjects != channels], HIGH)  # so many servers are no accident
        return Signs(rows, subjects, scores, facts)

    def explain(self, facts: Facts) -> list[str]:
        jitter = f", give or take {2 * facts['jitter']:.0%}," if 0.04 <= facts["jitter"] < 0.3 else ""
        pace = f"{'every' if facts['jitter'] < 0.3 else 'about every'} {span(facts['period'])}{jitter}"
        clauses = [f"{pace} for {span(max(facts['seconds'], facts['period']))}"]
        clauses += [f"about {size(facts['size'])} each time"] * (facts["size_spread"] < 0.2 and facts["size"] >= 20)
        clauses += ["through a proxy"] * bool(facts["proxied"])
        servers = f"{facts['destinations']:,.0f} addresses"
        clauses += [f"to {servers}{' in turn' * bool(facts['rotating'])}"] * (facts["destinations"] > 1)
        return clauses + explain_rarity(facts)

    def _prefer_rotation(self, traffic: Traffic, rows: Ints, channels: Hashes, rhythm: Rhythm) -> Flags:
        """Where a host's rare servers on one port take turns, put their joint channel and rhythm in place."""
        now, past = traffic.now, traffic.past
        recurring = np.flatnonzero(now.from_inside[rows] & ~now.to_inside[rows] & (past.target_clients[rows] <= 2))
        some = rows[recurring]
        joint = key_of(now.source[some], now.protocol[some], now.port[some])
        together = self._rotations.follow(joint, now.start[some], now.sent[some], _servers(traffic, some))
        better = (together.turns >= 0.4) & (together.jitter < 0.35) & (together.size_spread < 0.5)
        better &= together.check_ins >= 12
        for ours, theirs in zip((channels, *rhythm), (joint, *together), strict=True):
            ours[recurring[better]] = theirs[better]
        rotating = np.zeros(len(rows), bool)
        rotating[recurring[better]] = True
        return rotating

    def _is_own_rhythm(self, traffic: Traffic, rows: Ints, rhythm: Rhythm) -> Flags:
        """Behind a proxy, a program that many hosts run shows as the same period and size from each."""
        now, steady, hosts = traffic.now, np.flatnonzero((rhythm.jitter < 0.3) & (rhythm.size > 0)), np.zeros(len(rows))
        likeness = (np.rint(4 * np.log(1 + each[steady])) for each in (rhythm.period, rhythm.size))
        rows = rows[steady]
        hosts[steady] = self._likes.count(
            key_of(now.service[rows], *likeness), now.source[rows], now.start[rows]
        ).distinct
        return hosts <= _FEW_HOSTS

    def _subjects(self, traffic: Traffic, rows: Ints, channels: Hashes, scores: Floats) -> Hashes:
        sources, times = key_of(traffic.now.source[rows], COMMON[traffic.now.port[rows]]), traffic.now.start[rows]
        found = np.flatnonzero((scores >= MEDIUM) | (self._places.find(channels) >= 0))
        opened = scores[found] >= MEDIUM
        places = np.zeros(len(found))
        servers = self._servers.count(sources[found[opened]], channels[found[opened]], times[found[opened]])
        places[opened] = servers.distinct * servers.new
        crowded = self._places.visit(channels[found], times[found]).peak("place", places) > _FINDINGS_OF_A_HOST
        subjects = channels.copy()
        subjects[found[crowded]] = sources[found[crowded]]
        return subjects


def _servers(traffic: Traffic, rows: Ints) -> Hashes:
    """A server is known by its name where it has one, whatever addresses that leads to."""
    names = traffic.past.name[rows]
    return np.where(names != 0, names, traffic.now.service[rows])


def _may_check_in(traffic: Traffic) -> Flags:
    now = traffic.now
    spoken = now.served & (~now.tcp | (now.payload_sent > 0))
    # An implant goes on calling a server that has been taken down, but so does any client of a dead web server.
    persisting = now.failed & now.from_inside & ~now.to_inside & ~COMMON[now.port] & ~WEB[now.port]
    telling_time = (now.port == _NTP) & (now.sent <= _NTP_BYTES * now.table["source_packets"])
    inbound = ~now.from_inside & (SHELLS[now.port] | ~now.tcp)  # that is guessing, or a client of our resolver
    local_chatter = now.to_inside & ~now.tcp
    candidates: Flags = (spoken | persisting) & ~telling_time & ~inbound & ~local_chatter
    return candidates


def _evidence(traffic: Traffic, rows: Ints, rhythm: Rhythm, rarity: Rarity, wary: Flags) -> Floats:
    """Implants add jitter, and programs pick round periods. Where we are `wary`, any metronome is a monitor's."""
    now, minutes = traffic.now, rhythm.period / (5 * MINUTE)
    round_period = (minutes > 0.9) & (np.abs(minutes - np.rint(minutes)) < 0.04 * np.minimum(minutes, 4))
    metronome = ramp(rhythm.exact, 0.35, 0.55)
    punctual = np.maximum(metronome, 1 - ramp(rhythm.jitter, 0.11, 0.15))
    timer = 3.0 * round_period * punctual * (1 - (rarity.rare + rarity.new) / 2)
    timer += 5.0 * metronome * (wary | rarity.in_baseline)
    plumbing = 4.0 * (now.protocol[rows] == ICMP) + 2.0 * ((now.protocol[rows] == UDP) & (now.port[rows] == _DNS))
    points = np.log2(np.maximum(rhythm.recent / 5, 1)) + rarity.points * ramp(rhythm.check_ins, 3, 6)
    points = np.maximum(points - timer - plumbing, np.minimum(points, _FAINT_POINTS))
    # To call an odd port all day long is telling, however unevenly.
    steadiness = np.maximum(_steadiness(rhythm), 0.55 * rarity.odd_port * ramp(rhythm.recent, 200, 1500))
    # One name with ever new addresses is a large provider's.
    steadiness *= 1 - rhythm.turns * (traffic.past.name[rows] != 0) * (0.2 + 0.4 * ramp(rhythm.jitter, 0.12, 0.22))
    evidence: Floats = steadiness * points * ramp(rhythm.kept_up, 0, 0.8 * _PATIENCE) / _ENOUGH_POINTS
    return evidence


def _steadiness(rhythm: Rhythm) -> Floats:
    """From 0 to 1. People's programs work in bursts, and open several connections at once."""
    timing, sizes = 1 - ramp(rhythm.jitter, 0.1, 0.62), 1 - ramp(rhythm.size_spread, 0.1, 0.55)
    unbroken = ramp(rhythm.kept_up / (rhythm.kept_up + rhythm.paused), 0.2, 0.7)
    single = 0.4 + 0.6 * ramp(rhythm.check_ins / rhythm.connections, 0.45, 0.85)
    steadiness: Floats = (timing * (0.55 + 0.45 * sizes) + (1 - timing) * 0.35 * sizes) * unbroken * single
    return steadiness
