import orjson
import pytest

from detector.hub.hub import Hub
from detector.incidents.answers import give_answer
from detector.incidents.store import Filter
from detector.incidents.tracker import Incidents
from detector.learning.policy import LearningPolicy
from detector.stream.worker import Worker
from tests.detector.incidents.flows import NOW, flow_model


@pytest.fixture(scope="session")
def site_model():
    return flow_model()


class Site:
    """A real worker and a real hub, with the reports stream between them in the test's hands."""

    def __init__(self, model, folder):
        self.model, self.folder, self.allowlist = model, folder, folder / "allow.toml"
        folder.mkdir(exist_ok=True)
        self.allowlist.write_text("")
        self.open()

    def open(self):
        self.incidents = Incidents(self.folder, self.allowlist)
        self.hub = Hub(self.model, self.folder, LearningPolicy(enabled=False), NOW, self.incidents)

    def close(self):
        self.hub.close()
        self.incidents.close()

    def write(self, stream, lines):
        if stream == "reports":
            self._reports += lines.splitlines()

    def reports(self, batch):
        self._reports = []
        worker = Worker(self.model, self, LearningPolicy(enabled=False), True, None, NOW)
        worker.process(batch, NOW)
        worker.report()
        return self._reports

    def feed(self, batch, now=NOW):
        self.hub.receive("reports", self.reports(batch), now)

    def listed(self, **wanted):
        return self.incidents.store.page(Filter(**wanted)).incidents

    def answer(self, incident_id, answer, now=NOW):
        with self.hub.learner() as learner:
            return give_answer(self.incidents, learner, incident_id, answer, now)

    def labels(self):
        with self.hub.learner() as learner:
            return list(learner.labels.window(1000).labels)

    def story(self):
        return [(each["event"]["action"], each["detector"]["sessions"]) for each in self.events()]

    def statuses(self, **wanted):
        """Oldest first."""
        listed = sorted(self.listed(**wanted), key=lambda each: (each.finding.first, each.part))
        return [each.status for each in listed]

    def events(self):
        return list(map(orjson.loads, self.incidents.outbox.after(0, 10_000)[0]))


@pytest.fixture
def new_site(site_model, tmp_path):
    sites = []

    def make():
        sites.append(Site(site_model, tmp_path / f"site-{len(sites)}"))
        return sites[-1]

    yield make
    for each in sites:
        each.close()


@pytest.fixture
def site(new_site):
    return new_site()
