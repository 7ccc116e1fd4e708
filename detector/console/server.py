"""Serving HTTP from a thread beside the scoring loop. The socket is bound at once, and all else happens there."""

import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from ipaddress import ip_address
from pathlib import Path

from detector.console.asgi import Application
from detector.console.backend import Backend
from detector.console.guard import Guard, kept_token
from detector.hub.hub import Hub
from detector.stream.loop import Status
from producers.errors import DetectorError

_GRACE_SECONDS = 2


class Server:
    """Health and metrics from the start, and the console and API while it is `showing` a hub."""

    def __init__(self, listener: socket.socket, status: Status, token: str | None, hub_folder: Path | None) -> None:
        """Beyond loopback, a process that is or will be the hub keeps a token in `hub_folder` if it is given none."""
        host, port = listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        loopback = ip_address(host).is_loopback
        self._guard = Guard(loopback, token or (kept_token(hub_folder) if hub_folder and not loopback else None))
        self._status = status
        self._backend: Backend | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), name="http", daemon=True)
        self._thread.start()

    @contextmanager
    def showing(self, hub: Hub, verdict_folder: Path | None = None) -> Iterator[None]:
        with closing(Backend(hub, self._status, _create_api, verdict_folder)) as self._backend:
            try:
                yield
            finally:
                self._backend = None

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self, listener: socket.socket) -> None:
        import uvicorn

        from detector.console.front import Front

        should_close = self._closing.is_set

        class Uvicorn(uvicorn.Server):
            async def on_tick(self, counter: int) -> bool:
                return should_close() or await super().on_tick(counter)

        config = uvicorn.Config(
            Front(self._guard, self._status, lambda: self._backend),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        Uvicorn(config).run([listener])


def _create_api(backend: Backend) -> Application:
    from detector.console.app import create_app  # FastAPI is slow to import

    return create_app(backend)


def bind(host: str, port: int, may_move: bool = False) -> socket.socket:
    """With `may_move`, a port that is taken gives way to a free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if may_move:
            return bind(host, 0)
        raise DetectorError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or each body waits 40 ms behind its headers
    return listener
