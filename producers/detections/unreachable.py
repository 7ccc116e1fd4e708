"""Many clients failing at one service. That is an outage, and none of them is to blame."""

import numpy as np

from producers.detections.detection import LOW, Detection, Facts, Signs
from producers.detections.ports import UNACKNOWLEDGED
from producers.detections.words import counted, span
from producers.history.memory import Distinct, Memory
from producers.history.table import MINUTE, key_of
from producers.history.traffic import Traffic

_CLIENTS, _FAILURES, _TRIES = 3, 20, 3


class Unreachable(Detection):
    behaviour, blames, opens_at, least_verdict_score = "service unreachable", False, LOW, None

    def __init__(self, memory: Memory) -> None:
        self._tries = memory.table("retries", quiet=15 * MINUTE)
        self._clients = Distinct(memory, "failing clients", quiet=15 * MINUTE)

    def examine(self, traffic: Traffic) -> Signs | None:
        now, past = traffic.now, traffic.past
        rows = traffic.rows(now.failed & now.from_inside & (past.service_clients >= _CLIENTS))
        rows = rows[now.tcp[rows] | ~UNACKNOWLEDGED[now.port[rows]]]
        # A scanner tries each service once, and a client keeps trying.
        rows = rows[self._tries.visit(now.pair[rows], now.start[rows]).count >= _TRIES]
        if not len(rows):
            return None
        spells = key_of(now.service[rows], past.service_served[rows])  # each answer begins the count again
        failing = self._clients.count(spells, now.source[rows], now.start[rows])
        down = (failing.distinct >= _CLIENTS) & (failing.group.count >= _FAILURES)
        facts = {"clients": failing.distinct, "served": past.service_served[rows]}
        return Signs(rows, now.service[rows], np.where(down, LOW, 0), facts)

    def explain(self, facts: Facts) -> list[str]:
        before = "it served them before" if facts["served"] else "it has not been seen to answer"
        return [f"{counted(facts['clients'], 'client')} kept failing to reach it for {span(facts['seconds'])}", before]
