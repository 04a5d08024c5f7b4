"""The page in headless Chromium, against what the command line gives."""

import contextlib
import http.client
import json
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

import parspade
from parspade.cli.main import commands
from parspade.explore.paging import PAGE_SIZE

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
READ_ROWS = """rows => rows.map(row => [
    [...row.querySelectorAll(".event")].map(event => [...event.children].map(item => item.textContent)),
    Number(row.cells[1].textContent),
])"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("the page's tests need a browser, and no chromium or google-chrome is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextlib.contextmanager
def serving(store):
    command = [sys.executable, "-m", "parspade", "explore", store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            server.url = server.stdout.readline().strip()
            assert server.url, server.stderr.read()
            yield server
        finally:
            server.kill()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    store = tmp_path_factory.mktemp("shop") / "store"
    parspade.mine(EXAMPLES / "shop.csv", min_support=1, store=store)
    return store


@pytest.fixture(scope="module")
def url(browser, shop):
    with serving(shop) as server:
        yield server.url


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
    assert {urlsplit(request).hostname for request in requests} == {"127.0.0.1"}


def run(*arguments):
    done = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout_bytes


def printed(*arguments):
    return [json.loads(line) for line in run(*arguments, "--format", "jsonl").splitlines()]


def shown_rows(page):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    return page.locator("tbody tr").evaluate_all(READ_ROWS)


def assert_shows(page, *arguments):
    """The table, its count and its command all agree with these arguments of the command line."""
    rows = printed(*arguments)
    wanted = [[row.get("pattern") or row["antecedent"] + row["consequent"], row["support"]] for row in rows]
    assert rows and shown_rows(page) == wanted[:PAGE_SIZE]
    assert page.inner_text("#count").split()[0] == f"{len(rows):,}"
    assert printed(*shlex.split(page.text_content("#command"))[1:]) == rows


def enter(page, selector, text):
    page.fill(selector, text)
    page.press(selector, "Enter")


def pick(page, option, text):
    enter(page, f"#{option}", text)
    expect(page.locator(f"[data-option={option}] .chosen li")).to_have_count(1)


def test_the_slider_by_mouse_and_keyboard(page, url, shop):
    page.goto(url)
    assert_shows(page, "query", shop)
    box = page.locator("#slider").bounding_box()
    page.mouse.move(box["x"] + 8, box["y"] + 8)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 8, steps=20)
    page.mouse.up()
    support = int(page.input_value("#min-support"))
    assert support > 2 and page.url.endswith(f"/?min_support={support}")
    assert_shows(page, "query", shop, "--min-support", support)
    page.keyboard.press("ArrowLeft")
    assert_shows(page, "query", shop, "--min-support", support - 1)
    page.go_back()
    page.go_back()
    expect(page.locator("#min-support")).to_have_value("")
    assert_shows(page, "query", shop)


def test_moves_made_during_a_request_are_dropped_but_for_the_last(page, url, shop):
    page.goto(url)
    shown_rows(page)
    held = []
    page.route("**/api/rows?*", lambda route: held.append(route), times=1)
    asked = []
    page.on("request", lambda request: "/rows" in request.url and asked.append(urlsplit(request.url).query))
    for _ in range(4):
        page.press("#slider", "ArrowRight")
    held[0].continue_()
    assert_shows(page, "query", shop, "--min-support", 5)
    assert asked == ["min_support=2", "min_support=5"]


def test_filters_are_kept_in_the_url_and_downloaded(page, url, shop):
    page.goto(url)
    pick(page, "include", "MIL")
    pick(page, "exclude", "cook")
    enter(page, "[name=min_length]", "2")
    enter(page, "[name=max_length]", "3")
    enter(page, "#min-support", "2")
    filters = ["--include", "milk", "--exclude", "cookies", "--min-length", 2, "--max-length", 3]
    filters += ["--min-support", 2]
    assert_shows(page, "query", shop, *filters)
    for kind in ("maximal", "closed"):
        page.check(f"[value={kind}]")
        assert_shows(page, "query", shop, *filters, f"--{kind}")
    assert "token" not in page.url
    page.reload()
    assert_shows(page, "query", shop, *filters, "--closed")
    for format in ("csv", "spmf"):
        page.select_option("[name=format]", format)
        with page.expect_download() as download:
            page.click("#download button")
        assert download.value.suggested_filename == f"patterns.{format}"
        assert "token" not in download.value.url
        wanted = run("query", shop, *filters, "--closed", "--format", format)
        assert download.value.path().read_bytes() == wanted
    page.get_by_label("Remove milk").click()
    assert_shows(page, "query", shop, *filters[2:], "--closed")


def test_paging_and_rules(page, url, shop):
    page.goto(url)
    page.click("#next")
    second_page = printed("query", shop)[PAGE_SIZE : 2 * PAGE_SIZE]
    assert shown_rows(page) == [[row["pattern"], row["support"]] for row in second_page]
    page.check("[value=rules]")
    assert_shows(page, "rules", shop)
    enter(page, "[name=min_confidence]", "50%")
    enter(page, "[name=min_lift]", "1.2")
    pick(page, "then", "jam")
    page.click("#sort-lift")
    arguments = ["rules", shop, "--min-confidence=0.5", "--min-lift=1.2", "--then=jam", "--sort=lift"]
    assert_shows(page, *arguments)
    best = printed(*arguments)[0]
    measures = page.locator("tbody tr").first.locator("td").all_inner_texts()[2:]
    assert measures == [f"{best['confidence']:.1%}", f"{best['lift']:.2f}"]
    page.check("[name=view][value='']")
    assert_shows(page, "query", shop)


def test_selecting_by_keyboard_shows_neighbours_and_customers(page, url, shop):
    page.goto(url + "&include=tea&max_length=1&min_support=3")
    page.get_by_label("Remove tea").press("Enter")
    pattern = shown_rows(page)[1][0]
    page.focus("#download button")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    matches = printed("match", shop, pattern[0][0])
    expect(page.locator("#centre")).to_contain_text(f"{len(matches)} customers")
    expect(page.locator("#customers bdi")).to_have_text([row["customer"] for row in matches[:5]])
    while page.locator(".more").count():
        page.locator(".more").first.press("Enter")
    pairs = printed("query", shop, "--min-events", 2, "--max-length", 2)
    for place, own, other in (("before", 1, 0), ("after", 0, 1)):
        wanted = [row for row in pairs if row["pattern"][own] == pattern[0]]
        assert wanted
        expect(page.locator(f"#{place} .item")).to_have_text([row["pattern"][other][0] for row in wanted])
        expect(page.locator(f"#{place} .support")).to_have_text([str(row["support"]) for row in wanted])
    page.locator("#after li button").first.press("Enter")
    expect(page.locator("#centre .item")).to_have_text([event[0] for event in wanted[0]["pattern"]])
    page.keyboard.press("Escape")
    expect(page.locator("#selection")).to_be_hidden()
    expect(page.locator("#row-0")).to_be_focused()


def test_empty_and_error_states(page, url, shop):
    page.goto(url + "&min_length=30")
    expect(page.locator("#empty")).to_contain_text("No pattern passes")
    enter(page, "#min-support", "lots")
    expect(page.locator("#error")).to_contain_text("'lots' is not a minimum support")
    expect(page.locator("#download")).to_be_hidden()
    page.click("#reset")
    assert_shows(page, "query", shop)


def test_a_browser_without_the_token_is_refused(page, url):
    assert page.goto(url.partition("?")[0]).status == 403
    expect(page.locator("#trouble")).to_contain_text("needs its token")
    expect(page.locator("#workspace")).to_be_hidden()


def test_markup_stays_text(page, tmp_path):
    log = tmp_path / "log.jsonl"
    events = [{"customer": MARKUP, "time": time, "item": MARKUP} for time in (1, 2)]
    log.write_text("".join(json.dumps(event) + "\n" for event in events))
    store = parspade.mine(log, min_support=1, store=tmp_path / "<b>store").path
    with serving(store) as server:
        page.goto(server.url)
        pick(page, "include", "<img")
        assert_shows(page, "query", store, "--include", MARKUP)
        page.click("#row-0")
        for selector in (
            "#centre .item",
            "#after .item",
            "#customers bdi",
            ".chosen .item",
            "[role=option] bdi",
        ):
            expect(page.locator(selector)).to_have_text(MARKUP)
        assert page.locator("b, img[onerror]").count() == 0


def test_the_page_follows_an_update_and_notices_the_end(page, shop, tmp_path):
    store = shutil.copytree(shop, tmp_path / "store")
    with serving(store) as server:
        page.goto(server.url + "&min_support=3&pattern=milk")
        assert_shows(page, "query", store, "--min-support", 3)
        expect(page.locator("#customers small")).to_have_text("5 of 8")
        parspade.open(store).update(EXAMPLES / "shop-april.csv")
        expect(page.locator("#totals")).to_contain_text("13 customers")
        assert_shows(page, "query", store, "--min-support", 3)
        expect(page.locator("#customers small")).to_have_text("5 of 9")
    expect(page.locator("#trouble")).to_contain_text("doesn't answer")


def test_the_server_is_local_guarded_and_quiet(shop):
    def status(path, **headers):
        with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

    with serving(shop) as server:
        address = urlsplit(server.url)
        listening = [tuple(socket.laddr) for socket in psutil.Process(server.pid).net_connections()]
        assert listening == [("127.0.0.1", address.port)]
        assert status("/api/rows") == 403
        assert status(f"/api/rows?{address.query}", Host="example.invalid") == 400
        assert status(f"/api/rows?{address.query}", Host="localhost:8888") == 200
        server.send_signal(signal.SIGINT)
        _, notices = server.communicate()
    assert server.returncode == 0
    assert f"ssh -N -L {address.port}:127.0.0.1:{address.port} " in notices
    assert address.query.removeprefix("token=") not in notices
