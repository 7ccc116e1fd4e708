"""Connections that come faster than any client would retry, and exchange nothing."""

import numpy as np

from producers.arrays import Flags, Floats, Hashes, Ints
from producers.detections.detection import HIGH, Detection, Facts, Signs
from producers.detections.ports import UNACKNOWLEDGED
from producers.detections.words import counted, span
from producers.history.memory import Memory
from producers.history.table import MINUTE
from producers.history.traffic import Connections, Traffic

_FADE_SECONDS = 5.0
_BRISK = 5


class Flood(Detection):
    """From one source."""

    behaviour, technique, least_verdict_score = "flood", "T1499", 0.95
    _OPENS_AT_RATE = 20

    def __init__(self, memory: Memory) -> None:
        self._rates = memory.table(self.behaviour, "recent", "peak", quiet=MINUTE)

    def examine(self, traffic: Traffic) -> Signs | None:
        now = traffic.now
        if not len(rows := traffic.rows(_is_fruitless(now))):
            return None
        rates, peaks = self._measure(now.pair[rows], now.start[rows])
        brisk = peaks >= _BRISK / _FADE_SECONDS
        return self._signs(rows[brisk], now.source[rows[brisk]], rates[brisk], peaks[brisk])

    def explain(self, facts: Facts) -> list[str]:
        sent = f"{counted(facts['sessions'], 'connection')} that exchanged nothing in {span(facts['seconds'])}"
        return [sent, f"at least {facts['peak']:,.0f} a second at their peak"]

    def _measure(self, keys: Hashes, times: Floats) -> tuple[Floats, Floats]:
        visit = self._rates.visit(keys, times)
        rates = visit.total("recent", np.ones(len(keys)), _FADE_SECONDS) / _FADE_SECONDS
        return rates, visit.peak("peak", rates)

    def _signs(self, rows: Ints, subjects: Hashes, rates: Floats, peaks: Floats) -> Signs:
        return Signs(rows, subjects, np.where(rates >= self._OPENS_AT_RATE, HIGH, 0), {"peak": peaks})


class DistributedFlood(Flood):
    """From many outside sources, perhaps spoofed, at one service."""

    behaviour, technique, blames = "distributed flood", "T1498", False
    _OPENS_AT_RATE = 12

    def examine(self, traffic: Traffic) -> Signs | None:
        now = traffic.now
        if not len(rows := traffic.rows(_is_fruitless(now) & ~now.from_inside & (traffic.past.pair_sessions <= 3))):
            return None
        rates, peaks = self._measure(now.service[rows], now.start[rows])
        brisk = peaks >= _BRISK / _FADE_SECONDS
        return self._signs(rows[brisk], now.service[rows[brisk]], rates[brisk], peaks[brisk])


def _is_fruitless(now: Connections) -> Flags:
    empty = now.tcp & (now.payload_sent <= 0) & (now.payload_received <= 0)
    fruitless: Flags = (now.failed & (now.tcp | ~UNACKNOWLEDGED[now.port])) | (now.partial & empty)
    return fruitless
