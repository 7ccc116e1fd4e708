"""What a file run and a Kafka run share: things to close, threads to watch, and the HTTP server."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any

from detector.app.settings import DEFAULT_ADDRESS, RunSettings
from detector.console.server import Server, bind
from detector.hub.hub import Hub
from detector.stream.loop import Status

log = logging.getLogger(__name__)

HUB_TICK_SECONDS = Hub.TICK_SECONDS


class Service(ExitStack[Any]):
    """On exit it stops its threads, closes what they used, and raises whatever killed one of them."""

    def __init__(self, settings: RunSettings, status: Status) -> None:
        super().__init__()
        self.settings, self.status = settings, status
        self.verdict_folder: Path | None = None
        """Where the console may search verdicts, if they go to files."""
        self.hub: Hub | None = None
        """The one that the console shows."""
        self._server: Server | None = None
        self._failure: BaseException | None = None

    def repeat(self, name: str, step: Callable[[], object], pause: float = 0.0) -> None:
        """Call `step` in a thread until the service closes. If it raises, the service stops."""
        closing = threading.Event()

        def work() -> None:
            while not closing.wait(pause):
                step()

        self._start(name, work, closing)

    def beside(self, name: str, work: Callable[[], object]) -> None:
        """Call `work` once in a thread. It must return when `status.stop` is set, as it is when the service closes."""
        self._start(name, work, self.status.stop)

    def _start(self, name: str, work: Callable[[], object], closing: threading.Event) -> None:
        def watched() -> None:
            try:
                work()
            except BaseException as error:
                self._failure = self._failure or error
                self.status.stop.set()

        thread = threading.Thread(target=watched, name=name, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(closing.set)

    def listen(self, hub: Hub | None, by_default: bool, hub_folder: Path | None = None) -> None:
        """A cold start calls it twice: with the folder of the hub to come, and then with the hub."""
        chosen, was_listening = self.settings.listen, bool(self._server)
        if not (chosen or by_default):
            return
        if not self._server:
            listener = self.enter_context(bind(*(chosen or DEFAULT_ADDRESS), may_move=not chosen))
            self._server = Server(listener, self.status, self.settings.token, hub.folder if hub else hub_folder)
            self.callback(self._server.close)
        if hub:
            self.hub = hub
            self.enter_context(self._server.showing(hub, self.verdict_folder))
        if not was_listening:
            self.status.url = self._server.url
            log.info("listening on %s", self.status.url)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        super().__exit__(kind, error, trace)
        if self._failure and not error:
            raise self._failure
