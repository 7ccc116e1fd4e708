"""The features, sessions and members of Chou, Fan, Fan and Makki (2009), sections II and III."""

import numpy as np

from detector.features.encoder import Encoder
from detector.models.member import Fit
from detector.models.network import Network
from detector.training import members
from detector.training.backpropagation import backpropagate
from producers.arrays import Floats, Ints
from producers.core.batch import Batch
from producers.core.schema import Schema
from producers.core.schemas.kdd import BASIC, CONTENT, TRAFFIC
from producers.errors import InputError

GROUPS = {"basic": BASIC, "content": CONTENT, "traffic": TRAFFIC}
TRAINING_SESSIONS = 999


def network(features: Floats, labels: Ints, seed: int) -> Network:
    return backpropagate(features, labels, seed, units=round(2 * len(features) ** 0.5), activation="logistic")


MEMBERS: dict[str, Fit] = {
    "fuzzy-knn": members.fuzzy_knn,
    "perceptron": network,
    "gaussian-bayes": members.gaussian_bayes,
}


def require_content(schema: Schema) -> None:
    if missing := [name for name in CONTENT if name not in schema.index]:
        raise InputError(
            f"the chou preset needs KDD's content features ({', '.join(missing[:3])} and so on), "
            f"which {schema.name} sessions lack; use the default preset"
        )


def encoder(sessions: Batch) -> Encoder:
    require_content(sessions.schema)
    return Encoder.fit(sessions, logarithmic=False)


def even_families(sessions: Batch, random: np.random.Generator, size: int = TRAINING_SESSIONS) -> Ints:
    """`size` benign sessions and as many of each attack family. A family with fewer is repeated."""
    families = [np.flatnonzero(sessions.families == family) for family in sorted(set(sessions.families) - {""})]
    return np.concatenate([np.resize(random.permutation(rows), size) for rows in families])
