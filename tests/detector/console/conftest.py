import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import need
from tests.detector.console.site import Site
from tests.detector.incidents.flows import flow_model


@pytest.fixture(scope="session")
def sensor_model():
    return flow_model()


@pytest.fixture
def kyoto(model, tmp_path):
    with Site(model, tmp_path) as site:
        yield site


@pytest.fixture
def sensor(sensor_model, tmp_path):
    with Site(sensor_model, tmp_path) as site:
        yield site


@pytest.fixture(scope="module")
def browser():
    need(chromium := shutil.which("chromium"), "chromium is not installed")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or anything is asked of another machine."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert not faults
