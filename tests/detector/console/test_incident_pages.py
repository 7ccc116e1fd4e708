"""Hosts, incidents and the allowlist in Chromium."""

import re

import numpy as np
from playwright.sync_api import expect

from detector.stream.verdicts import write_verdicts
from tests.detector.console.browsing import settle, toast
from tests.detector.console.scenes import DOMAIN, SERVER, VICTIM, beacon, summary_of_the_victim
from tests.detector.console.site import Site
from tests.detector.incidents.flows import START, found, scan


def click(page, name):
    settle(page)
    page.get_by_role("button", name=name).click()


def test_the_first_page_leads_from_the_worst_host_to_its_beacon_which_stays_fresh(page, sensor):
    sensor.process(found(scan(30)), beacon(100), summary_of_the_victim())
    page.goto(sensor.url)
    expect(page.locator(".list tbody a")).to_have_text([VICTIM, "203.0.113.7"])
    page.get_by_role("link", name=VICTIM).first.click()
    expect(page.locator("section", has_text="New for this host").locator("tbody tr")).to_contain_text([DOMAIN])
    expect(page.locator("section", has_text="mail.example.org")).to_contain_text("only this host")
    expect(page.get_by_role("img", name="Sessions in each 60 min")).to_be_visible()

    page.get_by_role("link", name="Beacon").click()
    expect(page.get_by_role("img", name=re.compile(r"last 59 sessions, typically (59|60|61)(\.\d)? s"))).to_be_visible()
    expect(page.get_by_role("link", name="T1071.001")).to_have_attribute("href", re.compile("/T1071/001/$"))
    expect(page.locator(".facts")).to_contain_text(DOMAIN)
    page.context.grant_permissions(["clipboard-read"])
    (copy := page.get_by_role("button", name=re.compile("^Copy")).first).click()
    assert page.evaluate("navigator.clipboard.readText()") == page.locator(".copyable code").first.inner_text() != ""

    page.get_by_text("All fields").click()
    copy.focus()
    sensor.process(beacon(200))
    expect(page.locator(".facts")).to_contain_text("200 in")
    expect(copy).to_be_focused()
    expect(page.locator("pre")).to_be_visible()
    unlinked = page.evaluate("""() => {
        const page = document.querySelector("main").cloneNode(true);
        for (const link of page.querySelectorAll("a")) link.remove();
        return page.textContent;
    }""")
    assert VICTIM not in unlinked and SERVER not in unlinked
    page.locator(".lead").get_by_role("link", name=SERVER).click()
    expect(page.locator("h1")).to_have_text(SERVER)
    expect(page.get_by_role("link", name="Beacon")).to_be_visible()


def test_incidents_are_paged_and_filtered_and_a_wrong_address_has_a_way_back(page, sensor):
    sensor.process(*(found(scan(25, f"203.0.113.{host}")) for host in range(30)))
    page.goto(f"{sensor.url}/incidents")
    rows = page.locator(".list tbody tr")
    click(page, "Next")
    expect(page.get_by_text("26 to 30 of 30")).to_be_visible()
    expect(page.get_by_role("button", name="Next")).to_be_focused()
    page.get_by_role("searchbox").press_sequentially("203.0.113.16/30")
    expect(rows).to_have_count(4)
    expect(page.get_by_role("searchbox")).to_be_focused()

    for wrong in ("incidents?offset=900", "incidents?severity=hihg", "incidents?offset=x", "incidents?id=gone"):
        page.goto(f"{sensor.url}/{wrong}")
        page.get_by_text(re.compile("^Go (back )?to the")).click()
        expect(rows).to_have_count(25)
    for wrong in ("hosts?address=nobody", "review?reason=x", "review?offset=900", "labels?label=x", "models?offset=9"):
        page.goto(f"{sensor.url}/{wrong}")
        page.get_by_text(re.compile("^Go (back )?to the")).click()
        expect(page).to_have_url(re.compile(rf"/{wrong.partition('?')[0]}\??$"))


def test_an_answer_is_undone_and_an_entry_is_previewed_and_never_overwritten(page, sensor):
    sensor.process(first := found(scan(30)), found(scan(30, start=START + 86400)), found(scan(30, "203.0.113.9")))
    page.goto(f"{sensor.url}/incidents?id={first.notices[0].id}")
    page.get_by_role("button", name="False alarm").dblclick(delay=150)
    expect(toast(page)).to_contain_text("labelled")
    expect(page.get_by_role("button", name="False alarm", pressed=True)).to_be_focused()
    assert sensor.get("/labels?label=benign")["total"] > 0
    click(page, "Undo")
    expect(toast(page)).to_contain_text("Undid the answer; took back")
    click(page, "Expected here")
    expect(page.locator(".preview")).to_contain_text("would cover 2 stored incidents")
    expect(page.get_by_label("Behaviour")).to_have_value("scan")
    assert sensor.get("/labels")["total"] == 0

    page.get_by_label("From address").fill("203.0.113.0/2x")
    expect(page.locator(".preview")).to_contain_text("not an allowlist entry")
    page.get_by_label("From address").fill("203.0.113.0/24")
    page.get_by_label("Note").fill("our scanners")
    expect(page.locator(".preview")).to_contain_text("would cover 3 stored incidents")
    click(page, "Add to allowlist")
    expect(toast(page)).to_have_text("Added to the allowlist")
    (entry,) = sensor.get("/allowlist")["entries"]
    assert (entry["network"], entry["behaviour"], entry["note"]) == ("203.0.113.0/24", "scan", "our scanners")

    page.reload()
    page.get_by_label("From address").fill("203.0.113.0/24")
    expect(page.locator(".preview")).to_contain_text("our scanners")
    page.get_by_label("Note").press("Enter")
    page.get_by_role("link", name="← Incidents").click()
    assert sensor.get("/allowlist")["entries"] == [entry]
    click(page, "Remove")
    expect(page.get_by_text("It is empty")).to_be_visible()


def test_a_host_with_no_summary_is_described_from_the_verdict_files(page, sensor_model, tmp_path):
    (out := tmp_path / "out").mkdir()
    calls = beacon(40)
    (out / "malicious.jsonl").write_bytes(write_verdicts(calls, sensor_model.score(calls), np.arange(40), "model.0"))
    with Site(sensor_model, tmp_path, verdict_folder=out) as site:
        page.goto(f"{site.url}/hosts?address={SERVER}")
        latest = page.locator("section", has_text="Latest sessions")
        expect(latest).to_contain_text("hold 40 sessions")
        expect(latest.locator("tbody tr").first).to_contain_text("C39")
        expect(page.locator("section", has_text="Peers").locator("td")).to_contain_text([VICTIM, "443", "40"])
        expect(page.get_by_role("img", name="Sessions in each")).to_be_visible()
        assert "not an IP address" in site.get("/hosts/nobody/activity", 422)["detail"]
