"""The features, sessions and members of Song, Fan, Chang and Park (2020), sections III and IV-B."""

from dataclasses import replace
from functools import partial

import numpy as np

from detector.features.encoder import DayPeriod, Encoder
from detector.models.member import Fit
from detector.training import members
from detector.training.backpropagation import backpropagate
from producers.arrays import Ints
from producers.core.batch import Batch
from producers.core.schema import UNKNOWN_ATTACK
from producers.core.schemas import KYOTO

_MOST_OF_A_CLASS = 200_000

# The paper gives no sizes. These bring each member's cross-validated AUC near that of its Table IV.
MEMBERS: dict[str, Fit] = {
    "decision-tree": partial(members.decision_tree, leaves=48, leaf_size=1),
    "random-forest": partial(members.random_forest, trees=50, leaves=2048, leaf_size=1, tried="sqrt"),
    "gradient-boosting": partial(members.gradient_boosting, trees=100, leaves=8, rate=0.1),
    "perceptron": partial(backpropagate, units=3),
}


def encoder(sessions: Batch) -> Encoder:
    """Plain numbers, and no field that a session may lack, such as a port. Kyoto's time becomes a period."""
    fields = [field.name for field in sessions.schema.fields if field.feature and (field.required or field.lenient)]
    plain = Encoder.fit(sessions, fields, logarithmic=False)
    return replace(plain, categories=(*plain.categories, DayPeriod())) if sessions.schema is KYOTO else plain


def balanced(sessions: Batch, random: np.random.Generator) -> Ints:
    """As many known attacks as benign sessions, and no unknown attack."""
    known = sessions.families != UNKNOWN_ATTACK
    classes = [np.flatnonzero(known & (sessions.labels == label)) for label in (0, 1)]
    size = min(*map(len, classes), _MOST_OF_A_CLASS)
    return np.concatenate([random.choice(rows, size, replace=False) for rows in classes])
