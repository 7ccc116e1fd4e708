"""Who may ask: this machine's users or holders of the token, and never a foreign page through their browser."""

import base64
import logging
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from producers.core.durable import writing

log = logging.getLogger(__name__)

PROBES = ("/healthz", "/readyz", "/metrics")
MAX_BODY_BYTES = 4 << 20


class Refusal(NamedTuple):
    status: HTTPStatus
    why: str


@dataclass(frozen=True)
class Guard:
    loopback: bool
    """Whether the socket can be reached from this machine only."""
    token: str | None = field(repr=False)
    """Without one, any other socket serves nothing but the `PROBES`."""

    def refusal(self, path: str, headers: Mapping[str, str]) -> Refusal | None:
        """Header names are in lower case."""
        if _from_another_site(headers):
            return Refusal(HTTPStatus.FORBIDDEN, "a page of another site may not use this service")
        if not self._holds_token(headers.get("authorization", "")):
            if path not in PROBES and (self.token or not self.loopback):
                return Refusal(
                    HTTPStatus.UNAUTHORIZED,
                    "this needs the hub's token: in a browser as the password, with any user name; "
                    "for a command in DETECTOR_TOKEN or --token-file; otherwise as a bearer token",
                )
            # A foreign page can point its own name at this machine, and is then of the same origin.
            if self.loopback and not _names_loopback(headers.get("host", "localhost")):
                return Refusal(HTTPStatus.FORBIDDEN, "without a token, call this service localhost or 127.0.0.1")
        if "transfer-encoding" in headers:
            return Refusal(HTTPStatus.LENGTH_REQUIRED, "a request must give its Content-Length")
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a request holds up to {MAX_BODY_BYTES >> 20} MiB")
        return None

    def _holds_token(self, authorization: str) -> bool:
        scheme, _, credentials = authorization.partition(" ")
        try:
            given = base64.b64decode(credentials).partition(b":")[2] if scheme == "Basic" else credentials.encode()
        except ValueError:
            return False
        return bool(self.token and secrets.compare_digest(given, self.token.encode()))


def kept_token(folder: Path) -> str:
    """The token of a hub that was given none. It is made once, and only its owner can read it."""
    path = folder / "token"
    with writing(path), open(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.seek(0)
        if not (token := file.read().strip()):
            file.write(token := secrets.token_hex(24))
    log.info("other machines can reach this address, so the console and API ask for the token in %s", path)
    return token


def _from_another_site(headers: Mapping[str, str]) -> bool:
    """Following a link is allowed: it changes nothing, and the page that held the link cannot read the answer."""
    if "origin" in headers:
        return headers["origin"] not in (f"{scheme}://{headers.get('host')}" for scheme in ("http", "https"))
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document"


def _names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
