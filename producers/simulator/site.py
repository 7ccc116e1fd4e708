"""A small site over a span of time."""

from collections.abc import Callable, Sequence

import numpy as np

from producers.simulator.attacks import ATTACKS
from producers.simulator.dice import Dice
from producers.simulator.ordinary import BEHAVIOURS, mirroring
from producers.simulator.traffic import Traffic

EPOCH = 1_700_000_000.0

Behaviour = Callable[[Dice, str, float], Traffic]

_SESSIONS_PER_HOST = 200
_ATTACK_SHARE = 0.15
_SHIFTED_SHARE = 0.1


def simulate(
    seconds: float, seed: int = 0, start: float = EPOCH, rate: float = 20.0, attacks: bool = True, shift: bool = True
) -> Traffic:
    """About `rate` sessions a second, in the order that a sensor would log them.

    With `shift`, a few hosts begin midway to run a benign program that a model of the first half takes for a scanner.

    >>> 1000 < len(simulate(60, seed=1)) < 2000
    True
    """
    dice, sessions = Dice(np.random.default_rng(seed)), seconds * rate
    hosts = [f"10.0.{2 + n // 250}.{1 + n % 250}" for n in range(max(5, min(5000, int(sessions / _SESSIONS_PER_HOST))))]
    end = start + seconds
    parts = _episodes(dice, BEHAVIOURS, hosts, start, end, sessions * (1 - _ATTACK_SHARE * attacks))
    if attacks:
        parts += _episodes(dice, ATTACKS, hosts[::3], start, end, sessions * _ATTACK_SHARE)
    if shift:
        parts += _episodes(dice, [mirroring], hosts[1:5:3], start + seconds / 2, end, sessions * _SHIFTED_SHARE / 2)
    return Traffic.join(parts).in_log_order()


def _episodes(
    dice: Dice, behaviours: Sequence[Behaviour], hosts: list[str], start: float, end: float, sessions: float
) -> list[Traffic]:
    """The behaviours in turn, until they have made that many sessions within the span."""
    episodes: list[Traffic] = []
    while sessions > 0:
        episode = behaviours[len(episodes) % len(behaviours)](dice, dice.pick(hosts), dice.random.uniform(start, end))
        episodes.append(episode.take((episode.table["ts"] >= start) & (episode.ends < end)))
        sessions -= max(1, len(episodes[-1]))
    return episodes
