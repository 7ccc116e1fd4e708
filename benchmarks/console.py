"""The console in Chromium: how long routes and pages take (`growth`), and what an open page costs scoring (`load`)."""

import shutil
import sys
import threading
import time
from contextlib import contextmanager
from statistics import median

import orjson
from playwright.sync_api import sync_playwright

from benchmarks.common import print_head, print_row, scratch
from benchmarks.console_stores import filled_site, generations_for, labels_for
from detector.console.front import PAGES
from detector.incidents.entry import Entry
from detector.stream.loop import COMMIT_SECONDS
from detector.training.train import train
from producers.core.batch import Batch
from producers.reader import Reader
from producers.simulator import conn_log, simulate
from tests.detector.console.scenes import VICTIM

USUAL, FULL = 10_000, 100_000
"""Open requests, incidents and hosts. A hub keeps no more than the second."""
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
    if (document.querySelector("main h1")) resolve(performance.now());
}).observe(document, {childList: true, subtree: true}))"""


def calls(site, items):
    """One or more for every route that a page uses, in an order that leaves the stores as full as they were."""
    group, entry = site.get("/reviews")[0], {"network": "10.0.4.0/24"}
    labels = [{"id": session["id"]} for session in site.get(f"/reviews/{group['id']}")["sessions"]]
    reads = ["overview", "learning", "reviews", "reviews?reason=audit", f"reviews?offset={items // 2}"]
    reads += [
        f"reviews/{group['id']}",
        f"sessions/r{items - 1}",
        "labels",
        f"labels?label=benign&offset={labels_for(items) // 3}",
    ]
    reads += ["incidents", "incidents?status=open&address=10.0.4.0/24", f"incidents?order=latest&offset={items - 50}"]
    reads += ["incidents/beacon", "hosts", "hosts?address=10.0.0.0/8", f"hosts/{VICTIM}", "hosts/192.0.2.1"]
    reads += ["allowlist", "refused", "models", "models?servable=true", "models/calibration"]
    writes = [("labels", [each | {"label": name} for each in labels]) for name in ("benign", None)]
    writes += [(f"models/{action}", {}) for action in ("rollback", "0/pin", f"{generations_for(items) - 9}/pin")]
    writes += [("models/unpin", {}), ("incidents/beacon/answer", {"answer": "false-alarm"})]
    writes += [("allowlist/preview", entry), ("allowlist", entry)]
    return [
        *(("GET", f"/api/{path}", None) for path in reads),
        *(("POST", f"/api/{path}", orjson.dumps(body).decode()) for path, body in writes),
        *(
            ("DELETE", f"/api/{path}", None)
            for path in ("incidents/beacon/answer", f"allowlist/{Entry.parse(entry).id}")
        ),
    ]


def milliseconds(site, page, items):
    """The median for each call, and for each page from navigation until it shows its data."""
    page.goto(f"{site.url}/healthz")
    wanted, pages = calls(site, items), [*PAGES, "/incidents?id=beacon", f"/hosts?address={VICTIM}"]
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


@contextmanager
def browser_page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script(_NOTE_WHEN_FILLED)
        yield page


def growth(model, batch, page):
    """Nothing should take more than ten times as long on stores that are ten times as full."""
    columns = []
    for items in (USUAL, FULL):
        with filled_site(model, batch, items) as site:
            columns.append(milliseconds(site, page, items))
    print_head("Request", f"{USUAL:,} items, ms", f"{FULL:,} items, ms")
    for (_, usual), (name, full) in zip(*columns, strict=True):
        print_row(f"`{name}`", round(usual), round(full))


def under_load(model, batch, page):
    with filled_site(model, batch, FULL) as site:
        with scoring(site, batch):
            busy = milliseconds(site, page, FULL)
        print_head("Request", f"{FULL:,} items, scoring flat out, ms")
        for name, at_work in busy:
            print_row(f"`{name}`", round(at_work))

        print_head("Page", "Sessions/s, closed", "Open", "Cost", "Hub's CPU for it")
        for path in ("/", "/review", "/overview"):
            closed, opened, cpu = cost(site, batch, page, path)
            print_row(f"`{path}`", f"{closed:,.0f}", f"{opened:,.0f}", f"{1 - opened / closed:.1%}", f"{cpu:.1%}")


if __name__ == "__main__":
    (log := scratch(".log")).write_bytes(conn_log(simulate(120)))
    sessions, parts = Batch.concat(list(Reader([log]).batches())), {"growth": growth, "load": under_load}
    trained = train(sessions)
    with browser_page() as opened:
        for part in sys.argv[1:] or parts:
            parts[part](trained, sessions, opened)
