"""Steps that the tests in Chromium share."""

from playwright.sync_api import expect


def toast(page):
    return page.get_by_role("status")


def settle(page):
    """The page drops an action that comes before it has caught up."""
    page.locator("main:not([aria-busy=true]) h1").wait_for(state="attached")


def press(page, key, saying=None):
    settle(page)
    page.keyboard.press(key)
    if saying:
        expect(toast(page)).to_have_text(saying)
