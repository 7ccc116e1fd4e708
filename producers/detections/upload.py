"""Much more data leaving for one destination than comes back, in one piece or many."""

import numpy as np

from producers.detections.detection import MEDIUM, Detection, Facts, Signs, score_of
from producers.detections.rarity import Rarity, explain_rarity, is_proxied
from producers.detections.words import counted, size, span
from producers.history.memory import LASTING, Distinct, Memory
from producers.history.table import DAY, HOUR, key_of
from producers.history.traffic import Traffic

_LEAST_PIECE, _NOTABLE = 8000, 5e6
_ENOUGH_POINTS = 5.0
_MANY_UPLOADERS = 4


class Upload(Detection):
    behaviour, technique, quiet_seconds = "upload", "T1048", 6 * HOUR

    def __init__(self, memory: Memory) -> None:
        self._uploads = memory.table("uploads", "recent", "usual", quiet=LASTING)
        self._uploaders = Distinct(memory, "hosts that upload so much", quiet=LASTING)

    def examine(self, traffic: Traffic) -> Signs | None:
        now, past = traffic.now, traffic.past
        outbound = now.from_inside & (~now.to_inside | ((past.name != 0) & is_proxied(traffic)))
        rows = traffic.rows(outbound & (now.sent >= 3 * now.received + _LEAST_PIECE) & (now.received > 0))
        if not len(rows):
            return None
        subjects, times = key_of(now.source[rows], past.target[rows]), now.start[rows]
        visit = self._uploads.visit(subjects, times)
        volume = visit.total("recent", now.sent[rows], DAY)
        # What a pair sent on its first day, as a nightly backup does, is its habit from then on.
        first_day = (np.abs(times - visit.first) < 20 * HOUR) & (past.baseline_ended < visit.first)
        usual = visit.peak("usual", volume * (first_day | (times <= past.baseline_ended))) * ~first_day

        notable, crowd = np.flatnonzero(volume >= _NOTABLE), np.zeros(len(rows))
        if not len(notable):
            return Signs(rows, subjects, crowd)
        magnitudes = key_of(np.log10(volume[notable]))
        crowd[notable] = self._uploaders.count(magnitudes, now.source[rows[notable]], times[notable]).distinct

        rarity = Rarity.of(traffic, rows)
        points = 2 * np.log10(volume / _NOTABLE) + rarity.points - 2 * (crowd >= _MANY_UPLOADERS)
        scores = score_of(points / _ENOUGH_POINTS) * (volume >= np.maximum(_NOTABLE, 4 * usual))
        scores = np.where(rarity.unshared > 0, scores, scores * (MEDIUM - 0.01))
        return Signs(rows, subjects, scores, rarity.facts | {"volume": volume, "others": crowd - 1})

    def explain(self, facts: Facts) -> list[str]:
        sent = (
            f"{size(facts['volume'])} left in {counted(facts['sessions'], 'connection')} over {span(facts['seconds'])}"
        )
        alone = facts["rare"] >= 0.25 and not facts["others"]
        return [sent, *["no other host here has sent about as much to one place"] * alone, *explain_rarity(facts)]
