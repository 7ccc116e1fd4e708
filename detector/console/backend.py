"""What the API stands on: the hub, connections of its own to the hub's databases, and the recent rates."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from detector.console.asgi import Application
from detector.console.pulse import BEAT_SECONDS, Pulse
from detector.console.queries import Queries
from detector.database import StorageError
from detector.hub.hub import Hub
from detector.incidents import store, tables
from detector.learning import labels
from detector.learning.reports import Reports
from detector.stream.loop import Status

log = logging.getLogger(__name__)

_BUSY_RATE = 10_000
"""Sessions a second above which scoring has no time to spare."""
_FIRST_SPARE_SECOND = 3


class Backend:
    """It reads through connections of its own, so that no page holds a lock that scoring waits for."""

    def __init__(
        self, hub: Hub, status: Status, create_api: Callable[["Backend"], Application], verdict_folder: Path | None
    ) -> None:
        self._create_api, self.verdict_folder = create_api, verdict_folder
        self.hub, self.status, self.pulse = hub, status, Pulse()
        self._databases = [labels.open_database(hub.folder)]
        self.queries, self.reports = Queries(self._databases[0]), Reports(self._databases[0])
        self.incidents: store.IncidentStore | None = None
        if hub.incidents:
            self._databases.append(tables.open_database(hub.incidents.database.path.parent))
            self.incidents = store.IncidentStore(self._databases[1])
        self._api: Application | None = None
        self._building, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_time, name="pulse", daemon=True)
        self._thread.start()

    def api(self) -> Application:
        """Built when it is first asked for or scoring has time to spare, since importing FastAPI is slow."""
        with self._building:
            self._api = self._api or self._create_api(self)
            return self._api

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        for database in self._databases:
            database.close()

    def _keep_time(self) -> None:
        spare_from, sessions = time.monotonic() + _FIRST_SPARE_SECOND, self.status.sessions
        while not self._closing.wait(BEAT_SECONDS):
            try:
                self.pulse.beat(self.reports.latest(), time.time())
            except StorageError as error:  # the hub meets it too, and says so
                log.debug("no rates for the console: %s", error)
            if time.monotonic() >= spare_from and self.status.sessions - sessions < _BUSY_RATE * BEAT_SECONDS:
                self.api()
            sessions = self.status.sessions
