"""Choosing which sessions to ask labels for.

Most of the budget goes to ambiguous and unfamiliar sessions, less for each look-alike that came before. The rest
is a random audit, without which confident mistakes would never be found. Every session has a known chance of being
asked for, so the gate can weigh the labels back into a picture of all traffic.
"""

from typing import NamedTuple

import numpy as np

from detector.models.decision import Decision
from detector.models.model import ENSEMBLE, NOVELTY, Base, Model, Scores
from detector.models.resolver import ALL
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
_SALT = 0x5A3F  # data that was shuffled or sampled with the same small seed must not line up with our draws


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

    def choose(self, model: Model, scores: Scores, signatures: Hashes, budget: float) -> Requests:
        """`signatures` are from `look_alike_signatures`, and `budget` is the labels that each session earns."""
        base, features = model.base, scores.ensemble.features
        unfamiliar = scores.stages == NOVELTY if model.decision.familiar else base.familiar.excludes(features)
        interest = np.maximum(_doubt(model, scores), np.float32(_UNFAMILIAR_INTEREST) * unfamiliar)
        draws = self._random.random(len(interest))
        rows, probabilities, audited = _choose(
            interest,
            signatures,
            draws,
            budget,
            min(AUDIT_SHARE, ENOUGH_AUDITS / (budget or 1)),
            self._look_alikes,
            self._tally,
        )
        return Requests(rows, probabilities, np.where(audited, 0, 1 + unfamiliar[rows]), signatures[rows])


def _doubt(model: Model, scores: Scores) -> Floats:
    """A learned resolver is heard on confident sessions too: that is how one audited mistake leads to its like."""
    score, unheard = scores.final.astype(np.float32), scores.stages == ENSEMBLE
    if model.resolver and model.generation and model.base.widens and model.resolver.scope != ALL and unheard.any():
        opinions = scores.ensemble.take(unheard)
        score[unheard] = model.base.keeping_alarms(model.resolver.probability(opinions), opinions.score)
    in_doubt = Decision(model.base.threshold).is_ambiguous(score) & (scores.stages != NOVELTY)
    doubt: Floats = np.square(np.square(4 * score * (1 - score))) * in_doubt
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
def _choose(
    interest: Floats,
    signatures: Hashes,
    draws: Floats,
    budget: float,
    audit_share: float,
    look_alikes: Floats,
    tally: Floats,
) -> tuple[Ints, Floats, Flags]:
    rows, probabilities = np.empty(len(draws), np.int64), np.empty(len(draws))
    audited, chosen = np.empty(len(draws), np.bool_), 0
    credit, recent_interest, recent_sessions, asked = tally[0], tally[1], tally[2], tally[3]
    for row in range(len(draws)):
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
        if credit >= 1 and draws[row] < probability:
            rows[chosen], probabilities[chosen], audited[chosen] = row, probability, draws[row] < audit
            credit, asked, chosen = credit - 1, asked + 1, chosen + 1
            look_alikes[slot] += 1
            if asked % _MEMORY == 0:
                for each in range(len(look_alikes)):
                    look_alikes[each] /= 2
    tally[0], tally[1], tally[2], tally[3] = credit, recent_interest, recent_sessions, asked
    return rows[:chosen], probabilities[:chosen], audited[:chosen]
