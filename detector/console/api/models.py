"""The generations, and choosing which serves."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from detector.console.api.review import Offset
from detector.console.backend import Backend
from detector.learning.generations import Generation, Generations
from producers.errors import InputError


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
