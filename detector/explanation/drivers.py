"""The fields that drove a score, and the sentence that says so."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from detector.explanation.shapley import contributions
from detector.explanation.words import in_words, meaning_of
from detector.models.model import Base, Model
from producers.arrays import Floats
from producers.core.batch import Batch

_NEGLIGIBLE = 0.005
_IN_A_REASON = 3
_NORMAL_SHARE = 0.8


@dataclass(frozen=True)
class Driver:
    field: str
    meaning: str
    """The field in plain words."""
    value: str
    """It may be text from a log, so escape it."""
    normal: str
    """What most of the benign sessions in training had."""
    contribution: float
    """How far this field moved the score from that of benign sessions; positive is toward attack."""
    unusual: bool
    """Whether the value lies outside `normal`. A normal value can still count, in combination with others."""


@dataclass(frozen=True)
class Explanation:
    drivers: tuple[Driver, ...]
    """Strongest first. Empty for a session that scores as benign ones do."""
    reason: str
    """It cites only unusual values."""


class _Normal(NamedTuple):
    """What most benign sessions have in one field: a range of numbers, or a few words."""

    words: tuple[str, ...]
    """The ends of the range, or the words, as they are shown."""
    ends: tuple[float, float] | None = None


def explain(model: Model, batch: Batch, top: int = 5) -> list[Explanation]:
    """One for each session. Each takes a few milliseconds, so explain what is shown, not all that is scored.

    A reason reads like `Ports tried by the source: 412 (normally 1 to 3); bytes received: 0 (normally 90 to 5,200).`
    """
    base = model.base
    base.check_schema(batch.schema)
    normals = _normals(base)
    fields, explanations = list(normals), []
    for row, shares in enumerate(contributions(model, base.encoder.encode(batch), _benign(base))):
        strongest = [(fields[index], round(float(shares[index]), 4)) for index in np.argsort(-np.abs(shares))]
        drivers = [
            _driver(batch, row, field, normals[field], share) for field, share in strongest if abs(share) >= _NEGLIGIBLE
        ]
        explanations.append(Explanation(tuple(drivers[:top]), _reason(drivers)))
    return explanations


def _reason(drivers: list[Driver]) -> str:
    if not (toward_attack := [driver for driver in drivers if driver.contribution > 0]):
        return "Nothing sets it apart from normal traffic."
    cited = [driver for driver in toward_attack if driver.unusual][:_IN_A_REASON]
    text = "; ".join(f"{driver.meaning}: {driver.value} (normally {driver.normal})" for driver in cited)
    return f"{text[0].upper()}{text[1:]}." if text else "No one value is unusual, but their combination is."


def _driver(batch: Batch, row: int, field: str, normal: _Normal, contribution: float) -> Driver:
    value = float(batch.number(field)[row]) if field in batch.schema.number_slot else batch.cell(row, field)
    shown = in_words(field, value)
    in_range = isinstance(value, float) and normal.ends is not None and normal.ends[0] <= value <= normal.ends[1]
    unusual = not in_range and shown.lower() not in map(str.lower, normal.words)
    usual = (" to " if normal.ends else " or ").join(normal.words)
    return Driver(field, meaning_of(field, batch.schema), shown, usual, contribution, unusual)


def _benign(base: Base) -> Floats:
    benign = base.anchors.labels == 0
    return base.anchors.features[:, benign] if benign.any() else base.scaler.mean[:, None]


@lru_cache(maxsize=2)
def _normals(base: Base) -> dict[str, _Normal]:
    encoder, rows = base.encoder, iter(_benign(base))
    normals = {field: _normal_range(field, encoder.decode(next(rows))) for field in encoder.numbers}
    for category in encoder.categories:
        shares = {word: float(next(rows).mean()) for word in category.words}
        normals[category.field] = _normal_words(category.field, shares | {"": 1 - sum(shares.values())})
    return normals


def _normal_range(field: str, values: Floats) -> _Normal:
    if not len(values := values[~np.isnan(values)]):
        return _Normal((in_words(field, np.nan),))
    ends = np.quantile(values, [(1 - _NORMAL_SHARE) / 2, (1 + _NORMAL_SHARE) / 2], method="nearest")
    low, high = map(float, ends)
    return _Normal(tuple(dict.fromkeys([in_words(field, low), in_words(field, high)])), (low, high))


def _normal_words(field: str, shares: dict[str, float]) -> _Normal:
    commonest = sorted(shares, key=shares.__getitem__, reverse=True)[:3]
    needed = np.searchsorted(np.cumsum([shares[word] for word in commonest]), _NORMAL_SHARE) + 1
    return _Normal(tuple(in_words(field, word) for word in commonest[:needed]))
