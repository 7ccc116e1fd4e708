"""What every request meets first: the guard, health, metrics and the console's files. None of it needs FastAPI."""

import asyncio
import html
from collections.abc import Callable
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path

import orjson
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from detector import metrics
from detector.console.asgi import Application, Message, Receive, Send
from detector.console.backend import Backend
from detector.console.guard import Guard
from detector.stream.loop import Status
from producers.core.places import identity

PAGES = ("/", "/hosts", "/incidents", "/review", "/labels", "/models", "/overview")

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_ON_EVERY_REPLY = [
    # With trusted types required and none allowed, the browser refuses to turn any string into markup.
    (
        b"content-security-policy",
        b"default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
        b"require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
_NEVER_KEPT, _ALWAYS_KEPT = b"no-store", b"private, max-age=31536000, immutable"


@dataclass(frozen=True)
class _Reply:
    body: bytes
    media_type: str = "text/plain; charset=utf-8"
    status: int = HTTPStatus.OK

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        headers = [(b"content-type", self.media_type.encode()), (b"content-length", b"%d" % len(self.body))]
        if self.status == HTTPStatus.UNAUTHORIZED:
            headers.append((b"www-authenticate", b'Basic realm="detector"'))
        await send({"type": "http.response.start", "status": int(self.status), "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


def _problem(status: HTTPStatus, why: str) -> _Reply:
    return _Reply(orjson.dumps({"detail": why}), "application/json", status)


def _read_static() -> tuple[dict[str, _Reply], _Reply]:
    """The files by path, and the page. The paths change with any content, so a browser may keep the files for good."""
    contents = {path: path.read_bytes() for path in sorted(_STATIC.iterdir()) if path.suffix in _TYPES}
    folder = f"/static/{identity(*contents.values())}/"
    files = {
        folder + path.name: _Reply(body.replace(b"/static/", folder.encode()), f"{_TYPES[path.suffix]}; charset=utf-8")
        for path, body in contents.items()
    }
    return files, files.pop(f"{folder}index.html")


class Front:
    """An ASGI application. There is no `backend` in a worker, nor in a hub that has no model yet."""

    def __init__(self, guard: Guard, status: Status, backend: Callable[[], Backend | None]) -> None:
        self._guard, self._status, self._backend = guard, status, backend
        self._api: Application | None = None
        self._files, self._page = _read_static()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = _ALWAYS_KEPT if scope["path"] in self._files and not refusal else _NEVER_KEPT
                message["headers"] = [*message["headers"], *_ON_EVERY_REPLY, (b"cache-control", caching)]
            await send(message)

        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        refusal = self._guard.refusal(scope["path"], headers)
        answer = _problem(*refusal) if refusal else await self._route(scope["path"])
        await answer(scope, receive, send_guarded)

    async def _route(self, path: str) -> Application:
        unready = self._status.unready
        if path == "/metrics":
            return _Reply(generate_latest(metrics.REGISTRY), CONTENT_TYPE_LATEST)
        if path == "/healthz":
            return _Reply(b"ok")
        if path == "/readyz":
            return _Reply(unready.encode(), status=HTTPStatus.SERVICE_UNAVAILABLE) if unready else _Reply(b"ready")
        if path in self._files:
            return self._files[path]
        backend = self._backend()
        why_not = "" if backend else unready or "this process is a worker; the console and API are the hub's"
        if path in PAGES:
            return replace(self._page, body=self._page.body.replace(b"{why}", html.escape(why_not).encode()))
        if not backend:
            return _problem(HTTPStatus.SERVICE_UNAVAILABLE, why_not)
        self._api = self._api or await asyncio.to_thread(backend.api)
        return self._api
