"""A connection to the outside that stays open for hours, as a remote shell does."""

import numpy as np

from producers.detections.detection import Detection, Facts, Signs, score_of
from producers.detections.rarity import Rarity, explain_rarity
from producers.detections.words import span
from producers.history.table import DAY, HOUR
from producers.history.traffic import Traffic

_LONG_ENOUGH = 12 * HOUR
_ENOUGH_POINTS = 4.9


class LongConnection(Detection):
    """Every device keeps one open for push messages, so length alone is never enough."""

    behaviour, technique, quiet_seconds = "long connection", "T1572", DAY
    revises = True  # the first host to log its connection to a popular server seems to be alone

    def examine(self, traffic: Traffic) -> Signs | None:
        now = traffic.now
        long = now.duration >= np.where(now.tcp, 2 * HOUR, 6 * HOUR)  # a call over UDP can take an afternoon
        rows = traffic.rows(long & now.from_inside & ~now.to_inside & (now.received > 0))
        if not len(rows):
            return None
        rarity = Rarity.of(traffic, rows)
        points = np.log2(np.minimum(now.duration[rows], _LONG_ENOUGH) / HOUR) + rarity.points
        evidence = (
            np.minimum((points / _ENOUGH_POINTS) ** 4, 2) * rarity.unshared * np.where(rarity.in_baseline, 0.5, 1)
        )
        subjects = traffic.past.target[rows]
        return Signs(rows, subjects, score_of(evidence), rarity.facts | {"duration": now.duration[rows]})

    def explain(self, facts: Facts) -> list[str]:
        return [f"one connection stayed open for {span(facts['duration'])}", *explain_rarity(facts)]
