"""Turning the label budget of the whole deployment into what one worker's sessions earn."""

from detector.learning.policy import LearningPolicy
from producers.core.batch import Batch
from producers.core.clock import FlowClock

_HOUR = 3600.0
_HEAD_START = 0.25
_WARM_SESSIONS = 2000
_MOST_A_SECOND = 500.0
"""By default a fast run asks for no more, since nobody could use them and the hub would slow scoring."""
_BURST = 2 * _MOST_A_SECOND


class Budget:
    """A share of traffic adds up across workers by itself. An hourly number is split as the partitions are."""

    def __init__(self, policy: LearningPolicy, now: float) -> None:
        self._policy = policy
        self._clock = now
        self._flow_clock = FlowClock()
        self._unspent_hours = _HEAD_START  # so that there is something to review in the first minutes
        self._allowed, self._allowed_at = _BURST, now

    def per_session(self, batch: Batch, now: float, share_of_traffic: float) -> float:
        policy = self._policy
        if policy.label_budget is not None:
            return policy.label_budget
        replayed = batch.has(batch.schema.label_field).any()
        if replayed and policy.wait_for_fit:
            return policy.replay_budget
        wanted = policy.replay_budget if replayed else self._for_people(batch, now, share_of_traffic)
        allowed = min(_BURST, self._allowed + max(0, now - self._allowed_at) * _MOST_A_SECOND * share_of_traffic)
        earned = min(allowed, wanted * len(batch))
        self._allowed, self._allowed_at = allowed - earned, now
        return earned / len(batch)

    def _for_people(self, batch: Batch, now: float, share_of_traffic: float) -> float:
        # An archive that is read in a moment still earns the hours that it covers.
        earned = max(now - self._clock, self._flow_clock.advance(batch.times)) / _HOUR
        self._clock = now
        head_start = self._unspent_hours * min(1.0, len(batch) / _WARM_SESSIONS)
        self._unspent_hours -= head_start
        return min(1.0, (earned + head_start) * self._policy.labels_per_hour * share_of_traffic / len(batch))
