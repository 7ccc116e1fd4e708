"""The receivers of incident events: how far behind each is, and the events that they refused."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Body

from detector.console.api.incidents import incidents_of
from detector.console.api.review import Limit, Offset
from detector.console.backend import Backend
from detector.incidents.receivers.receiver import Receiver
from detector.incidents.refused import Refusal


@dataclass(frozen=True)
class ReceiverState:
    name: str
    kind: str
    least_severity: str
    backlog: int
    """Events in the outbox that it has yet to get or pass over."""
    refused: int
    fault: str | None
    """Why delivery fails, while it does."""


@dataclass(frozen=True)
class Receivers:
    receivers: list[ReceiverState]


@dataclass(frozen=True)
class RefusedPage:
    events: list[Refusal]
    total: int


def router(backend: Backend) -> APIRouter:
    api = APIRouter(tags=["receivers"])

    @api.get("/receivers")
    def list_receivers() -> Receivers:
        """Without their addresses, which may hold secrets."""
        states = []
        for delivery in incidents_of(backend).deliveries:
            if isinstance(receiver := delivery.destination, Receiver):
                given = receiver.name, receiver.settings.kind, receiver.settings.least_severity
                states.append(ReceiverState(*given, delivery.backlog, delivery.refused, delivery.fault))
        return Receivers(states)

    @api.get("/refused")
    def list_refused(offset: Offset = 0, limit: Limit = 50) -> RefusedPage:
        """Events that a receiver refused for what they are, latest first."""
        refused = incidents_of(backend).outbox.refused
        return RefusedPage(refused.page(offset, limit), refused.count())

    @api.post("/refused/resend")
    def resend(ids: Annotated[list[int] | None, Body(embed=True)] = None) -> dict[str, int]:
        """Send those events again, or all of them if no `ids` are given. One that is refused again comes back."""
        return {"resent": incidents_of(backend).outbox.refused.resend(ids)}

    @api.delete("/refused/{refusal_id}")
    def forget(refusal_id: int) -> dict[str, int]:
        """Give up on an event."""
        incidents_of(backend).outbox.refused.forget([refusal_id])
        return {"id": refusal_id}

    return api
