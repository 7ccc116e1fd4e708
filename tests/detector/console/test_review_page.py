"""Labelling in Chromium: by keyboard, by two people at once, and changing one's mind."""

import re

from playwright.sync_api import expect

from tests.detector.console.browsing import press, settle, toast
from tests.detector.incidents.flows import scan


def scanners(count, sessions=1):
    return [each for host in range(count) for each in scan(sessions, f"203.0.113.{host}", state="S0")]


def test_keys_move_through_groups_and_look_alikes(page, sensor):
    sensor.score([*scan(30, "203.0.113.1"), *scan(10, "203.0.113.2")])
    second = sensor.get(f"/reviews/{sensor.get('/reviews')[1]['id']}")["sessions"]
    page.goto(f"{sensor.url}/review")
    for key, shown in (("j", second[0]), ("ArrowRight", second[1]), ("l", second[2]), ("h", second[1])):
        press(page, key)
        expect(page.locator(".headline")).to_have_text(f"{shown['source']} → 10.0.0.1:{shown['port']}")
    press(page, "m", "Labelled 1 session malicious")
    assert [each for each in second if each not in sensor.open_sessions()] == [second[1]]


def test_a_double_click_or_a_held_key_labels_once_and_a_second_person_is_told(page, sensor):
    sensor.score(scanners(30))
    page.goto(f"{sensor.url}/review")
    benign = page.get_by_role("button", name="Benign", exact=True)
    benign.dblclick(delay=150)
    settle(page)
    expect(benign).to_be_focused()
    for key in ("Enter", "b"):
        for _ in range(3):  # all but the first are repeats
            page.keyboard.down(key)
            settle(page)
        page.keyboard.up(key)
    assert sensor.get("/labels")["total"] == 3

    source = page.locator(".headline a").first.inner_text()
    (shown,) = (each["id"] for each in sensor.open_sessions() if each["source"] == source)
    sensor.post("/labels", [{"id": shown, "label": "malicious"}])
    press(page, "b", "someone else has already labelled this session malicious, so nothing was changed")
    expect(page.locator(".headline a").first).not_to_have_text(source)
    assert [each["session"]["id"] for each in sensor.get("/labels?label=malicious")["labels"]] == [shown]

    mine = sensor.get("/labels?label=benign")["labels"][0]["session"]["id"]
    assert sensor.post("/labels", [{"id": mine, "label": "malicious"}]) == {"stored": 1, "replaced": 1}
    press(page, "u", re.compile("someone else has already labelled"))
    press(page, "u", "Took back 1 label")
    assert [each["label"] for each in sensor.get("/labels")["labels"]] == ["malicious", "malicious", "benign"]


def test_every_group_can_be_reached_and_earlier_labels_changed(page, sensor):
    sensor.score(scanners(80))
    groups = len(sensor.get("/reviews?limit=500"))
    page.goto(f"{sensor.url}/review")
    page.locator(".queue .choice").last.click()
    press(page, "j")
    expect(page.get_by_text(f"51 to {groups}")).to_be_visible()
    press(page, "k")
    expect(page.locator(".queue .choice").nth(49)).to_have_attribute("aria-current", "true")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".queue .choice")).to_have_count(groups - 50)
    source = page.locator(".headline a").first.inner_text()
    press(page, "b", "Labelled 1 session benign")

    page.get_by_role("link", name="Labels").click()
    row = page.locator("tr", has_text=source)
    row.get_by_role("button", name="Make malicious").dblclick(delay=150)
    expect(row.locator(".tag")).to_have_text("malicious")
    settle(page)
    row.get_by_role("button", name="Take back").click()
    expect(toast(page)).to_have_text("Took back 1 label")
    expect(page.get_by_text("No labels yet")).to_be_visible()
    assert len(sensor.open_sessions()) == groups
