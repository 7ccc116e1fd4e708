"""What Models and Overview say of the generation that serves, in Chromium."""

import time

import orjson
import pytest
from playwright.sync_api import expect

from detector.learning.outcomes import PROMOTED, Result
from detector.models.model import Lessons
from tests.detector.console.browsing import settle
from tests.made_up import kyoto_sessions


def promote(site, **evidence):
    with site.hub.learner() as learner:
        model = learner.serving
        lessons = Lessons(model.resolver, model.decision)
        learner.generations.record(Result(PROMOTED, lessons, {"why": "made up", "sequence": 1} | evidence), time.time())


def audit(site, count, score):
    """The serving generation gave benign sessions this score, where the ensemble alone was right."""
    name, (session,) = site.hub.serving.name, kyoto_sessions(1)
    asked = {"model": name, "score": score, "ensemble_score": 0.1, "reason": "audit", "probability": 0.01}
    asked |= {"signature": 1, "session": session | {"label": None}}
    requests = [asked | {"id": f"{name}-{number}"} for number in range(count)]
    site.hub.receive("review", list(map(orjson.dumps, requests)), time.time())
    site.post("/labels", [{"id": each["id"], "label": "benign"} for each in requests])


def test_a_rollback_happens_once_and_the_harm_is_no_longer_blamed_on_what_serves(page, kyoto):
    unmeasured = {"recall": None, "false_positive_rate": 0.25}
    promote(kyoto, challenger=unmeasured, ensemble=unmeasured, scope="all", labels=40)
    audit(kyoto, 40, 0.1)
    promote(kyoto)
    audit(kyoto, 40, 0.9)
    page.goto(kyoto.url)
    expect(page.get_by_text("Learning is doing harm")).to_be_visible()

    page.get_by_role("link", name="Generation 2").click()
    calibration = kyoto.get("/models/calibration")
    assert calibration["error"] == pytest.approx(0.5)
    assert [(each["attacks"], each["sessions"]) for each in calibration["bins"]] == [(0, 40), (0, 40)]
    assert (calibration["trades"][0]["ambiguous_share"], calibration["trades"][0]["confident_error"]) == (0, 0.5)
    expect(page.locator("section", has_text="Can scores be believed?")).to_contain_text("0.50 from the line")
    expect(page.get_by_role("img")).to_have_count(2)
    harmful = kyoto.hub.serving.name
    page.get_by_role("button", name="Roll back").dblclick(delay=150)
    settle(page)
    expect(page.get_by_role("heading", name="Generation 1 is serving")).to_be_visible()
    expect(page.locator("tr", has_text="pinned").locator(".number")).to_contain_text(
        ["40", "\N{EN DASH}", "25.0% → 25.0%"]
    )
    assert "nothing was rolled back" in kyoto.post(f"/models/rollback?serving={harmful}", status=409)["detail"]

    page.get_by_role("link", name="Overview").click()
    learning = page.locator("section", has_text="Ensemble alone")
    expect(learning).to_contain_text("40 audited sessions that generation 1 scored")
    expect(learning).to_contain_text("serves because it is pinned")
    expect(learning).not_to_contain_text("harm")

    kyoto.hub.database.query(
        "INSERT INTO generations SELECT 'earlier', number, created_at, outcome, evidence, resolver FROM generations"
    )
    page.get_by_role("link", name="Models").click()
    expect(earlier := page.locator("tr", has_text="of model earlier")).to_have_count(3)
    expect(earlier.get_by_role("button")).to_have_count(0)
