"""What holds for every page in Chromium: it is accessible, log text stays text, and trouble is said."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.detector.console.browsing import settle
from tests.detector.console.scenes import VICTIM, beacon, summary_of_the_victim
from tests.detector.console.site import Site
from tests.detector.incidents.flows import found, ordinary, scan

MARKUP = "<img src=x onerror=alert(1)>"
_RUN_AXE = """(runOnly) => axe.run({runOnly, resultTypes: ["violations"]}).then(({violations, passes}) => [
    violations.flatMap(({nodes}) => nodes.map((each) => each.html + each.failureSummary)), passes.map(({id}) => id),
])"""
_TOO_WIDE = """[...document.querySelectorAll("html, nav, .card, .look-alikes")]
    .filter((each) => each.scrollWidth > Math.min(each.clientWidth + 1, innerWidth)).map((each) => each.textContent)"""


@pytest.fixture(scope="module")
def busy_site(sensor_model, tmp_path_factory):
    with Site(sensor_model, tmp_path_factory.mktemp("busy")) as site:
        site.score([*ordinary(5), *scan(20, "2001:db8:1:2:3:4:5:6", service=MARKUP, uid=MARKUP)])
        scans = [
            found(scan(9, f"203.0.113.{n}"), severity=each) for n, each in enumerate(("low", "medium", "critical"))
        ]
        site.process(*scans, calling := beacon(name=MARKUP, uid=MARKUP), summary_of_the_victim(MARKUP))
        site.post(f"/incidents/{(beacon_id := calling.notices[0].id)}/answer", {"answer": "false-alarm"})
        site.post(f"/incidents/{scans[2].notices[0].id}/answer", {"answer": "attack"})
        site.post("/allowlist", {"port": 1, "note": MARKUP})
        site.post("/models/0/pin")
        site.showing_logs = [
            "/review",
            "/labels",
            "/incidents",
            f"/incidents?id={beacon_id}",
            f"/hosts?address={VICTIM}",
        ]
        yield site


def test_every_page_meets_wcag_aa_in_both_schemes_fits_a_phone_and_keeps_log_text_as_text(page, busy_site):
    for path in (*busy_site.showing_logs, "/hosts", "/models", "/overview"):
        page.set_viewport_size({"width": 1200, "height": 2400})
        page.goto(busy_site.url + path)
        settle(page)
        assert (MARKUP in page.locator("main").text_content()) == (path in busy_site.showing_logs), path
        assert not page.locator("main img").count()
        page.evaluate(Axe().axe_script)
        for scheme, rules in (("light", ["wcag2a", "wcag2aa", "wcag21aa"]), ("dark", ["color-contrast"])):
            page.emulate_media(color_scheme=scheme)
            violations, passed = page.evaluate(_RUN_AXE, rules)
            assert not violations and "color-contrast" in passed, (path, scheme)
        page.set_viewport_size({"width": 360, "height": 740})
        assert not page.evaluate(_TOO_WIDE), path
    assert "onerror" not in busy_site.http.get("/metrics").text


def test_a_hub_that_hangs_or_is_not_scoring_is_reported(page, busy_site):
    page.clock.install()
    page.goto(f"{busy_site.url}/overview")
    settle(page)
    with busy_site.hub.learner():  # the overview waits for this lock
        with page.expect_request("**/api/overview"):
            page.clock.run_for(2500)
        page.clock.run_for(4000)
        expect(page.get_by_role("alert")).to_contain_text("out of date, since the hub does not answer")
    expect(page.get_by_role("alert")).to_be_empty()
    busy_site.status.unready = "the disk is full"
    page.clock.run_for(2500)
    expect(page.get_by_role("alert")).to_have_text("Not scoring: the disk is full")
    busy_site.status.unready = None


def test_empty_pages_say_why_and_a_token_opens_them(browser, model, tmp_path):
    whys = {"/": "No session has been scored yet", "/review": "Workers ask about a few", "/labels": "No labels yet"}
    whys |= {"/incidents": "scores kyoto sessions", "/hosts": "scores kyoto sessions", "/models": "when labels come"}
    login = {"username": "anyone", "password": "a-token-for-this-test"}
    with Site(model, tmp_path, token=login["password"]) as site, browser.new_context(http_credentials=login) as context:
        page = context.new_page()
        for path, why in whys.items():
            page.goto(site.url + path)
            expect(page.locator("main")).to_contain_text(why)


def test_a_page_of_another_origin_can_neither_read_nor_write(page, sensor, tmp_path):
    sensor.process(found(scan(30)))
    (incident,) = sensor.get("/incidents")["incidents"]
    dismissal = f"{sensor.url}/api/incidents/{incident['id']}/not-an-attack"
    (folder := tmp_path / "foreign").mkdir()
    (folder / "index.html").write_text(f'<form method="post" action="{dismissal}"><button>Go</button></form>')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as foreign:
        threading.Thread(target=foreign.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{foreign.server_port}")
        foreign.shutdown()
    assert (
        page.evaluate("url => fetch(url).then(() => 'read', () => 'refused')", f"{sensor.url}/api/overview") != "read"
    )
    page.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors'}).then(() => {}, () => {})", dismissal)
    page.get_by_role("button").click()
    expect(page.locator("body")).to_contain_text("a page of another site may not use this service")
    assert sensor.get("/incidents?status=open")["total"] == 1
