"""Watching the verdicts that the running detector gives."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from detector.demo.sensor import SERVER
from detector.models.model import VERDICTS, Model, Scores
from producers.core.batch import Batch


@dataclass
class Verdicts:
    """Counts by verdict, for a stretch of the day."""

    check_ins: Counter[str] = field(default_factory=Counter)
    others: Counter[str] = field(default_factory=Counter)
    others_changed: int = 0
    """How many of the others would have had another verdict from the model as it was trained."""


class VerdictWatch:
    def __init__(self, trained: Model) -> None:
        self._trained, self._verdicts = trained, Verdicts()
        self.sessions = 0

    def observe(self, batch: Batch, scores: Scores) -> None:
        targets, target_of = batch.distinct("destination_ip")
        is_check_in, names = (np.array(targets) == SERVER)[target_of], np.array(VERDICTS)[scores.verdicts]
        changed = scores.verdicts != self._trained.score(batch).verdicts
        self._verdicts.check_ins.update(names[is_check_in].tolist())
        self._verdicts.others.update(names[~is_check_in].tolist())
        self._verdicts.others_changed += int(changed[~is_check_in].sum())
        self.sessions += len(batch)

    def take(self) -> Verdicts:
        """Those since the last call. Call it while no session waits to be scored."""
        verdicts, self._verdicts = self._verdicts, Verdicts()
        return verdicts
