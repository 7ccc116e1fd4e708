"""The sessions that wait for a person's label."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Query

from detector.console.api.sessions import Explained, Outline, explained, outline
from detector.console.backend import Backend
from detector.learning.labels import UnknownSessionError

Offset = Annotated[int, Query(ge=0, lt=2**62)]
Limit = Annotated[int, Query(ge=1, le=500)]
Reason = Literal["ambiguous", "unfamiliar", "audit"]


@dataclass(frozen=True)
class Group:
    id: str
    size: int
    """How many of its look-alikes are open."""
    sessions: list[Outline]
    """The ambiguous first, then the newest: one in a listing, and otherwise up to 100."""


def router(backend: Backend) -> APIRouter:
    api, hub, queries = APIRouter(tags=["review"]), backend.hub, backend.queries

    @api.get("/reviews")
    def list_groups(reason: Reason | None = None, offset: Offset = 0, limit: Limit = 50) -> list[Group]:
        """Open requests in groups of look-alikes. Those with an ambiguous session come first, then the largest."""
        return [Group(name, size, [outline(first)]) for name, size, first in queries.groups(reason, offset, limit)]

    @api.get("/reviews/{group_id}")
    def read_group(group_id: str, reason: Reason | None = None) -> Group:
        """A group that has been labelled is empty."""
        size, requests = queries.look_alikes(reason, group_id)
        return Group(group_id, size, list(map(outline, requests)))

    @api.get("/sessions/{session_id:path}")
    def explain_session(session_id: str) -> Explained:
        """The members' votes on a session that is up for review or labelled, and the fields that drive its score."""
        if not (verdict := queries.verdict(session_id)):
            raise UnknownSessionError(f"the hub holds no session with the id {session_id:.80}")
        return explained(verdict, hub.serving)

    return api
