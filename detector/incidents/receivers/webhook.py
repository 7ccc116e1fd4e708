"""Posting events over HTTP, and what a reply says about them."""

import re
import time
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from typing import ClassVar, NamedTuple
from urllib.parse import unquote

import httpx
import orjson

from detector.incidents.receivers.receiver import DeliveryError, Event, Receiver, ReceiverSettings, Refusals
from detector.incidents.settings import reveal
from producers.errors import InputError

MAY_PASS = frozenset({408, 425, 429, *range(500, 600)})
WRONG_SET_UP = frozenset({*range(300, 400), 401, 403, 404, 405, 407, 410, 415})
"""Statuses that any event would get. With the rest of the 400s, a receiver refuses an event for what it is."""

_LONGEST_REPLY = 2**20
_LONGEST_QUOTE = 300
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [!-~]([ -~]*[!-~])?", re.ASCII)


class Reply(NamedTuple):
    status: int
    text: str
    retry_after: float = 0


class Webhook(Receiver):
    """A POST for each event. A redirect is not followed. Subclasses change the body, and how a reply is read."""

    schemes = "https", "http"
    options: ClassVar[tuple[str, ...]] = "token", "headers", "proxy"
    content_type = "application/json"
    token_scheme = "Bearer"

    def __init__(self, name: str, settings: ReceiverSettings, console_url: Callable[[], str | None]) -> None:
        super().__init__(name, settings, console_url)
        url, proxy = self._url, settings.proxy and reveal(settings.proxy)
        headers = {key: reveal(value) for key, value in settings.headers.items()}
        if settings.token:
            headers["Authorization"] = f"{self.token_scheme} {reveal(settings.token)}"
        elif url.username:
            credentials = unquote(f"{url.username}:{url.password or ''}")
            headers["Authorization"] = f"Basic {b64encode(credentials.encode()).decode()}"
        if not all(_HEADER.fullmatch(f"{key}: {value}") for key, value in headers.items()):
            raise InputError("a header or token must be one line of printable ASCII")
        self._headers = httpx.Headers({"Content-Type": self.content_type, "User-Agent": "detector"})
        self._headers.update(headers)
        self._endpoint = url._replace(netloc=url.netloc.rpartition("@")[2], path=self._path(url.path)).geturl()
        private = " ".join([url.path, url.query, url.password or "", proxy or "", *headers.values()])
        self._secrets = sorted(set(re.findall(r"[^\s/?&=:@]{4,}", f"{private} {unquote(private)}")), key=len)
        try:  # a transport, since a client would write the address to the log
            limits = httpx.Limits(max_keepalive_connections=0)
            self._transport = httpx.HTTPTransport(self._tls(), limits=limits, proxy=proxy or None)
        except (ValueError, ImportError, httpx.InvalidURL):
            raise InputError("write its proxy as http://HOST:PORT") from None

    def send(self, events: Sequence[bytes], last_number: int) -> Refusals:
        documents = map(orjson.loads, events)
        replies = (self._post(self._body(event), {"Idempotency-Key": key_of(event)}) for event in documents)
        return {index: why for index, reply in enumerate(replies) if (why := self._refusal(reply))}

    def _path(self, given: str) -> str:
        return given

    def _body(self, event: Event) -> bytes:
        return orjson.dumps(event)

    def _is_wrong_set_up(self, reply: Reply) -> bool:
        return reply.status in WRONG_SET_UP

    def _refusal(self, reply: Reply) -> str | None:
        """Why the event was refused, or None if it was taken. Raises `DeliveryError` if it is not at fault."""
        if 200 <= reply.status < 300:
            return None
        why = f"answered {reply.status} {self._quote(reply.text)}".strip()
        if reply.status in MAY_PASS:
            raise DeliveryError(f"the {self.name} at {self._url.hostname} {why}", reply.retry_after)
        if self._is_wrong_set_up(reply):
            raise DeliveryError(f"the {self.name} at {self._url.hostname} {why}; check its address and credentials")
        return why

    def _post(self, body: bytes, headers: dict[str, str]) -> Reply:
        timeout, content = self.settings.timeout, bytearray()
        request = httpx.Request("POST", self._endpoint, headers=self._headers, content=body)
        request.headers.update(headers)
        request.extensions["timeout"] = httpx.Timeout(timeout).as_dict()
        try:
            response = self._transport.handle_request(request)
        except httpx.TransportError as error:
            raise DeliveryError(f"the {self.name} at {self._url.hostname} failed: {self._quote(str(error))}") from None
        deadline = time.monotonic() + timeout
        with closing(response), suppress(httpx.RequestError):  # the status stands, even if the rest never comes
            for piece in response.iter_raw():
                content += piece
                if len(content) > _LONGEST_REPLY or time.monotonic() > deadline:
                    break
        return Reply(response.status_code, content.decode(errors="replace"), _retry_after(response.headers))

    def _quote(self, text: str) -> str:
        """A receiver's words, fit for a log: a server may repeat the path or the token that it was sent."""
        for secret in reversed(self._secrets):
            text = text.replace(secret, "***")
        return re.sub(r"[^!-~]+", " ", text)[:_LONGEST_QUOTE].strip()


def key_of(event: Event) -> str:
    """Unique to the event, and the same each time that it is sent."""
    return "{id}-{sequence}".format(**event["event"])


def _retry_after(headers: httpx.Headers) -> float:
    """The header gives seconds or a date."""
    value = headers.get("Retry-After", "0")
    try:
        return float(value) if value.isdecimal() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0
