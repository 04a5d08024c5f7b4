import os
import shutil
from urllib.parse import urlsplit

import pytest
from browsing import EXAMPLES, Site
from playwright.sync_api import sync_playwright

import parspade

PROGRAMS = {
    "chromium": ["chromium", "chromium-browser", "google-chrome"],
    "firefox": ["firefox-esr", "firefox"],
}
# Neither browser may look for updates or anything else beyond this machine.
LAUNCH = {
    "chromium": {
        "args": [
            "--disable-background-networking",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
    },
    "firefox": {
        "channel": "moz-firefox",  # an ordinary Firefox, through WebDriver BiDi
        "firefox_user_prefs": {
            "network.dns.disabled": True,
            "network.proxy.type": 0,
            "browser.download.alwaysOpenPanel": False,
        },
    },
}


@pytest.fixture(scope="module")
def browser():
    name = os.environ.get("PARSPADE_TEST_BROWSER", "chromium")
    program = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if program is None:
        pytest.skip(f"the page's tests need a browser, and none of {PROGRAMS[name]} is on PATH")
    with sync_playwright() as playwright:
        yield playwright[name].launch(executable_path=program, **LAUNCH[name])


@pytest.fixture
def page(browser):
    faults, requests = [], []
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert not faults
    assert {urlsplit(request).hostname for request in requests} <= {"127.0.0.1"}


@pytest.fixture
def serve():
    sites = []

    def start(store, **options):
        sites.append(Site(store, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.stop()


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    store = tmp_path_factory.mktemp("shop") / "store"
    return parspade.mine(EXAMPLES / "shop.csv", min_support=1, store=store).path


@pytest.fixture
def site(serve, shop):
    return serve(shop)


@pytest.fixture
def url(site):
    return site.url
