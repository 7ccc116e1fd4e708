"""One short login after another, on any port: at one service, or a few at each of many hosts."""

import numpy as np

from producers.arrays import Flags, Floats
from producers.core.connections import SERVICES
from producers.detections.detection import HIGH, MEDIUM, Detection, Facts, Signs
from producers.detections.ports import COMMON, LOGINS, SHELLS, WEB
from producers.detections.rarity import is_proxied
from producers.detections.words import counted, span
from producers.history.memory import Distinct, Memory
from producers.history.table import HOUR, MINUTE, Visit, key_of
from producers.history.traffic import Connections, Traffic

_IS_SHELL = np.isin(SERVICES, ("ssh", "ftp", "rdp"))
_IS_WEB = np.isin(SERVICES, ("http", "ssl", "ftp-data"))
_QUICK_SECONDS = 2 * MINUTE
_REFUSAL_SECONDS = 1.0
"""Servers make a wrong password wait for at least this long."""


class BruteForce(Detection):
    """An inside source has a finding of its own. The outside ones at one service share one, since they are many."""

    behaviour, technique, least_verdict_score = "brute force", "T1110.001", 0.9

    def __init__(self, memory: Memory) -> None:
        self._pairs = memory.table("logins", "size", "alike", "recent", "quick", "busy", quiet=HOUR)
        self._services = memory.table("logins from outside", "recent", quiet=HOUR)
        self._open = memory.table("guessers", "open", quiet=HOUR)

    def examine(self, traffic: Traffic) -> Signs | None:
        now, past = traffic.now, traffic.past
        shells = _is_shell(now)
        # At an outside host, the same pattern is a beacon unless it is as large as a key exchange, on an odd port.
        odd = ~COMMON[now.port] & ~WEB[now.port] & (now.payload_sent > 500)
        if not len(rows := traffic.rows(_could_be_login(now) & (shells | now.to_inside | odd) & ~is_proxied(traffic))):
            return None
        times, shell, ports, inside = now.start[rows], shells[rows], now.port[rows], now.from_inside[rows]
        pair, ones = self._pairs.visit(now.pair[rows], times), np.ones(len(rows))
        alike = pair.total("alike", _is_like_the_last(pair, now.received[rows])) >= 0.6 * (pair.count - 1)
        pace, waited = (
            (np.abs(times - pair.first) + 1) / pair.count,
            pair.total("busy", now.duration[rows]) / pair.count,
        )
        recent, quick = pair.total("recent", ones, 2 * HOUR), pair.total("quick", ones, _QUICK_SECONDS)
        web = WEB[ports] | _IS_WEB[now.recognised[rows]]

        at_a_shell = shell & (recent >= 18) & ((waited >= _REFUSAL_SECONDS) | (pace < 8))
        refused = ~web & (recent >= 30) & (waited >= _REFUSAL_SECONDS) & (waited <= 15)
        rapid = (LOGINS[ports] | web | (waited >= 0.1)) & (quick >= np.where(web, 200, 50))
        # A program that connects for each query looks the same, but it has always done so.
        sessions = past.pair_sessions[rows]
        usual_pace, lone = np.abs(times - past.site_began) / sessions, past.service_clients[rows] <= 2
        sudden = (refused & lone & (usual_pace > 3 * pace)) | (rapid & (usual_pace > 3 * _QUICK_SECONDS / quick))
        guessing = at_a_shell | (
            alike & ((refused & (pace <= 5 * waited)) | (sudden & (sessions < 500) & now.to_inside[rows]))
        )

        # A botnet's members each try a few times.
        shared = np.flatnonzero(~inside & shell & (now.duration[rows] >= _REFUSAL_SECONDS))
        service = self._services.visit(now.service[rows[shared]], times[shared])
        guessing[shared] |= service.total("recent", np.ones(len(shared)), HOUR) >= 100

        # Only a pair that is guessing counts, so that a guesser's ordinary connections stay out of its finding.
        kept = shell | (self._open.visit(now.pair[rows], times).peak("open", guessing) > 0)
        subjects = np.where(inside, key_of(now.source[rows], ports), now.service[rows])
        scores = guessing * np.where(inside, HIGH + 0.05, MEDIUM)
        return Signs(rows[kept], subjects[kept], scores[kept], {"pace": pace[kept]})

    def explain(self, facts: Facts) -> list[str]:
        tries = f"{counted(facts['sessions'], 'short exchange')} in {span(facts['seconds'])}"
        return [f"{tries}, each just long enough to try a password", f"one source tried every {span(facts['pace'])}"]


class Spraying(Detection):
    behaviour, technique, least_verdict_score = "password spraying", "T1110.003", 0.9
    _HOSTS = 10

    def __init__(self, memory: Memory) -> None:
        self._targets = Distinct(memory, "sprayed hosts", "size", "alike", quiet=HOUR)

    def examine(self, traffic: Traffic) -> Signs | None:
        now, past = traffic.now, traffic.past
        first_calls = now.to_inside & (now.start - past.pair_first < 6 * HOUR)
        rows = traffic.rows(_could_be_login(now) & first_calls & (now.sent < 6000) & (now.duration >= 0.1))
        slow, ports = (now.duration[rows] >= _REFUSAL_SECONDS / 2) & (now.duration[rows] <= 15), now.port[rows]
        rows = rows[_IS_SHELL[now.recognised[rows]] | LOGINS[ports] | (slow & ~WEB[ports])]
        if not len(rows := rows[past.service_clients[rows] <= 5]):
            return None
        subjects = key_of(now.source[rows], now.port[rows])
        targets = self._targets.count(subjects, now.destination[rows], now.start[rows])
        alike = targets.group.total("alike", _is_like_the_last(targets.group, now.received[rows])) / targets.group.count
        spraying = (targets.distinct >= self._HOSTS) & (alike >= 0.6)
        scores = np.where(spraying, np.where(now.from_inside[rows], HIGH + 0.05, MEDIUM), 0)
        return Signs(rows, subjects, scores, {"hosts": targets.distinct})

    def explain(self, facts: Facts) -> list[str]:
        reach = f"{counted(facts['hosts'], 'host')} in {span(facts['seconds'])}"
        return [
            f"the same short exchange, just long enough to try a password, with {reach}",
            "it had not called them before",
        ]


def _could_be_login(now: Connections) -> Flags:
    """Both sides said something, and little. A health check that only reads the banner sends nothing."""
    small = (now.sent < 12_000) & (now.received < 12_000) & (now.duration < MINUTE)
    spoke = (now.payload_sent > 0) & (now.payload_received > 0)
    could_be: Flags = now.tcp & now.answered & small & spoke
    return could_be


def _is_shell(now: Connections) -> Flags:
    shell: Flags = SHELLS[now.port] | _IS_SHELL[now.recognised]
    return shell


def _is_like_the_last(visit: Visit, sizes: Floats) -> Flags:
    return np.abs(visit.previous("size", sizes) - sizes) <= 0.2 * sizes
