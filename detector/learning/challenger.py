"""Fitting a resolver, with a score for each of its sessions from the trees that did not see it."""

from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from detector.features.scaling import Scaler
from detector.models.resolver import Opinions, Resolver, corrected, correction_targets, resolver_inputs
from detector.models.trees import Trees
from producers.arrays import Floats, Ints

FOLDS = 8
MOST_ROUNDS = 12
"""A round fits one tree for each fold."""
ENOUGH_LEAVES = 4500
"""Scoring costs by the leaf, so few labels buy many small trees, and many labels fewer large ones."""
TRUST = 0.5
"""The share of the ensemble's score that a stacked resolver keeps, so that a few labels need only correct it."""

_FEATURES_TRIED = 0.15
_LEAST_GAIN = 0.01  # in squared error; a smaller split would only copy the ensemble's score


class ForestData(NamedTuple):
    """What a forest is fitted on."""

    opinions: Opinions
    labels: Ints
    chances: Floats | None = None
    """Each session's chance of being shown to a tree. Mere weights would not do: a full-grown tree gives every
    session a leaf, however light it is."""
    weights: Floats | None = None


def fit_challenger(data: ForestData, scaler: Scaler, stacked: bool, seed: int) -> tuple[Resolver, Floats]:
    """Fit a forest in which each tree leaves one fold out, so the trees that serve are the trees that were tested."""
    opinions, labels, chances, weights = data
    trust = TRUST if stacked else 0.0
    inputs = np.asfortranarray(resolver_inputs(opinions, scaler, stacked).T)
    targets = correction_targets(labels, opinions.score, trust)
    random, splits = np.random.default_rng(seed), np.random.RandomState(seed)
    shape = {"max_leaf_nodes": 128, "max_features": _FEATURES_TRIED, "min_impurity_decrease": _LEAST_GAIN / len(labels)}
    trees, held_out = [], np.zeros(len(labels), np.float32)
    for _ in range(MOST_ROUNDS):
        fold_of = np.lexsort((random.random(len(labels)), labels)).argsort() % FOLDS
        for out in fold_of == np.arange(FOLDS)[:, None]:
            tree = DecisionTreeRegressor(**shape, random_state=splits)
            seen = ~out if chances is None else ~out & (random.random(len(labels)) < chances)
            with config_context(skip_parameter_validation=True):  # for so small a tree, it would take most of the time
                trees.append(tree.fit(inputs, targets, seen * (1.0 if weights is None else weights), check_input=False))
            held_out[out] += tree.predict(inputs[out], check_input=False)
        if sum(tree.tree_.n_leaves for tree in trees) >= ENOUGH_LEAVES:
            break
    answers = held_out / np.float32(len(trees) / FOLDS)
    return Resolver(scaler, Trees.from_forest(trees), stacked, trust=trust), corrected(answers, opinions.score, trust)
