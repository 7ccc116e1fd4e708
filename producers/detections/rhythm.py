"""How evenly the connections of a channel come, and how alike they are in size."""

from typing import NamedTuple, Self

import numpy as np

from producers.arrays import Flags, Floats, Hashes, Ints
from producers.history.memory import Memory
from producers.history.table import DAY, HOUR
from producers.jit import kernel, step

_GAPS = 7
_COLUMNS = ("check_ins", "recent", "period", "jitter", "tremor", "size", "size_spread", "turns", "time", "peer", "best")
_CHECK_INS, _RECENT, _PERIOD, _JITTER, _TREMOR, _SIZE, _SIZE_SPREAD, _TURNS, _TIME, _PEER, _BEST, _RING = range(3, 15)
_FIGURES = 8
_BURST_SECONDS = 1.0
_FADE_SECONDS = 16 * HOUR
_MEMORY = 60


class Rhythm(NamedTuple):
    """For each connection, the state of its channel. Connections within a second of each other are one check-in."""

    rows: Ints
    seconds: Floats
    check_ins: Floats
    recent: Floats
    """The check-ins of about the last day."""
    period: Floats
    """The median of the latest gaps."""
    jitter: Floats
    """How far gaps are from the period, as a share of it: 0 for a metronome, and about 0.65 for random arrivals."""
    tremor: Floats
    """The same, but a missed or extra check-in counts for little."""
    size: Floats
    size_spread: Floats
    turns: Floats
    """The share of check-ins that went to another peer than the one before."""

    def take(self, wanted: Flags) -> Self:
        return type(self)(*(column[wanted] for column in self))


class Rhythms:
    def __init__(self, memory: Memory, name: str, limit: int) -> None:
        self._table = memory.table(name, *_COLUMNS, *(f"gap {n}" for n in range(_GAPS)), quiet=DAY, limit=limit)

    def follow(self, channels: Hashes, times: Floats, sizes: Floats, peers: Hashes) -> Rhythm:
        visit, figures = self._table.visit(channels, times), np.empty((_FIGURES, len(times)))
        _follow(self._table.cells, visit.rows, times, sizes, (peers >> np.uint64(12)).astype(float), figures)
        return Rhythm(visit.rows, times - visit.first, *figures)

    def best(self, rows: Ints, evidence: Floats) -> Floats:
        """The most that each channel has shown, so that a change of pace does not clear it."""
        return self._table.peak("best", rows, evidence)


@step
def _median_gap(cells: Floats, row: int, held: int) -> float:
    for one in range(_RING, _RING + held):
        below = equal = 0
        for other in range(_RING, _RING + held):
            below += cells[row, other] < cells[row, one]
            equal += cells[row, other] == cells[row, one]
        if below <= held // 2 < below + equal:
            return float(cells[row, one])
    return 0.0


@step
def _check_in(cells: Floats, row: int, gap: float, size: float, peer: float) -> None:
    gaps = int(cells[row, _CHECK_INS]) - 1
    if gaps:
        weight, off = 1 / min(gaps, _MEMORY), abs(gap / cells[row, _PERIOD] - 1)
        cells[row, _JITTER] += weight * (min(off, 1.0) - cells[row, _JITTER])
        cells[row, _TREMOR] += weight * (min(off, 0.1) - cells[row, _TREMOR])
    weight = 1 / min(gaps + 1, _MEMORY)
    spread = abs(size - cells[row, _SIZE]) / max(size, cells[row, _SIZE], 1.0)
    cells[row, _SIZE_SPREAD] += weight * (spread - cells[row, _SIZE_SPREAD])
    cells[row, _TURNS] += weight * ((peer != cells[row, _PEER]) - cells[row, _TURNS])
    cells[row, _RING + gaps % _GAPS] = gap
    cells[row, _PERIOD] = _median_gap(cells, row, min(gaps + 1, _GAPS))
    cells[row, _RECENT] *= np.exp(-gap / _FADE_SECONDS)


@kernel
def _follow(cells: Floats, rows: Ints, times: Floats, sizes: Floats, peers: Floats, figures: Floats) -> None:
    for at in range(len(rows)):
        row = rows[at]
        gap, begun = times[at] - cells[row, _TIME], cells[row, _CHECK_INS] > 0
        if gap >= _BURST_SECONDS or not begun:
            if begun:
                _check_in(cells, row, gap, sizes[at], peers[at])
            cells[row, _TIME], cells[row, _SIZE], cells[row, _PEER] = times[at], sizes[at], peers[at]
            cells[row, _CHECK_INS] += 1
            cells[row, _RECENT] += 1
        elif gap > 0:
            cells[row, _TIME] += gap / 2  # a steady stream is no check-in every second
        for figure in range(_FIGURES):
            figures[figure, at] = cells[row, _CHECK_INS + figure]
