"""A worker, a hub and its HTTP server in this process, fed by hand."""

import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx

from detector.console.server import Server, bind
from detector.hub.hub import Hub
from detector.hub.links import HubLink
from detector.incidents.tracker import Incidents
from detector.learning.policy import LearningPolicy
from detector.stream.loop import Status
from detector.stream.worker import Worker
from producers.core.schemas.flow import FLOW
from producers.records.parse import batch_of

ASK_ABOUT_ALL = LearningPolicy(label_budget=1, retrain_seconds=0, wait_for_fit=True)


class Site(ExitStack):
    def __init__(self, model, folder, policy=ASK_ABOUT_ALL, host="127.0.0.1", token=None, verdict_folder=None):
        super().__init__()
        incidents = self.enter_context(closing(Incidents(folder))) if model.base.schema is FLOW else None
        self.hub = self.enter_context(closing(Hub(model, folder, policy, time.time(), incidents)))
        self.status, listener = Status(), self.enter_context(bind(host, 0))
        self.status.unready = None
        server = self.enter_context(closing(Server(listener, self.status, token, folder)))
        self.enter_context(server.showing(self.hub, verdict_folder))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.http = self.enter_context(httpx.Client(base_url=self.url, timeout=60, trust_env=False))
        sink = HubLink(SimpleNamespace(write=lambda *_: None), self.hub)
        self.worker = Worker(model, sink, policy, False, None, time.time())
        self._batches = 0

    def score(self, sessions):
        """Without their labels, so that the requests wait for a person."""
        self._batches += 1
        unlabelled = [session | {"label": None} for session in sessions]
        self.process(batch_of(self.hub.serving.base.schema, unlabelled, f"log-{self._batches}"))

    def process(self, *batches):
        self.worker.serve(self.hub.serving)
        for batch in batches:
            self.worker.process(batch, time.time())
        self.worker.report()

    def retrain(self):
        self.hub.tick(time.time())

    def call(self, method, path, body=None, status=200):
        response = self.http.request(method, f"/api{path}", json=body)
        assert response.status_code == status, response.text
        return response.json()

    def get(self, path, status=200):
        return self.call("GET", path, status=status)

    def post(self, path, body=None, status=200):
        return self.call("POST", path, body, status)

    def open_sessions(self):
        groups = self.get("/reviews?limit=500")
        return [session for group in groups for session in self.get(f"/reviews/{group['id']}")["sessions"]]
