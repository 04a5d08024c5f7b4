"""The page's contrasts and funnels, against what the command line gives."""

import shlex
import shutil
import threading
import time

import pytest
from browsing import (
    assert_fits,
    assert_shows,
    downloaded,
    enter,
    pick,
    printed,
    run,
    settled,
    shown_rows,
)
from playwright.sync_api import expect

import parspade
from parspade.explore.app import create_app

PLANS = {"<b>solo</b>": range(20), "7": range(20, 60)}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """Of 60 users, the first 20 meet an error. Most of those cancel, and few of the others."""
    folder, rows = tmp_path_factory.mktemp("trial"), ["customer,time,item"]
    for user in range(60):
        first = "error" if user < 20 else ("edit", "search", "share")[user % 3]
        steps = ["join", first, *["help"] * (user % 2), "ends"]
        steps += ["cancel"] * (user < 18 or user > 56)
        rows += [f"u{user},2025-03-01 {2 * place:02}:00,{step}" for place, step in enumerate(steps)]
    (folder / "log.csv").write_text("\n".join(rows))
    plans = [f"u{user},{plan}" for plan, users in PLANS.items() for user in users]
    (folder / "plans.csv").write_text("\n".join(["customer,cohort", *plans]))
    return parspade.mine(folder / "log.csv", min_support=5, store=folder / "store").path


def test_a_contrast_by_outcome(page, serve, trial):
    page.goto(serve(trial).url)
    page.check("[value=contrast]")
    expect(page.locator("#empty")).to_contain_text("Choose an outcome item")
    pick(page, "outcome", "cancel")
    pick(page, "cut_at", "ends")
    page.reload()
    arguments = ["contrast", trial, "--outcome=cancel", "--cut-at=ends"]
    assert_shows(page, *arguments)
    expect(page.locator("#summary")).to_contain_text("Fisher")
    row = page.locator("tr[data-pattern$=error]").first
    rates = " ".join(row.locator(".rates").inner_text().split())
    assert rates == "outcome 85.7% 18 of 21 others 5.1% 2 of 39"
    assert "+80.6 points" in row.inner_text()
    assert downloaded(page) == ("contrast.csv", run(*arguments, "--format", "csv"))
    page.check("[name=any_length]")
    assert_shows(page, *arguments, "--any-length")
    page.uncheck("[name=any_length]")
    enter(page, "[name=alpha]", "1e-30")
    expect(page.locator("#empty")).to_contain_text("No pattern differs")
    page.check("[name=all]")
    assert_shows(page, *arguments, "--alpha=1e-30", "--all")
    assert_fits(page, 390)


def test_cohorts_from_a_file_and_the_funnel_of_a_selected_pattern(page, serve, trial):
    def cells(column):
        settled(page)
        return [text.split() for text in page.locator(f"td:nth-child({column})").all_inner_texts()]

    plans = trial.with_name("plans.csv")
    page.goto(serve(trial, cohorts=plans).url + "&view=contrast&pattern=join -> help -> cancel")
    assert_shows(page, "contrast", trial, "--cohorts", plans)
    expect(page.locator("#row-0 .rates bdi")).to_have_text(sorted(PLANS))
    page.click("#to-funnel")
    assert cells(2) == [["60"], ["30"], ["11"]]
    assert cells(3) == [["0.0%", "0", "lost"], ["50.0%", "30", "lost"], ["63.3%", "19", "lost"]]
    assert [cell[:2] for cell in cells(4)] == [[], ["4", "h"], ["4", "h"]]
    pick(page, "without", "edit")
    enter(page, "[name=max_gap]", "5h")
    page.check("[name=by_cohort]")
    page.reload()
    arguments = [
        "funnel",
        trial,
        "join -> help -> cancel",
        "--without=edit",
        "--max-gap=5h",
        "--cohorts",
        plans,
    ]
    rows = printed(*arguments)
    assert cells(2) == [[str(row["customers"])] for row in rows]
    assert [cell[1:2] for cell in cells(3)] == [["0"], ["27"], ["12"], ["0"], ["10"], ["1"]]
    assert printed(*shlex.split(page.text_content("#command"))[1:]) == rows
    assert downloaded(page) == ("funnel.csv", run(*arguments, "--format", "csv"))
    assert_fits(page, 390)
    enter(page, "[name=max_gap]", "5")
    expect(page.locator("#error")).to_contain_text("Maximum gap 5 needs a unit")


def test_a_contrast_is_kept_with_its_notices_until_its_data_changes(trial, tmp_path, monkeypatch, caplog):
    def ask(parameters=""):
        return client.get(f"/api/rows?token=t&view=contrast{parameters}").json

    lattice = parspade.open(shutil.copytree(trial, tmp_path / "store"))
    plans = tmp_path / "plans.csv"
    plans.write_text("u0,a\nu1,a\nu30,b\n")
    calls, select = [], lattice.select_contrast
    monkeypatch.setattr(lattice, "select_contrast", lambda **options: calls.append(1) or select(**options))
    client = create_app(lattice, "t", plans).test_client()
    first = ask()
    assert "Left out, as they are in no cohort: 57 of the customers." in first["notices"]
    assert ask("&page=2") == first and len(calls) == 1
    assert not caplog.records
    plans.write_text("u0,a\nu1,a\nu30,b\nu31,b\n")
    assert ask()["sizes"] == [["a", 2], ["b", 2]]
    parspade.open(lattice.path).update(forget="u0")
    assert ask()["sizes"] == [["a", 1], ["b", 2]]
    assert client.get(f"/api/rows?token=t&view=contrast&cohorts={plans}").status_code == 400


def test_a_funnels_command_takes_a_pattern_that_starts_with_a_dash(tmp_path):
    lattice = parspade.mine([[["-x"], ["it's"]]], min_support=1, store=tmp_path / "store")
    parameters = {"token": "t", "view": "funnel", "pattern": "-x -> it's"}
    answer = create_app(lattice, "t").test_client().get("/api/rows", query_string=parameters).json
    assert [row["customers"] for row in printed(*shlex.split(answer["command"])[1:])] == [1, 1]


def test_a_contrast_follows_its_file(page, serve, trial, tmp_path):
    plans = shutil.copy(trial.with_name("plans.csv"), tmp_path / "plans.csv")
    page.goto(serve(trial, cohorts=plans).url + "&view=contrast")
    expect(page.locator("#row-0 .rates bdi")).to_have_text(sorted(PLANS))
    plans.write_text(plans.read_text().replace(",7", ",team"))
    expect(page.locator("#row-0 .rates bdi")).to_have_text(["<b>solo</b>", "team"])
    assert downloaded(page)[1] == run("contrast", trial, "--cohorts", plans, "--format", "csv")


def test_text_in_an_item_search_is_taken_or_marked(page, serve, trial):
    page.goto(serve(trial).url + "&view=contrast")
    page.fill("#outcome", "cancel")
    page.press("#outcome", "Tab")
    expect(page.locator("[data-option=outcome] .chosen .item")).to_have_text("cancel")
    expect(page.locator(".unused:visible")).to_have_count(0)
    page.fill("#cut_at", "no such item")
    page.press("#cut_at", "Tab")
    expect(page.locator("[data-option=cut_at] .unused")).to_be_visible()
    assert_shows(page, "contrast", trial, "--outcome=cancel")


def test_a_changed_contrast_says_that_it_works_and_stops_the_old_one(page, serve, trial, monkeypatch):
    select, began = parspade.Lattice.select_contrast, threading.Event()

    def endless_at_one_alpha(lattice, progress, **options):
        while options.get("alpha") == "0.01":
            began.set()
            progress("search", None, 0)
            time.sleep(0.01)
        return select(lattice, progress=progress, **options)

    monkeypatch.setattr(parspade.Lattice, "select_contrast", endless_at_one_alpha)
    page.goto(serve(trial).url + "&view=contrast&outcome=cancel")
    assert shown_rows(page)
    enter(page, "[name=alpha]", "0.01")
    expect(page.locator("#count")).to_have_text("Working…")
    assert began.wait(30)
    enter(page, "[name=alpha]", "0.02")
    assert_shows(page, "contrast", trial, "--outcome=cancel", "--alpha=0.02")


def test_a_contrast_explains_itself_as_the_command_does(trial):
    client = create_app(parspade.open(trial), "t").test_client()
    refusal = client.get("/api/rows?token=t&view=contrast&outcome=cancl").text
    assert "The data has no item 'cancl'. Nearest: 'cancel'." in refusal and "has no customers" in refusal
    (notice,) = client.get("/api/rows?token=t&view=contrast&outcome=cancel&include=cancel").json["notices"]
    assert "isn't in what is compared" in notice


def test_a_funnel_keeps_its_steps_and_says_what_it_counts(page, serve, trial):
    site = serve(trial, cohorts=trial.with_name("plans.csv"))
    page.goto(site.url + "&view=funnel&pattern=join -> help -> cancel&by_cohort=yes")
    expect(page.locator("#count")).to_have_text("3 steps in each of 2 cohorts")
    expect(page.locator("#table .cohort")).to_have_text(sorted(PLANS))
    expect(page.locator("#scope")).to_contain_text("limits and cohorts don't apply")
    for close in (lambda: page.press("[name=max_gap]", "Escape"), lambda: page.click("#deselect")):
        page.reload()
        expect(page.locator("#scope")).to_be_visible()
        close()
        expect(page.locator("#selection")).to_be_hidden()
        expect(page.locator("[name=pattern]")).to_have_value("join -> help -> cancel")
        expect(page.locator("tbody tr")).to_have_count(6)


def test_a_row_of_the_summary_opens_its_funnel(page, serve, trial):
    page.goto(serve(trial).url)
    page.get_by_label("Summary").check()
    rows = printed("summary", trial)
    expect(page.locator("#count")).to_contain_text(f"{len(rows)} pattern")
    assert [row[0] for row in shown_rows(page)] == [row["pattern"] for row in rows]
    assert printed(*shlex.split(page.text_content("#command"))[1:]) == rows
    assert downloaded(page)[1] == run("summary", trial, "--format", "csv")
    first = rows[0]
    expect(page.locator("tbody tr:first-child td:nth-child(2)")).to_contain_text(f"{first['occurrences']:,}")
    page.click("#row-0")
    expect(page.locator("#count")).to_have_text(f"{len(first['pattern'])} steps")
    page.go_back()
    expect(page.locator("#summary")).to_contain_text("random order")
    enter(page, "[name=max_gap]", "1s")
    expect(page.locator("#empty")).to_contain_text("No pattern beats chance")
