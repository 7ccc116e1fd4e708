"""The labels that people give, and those that they gave earlier."""

import time
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, HTTPException

from detector.console.api.review import Limit, Offset
from detector.console.api.sessions import Outline, outline
from detector.console.backend import Backend
from detector.learning.labels import CLASSES

MAX_LABELS = 1000


@dataclass(frozen=True)
class Given:
    session: Outline
    label: str
    labelled_at: float


@dataclass(frozen=True)
class GivenLabels:
    labels: list[Given]
    total: int


def router(backend: Backend) -> APIRouter:
    api, hub, queries = APIRouter(tags=["review"]), backend.hub, backend.queries

    @api.get("/labels")
    def list_labels(
        label: Literal["benign", "malicious"] | None = None, offset: Offset = 0, limit: Limit = 50
    ) -> GivenLabels:
        """The labels that people have given, the latest first."""
        total, listed = queries.given_labels(CLASSES.index(label) if label else None, offset, limit)
        return GivenLabels([Given(outline(verdict), CLASSES[index], at) for index, at, verdict in listed], total)

    @api.post("/labels")
    def add_labels(
        labels: Annotated[
            list[dict[str, Any]], Body(max_length=MAX_LABELS, examples=[[{"id": "5e1f0c-1207", "label": "benign"}]])
        ],
    ) -> dict[str, int]:
        """Store all of these or none. A label is benign, malicious, or null to take one back.

        A session that is not up for review needs its whole verdict, with `label` added. Add `was`, the label that you
        believe it has or null, and the request is refused with 409 if someone has changed that. Without `was`, the
        answer counts the labels that were `replaced` by the opposite one, if any were.
        """
        ids = [str(each.get("id")) for each in labels]
        with hub.learner():  # no other label is stored between the look and the change
            held = {name: CLASSES[index] for name, index in queries.labels_of(ids).items()}
            before = list(map(held.get, ids))
            if changed := [was for each, was in zip(labels, before, strict=True) if each.pop("was", was) != was]:
                raise HTTPException(HTTPStatus.CONFLICT, _describe_conflict(changed, len(labels)))
            hub.label(labels, time.time())
        replaced = sum({was, each["label"]} == set(CLASSES) for each, was in zip(labels, before, strict=True))
        return {"stored": len(labels)} | ({"replaced": replaced} if replaced else {})

    return api


def _describe_conflict(labels_now: list[str | None], sent: int) -> str:
    """Word the refusal of labels that someone else got to first.

    >>> _describe_conflict(["benign", "benign"], 30)
    'someone else has already labelled 2 of these sessions benign, so nothing was changed'
    """
    which = "this session" if sent == 1 else f"{len(labels_now)} of these sessions"
    names = " or ".join(sorted(set(filter(None, labels_now))))
    done = f"labelled {which} {names}" if names else f"taken back the label of {which}"
    return f"someone else has already {done}, so nothing was changed"
