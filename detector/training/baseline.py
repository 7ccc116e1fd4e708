"""A site's first model, from its own unlabelled flows and simulated attacks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from detector.models.decision import Decision
from detector.models.model import Model
from detector.training.baseline_notes import FEWEST_SESSIONS, is_a_day
from detector.training.baseline_screen import STRAYS, VISITS, among, has_failed, is_stray, is_visit, screen
from detector.training.baseline_world import play_attacks
from detector.training.presets import DEFAULT, Recipe
from detector.training.train import train
from producers.arrays import Flags
from producers.core.batch import Batch
from producers.core.clock import usual_span
from producers.core.schema import BENIGN
from producers.core.schemas import FLOW
from producers.detections.ports import EVERYDAY
from producers.errors import InputError
from producers.inputs.sensors.health import require_sound_checksums
from producers.text.simd import padded

THRESHOLD = 0.27
"""Fixed, since held-out simulated attacks say nothing of how sure the model should be of real ones. It is just over a
quarter, so that one of the four members cannot alone make a session ambiguous.
"""

_FAILING, _SEVERAL = 0.6, 6
_MOST_OF_A_KIND = 30_000
_NAMED_SOURCES = 3


def train_baseline(
    sessions: Batch,
    seed: int = 0,
    recipe: Recipe = DEFAULT,
    advance: Callable[[], object] = lambda: None,
    fewest: int = FEWEST_SESSIONS,
) -> Model:
    """From flows, or a uniform sample of them. Their labels are ignored. `notes["baseline"]` says what was used."""
    if sessions.schema is not FLOW:
        raise InputError(f"a baseline is made of Zeek or Suricata logs, but these are {sessions.schema.name} sessions")
    if len(sessions) < fewest:
        raise InputError(f"a baseline needs at least {fewest} sessions, but this has {len(sessions)}")
    require_sound_checksums(sessions)
    set_aside = screen(sessions)
    kept = ~np.any(list(set_aside.values()), axis=0)
    examples = _examples(sessions, kept, set_aside, np.random.default_rng(seed))
    model = train(examples, replace(recipe, threshold=recipe.threshold or THRESHOLD), seed, advance)
    # The resolver, calibration and held-out figures were measured against simulated attacks, so none is kept.
    decision = Decision(model.base.threshold, recipe.ceiling)
    notes = {name: value for name, value in model.notes.items() if name != "held_out"}
    return Model(model.base, notes=notes | {"baseline": _notes(sessions, kept, set_aside)}, decision=decision)


def _examples(sessions: Batch, kept: Flags, set_aside: dict[str, Flags], random: np.random.Generator) -> Batch:
    """A flow does not tell a stranger's stray packet or brief visit from a probe. Those go in under both labels,
    leaning to attack, so that sessions like them are ambiguous and go to review.
    """
    world = play_attacks(sessions, kept, random)

    def some(of_site: Flags, of_world: Flags) -> Batch:
        rows = (np.sort(random.permutation(np.flatnonzero(each))[:_MOST_OF_A_KIND]) for each in (of_site, of_world))
        return Batch.concat([sessions.take(next(rows)), world.take(next(rows))])

    families = world.families
    unasked = some(
        set_aside[STRAYS] | set_aside[VISITS],
        ((families == "stray") & is_stray(world)) | ((families == "visit") & is_visit(world)),
    )
    benign = Batch.concat([some(kept, _evidently_benign(world)), unasked.take(slice(None, None, 2))])
    attacks = Batch.concat([world.take(_evident_attacks(world)), unasked])
    return Batch.concat([_labelled(benign, b"benign"), _labelled(attacks, b"attack")])


def _evident_attacks(world: Batch) -> Flags:
    """An attack's first sessions can look like any others, and to call them attacks would teach false alarms."""
    families, failing = world.families, world.number("source_failure_rate") >= _FAILING
    evident: Flags = (
        (np.isin(families, ("probe", "scan")) & ((failing & ~_is_slip(world)) | _is_sweeping(world)))
        | ((families == "flood") & ((failing & ~among(world, "outcome", "partial")) | (world.number("count") >= 40)))
        | ((families == "brute-force") & (world.number("repeats") >= 8))
    )
    return evident


def _evidently_benign(world: Batch) -> Flags:
    """Not the failed connections of a host while a simulated attack makes it fail at everything."""
    failing = has_failed(world) & among(world, "protocol", "tcp") & (world.number("source_failure_rate") >= _FAILING)
    benign: Flags = (world.families == BENIGN) & (~failing | _is_slip(world)) & ~_is_sweeping(world)
    return benign


def _is_sweeping(sessions: Batch) -> Flags:
    """Whether a session's own windows show several failures at once, on ports where no outage explains them."""
    failures = np.maximum(sessions.number("source_failed_hosts"), sessions.number("source_failed_services"))
    enough = np.where(among(sessions, "protocol", "icmp"), 20, _SEVERAL)  # a monitor pings many hosts at once
    everyday = EVERYDAY[sessions.number("destination_port").astype(int)]
    sweeping: Flags = has_failed(sessions) & (failures >= enough) & ~everyday
    return sweeping


def _is_slip(sessions: Batch) -> Flags:
    """One of a source's very few recent sessions, when it is known to be well or its target is not known at all."""
    excused = (sessions.number("source_successes") >= _SEVERAL) | (sessions.number("destination_activity") == 0)
    slip: Flags = excused & (sessions.number("source_count") <= 4)
    return slip


def _labelled(batch: Batch, label: bytes) -> Batch:
    spans = batch.spans.copy()
    spans[:, FLOW.index["label"]] = len(batch.text), len(batch.text) + len(label)
    return replace(batch, text=padded(batch.text, label), spans=spans)


def _notes(sessions: Batch, kept: Flags, set_aside: dict[str, Flags]) -> dict[str, Any]:
    def busiest_sources(flags: Flags) -> list[str]:
        sources, index = sessions.take(flags).distinct("source_ip")
        return [sources[each] for each in np.argsort(-np.bincount(index), kind="stable")[:_NAMED_SOURCES]]

    first, last = usual_span(sessions.times)
    return {
        "sessions": len(sessions),
        "first": first,
        "last": last,
        "provisional": not is_a_day(last - first),
        "kept": int(kept.sum()),
        "set_aside": [
            {"reason": reason, "sessions": int(flags.sum()), "sources": busiest_sources(flags)}
            for reason, flags in set_aside.items()
            if flags.any()
        ],
    }
