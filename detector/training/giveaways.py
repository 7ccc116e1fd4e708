"""Finding the columns of a table that give its label away, from which a model would learn nothing about traffic."""

import re

import numpy as np

from detector.training.columns import is_row_number, words_of
from producers.arrays import Floats, Ints
from producers.core.batch import Batch

_LABEL_NAME = re.compile(r"(^| )(label\w?|attack|class|category|subcategory|family|malicious|verdict|difficulty)( |$)")
_MOST_CODES = 50
_TOLERANCE = 0.01
"""The share of the rarer class that may disagree with a column that still gives the label away."""


def why_a_giveaway(sessions: Batch, name: str) -> str | None:
    """Why this feature must not be learned from, if there is a reason. All the sessions are labelled."""
    numeric, labels = name in sessions.schema.number_slot, sessions.labels
    if numeric and is_row_number(sessions.number(name)):
        return "it numbers the rows"
    values = sessions.number(name) if numeric else sessions.hashes(name)
    if numeric and len(np.unique(values[:: len(values) // 2000 + 1])) > _MOST_CODES:
        return None
    counts = np.bincount(2 * np.unique(values, return_inverse=True)[1] + labels, minlength=2)
    counts = np.pad(counts, (0, len(counts) % 2)).reshape(-1, 2)
    benign, attacks = counts.sum(axis=0)
    # Guessing each value's commoner class, with the classes weighed alike, gets this share of them wrong.
    wrong = np.minimum(counts[:, 0] / benign, counts[:, 1] / attacks).sum()
    if _LABEL_NAME.search(words_of(name)) and wrong < (0.5 if numeric else 0.9):
        return "it is another label"
    if wrong > _TOLERANCE or len(counts) > len(labels) / 5:
        return None
    if numeric and (len(counts) > _MOST_CODES or counts[:, 0].max() < benign * (1 - _TOLERANCE)):
        return None  # a code for the attack has one value for all that is benign
    return "its value alone tells the label, as an attack's name does"


def splits_the_classes(values: Floats, labels: Ints) -> bool:
    """Whether one threshold on this number parts the benign sessions from the attacks, all but a few."""
    known = np.nan_to_num(values, nan=np.finfo(np.float64).min)
    benign, attacks = (
        np.quantile(known[labels == label], [_TOLERANCE / 10, 1 - _TOLERANCE / 10], method="nearest")
        for label in (0, 1)
    )
    return bool(benign[1] < attacks[0] or attacks[1] < benign[0])
