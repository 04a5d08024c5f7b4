"""The page with slow clicks, slow or stalled connections, narrow windows and long names."""

import shlex
import uuid

import pytest
from browsing import (
    PRESS_MILLISECONDS,
    assert_fits,
    assert_shows,
    downloaded,
    press,
    printed,
    run,
    settled,
    shown_rows,
)
from playwright.sync_api import expect

import parspade
from parspade.errors import LimitError
from parspade.explore import download
from parspade.explore.paging import PAGE_SIZE

BAGS = [f"JUMBO BAG VINTAGE CHRISTMAS  DESIGN WITH {end}" for end in ("LEAF", "DOILY", "PAISLEY", "X" * 60)]


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags")
    history = [(1, 0), (1, 1), (1, 2), (2, 0), (2, 3), (3, 0), (3, 3)]
    rows = [
        f"{uuid.UUID(int=customer)},2025-03-0{day} 10:30:00,P{item},{BAGS[item]}\n"
        for customer in range(3)
        for day, item in history
    ]
    (folder / "log.csv").write_text("customer,time,item,name\n" + "".join(rows))
    return parspade.mine(folder / "log.csv", min_support=2, item_name="name", store=folder / "store").path


def test_long_names_are_whole_and_the_panel_comes_into_view_at_any_width(page, serve, bags):
    page.goto(serve(bags).url + "&view=rules&min_length=4")
    for width in (390, 768, 1000, 1100, 1280, 1920):
        page.set_viewport_size({"width": width, "height": 700})
        page.click("#row-0")
        expect(page.locator("#selection-title")).to_be_in_viewport()
        settled(page)
        expect(page.locator("#centre")).to_be_in_viewport()
        while page.locator(".more").count():
            page.locator(".more").first.click()
        entries = page.locator("#within li").all_inner_texts()
        assert len(set(entries)) == len(entries) > 1
        page.fill("#include", "vintage jumbo")
        expect(page.locator("#include-list .item")).to_have_count(len(BAGS))
        assert_fits(page, width)
        page.press("#include", "Escape")
        page.click("#download button", trial=True)
        page.click("#deselect")
        expect(page.locator("#row-0")).to_be_in_viewport()


def test_a_press_that_ends_typing_does_what_it_showed(page, url, shop):
    def type_and_press(text, selector):
        settled(page)
        page.fill("[name=max_length]", text)
        page.hover(selector)
        with page.expect_response(lambda response: f"max_length={text}" in response.url):
            page.mouse.down()
        page.wait_for_timeout(PRESS_MILLISECONDS)
        page.mouse.up()

    page.goto(url + "&view=rules")
    type_and_press("3", "#sort-lift")
    assert_shows(page, "rules", shop, "--max-length", 3, "--sort", "lift")
    aimed_at = page.locator("tbody tr").nth(5).get_attribute("data-pattern")
    type_and_press("2", "#row-5")
    expect(page.locator("#centre .item")).to_have_text(aimed_at.replace(" ->", ",").split(", "))
    page.goto(url + "&page=2")
    type_and_press("4", "#next")
    wanted = printed("query", shop, "--max-length", 4)[PAGE_SIZE : 2 * PAGE_SIZE]
    assert shown_rows(page) == [[row["pattern"], row["support"]] for row in wanted]


def test_clicks_that_outrun_the_answers_all_count(page, site):
    page.goto(site.url)
    settled(page)
    site.latency = 0.15
    page.dblclick("#next")
    settled(page)
    expect(page.locator("#page")).to_have_value("3")


def test_a_double_click_on_a_neighbour_moves_once(page, url):
    if page.context.browser.browser_type.name == "firefox":
        pytest.skip("Firefox's driver sends a slow double click as two single ones")
    page.goto(url + "&pattern=tea")
    settled(page)
    wanted = page.locator("#after li button").first.get_attribute("data-pattern")
    page.dblclick("#after li:first-child button", delay=PRESS_MILLISECONDS)
    settled(page)
    expect(page.locator("#centre .item")).to_have_text(wanted.split(" -> "))


def test_copy_and_download_wait_for_what_was_typed(page, site, shop):
    page.goto(site.url)
    settled(page)
    site.latency = 0.15
    page.fill("#min-support", "30%")
    assert downloaded(page)[1] == run("query", shop, "--min-support", "30%", "--format", "csv")
    page.fill("#min-support", "20%")
    press(page, "#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    page.press("#exclude", "ControlOrMeta+V")
    expect(page.locator("#exclude")).to_have_value(
        f"parspade query {shlex.quote(str(shop))} --min-support=20%"
    )


def test_a_download_that_fails_says_so_in_the_page(page, site, monkeypatch):
    def refuse(*_):
        raise LimitError("That is too much.")

    page.goto(site.url)
    settled(page)
    site.latency = 0.15
    page.fill("[name=min_length]", "lots")
    press(page, "#download button")
    expect(page.locator("#error")).to_contain_text("Minimum length must be")
    page.click("#reset")
    settled(page)
    monkeypatch.setattr(download, "write", refuse)
    press(page, "#download button")
    expect(page.locator("#export-error")).to_contain_text("That is too much.")
    site.stop()
    press(page, "#download button")
    expect(page.locator("#export-error")).to_contain_text("doesn't answer")


def test_a_stalled_server_is_noticed_and_forgiven(page, site, shop):
    page.goto(site.url + "&view=rules")
    settled(page)
    site.awake.clear()
    page.check("[name=view][value='']")
    assert page.locator("tbody tr").count() == 0
    expect(page.locator("#trouble")).to_contain_text("doesn't answer")
    expect(page.locator("#error")).to_contain_text("doesn't answer")
    site.awake.set()
    expect(page.locator("#trouble")).to_be_hidden()
    assert_shows(page, "query", shop)


def test_input_that_outruns_the_answers_is_kept(page, site):
    page.goto(site.url)
    settled(page)
    site.latency = 0.3
    page.focus("#include")
    page.keyboard.type("tea\nmi")
    expect(page.locator("[data-option=include] .chosen .item")).to_have_text("tea")
    expect(page.locator("#include")).to_have_value("mi")
    page.keyboard.type("lk\n")
    page.focus("[name=max_length]")
    page.keyboard.type("4")
    expect(page.locator("[data-option=include] .chosen .item")).to_have_text(["tea", "milk"])
    expect(page.locator("[name=max_length]")).to_have_value("4")
    page.fill("#min-support", "3")
    page.press("#slider", "ArrowRight")
    settled(page)
    expect(page.locator("#min-support")).to_have_value("4")


def test_the_focus_follows_to_a_panel_below_the_table(page, url):
    for width, focused in ((1366, "#row-0"), (600, "#selection-title")):
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(url)
        page.press("#row-0", "Enter")
        expect(page.locator(focused)).to_be_focused()
        expect(page.locator(focused)).to_be_in_viewport()
