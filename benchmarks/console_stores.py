"""A hub whose stores are filled with made-up requests, labels, incidents, hosts and generations."""

import time
from contextlib import contextmanager

import numpy as np
import orjson

from benchmarks.common import scratch
from benchmarks.incidents import store_made_up
from detector.learning.outcomes import KEPT, PROMOTED, Result
from detector.learning.policy import LearningPolicy
from detector.stream.verdicts import write_verdicts
from tests.detector.console.scenes import beacon, summary_of_the_victim
from tests.detector.console.site import Site


def labels_for(items):
    return items // 10


def generations_for(items):
    return items // 20


@contextmanager
def filled_site(model, batch, items):
    """It has as many open requests, incidents and hosts as `items`."""
    (folder := scratch()).mkdir()
    with Site(model, folder, LearningPolicy(label_budget=0)) as site:
        site.process(batch, beacon(), summary_of_the_victim())
        store_requests(site, batch, items)
        store_made_up(site.hub.incidents.store, items)
        store_generations(site, generations_for(items))
        yield site


def store_requests(site, batch, items):
    """A fifth of the open ones are one group, and each of the rest is its own, which is the most work to sort."""
    model = site.hub.serving
    lines = write_verdicts(batch, model.score(batch), np.arange(len(batch)), model.name).splitlines()
    verdicts = list(map(orjson.loads, lines))

    def request(number):
        verdict = verdicts[0 if number % 5 == 0 else number % len(verdicts)]
        source = "10.{}.{}.{}".format(*(number % 5 and number).to_bytes(3))
        session = verdict["session"] | {"label": None, "source_ip": source}
        asked = {"reason": "audit" if number % 3 else "ambiguous", "probability": 0.01, "signature": number}
        return orjson.dumps(verdict | asked | {"id": f"r{number}", "session": session})

    labelled = range(items, items + labels_for(items))
    site.hub.receive("review", list(map(request, labelled)), time.time())
    site.hub.label([{"id": f"r{each}", "label": ("benign", "malicious")[each % 2]} for each in labelled], time.time())
    site.hub.receive("review", list(map(request, range(items))), time.time())


def store_generations(site, count):
    """Every tenth is promoted."""
    with site.hub.learner() as learner, site.hub.database.transaction():
        for number in range(count):
            outcome, lessons = (KEPT, None) if number % 10 else (PROMOTED, learner.serving.lessons)
            learner.generations.record(Result(outcome, lessons, {"why": "made up"}), time.time())
