"""The resolver that a model starts with, fitted on the sessions that were ambiguous out of fold."""

import numpy as np
from sklearn.model_selection import StratifiedKFold

from detector.learning.challenger import ForestData, fit_challenger
from detector.models.decision import Decision, is_attack
from detector.models.member import Fit
from detector.models.model import Base
from detector.models.resolver import Opinions, Resolver, resolver_inputs
from detector.training.folds import FEWEST_OF_A_CLASS, FOLDS, TrainingSet, at_most
from producers.arrays import Floats, Ints

_MOST_SESSIONS = 50_000


def first_resolver(
    base: Base, fit: Fit | None, data: TrainingSet, opinions: Opinions, seed: int
) -> tuple[Resolver | None, Floats]:
    """The resolver, if it helps on sessions that it was not fitted on, and the held-out final scores.

    A repeated session is left out, since its twin in another of the resolver's folds would give its label away.
    """
    labels = data.labels
    unsure = np.flatnonzero(Decision(base.threshold).is_ambiguous(opinions.score) & ~data.repeated)
    if np.bincount(labels[unsure], minlength=2).min() < FEWEST_OF_A_CLASS:
        return None, opinions.score
    fitted = unsure[at_most(_MOST_SESSIONS, labels[unsure], np.random.default_rng(seed))]
    final, others = opinions.score.copy(), np.setdiff1d(unsure, fitted)
    resolver, final[fitted] = _cross_fitted(base, fit, opinions.take(fitted), labels[fitted], seed)
    final[others] = resolver.probability(opinions.take(others))
    helps = np.sum(is_attack(final) != labels) < np.sum(is_attack(opinions.score) != labels)
    return (resolver, final) if helps else (None, opinions.score)


def _cross_fitted(base: Base, fit: Fit | None, opinions: Opinions, labels: Ints, seed: int) -> tuple[Resolver, Floats]:
    if fit is None:
        return fit_challenger(ForestData(opinions, labels), base.scaler, base.stacked, seed)
    inputs, held_out = resolver_inputs(opinions, base.scaler, base.stacked), np.empty(len(labels), np.float32)
    for inside, out in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels):
        held_out[out] = fit(inputs.take(inside, axis=1), labels[inside], seed).probability(inputs.take(out, axis=1))
    return Resolver(base.scaler, fit(inputs, labels, seed), base.stacked), held_out
