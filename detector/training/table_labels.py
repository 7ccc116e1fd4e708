"""Sorting the labels of a user's table into benign ones and attacks."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from producers.arrays import Flags, Ints
from producers.core.schemas.table import BLANKS, plain_label
from producers.errors import InputError, listing

log = logging.getLogger(__name__)

MAX_LABELS = 200

_SOUNDS_BENIGN = re.compile(r"(?!.*(abnormal|(non|not|un).?(benign|normal))).*(benign|normal)")


@dataclass(frozen=True)
class Labels:
    column: str
    benign: tuple[str, ...]
    attacks: tuple[str, ...]
    is_benign: Flags
    is_attack: Flags
    """By row. A row with no label is neither."""

    @classmethod
    def of(cls, column: str, written: list[str], codes: Ints, given: Sequence[object]) -> Self:
        """From the column's distinct cells, each row's index among them, and the labels that the user calls benign."""
        counts = Counter(dict(zip(written, np.bincount(codes).tolist(), strict=True)))
        held = listing([f"{label or '(empty)':.40} ({count:,} rows)" for label, count in counts.most_common()], 20)
        if len(written) > MAX_LABELS:
            raise InputError(f"{column} has {len(written):,} different values, so it is no label column: {held}")
        plain = list(map(plain_label, written))
        benign = tuple(dict.fromkeys(map(plain_label, given)))
        attacks = tuple(sorted({*plain} - {*benign} - BLANKS - {column.lower()}))
        if problem := _problem(given, plain, attacks):
            raise InputError(f"{problem}; {column} holds {held}")
        log.info("%s holds %s", column, held)
        for label in filter(_SOUNDS_BENIGN.match, attacks):
            log.warning("the label %r counts as an attack; if it is none, add --benign %r", label, label)
        return cls(column, benign, attacks, np.isin(plain, benign)[codes], np.isin(plain, attacks)[codes])


def _problem(given: Sequence[object], labels: list[str], attacks: tuple[str, ...]) -> str | None:
    if not given:
        return "say with --benign which label means benign"
    for label in given:
        if not plain_label(label):
            return "an empty label means that a row has none, so it cannot mean benign"
        if plain_label(label) not in labels:
            return f"no row has the benign label {str(label)!r}" + " (repeat --benign for several)" * (
                "," in str(label)
            )
    return None if attacks else "training needs attacks too"
