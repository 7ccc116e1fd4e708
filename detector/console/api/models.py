"""The generations, and choosing which serves."""

from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated

import numpy as np
from fastapi import APIRouter, HTTPException, Query

from detector.console.api.review import Offset
from detector.console.backend import Backend
from detector.learning.generations import Generation, Generations
from detector.learning.reliability import calibration_error, reliability, trades
from producers.errors import InputError

FEWEST_AUDITS = 30


@dataclass(frozen=True)
class Calibration:
    threshold: float
    """The band that serves runs from here to 1 minus this."""
    ceiling: float | None
    """The ambiguous share that the band is narrowed to hold. Null if the band is fixed."""
    audits: int
    fewest_audits: int
    """With fewer `audits` than this, the rest is empty."""
    error: float | None = None
    """The mean gap between score and share of attacks."""
    bins: tuple[dict[str, float], ...] = ()
    """For each tenth of the range of scores: the mean `score`, the share of `attacks`, and the `sessions`."""
    trades: tuple[dict[str, float], ...] = ()
    """For each `threshold`, narrowest band first: the `ambiguous_share`, and the `confident_error` that is left."""


def router(backend: Backend) -> APIRouter:
    api, hub = APIRouter(prefix="/models", tags=["models"]), backend.hub

    def choose(change: Callable[[Generations], None]) -> dict[str, str]:
        with hub.learner() as learner:
            if not learner.policy.enabled:
                raise InputError("with --no-learn the model serves as it was trained, so there is nothing to choose")
            change(learner.generations)
            return {"serving": learner.serving.name}

    @api.get("")
    def list_generations(
        limit: Annotated[int, Query(ge=1, lt=2**62)] = 50, offset: Offset = 0, servable: bool = False
    ) -> list[Generation]:
        """Every retrain with its evidence, newest first; or only those that can be made to serve."""
        return backend.queries.generations(hub.serving, offset + limit, servable=servable)[offset:]

    @api.get("/calibration")
    def read_calibration() -> Calibration:
        """The band that serves, and how far scores can be believed, by the labels of the random audit alone."""
        model = hub.serving
        scores, labels = map(np.array, backend.queries.audited_scores(model.base.id))
        known = model.decision.threshold, model.decision.ambiguous_share, len(labels), FEWEST_AUDITS
        if len(labels) < FEWEST_AUDITS:
            return Calibration(*known)
        bins = reliability(scores, labels)
        points = tuple(each._asdict() for each in trades(scores, labels))
        return Calibration(*known, calibration_error(bins), tuple(each._asdict() for each in bins), points)

    @api.post("/{number}/pin")
    def pin(number: int) -> dict[str, str]:
        """Serve this generation, whatever later retrains find."""
        return choose(lambda generations: generations.pin(number))

    @api.post("/unpin")
    def unpin() -> dict[str, str]:
        """Let the next promotion serve."""
        return choose(Generations.unpin)

    @api.post("/rollback")
    def roll_back(serving: str | None = None) -> dict[str, str]:
        """Pin the last generation before the serving one. Name the model that is `serving`, and a repeat is refused."""
        with hub.learner() as learner:
            if serving not in (None, name := learner.serving.name):
                raise HTTPException(HTTPStatus.CONFLICT, f"model {name} serves by now, so nothing was rolled back")
            return choose(Generations.roll_back)

    return api
