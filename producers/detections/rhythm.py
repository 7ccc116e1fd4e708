"""How evenly the connections of a channel come, and how alike they are in size."""

from typing import NamedTuple

import numpy as np

from producers.arrays import Flags, Floats, Hashes, Ints
from producers.history.memory import Memory
from producers.history.table import DAY, HOUR
from producers.jit import kernel, step

_GAPS = 7
_BURST_SECONDS = 1.0
_FADE_SECONDS = 16 * HOUR
_MEMORY = 60


class Rhythm(NamedTuple):
    """For each connection, the state of its channel. Connections within a second of each other are one check-in."""

    rows: Ints
    seconds: Floats
    connections: Floats
    check_ins: Floats
    recent: Floats
    """The check-ins of about the last day."""
    kept_up: Floats
    """The seconds of about the last day in which it kept its pace, with no pause of several periods."""
    paused: Floats
    period: Floats
    jitter: Floats
    """How far gaps are from the period, as a share of it: 0 for a metronome, and about 0.65 for random arrivals."""
    exact: Floats
    """The share of gaps that are the period to within 3%."""
    size: Floats
    size_spread: Floats
    turns: Floats
    """The share of check-ins that went to another peer than the one before."""

    def take(self, wanted: Flags) -> "Rhythm":
        return Rhythm._make(column[wanted] for column in self)


_COLUMNS = (*Rhythm._fields[3:], "median", "last_size", "time", "peer", "best", *(f"gap {n}" for n in range(_GAPS)))
_CHECK_INS, _RECENT, _KEPT_UP, _PAUSED, _PERIOD, _JITTER, _EXACT, _SIZE, _SIZE_SPREAD, _TURNS = range(3, 13)
_MEDIAN, _LAST_SIZE, _TIME, _PEER, _BEST, _RING = range(13, 19)


class Rhythms:
    def __init__(self, memory: Memory, name: str, limit: int) -> None:
        self._table = memory.table(name, *_COLUMNS, quiet=DAY, limit=limit)

    def follow(self, channels: Hashes, times: Floats, sizes: Floats, peers: Hashes) -> Rhythm:
        visit, figures = self._table.visit(channels, times), np.empty((_MEDIAN - _CHECK_INS, len(times)))
        _follow(self._table.cells, visit.rows, times, sizes, (peers >> np.uint64(12)).astype(float), figures)
        return Rhythm(visit.rows, times - np.minimum(visit.gap, 0) - visit.first, visit.count, *figures)

    def best(self, rows: Ints, evidence: Floats) -> Floats:
        """The most that each channel has shown, so that a change of pace does not clear it."""
        return self._table.peak("best", rows, evidence)


@step
def _median_gap(state: Floats, held: int) -> float:
    for one in range(_RING, _RING + held):
        below = equal = 0
        for other in range(_RING, _RING + held):
            below += state[other] < state[one]
            equal += state[other] == state[one]
        if below <= held // 2 < below + equal:
            return float(state[one])
    return 0.0


@step
def _average_in(state: Floats, column: int, value: float, count: int) -> None:
    state[column] += (value - state[column]) / min(count, _MEMORY)


@step
def _check_in(state: Floats, gap: float, size: float, peer: float) -> None:
    gaps, left = int(state[_CHECK_INS]), np.exp(-gap / _FADE_SECONDS)
    off = abs(gap / state[_MEDIAN] - 1) if gaps > 1 else 0.0
    if gaps > 1:
        _average_in(state, _JITTER, min(off, 1.0), gaps - 1)
        _average_in(state, _EXACT, off < 0.03, gaps - 1)
    state[_RECENT] *= left
    state[_KEPT_UP] = state[_KEPT_UP] * left + gap * (off < 4)
    state[_PAUSED] = state[_PAUSED] * left + gap * (off >= 4)
    _average_in(state, _SIZE_SPREAD, abs(size - state[_LAST_SIZE]) / max(size, state[_LAST_SIZE], 1.0), gaps)
    _average_in(state, _SIZE, size, gaps)
    _average_in(state, _TURNS, peer != state[_PEER], gaps)
    state[_RING + (gaps - 1) % _GAPS] = gap
    state[_MEDIAN] = _median_gap(state, min(gaps, _GAPS))
    _average_in(state, _PERIOD, state[_MEDIAN], max(1, gaps - _GAPS))


@kernel
def _follow(cells: Floats, rows: Ints, times: Floats, sizes: Floats, peers: Floats, figures: Floats) -> None:
    for at in range(len(rows)):
        state = cells[rows[at]]
        gap, begun = times[at] - state[_TIME], state[_CHECK_INS] > 0
        if gap >= _BURST_SECONDS or not begun:
            if begun:
                _check_in(state, gap, sizes[at], peers[at])
            state[_TIME], state[_LAST_SIZE], state[_PEER] = times[at], sizes[at], peers[at]
            state[_CHECK_INS] += 1
            state[_RECENT] += 1
        elif gap > 0:
            state[_TIME] += gap / 2  # a steady stream is no check-in every second
        for figure in range(len(figures)):
            figures[figure, at] = state[_CHECK_INS + figure]
