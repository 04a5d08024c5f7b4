"""The page in a headless browser, against what the command line gives."""

import contextlib
import http.client
import json
import shutil
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
from browsing import EXAMPLES, assert_shows, downloaded, enter, pick, printed, run, settled, shown_rows
from playwright.sync_api import expect

import parspade
from parspade.explore.paging import PAGE_SIZE

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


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


def test_moves_made_during_a_request_are_dropped_but_for_the_last(page, site, shop):
    page.goto(site.url)
    settled(page)
    site.awake.clear()
    for _ in range(4):
        page.press("#slider", "ArrowRight")
    site.awake.set()
    assert_shows(page, "query", shop, "--min-support", 5)
    asked = [query for path, query in site.asked if query and path == "/api/rows"]
    assert list(dict.fromkeys(asked)) == ["min_support=2", "min_support=5"]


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
        wanted = run("query", shop, *filters, "--closed", "--format", format)
        assert downloaded(page) == (f"patterns.{format}", wanted)
    page.get_by_label("Remove milk").click()
    assert_shows(page, "query", shop, *filters[2:], "--closed")


def test_paging_and_rules(page, url, shop):
    page.goto(url)
    page.click("#next")
    second_page = printed("query", shop)[PAGE_SIZE : 2 * PAGE_SIZE]
    assert shown_rows(page) == [[row["pattern"], row["support"]] for row in second_page]
    pages = -(-len(printed("query", shop)) // PAGE_SIZE)
    expect(page.locator("#pages")).to_have_text(f"of {pages}")
    enter(page, "#page", "1,000")
    assert shown_rows(page)[-1][0] == printed("query", shop)[-1]["pattern"]
    expect(page.locator("#page")).to_have_value(str(pages))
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
    settled(page)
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
    page.fill("#exclude", "mil")
    page.press("#exclude", "Escape")
    page.click("#reset")
    expect(page.locator("#exclude")).to_have_value("")
    assert_shows(page, "query", shop)


def test_a_browser_without_the_token_is_refused(page, url):
    assert page.goto(url.partition("?")[0]).status == 403
    expect(page.locator("#trouble")).to_contain_text("needs its token")
    expect(page.locator("#workspace")).to_be_hidden()


def test_a_wrong_token_locks_out_only_its_own_tab(page, url, shop):
    page.goto(url)
    settled(page)
    second = page.context.new_page()
    second.goto(url + "x")
    expect(second.locator("#trouble")).to_contain_text("token is wrong")
    expect(second.locator("#workspace")).to_be_hidden()
    page.bring_to_front()
    page.reload()
    assert_shows(page, "query", shop)


def test_markup_stays_text(page, serve, tmp_path):
    log = tmp_path / "log.jsonl"
    events = [{"customer": MARKUP, "time": time, "item": MARKUP} for time in (1, 2)]
    log.write_text("".join(json.dumps(event) + "\n" for event in events))
    store = parspade.mine(log, min_support=1, ends_with=MARKUP, store=tmp_path / "<b>store").path
    page.goto(serve(store).url)
    pick(page, "include", "<img")
    assert_shows(page, "query", store, "--include", MARKUP)
    page.click("#row-0")
    for selector in ("#centre .item", "#after .item", "#customers bdi", ".chosen .item", "[role=option] bdi"):
        expect(page.locator(selector)).to_have_text(MARKUP)
    assert page.locator("b, img[onerror]").count() == 0


def test_the_page_follows_an_update_in_place_and_notices_the_end(page, serve, shop, tmp_path):
    store = shutil.copytree(shop, tmp_path / "store")
    site = serve(store)
    page.goto(site.url + "&min_support=2&pattern=milk")
    assert_shows(page, "query", store, "--min-support", 2)
    expect(page.locator("#customers small")).to_have_text("5 of 8")
    page.click("#after .more")
    page.locator("#scroller").evaluate("scroller => scroller.scrollTop = 100")
    parspade.open(store).update(EXAMPLES / "shop-april.csv")
    expect(page.locator("#totals")).to_contain_text("13 customers")
    assert_shows(page, "query", store, "--min-support", 2)
    expect(page.locator("#customers small")).to_have_text("5 of 9")
    settled(page)
    assert page.locator("#scroller").evaluate("scroller => scroller.scrollTop") == 100
    assert page.locator("#after .more").count() == 0
    site.stop()
    expect(page.locator("#trouble")).to_contain_text("doesn't answer")


def test_a_store_with_a_gap_shows_it_and_every_neighbour(page, serve, tmp_path):
    store = parspade.mine(EXAMPLES / "shop.csv", min_support=2, max_gap="10d", store=tmp_path / "store").path
    page.goto(serve(store).url + "&pattern=tea -> cookies")
    expect(page.locator("#constraints")).to_have_text("Mined with --max-gap=10d")
    expect(page.locator("#within [data-pattern='tea -> milk -> cookies']")).to_contain_text("after tea")


def test_a_closed_store_says_so_and_has_every_view(page, serve, tmp_path):
    store = parspade.mine(EXAMPLES / "shop.csv", min_support=2, closed=True, store=tmp_path / "store").path
    page.goto(serve(store).url + "&outcome=jam&all=yes")
    expect(page.locator("#totals")).to_contain_text(f"{len(printed('query', store))} closed patterns")
    assert_shows(page, "query", store)
    page.check("[value=rules]")
    assert_shows(page, "rules", store)
    page.check("[value=contrast]")
    assert_shows(page, "contrast", store, "--outcome=jam", "--all")
    page.check("[value=funnel]")
    enter(page, "[name=pattern]", "tea -> milk")
    support = len(printed("match", store, "tea -> milk"))
    expect(page.locator("tbody tr:nth-child(2) td:nth-child(2)")).to_have_text(str(support))
    expect(page.locator("#centre")).to_contain_text(f"{support} customers")


def test_what_was_not_mined_is_not_called_infrequent(page, serve, tmp_path):
    store = parspade.mine(EXAMPLES / "shop.csv", min_support=2, max_length=2, store=tmp_path / "store").path
    page.goto(serve(store).url + "&pattern=tea -> milk")
    for place in ("before", "after", "within"):
        expect(page.locator(f"#{place} li")).to_have_text("Patterns longer than 2 items weren't mined.")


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
