"""Holding the ambiguous verdicts under a share of the traffic, by narrowing the band as far as that needs.

Workers count how near their scores come to one half, and the hub chooses one threshold for all of them.
"""

import logging
from dataclasses import replace

import numpy as np

from detector.learning.policy import LearningPolicy
from detector.models.decision import NARROWEST, as_written
from detector.models.model import Model
from producers.arrays import Floats, Hashes, Ints
from producers.jit import kernel

log = logging.getLogger(__name__)

_STEPS = 200
THRESHOLDS = np.arange(round(NARROWEST * _STEPS) + 1) / _STEPS
"""A score's margin is its distance from 0 or 1. These are the edges of the bins that count margins."""
RECENT_SESSIONS = 1000
FEWEST_SESSIONS = 100
ONE_KIND = 0.25
"""The most of the ceiling that one kind of session counts for, so that a flood cannot push the others out."""

_TOO_FEW, _TOO_MANY, _FAR_TOO_MANY = 0.95, 1.03, 1.1
_PERIOD = 2000
_SLOTS = 1 << 12


def ceiling_of(trained: Model, policy: LearningPolicy) -> float | None:
    """The ambiguous share that a run holds, or None if it keeps the trained band."""
    own = trained.decision.ambiguous_share
    if policy.ambiguous_share and not own:
        log.warning("ignoring --ambiguous-share, since this model was trained with a fixed threshold")
    return own and (policy.ambiguous_share or (own if policy.enabled else None))


def margin_counts(scores: Floats) -> Ints:
    """Count the scores in each bin of `THRESHOLDS`. A threshold calls its own bin and all later ones ambiguous."""
    margins = as_written(np.minimum(scores, 1 - scores))
    return np.bincount(np.searchsorted(THRESHOLDS, margins, side="right") - 1, minlength=len(THRESHOLDS))


def share_within(counts: Floats | Ints, threshold: float) -> float:
    return float(counts[np.searchsorted(THRESHOLDS, threshold) :].sum() / max(1, counts.sum()))


def threshold_for(counts: Floats | Ints, share: float, widest: float) -> float:
    """The widest band, up to `widest`, that holds at most this share of the counted sessions.

    >>> threshold_for(margin_counts(np.array([0.02] * 80 + [0.2] * 15 + [0.6] * 5)), share=0.1, widest=0.05)
    0.205
    """
    within = counts[::-1].cumsum()[::-1] <= share * counts.sum()
    return max(widest, float(THRESHOLDS[within.argmax()]) if within.any() else NARROWEST)


class MarginCounter:
    """A worker's counts since it last told the hub. They do not depend on how sessions are batched."""

    def __init__(self) -> None:
        self.counts = np.zeros(len(THRESHOLDS), np.int64)
        self._seen = 0
        self._of_kind = np.zeros(_SLOTS, np.int64)
        self._period = np.zeros(_SLOTS, np.int64)

    def add(self, scores: Floats, signatures: Hashes, share: float, widest: float) -> None:
        """`signatures` are equal for look-alikes."""
        most = max(1, round(ONE_KIND * share * _PERIOD))
        _count(scores, signatures, widest, most, self._seen, self._of_kind, self._period, self.counts)
        self._seen += len(scores)

    def call_for_narrowing(self, share: float, threshold: float) -> bool:
        """Whether the band is so plainly too wide that the hub should hear of it before the next report is due."""
        enough = self.counts.sum() >= 5 * FEWEST_SESSIONS
        return bool(enough and threshold < NARROWEST and share_within(self.counts, threshold) > _FAR_TOO_MANY * share)

    def take(self) -> list[int]:
        counts: list[int] = self.counts.tolist()
        self.counts[:] = 0
        return counts


@kernel
def _count(
    scores: Floats, signatures: Hashes, widest: float, most: int, seen: int, of_kind: Ints, period: Ints, counts: Ints
) -> None:
    for row in range(len(scores)):
        margin = min(scores[row], 1 - scores[row]) + 1e-9
        if margin >= widest:
            slot, now = (signatures[row] >> np.uint64(20)) % np.uint64(_SLOTS), (seen + row) // _PERIOD
            of_kind[slot] = of_kind[slot] + 1 if period[slot] == now else 1
            period[slot] = now
            if of_kind[slot] > most:
                continue
        counts[min(int(margin * _STEPS), len(counts) - 1)] += 1


class Band:
    """The hub's choice of threshold. It starts from the trained one, and follows the recent traffic."""

    def __init__(self, trained: Model, share: float | None, threshold: float | None = None) -> None:
        """A `share` of None fixes the band. `threshold` is where an earlier run left it."""
        self.share, self._widest = share, trained.base.threshold
        self.threshold = threshold if share and threshold else trained.decision.threshold
        self._recent = np.zeros(len(THRESHOLDS))
        self._applied: tuple[Model, float, Model] | None = None

    def observe(self, counts: list[int]) -> bool:
        """Take a worker's counts, and return whether the threshold moved. It stays while the share is near enough."""
        if not self.share or len(counts) != len(THRESHOLDS):
            return False
        self._recent = self._recent * np.exp(-sum(counts) / RECENT_SESSIONS) + counts
        before, held = self.threshold, share_within(self._recent, self.threshold) / self.share
        if self._recent.sum() >= FEWEST_SESSIONS and not _TOO_FEW <= held <= _TOO_MANY:
            self.threshold = threshold_for(self._recent, self.share, self._widest)
        return self.threshold != before

    def applied_to(self, model: Model) -> Model:
        """Return the model with this band. Any thread may call it."""
        threshold, applied = self.threshold, self._applied
        if not applied or applied[0] is not model or applied[1] != threshold:
            decision = replace(model.decision, threshold=threshold, ambiguous_share=self.share)
            applied = self._applied = model, threshold, replace(model, decision=decision)
        return applied[2]
