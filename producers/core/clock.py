"""Telling the time from sessions' own times, a few of which may be wrong by years."""

import numpy as np

from producers.arrays import Floats

YEAR_10000 = 253_402_300_800
"""The first second that ISO 8601's four-digit years cannot spell."""

_HOUR, _DAY = 3600, 86_400
_LONGEST_OUTAGE = 30 * _DAY
_OUTLYING_SHARE = 0.05
_LATE_SESSIONS = 10
_VOTES, _READINGS = 101, 16


def usual_span(times: Floats) -> tuple[float, float]:
    """The first and last of one or more times, leaving out those that lie apart from the bulk.

    >>> usual_span(np.concatenate([np.zeros(15), 1e9 + np.arange(1000)]))
    (1000000010.0, 1000000989.0)
    """
    times = np.sort(times)
    times = max(np.split(times, np.flatnonzero(np.diff(times) > _LONGEST_OUTAGE) + 1), key=len)
    after_pauses, few = np.flatnonzero(np.diff(times) > _HOUR) + 1, _OUTLYING_SHARE * len(times)
    start = after_pauses[after_pauses <= few].max(initial=0)
    end = after_pauses[after_pauses >= len(times) - few].min(initial=len(times))
    late = min(_LATE_SESSIONS, (end - start) // 100)
    return float(times[start + late]), float(times[end - 1 - late])


class FlowClock:
    """Measures how much time a stream covers. It reads the median of 101 times, so 50 wrong ones cannot move it."""

    def __init__(self) -> None:
        self._recent: Floats = np.empty(0)
        self._now: float | None = None

    def advance(self, times: Floats) -> float:
        """The seconds that these sessions add. A leap of over a day sets the clock, and adds nothing."""
        times = np.concatenate([self._recent, times[~np.isnan(times)]])
        self._recent, passed = times[1 - _VOTES :], 0.0
        if len(times) < _VOTES:
            return passed
        starts = np.unique(np.linspace(0, len(times) - _VOTES, _READINGS).astype(int))
        for reading in np.sort(times[starts[:, None] + np.arange(_VOTES)])[:, _VOTES // 2].tolist():
            if self._now is None or abs(reading - self._now) > _DAY:
                self._now = reading
            elif reading > self._now:
                passed, self._now = passed + reading - self._now, reading
        return passed
