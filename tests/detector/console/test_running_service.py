"""The console of a running service, in Chromium."""

import re

from playwright.sync_api import expect

from tests.detector.console.browsing import press, settle
from tests.made_up import as_rows, kyoto_sessions
from tests.support import Process, wait_until


def test_labelling_by_keyboard_makes_a_generation_that_can_be_rolled_back(page, model_folder, tmp_path):
    """One host begins attacks that look harmless to the model, and another stays harmless."""
    loud = [each for each in kyoto_sessions(900, seed=1) if each["label"] == 1 and each["source_bytes"] > 800]
    hosts = {"ssh": "2001:db8::bad", "http": "2001:db8::1"}
    sessions = [
        each | {"source_ip_address": hosts[each["service"]], "flag": "S0", "protocol": "tcp", "label": ""}
        for each in loud
        if each["service"] in hosts
    ]
    (log := tmp_path / "day.txt").write_text(as_rows(sessions))
    learning = ("--label-budget", 1, "--retrain-seconds", 0, "--listen", ":0")
    with Process("run", log, "--follow", "--model", model_folder, "--out", tmp_path / "out", *learning) as hub:
        page.goto(hub.url)
        expect(page.locator(".card", has_text="Sessions in all")).to_contain_text(str(len(sessions)))
        expect(page.locator(".card", has_text="Latency")).to_contain_text("From reading to verdict")
        page.get_by_role("link", name=re.compile(r"Review \d+ sessions")).click()
        for column in ("Normally", "random forest"):
            expect(page.locator(".review")).to_contain_text(column)
        press(page, "b", "Labelled 1 session benign")
        expect(page.locator(".progress")).to_contain_text("Generation 1 was not promoted")
        press(page, "u", "Took back 1 label")
        for left in (1, 0):
            settle(page)
            name = "malicious" if "::bad" in page.locator(".headline").inner_text() else "benign"
            press(page, f"Shift+{name[0].upper()}", re.compile(rf"Labelled \d\d sessions {name}"))
            expect(page.locator(".queue .choice:visible")).to_have_count(left)
        expect(page.get_by_text("Nothing to review")).to_be_visible()
        expect(page.locator("#serving")).to_have_text(re.compile(r"\.[1-9]$"))

        page.get_by_role("link", name="Models").click()
        expect(page.locator("tr", has_text="serving")).to_contain_text("Better on held-out labels")
        page.get_by_role("button", name="Roll back").dblclick(delay=150)
        expect(page.locator("tr", has_text="pinned")).to_be_visible()
        pinned, promoted = (page.locator("tr", has_text=tag).locator("b").first for tag in ("pinned", "Better on"))
        assert int(pinned.inner_text()) < int(promoted.inner_text())
        wait_until(lambda: hub.metric("detector_model_generation") == int(pinned.inner_text()))
        hub.stop()
        expect(page.get_by_role("alert")).to_contain_text("the hub does not answer")
