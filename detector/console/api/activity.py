"""What a run's verdict files hold of one host. Over Kafka the hub never sees the verdicts, and has only summaries."""

from dataclasses import dataclass
from http import HTTPStatus

from fastapi import APIRouter, HTTPException

from detector.console.api.sessions import Outline, outline
from detector.console.backend import Backend
from detector.incidents.addresses import parse_address
from detector.outputs.host import Interval, Peer, host_activity
from producers.errors import InputError

_LISTED = 15


@dataclass(frozen=True)
class Activity:
    sessions: int
    step: int
    """The seconds that each interval of the timeline spans."""
    timeline: list[Interval]
    peer_count: int
    peers: list[Peer]
    """Those with the most malicious sessions first, and then the busiest."""
    latest: list[Outline]


def router(backend: Backend) -> APIRouter:
    api = APIRouter(tags=["hosts"])

    @api.get("/hosts/{address}/activity")
    def search_verdicts(address: str) -> Activity:
        """Its sessions in every verdict file that is kept, which may take seconds to read. 404 over Kafka."""
        if not backend.verdict_folder:
            raise HTTPException(HTTPStatus.NOT_FOUND, "this hub's verdicts are in Kafka, not in files")
        if not (parsed := parse_address(address)):
            raise InputError(f"{address:.60} is not an IP address")
        found = host_activity(backend.verdict_folder, str(parsed), limit=_LISTED)
        latest = [outline(verdict) for verdict in found.latest if "session" in verdict]
        return Activity(found.sessions, found.step, found.timeline, found.peer_count, found.peers, latest)

    return api
