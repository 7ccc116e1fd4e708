"""From labelled sessions to a model."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from detector.learning.band import margin_counts, threshold_for
from detector.learning.calibration import fit_sharpness
from detector.learning.gate import Rates
from detector.models.decision import Decision, is_attack
from detector.models.ensemble import Ensemble
from detector.models.model import Base, Model
from detector.models.novelty import Familiar
from detector.models.resolver import Anchors, Opinions
from detector.training.first_resolver import first_resolver
from detector.training.folds import FOLDS, TrainingSet
from detector.training.presets import DEFAULT, Recipe
from detector.training.threshold import choose_threshold
from producers.arrays import Floats, Ints
from producers.core.batch import Batch
from producers.core.schemas.flow import FLOW
from producers.core.schemas.table import TableSchema

STEPS = FOLDS + 2

_ANCHORS_PER_CLASS = 250


def train(
    sessions: Batch, recipe: Recipe = DEFAULT, seed: int = 0, advance: Callable[[], object] = lambda: None
) -> Model:
    """Fit the members on the labelled sessions, and the fusion rule, threshold and resolver on out-of-fold votes.

    `advance` is called after each of `STEPS` steps.
    """
    random = np.random.default_rng(seed)
    schema, data = sessions.schema, TrainingSet.of(sessions, recipe, random)
    del sessions  # their text outweighs their features, and is freed unless the caller holds it
    votes, _ = data.held_out_votes(recipe, seed, advance=advance)
    fusion = recipe.fit_fusion(votes, data.labels)
    opinions, real = Opinions(data.features, votes, fusion.fuse(votes)), slice(data.distinct)
    score, labels = opinions.score[real], data.labels[real]

    threshold = recipe.threshold or choose_threshold(score, labels)
    ensemble = Ensemble(recipe.names, data.fit_members(recipe, seed), fusion)
    base = Base(
        schema.name,
        data.encoder,
        data.scaler,
        ensemble,
        threshold,
        data.features.max(axis=1),
        _anchors(opinions, data.labels, random),
        recipe.stacked,
        recipe.widens,
        table=msgspec.structs.asdict(schema.table) if isinstance(schema, TableSchema) else None,
    )
    advance()
    resolver, final = first_resolver(base, recipe.resolver, data, opinions, seed)
    advance()
    benign, attacks = np.bincount(labels).tolist()
    notes = {"preset": recipe.name, "seed": seed, "benign": benign, "attacks": attacks}
    decision = _decision(base, recipe, data.features[:, real], final[real], labels)
    held_out = _summary(base, decision, score, final[real], labels)
    return Model(base, resolver, notes=notes | {"held_out": held_out}, decision=decision)


def _decision(base: Base, recipe: Recipe, features: Floats, held_out: Floats, labels: Ints) -> Decision:
    """Flows are not doubted for their novelty, since a larger transfer than any before is an everyday thing."""
    decision = Decision(base.threshold, recipe.ceiling)
    if recipe.widens:
        familiar = (
            None if base.schema is FLOW else Familiar.of(features[:, labels == 0], base.encoder, base.scaler.spread)
        )
        decision = replace(decision, sharpness=fit_sharpness(held_out, labels), familiar=familiar)
    if not recipe.ceiling:
        return decision
    margins = margin_counts(decision.calibrated(held_out))
    return replace(decision, threshold=threshold_for(margins, recipe.ceiling, base.threshold))


def _anchors(opinions: Opinions, labels: Ints, random: np.random.Generator) -> Anchors:
    chosen = np.concatenate(
        [random.permutation(np.flatnonzero(labels == each))[:_ANCHORS_PER_CLASS] for each in (0, 1)]
    )
    sample = opinions.take(chosen)
    return Anchors(sample.features, sample.votes, sample.score, labels[chosen])


def _summary(base: Base, decision: Decision, ensemble: Floats, final: Floats, labels: Ints) -> dict[str, float]:
    unsure, wrong = Decision(base.threshold).is_ambiguous(ensemble), is_attack(ensemble) != labels
    ambiguous, errors = decision.is_ambiguous(decision.calibrated(final)), is_attack(final) != labels
    rates = Rates.of(final, labels)
    return {
        "accuracy": rates.accuracy,
        "recall": rates.recall,
        "false_positive_rate": rates.false_positive_rate,
        "ensemble_accuracy": float(1 - wrong.mean()),
        "ensemble_ambiguous_share": float(unsure.mean()),
        "errors_in_ambiguous": float((unsure & wrong).sum() / max(1, wrong.sum())),
        "ambiguous_share": float(ambiguous.mean()),
        "ambiguous_error_share": float((ambiguous & errors).sum() / max(1, errors.sum())),
    }
