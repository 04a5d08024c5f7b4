"""The page on a store that counts occurrences."""

import pyarrow as pa
from browsing import assert_fits, assert_shows, enter, settled
from playwright.sync_api import expect

import parspade


def test_the_page_speaks_of_occurrences(page, serve, tmp_path):
    def assert_has_no_shares():
        settled(page)
        text = page.inner_text("#workspace").lower() + page.inner_text("#totals")
        assert [word for word in ("customer", "frequency", "lift", "contrast", "nan") if word in text] == []

    log, store = pa.table({"time": range(9), "item": list("abaxabcab")}), tmp_path / "store"
    parspade.mine(log, 2, no_customer=True, occurrences=True, max_window=1, store=store)
    page.goto(serve(store).url + "&pattern=a -> b")
    assert_shows(page, "query", store)
    expect(page.locator("#centre p")).to_have_text("3 occurrences")
    expect(page.locator("#customers li")).to_have_count(3)
    assert_has_no_shares()
    page.check("[value=rules]")
    expect(page.locator("tr[data-pattern='a -> b']")).to_contain_text("3 of 4")
    assert_fits(page, 1366)
    assert_has_no_shares()
    page.check("[value=funnel]")
    expect(page.locator("td:nth-child(2)")).to_have_text(["4", "3"])
    expect(page.locator("td:nth-child(3)")).to_have_text(["", "25.0%1 lost"])
    assert_has_no_shares()
    page.check("[value=rules]")
    enter(page, "#min-support", "50%")
    expect(page.locator("#error")).to_contain_text("Give a number of occurrences")
