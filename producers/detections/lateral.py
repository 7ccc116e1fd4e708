"""An inside host reaching many others over SMB, RDP, WinRM or SSH, for the first time."""

import numpy as np

from producers.detections.detection import Detection, Facts, Signs, score_of
from producers.detections.ports import ADMINISTRATION
from producers.detections.words import counted, span
from producers.history.memory import LASTING, Distinct, Memory
from producers.history.table import HOUR
from producers.history.traffic import Traffic

_ENOUGH_HOSTS = 6
_FEW_CLIENTS = 3
_FADE_SECONDS = 12 * HOUR


class LateralMovement(Detection):
    behaviour, technique, quiet_seconds = "lateral movement", "T1021", 4 * HOUR

    def __init__(self, memory: Memory) -> None:
        self._peers = Distinct(memory, "administered hosts", "recent", "earlier", quiet=LASTING)

    def examine(self, traffic: Traffic) -> Signs | None:
        now, past = traffic.now, traffic.past
        inward = now.from_inside & now.to_inside & now.tcp & now.answered & ADMINISTRATION[now.port]
        # Everyone opens the file server's shares, and a monitor reads banners but says nothing.
        if not len(rows := traffic.rows(inward & (past.service_clients <= _FEW_CLIENTS) & (now.payload_sent > 500))):
            return None
        peers = self._peers.count(now.source[rows], now.destination[rows], now.start[rows])
        recent = peers.group.total("recent", peers.new, _FADE_SECONDS)
        # An administrator's host has many peers already, and gains a few every day.
        enough = _ENOUGH_HOSTS + (peers.distinct - recent) / 2
        scores = score_of(np.minimum(np.rint(recent) / enough, 2.5))
        fresh = np.abs(now.start[rows] - past.pair_first[rows]) < self.quiet_seconds
        return Signs(rows[fresh], now.source[rows[fresh]], scores[fresh] * (recent[fresh] > 2))

    def explain(self, facts: Facts) -> list[str]:
        reach = f"{counted(facts['destinations'], 'inside host')} in {span(facts['seconds'])}"
        return [f"it opened shares or remote logins on {reach}", "it had not called them before", "few others do"]
