"""The console over full stores, in Chromium: how long routes and pages take, and what an open page costs scoring."""

import shutil
import threading
import time
from contextlib import contextmanager
from statistics import median

import numpy as np
import orjson
from playwright.sync_api import sync_playwright

from benchmarks.common import print_head, print_row, scratch
from benchmarks.incidents import store_made_up
from detector.console.front import PAGES
from detector.incidents.allowlist import Entry
from detector.learning.generations import KEPT_RECORDS
from detector.learning.outcomes import KEPT, PROMOTED, Result
from detector.learning.policy import LearningPolicy
from detector.stream.loop import COMMIT_SECONDS
from detector.stream.verdicts import write_verdicts
from detector.training.train import train
from producers.core.batch import Batch
from producers.reader import Reader
from producers.simulator import conn_log, simulate
from tests.detector.console.site import Site

ITEMS = 100_000
LABELS = 10_000
REPEATS = 7
WINDOW_SECONDS, ROUNDS = 4, 6

_TIME_A_CALL = """async ([method, path, body]) => {
    const began = performance.now();
    const response = await fetch(path, {method, body, headers: {"Content-Type": "application/json"}});
    if (!response.ok) throw new Error(await response.text());
    await response.json();
    return performance.now() - began;
}"""
_NOTE_WHEN_FILLED = """window.filledAt = new Promise((resolve) => new MutationObserver(() => {
    if (document.querySelector("main .figure, main td")) resolve(performance.now());
}).observe(document, {childList: true, subtree: true}))"""


def address(number):
    return f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"


def store_requests(site, batch):
    """A fifth of the open ones are one group, and each of the rest is its own, which is the most work to sort."""
    model = site.hub.serving
    lines = write_verdicts(batch, model.score(batch), np.arange(len(batch)), model.name).splitlines()
    verdicts, requests = list(map(orjson.loads, lines)), []
    for number in range(ITEMS + LABELS):
        verdict = verdicts[0 if number % 5 == 0 else number % len(verdicts)]
        session = verdict["session"] | {"label": None, "source_ip": address(number % 5 and number)}
        asked = {"reason": "audit" if number % 3 else "ambiguous", "probability": 0.01, "signature": number}
        requests.append(orjson.dumps(verdict | asked | {"id": f"r{number}", "session": session}))
    site.hub.receive("review", requests, time.time())
    site.hub.label([{"id": f"r{ITEMS + number}", "label": "benign"} for number in range(LABELS)], time.time())


def store_generations(site):
    with site.hub.learner() as learner, site.hub.database.transaction():
        for number in range(KEPT_RECORDS):
            result = Result(KEPT if number % 10 else PROMOTED, None, {"why": "made up", "labels": LABELS})
            learner.generations.record(result, time.time())


def calls(site):
    """One or more for every route, in an order that leaves the stores as full as they were."""
    group, entry = site.get("/reviews")[0], {"port": 1}
    labels = [{"id": session["id"]} for session in site.get(f"/reviews/{group['id']}")["sessions"]]
    reads = ["overview", "learning", "reviews", "reviews?reason=audit", f"reviews/{group['id']}", "sessions/r1"]
    reads += ["incidents", "incidents?status=open&address=10.0.4", f"incidents?order=latest&offset={ITEMS - 50}"]
    reads += ["incidents/i777", "allowlist", "models?limit=100", "models?servable=true"]
    writes = [("labels", [each | {"label": name} for each in labels]) for name in ("benign", None)]
    writes += [(f"models/{action}", {}) for action in ("rollback", "0/pin", f"{KEPT_RECORDS - 9}/pin", "unpin")]
    writes += [("incidents/i777/not-an-attack", {}), ("allowlist", entry)]
    return [
        *(("GET", f"/api/{path}", None) for path in reads),
        *(("POST", f"/api/{path}", orjson.dumps(body).decode()) for path, body in writes),
        ("DELETE", f"/api/allowlist/{Entry.parse(entry).id}", None),
    ]


def milliseconds(site, page, pages):
    """The median for each call, and for each page from navigation until it shows its data."""
    page.goto(f"{site.url}/healthz")
    wanted = calls(site)
    rounds = [[page.evaluate(_TIME_A_CALL, list(call)) for call in wanted] for _ in range(REPEATS)]
    names = [f"{method} {path}" for method, path, _ in wanted]
    times = list(zip(names, map(median, zip(*rounds, strict=True)), strict=True))
    return times + [(f"page {path}", median(load(page, site.url + path) for _ in range(REPEATS))) for path in pages]


def load(page, url):
    page.goto(url)
    return page.evaluate("window.filledAt")


def score(site, batch, done):
    """Sessions a second, with no reading and no output, which would only hide the console's share."""
    began = reported = time.perf_counter()
    sessions = 0
    while not done():
        site.worker.process(batch, time.time())
        site.status.sessions, sessions = site.status.sessions + len(batch), sessions + len(batch)
        if time.perf_counter() - reported >= COMMIT_SECONDS:
            site.worker.report()
            reported = time.perf_counter()
    return sessions / (time.perf_counter() - began)


@contextmanager
def scoring(site, batch):
    stop = threading.Event()
    thread = threading.Thread(target=score, args=(site, batch, stop.is_set))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def cost(site, batch, page, path):
    """Windows with the page closed and open take turns. Returns both rates, and the hub's CPU for the open page."""

    def window():
        end, others = time.monotonic() + WINDOW_SECONDS, time.process_time() - time.thread_time()
        rate = score(site, batch, lambda: time.monotonic() > end)
        return rate, (time.process_time() - time.thread_time() - others) / WINDOW_SECONDS

    rounds = []
    for _ in range(ROUNDS):
        page.goto("about:blank")
        closed = window()
        load(page, site.url + path)
        rounds.append((*closed, *window()))
    closed_rate, closed_cpu, open_rate, open_cpu = map(median, zip(*rounds, strict=True))
    return closed_rate, open_rate, open_cpu - closed_cpu


def main():
    (log := scratch(".log")).write_bytes(conn_log(simulate(600)))
    batch = Batch.concat(list(Reader([log]).batches()))
    model, pages = train(batch), [*PAGES, "/incidents?id=i777"]
    (folder := scratch()).mkdir()
    with Site(model, folder, LearningPolicy(label_budget=0)) as site, sync_playwright() as playwright:
        site.worker.process(batch, time.time())
        site.worker.report()
        store_requests(site, batch)
        store_made_up(site.hub.incidents.store, ITEMS)
        store_generations(site)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script(_NOTE_WHEN_FILLED)

        idle = milliseconds(site, page, pages)
        with scoring(site, batch):
            busy = milliseconds(site, page, pages)
        print(f"{ITEMS:,} open requests, {ITEMS:,} incidents, {LABELS:,} labels and {KEPT_RECORDS:,} generations")
        print_head("Request", "Idle, ms", "Scoring flat out, ms")
        for (name, at_rest), (_, at_work) in zip(idle, busy, strict=True):
            print_row(f"`{name}`", round(at_rest), round(at_work))

        print_head("Page", "Sessions/s, closed", "Open", "Cost", "Hub's CPU for it")
        for path in PAGES:
            closed, opened, cpu = cost(site, batch, page, path)
            print_row(f"`{path}`", f"{closed:,.0f}", f"{opened:,.0f}", f"{1 - opened / closed:.1%}", f"{cpu:.1%}")


if __name__ == "__main__":
    main()
