"""What the browser tests share: a server that can be slowed, and ways to use and read the page."""

import json
import shlex
import threading
import time
from pathlib import Path

from click.testing import CliRunner
from playwright.sync_api import expect

import parspade
from parspade.cli.main import commands
from parspade.explore.app import create_app
from parspade.explore.paging import PAGE_SIZE
from parspade.explore.server import listen

EXAMPLES = Path(__file__).parents[2] / "examples"
PRESS_MILLISECONDS = 100
READ_ROWS = """rows => rows.map(row => [
    [...row.querySelectorAll(".event")].map(event => [...event.children].map(item => item.textContent)),
    Number(row.cells[1].textContent),
])"""

# Whatever is drawn outside the window's sides, or has text that doesn't fit it.
FIND_CUT = """() => [...document.querySelectorAll(
    "header *, .bar > *, button, select, input, td, th, .item, small, bdi, .number, .none")]
  .filter((node) => node.checkVisibility() && node.textContent)
  .filter((node) => {
    const { left, right, width } = node.getBoundingClientRect();
    return left < 0 || right > innerWidth || !width || node.scrollWidth > Math.ceil(width) + 1;
  })
  .map((node) => node.outerHTML)"""

expect.set_options(timeout=30_000)


class Site:
    """The page's server in a thread. Its answers take `latency` seconds, and wait until it is `awake`."""

    def __init__(self, store, **options):
        self.store, self.latency, self.asked = store, 0, []
        self.awake = threading.Event()
        self.awake.set()
        self._app = create_app(parspade.open(store), "the-token", **options)
        self._server = listen(self._answer, 0)
        self.url = f"http://127.0.0.1:{self._server.port}/?token=the-token"
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True)
        self._thread.start()

    def _answer(self, environment, start_response):
        self.asked.append((environment["PATH_INFO"], environment["QUERY_STRING"]))
        self.awake.wait()
        time.sleep(self.latency)
        return self._app(environment, start_response)

    def stop(self):
        self.awake.set()
        self._server.shutdown()
        self._thread.join()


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


def assert_fits(page, width):
    page.set_viewport_size({"width": width, "height": page.viewport_size["height"]})
    assert page.evaluate(FIND_CUT) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def enter(page, selector, text):
    page.fill(selector, text)
    page.press(selector, "Enter")


def pick(page, option, text):
    enter(page, f"#{option}", text)
    expect(page.locator(f"[data-option={option}] .chosen li")).to_have_count(1)


def press(page, selector):
    page.click(selector, delay=PRESS_MILLISECONDS)


def settled(page):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def downloaded(page, selector="#download button"):
    with page.expect_download() as download:
        press(page, selector)
    assert "token" not in download.value.url
    # Firefox saves under the suggested name, not under the one that Playwright reports.
    reported = download.value.path()
    file = reported if reported.exists() else reported.with_name(download.value.suggested_filename)
    content = file.read_bytes()
    file.unlink()
    return download.value.suggested_filename, content
