"""The console of a running service, in Chromium."""

import json
import re

from playwright.sync_api import expect

from detector.models.storage import save_model
from tests.detector.console.browsing import press, settle, toast
from tests.detector.incidents.servers import receiving
from tests.made_up import as_rows, kyoto_sessions
from tests.producers.sensor_logs import lines, numbered, port_scan
from tests.support import Process, invoke, wait_until


def test_labelling_by_keyboard_makes_a_generation_that_is_rolled_back_and_undone(page, model_folder, tmp_path):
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
        # A rollback from a page that shows an earlier generation would rightly be refused.
        wait_until(lambda: not any(map(json.loads(hub.get("/api/learning")).get, ("fitting", "new_labels"))))
        serving = json.loads(hub.get("/api/learning"))["serving"]["number"]
        expect(page.get_by_text(f"Generation {serving} is serving")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Roll back").dblclick(delay=150)
        expect(page.locator("tr", has_text="pinned")).to_be_visible()
        pinned, promoted = (page.locator("tr", has_text=tag).locator("b").first for tag in ("pinned", "Better on"))
        assert int(pinned.inner_text()) < int(promoted.inner_text())
        wait_until(lambda: hub.metric("detector_model_generation") == int(pinned.inner_text()))

        settle(page)
        page.get_by_role("button", name="Unpin").click()
        expect(page.locator("#serving")).not_to_contain_text("pinned")
        page.get_by_role("link", name="Review").click()
        for _ in range(2):
            press(page, "u", re.compile(r"Took back \d\d labels"))
        expect(page.locator(".queue .choice")).to_have_count(2)
        page.get_by_role("link", name="Overview").click()
        expect(page.get_by_text("No new labels to learn from")).to_be_visible()
        expect(page.get_by_text("The model is as it was trained")).to_be_visible()
        hub.stop()
        expect(page.get_by_role("alert")).to_contain_text("the hub does not answer")


def test_before_there_is_a_model_the_page_says_why_it_waits(page, tmp_path):
    log = tmp_path / "conn.log"
    with Process("run", log, "--follow", "--out", tmp_path / "out", "--listen", ":0") as run:
        page.goto(run.url)
        expect(page.get_by_role("alert")).to_contain_text(re.compile(f"{log}.* not exist"))
        expect(page.get_by_role("heading", name="cannot open yet")).to_be_visible()
        log.write_text(lines(*numbered(0, 400)))
        expect(page.get_by_role("alert")).to_contain_text("400 of 1,000 sessions")
        assert "400 of 1,000 sessions" in run.get("/")


def test_through_kafka_a_host_is_investigated_answered_and_its_refused_alert_sent_again(
    page, sensor_model, kafka, at_kafka, tmp_path
):
    """The sensor's reader, the worker and the hub share nothing but the broker."""
    save_model(sensor_model, model := tmp_path / "model")
    (log := tmp_path / "conn.log").write_text(lines(*numbered(0, 50), *port_scan("10.0.0.66", "10.0.0.9", 300)))
    run = "run", *at_kafka, "--group", kafka.prefix, "--model", model, "--listen", ":0", "--label-budget", 1
    with (
        receiving("http", answers=[(400, "too spicy")]) as hook,
        Process(*run, "--role", "hub", "--webhook", hook.url) as hub,
        Process(*run, "--role", "worker") as worker,
    ):
        invoke("replay", log, *at_kafka, "--sensor", "east")
        wait_until(lambda: worker.metric("detector_sessions_total") == 350)
        page.goto(hub.url)
        page.get_by_role("link", name="10.0.0.66").first.click()
        expect(page.locator(".facts")).to_contain_text("Inside the site")
        expect(page.locator("section", has_text="The services that it used")).to_contain_text("10.0.0.9")
        expect(page.get_by_text("Latest sessions")).to_be_hidden()

        page.get_by_role("link", name=re.compile("^Incidents")).click()
        expect(page.locator("tr", has_text="too spicy")).to_be_visible()
        page.get_by_role("button", name="Send again").click()
        expect(page.get_by_text("Alerts that were not delivered")).to_be_hidden()
        assert [body for *_, body in hook.got].count(hook.got[0][2]) == 2

        page.get_by_role("link", name=re.compile("^Scan from 10.0.0.66")).click()
        expect(page.locator(".facts")).to_contain_text("east")
        page.get_by_role("button", name="An attack").click()
        expect(toast(page)).to_contain_text("labelled")
        page.get_by_role("link", name="Labels").click()
        expect(page.locator("tbody tr").first).to_contain_text("malicious")
        page.get_by_role("link", name=re.compile("^Review")).click()
        press(page, "b", "Labelled 1 session benign")
        page.get_by_role("link", name="Overview").click()
        expect(page.locator(".card", has_text="Sessions in all")).to_contain_text("350")
