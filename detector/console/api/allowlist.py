"""The allowlist: traffic that raises no alert."""

import time
from dataclasses import asdict, dataclass
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException

from detector.console.api.incidents import Headline, headline, incidents_of, store_of
from detector.console.backend import Backend
from detector.incidents.allowlist import EntryExistsError
from detector.incidents.entry import Entry

_PREVIEWED = 20
_EXAMPLE = {"network": "192.0.2.7", "behaviour": "scan", "note": "our vulnerability scanner"}

GivenEntry = Annotated[dict[str, Any], Body(examples=[_EXAMPLE])]


@dataclass(frozen=True)
class Listed(Entry):
    entry_id: str = ""
    from_file: bool = False
    in_force: bool = True


@dataclass(frozen=True)
class Allowed:
    entries: list[Listed]
    fault: str | None
    """Why the allowlist's file cannot be read, while it cannot."""


@dataclass(frozen=True)
class Preview:
    incidents: list[Headline]
    """The worst of the stored incidents that the entry would cover."""
    total: int
    existing: Listed | None
    """The entry that the allowlist already has for the same traffic."""


def router(backend: Backend) -> APIRouter:
    api = APIRouter(tags=["incidents"])

    @api.get("/allowlist")
    def read_allowlist() -> Allowed:
        """The entries of the file, then those added here."""
        held, now = incidents_of(backend).allowlist, time.time()
        entries = [
            Listed(**asdict(entry), entry_id=entry.id, from_file=from_file, in_force=not entry.expired(now))
            for from_file, group in ((True, held.from_file), (False, held.added))
            for entry in group
        ]
        return Allowed(entries, held.fault)

    @api.post("/allowlist/preview")
    def preview(entry: GivenEntry) -> Preview:
        """What adding this entry would silence. It saves nothing."""
        page = store_of(backend).covered_by(parsed := Entry.parse(entry), _PREVIEWED)
        existing = {each.entry_id: each for each in read_allowlist().entries}.get(parsed.id)
        return Preview(list(map(headline, page.incidents)), page.total, existing)

    @api.post("/allowlist")
    def allow(entry: GivenEntry, replace: bool = False) -> dict[str, str]:
        """Silence each incident, stored or to come, all of which matches every part that the entry gives.

        The parts are `network`, `target`, `port`, `behaviour`, `sensor` and `name`, and it may have `expires` and a
        `note`. The reply is 409 if an added entry for the same traffic differs from it, unless `replace` is set.
        """
        incidents = incidents_of(backend)
        try:
            with incidents.database.transaction():
                incidents.allowlist.add(parsed := Entry.parse(entry), replace)
        except EntryExistsError as error:
            raise HTTPException(HTTPStatus.CONFLICT, f"{error}; add ?replace=true to replace it") from None
        incidents.apply_allowlist(time.time())
        return {"entry_id": parsed.id}

    @api.delete("/allowlist/{entry_id}")
    def disallow(entry_id: str) -> dict[str, str]:
        """The incidents that it silenced come back. An entry of the file is removed there."""
        incidents = incidents_of(backend)
        incidents.allowlist.remove(entry_id)
        incidents.apply_allowlist(time.time())
        return {"entry_id": entry_id}

    return api
