"""Choosing which sessions to ask labels for.

Most of the budget goes to ambiguous and unfamiliar sessions, less for each look-alike that came before. The rest
is a random audit, without which confident mistakes would never be found. Every session has a known chance of being
asked for, so the gate can weigh the labels back into a picture of all traffic.
"""

from typing import NamedTuple

import numpy as np

from detector.models.model import AMBIGUOUS, Base, Model, Scores
from producers.arrays import Flags, Floats, Hashes, Ints
from producers.jit import kernel

REASONS = ("audit", "ambiguous", "unfamiliar")
AUDIT_SHARE = 0.4
ENOUGH_AUDITS = 0.01
"""A share of traffic. Past it, a larger budget is better spent on doubt."""

_UNFAMILIAR_INTEREST = 0.3  # against 1 for a score of one half
_TYPICAL_CREDIT = 4.0
_MOST_CREDIT = 24.0
_MEMORY = 2000.0
_LOOK_ALIKE_SLOTS = 1 << 14
_SALT = 0x5A3F  # data that was shuffled or sampled with the same small seed must not line up with our lots


class Requests(NamedTuple):
    rows: Ints
    probabilities: Floats
    reasons: Ints
    """Indices into `REASONS`."""
    signatures: Hashes
    """Equal for sessions that look alike."""


class Sampler:
    """Never asks for more than it has earned. The choice does not depend on how sessions are batched."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, _SALT])
        self._look_alikes = np.zeros(_LOOK_ALIKE_SLOTS, np.float32)
        self._tally = np.zeros(4)

    def choose(self, model: Model, scores: Scores, budget: float) -> Requests:
        """`budget` is the labels earned by each of these sessions."""
        base, features = model.base, scores.ensemble.features
        unfamiliar = _unfamiliar(features, base.ceiling, len(base.encoder.numbers), len(base.encoder.categories))
        interest = np.maximum(_doubt(model, scores), np.float32(_UNFAMILIAR_INTEREST) * unfamiliar)
        signatures = look_alike_signatures(base, features)
        lots = self._random.random(len(interest))
        rows, probabilities, audited = _choose(interest, signatures, lots, budget, self._look_alikes, self._tally)
        return Requests(rows, probabilities, np.where(audited, 0, 1 + unfamiliar[rows]), signatures[rows])


def _doubt(model: Model, scores: Scores) -> Floats:
    """A learned resolver is heard on confident sessions too: that is how one audited mistake leads to its like."""
    score, verdicts = scores.final.astype(np.float32), scores.verdicts
    if model.resolver and model.generation and model.base.widens and not scores.resolved.all():
        score[~scores.resolved] = model.resolver.probability(scores.ensemble.take(~scores.resolved))
        verdicts = model.decision.verdicts(score)
    doubt: Floats = np.square(np.square(4 * score * (1 - score))) * (verdicts == AMBIGUOUS)
    return doubt


def look_alike_signatures(base: Base, features: Floats) -> Hashes:
    """Equal for sessions with the same categories whose numbers fall in the same half deviations."""
    steps = np.float32(2) / base.scaler.spread
    steps[len(base.encoder.numbers) :] = 1
    return _signatures(features, steps)


@kernel
def _signatures(features: Floats, steps: Floats) -> Hashes:
    digests = np.zeros(features.shape[1], np.uint32)
    for feature in range(len(features)):
        values, step_size = features[feature], steps[feature]
        for session in range(len(values)):
            bucket = np.uint32(np.int32(min(values[session] * step_size, np.float32(1e9))))
            digests[session] = np.uint32(digests[session] + bucket) * np.uint32(0x9E3779B1)
    return digests.astype(np.uint64)


@kernel
def _unfamiliar(features: Floats, ceiling: Floats, numbers: int, categories: int) -> Flags:
    """A number above any in training, or a word that was not in it."""
    beyond = np.zeros(features.shape[1], np.bool_)
    known_words = np.zeros(features.shape[1], np.float32)
    for feature in range(len(features)):
        values, highest = features[feature], ceiling[feature]
        for session in range(len(values)):
            if feature < numbers:
                beyond[session] |= values[session] > highest
            else:
                known_words[session] += values[session]
    for session in range(len(beyond)):
        beyond[session] |= known_words[session] < categories
    return beyond


@kernel
def _choose(
    interest: Floats, signatures: Hashes, lots: Floats, budget: float, look_alikes: Floats, tally: Floats
) -> tuple[Ints, Floats, Flags]:
    rows, probabilities = np.empty(len(lots), np.int64), np.empty(len(lots))
    audited, chosen = np.empty(len(lots), np.bool_), 0
    credit, recent_interest, recent_sessions, asked = tally[0], tally[1], tally[2], tally[3]
    audit_share = min(AUDIT_SHARE, ENOUGH_AUDITS / budget)
    for row in range(len(lots)):
        slot = (signatures[row] >> np.uint64(18)) % np.uint64(_LOOK_ALIKE_SLOTS)
        wanted = interest[row] / (1.0 + look_alikes[slot]) if interest[row] else 0.0
        recent_interest = recent_interest * (1 - 1 / _MEMORY) + wanted
        recent_sessions = recent_sessions * (1 - 1 / _MEMORY) + 1
        credit = min(credit + budget, max(credit, _MOST_CREDIT))
        # Spending follows the credit, and what the interesting sessions leave over goes to the audit.
        rate, left_over = budget * credit / _TYPICAL_CREDIT, max(0.0, credit - _MOST_CREDIT / 2)
        audit = min(1.0, rate * audit_share + budget * left_over / _TYPICAL_CREDIT)
        probability = audit
        if wanted:
            probability = min(1.0, audit + rate * (1 - audit_share) * wanted * recent_sessions / recent_interest)
        if credit >= 1 and lots[row] < probability:
            rows[chosen], probabilities[chosen], audited[chosen] = row, probability, lots[row] < audit
            credit, asked, chosen = credit - 1, asked + 1, chosen + 1
            look_alikes[slot] += 1
            if asked % _MEMORY == 0:
                for each in range(len(look_alikes)):
                    look_alikes[each] /= 2
    tally[0], tally[1], tally[2], tally[3] = credit, recent_interest, recent_sessions, asked
    return rows[:chosen], probabilities[:chosen], audited[:chosen]
