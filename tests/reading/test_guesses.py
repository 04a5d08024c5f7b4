"""Columns that no option names: the right ones, or a refusal. And advice that leads to the right reading."""

import json
import logging
import random
import re
import shlex
from datetime import datetime, timedelta

import pyarrow as pa
import pytest
from test_cases import keywords
from test_log_shapes import table
from test_reading import HEADER, rows, seconds

import parspade
from parspade.errors import InputError

NAMES = [  # of the customer, the time and the item
    "customer user_id CaseID account_id student visitor_key AppUserID who shopper",
    "time timestamp created_at Start_Time BeginTime transaction_timestamp when logged",
    "item activity url ActivityID page_title clickedProduct name what",
]
START = datetime(2031, 4, 1, 8)
# Each decoy's names, and its value given a random source, the row's number, customer and time. A decoy with a
# usual name and values that suit it would be the right column, so there is none.
DECOYS = [
    ("week day step t", lambda rng, number, who, when: when.isocalendar().week),
    ("date order_date eventdate visit_day", lambda rng, number, who, when: when.date()),
    ("date signup_date birth_date join_time", lambda rng, number, who, when: f"2020-01-{who + 1:02}"),
    ("EndTime ship_date updated", lambda rng, number, who, when: when + timedelta(hours=rng.randrange(99))),
    ("time response_time dwell_time view_time", lambda rng, number, who, when: rng.randrange(500)),
    (
        "event action conversion_event member user",
        lambda rng, number, who, when: rng.choice(["true", "false"]),
    ),
    ("event is_event promo_item", lambda rng, number, who, when: rng.randrange(2)),
    ("event page homePage code", lambda rng, number, who, when: "same"),
    ("event_id log_id last_event id", lambda rng, number, who, when: f"e{number}"),
    ("referring_user support_case browser", lambda rng, number, who, when: f"u{rng.randrange(4)}"),
    ("landing_page payment_action device", lambda rng, number, who, when: rng.choice("xyz")),
    ("country customer_type", lambda rng, number, who, when: "AB"[who % 2]),
    ("quantity price num_items", lambda rng, number, who, when: rng.randint(1, 9)),
]


def decoyed_log(rng):
    """Its columns by name, and its true rows."""
    log = []
    for who in range(rng.randint(5, 12)):
        when = START + timedelta(days=rng.randrange(20))
        for _ in range(rng.randint(4, 8)):
            log.append((who, when := when + timedelta(minutes=rng.randint(1, 400)), rng.choice("abcde")))
    if rng.random() < 0.5:
        rng.shuffle(log)
    values = zip(*((f"c{who}", when, item) for who, when, item in log), strict=True)
    columns = {rng.choice(names.split()): list(column) for names, column in zip(NAMES, values, strict=True)}
    for names, value in rng.sample(DECOYS, rng.randint(0, 3)):
        decoy = [value(rng, number, who, when) for number, (who, when, _) in enumerate(log)]
        columns.setdefault(rng.choice(names.split()), decoy)
    order = rng.sample(list(columns), len(columns))
    expected = {(f"c{who}", seconds(*when.timetuple()[:6]), item) for who, when, item in log}
    return {name: columns[name] for name in order}, expected


FORMS = [
    lambda columns: table(list(columns), zip(*columns.values(), strict=True)),
    lambda columns: "".join(json.dumps(row, default=str) + "\n" for row in pa.table(columns).to_pylist()),
    pa.table,
]


@pytest.mark.parametrize("seed", range(4))
def test_renamed_reordered_and_decoyed_columns_give_the_right_rows_or_a_refusal(read, seed):
    rng, taken = random.Random(seed), 0
    for _ in range(100):
        columns, expected = decoyed_log(rng)
        try:
            found = rows(read(rng.choice(FORMS)(columns), threads=1))
        except InputError as refusal:
            assert re.search("--(customer|time|item)", str(refusal)), list(columns)
            continue
        assert found == expected, {name: values[:3] for name, values in columns.items()}
        taken += 1
    assert taken > 15


@pytest.mark.parametrize(
    "text",
    [
        "user,order_date,ship_date,item,quantity\n1,2031-01-01,2031-01-09,a,1\n1,2031-01-01,2031-01-03,b,2\n"
        "1,2031-01-02,2031-01-04,a,1\n",
        ",user,date,item\n0,1,2031-01-01,a\n1,1,2031-01-01,b\n2,2,2031-01-01,a\n",
        "user,time,item,response_time,country\n1,1,a,30,UK\n1,1,b,20,UK\n2,1,a,5,FR\n",
        "member_id,created_at,updated,url,signup_date\n1,2031-01-01,2031-05-01,a,2020-01-01\n"
        "1,2031-01-02,2031-04-01,a,2020-01-01\n1,2031-01-03,2031-04-01,b,2020-01-01\n",
        "user,time,item,name\n1,1,a,Apple\n1,2,b,Bun\n1,3,a,Apple\n",
    ],
)
def test_a_usual_name_that_suits_needs_no_option(read, text):
    assert {item for _, _, item in rows(read(text))} == {"a", "b"}


def test_a_refusal_has_samples_and_offers_to_join_a_date_and_a_clock(read):
    text = "user,Date,Clock,item\n1,2031-01-01,08:00,a\n1,2031-01-01,09:30,b\n"
    with pytest.raises(InputError, match=r"--time 'Date\+Clock'.*'Clock' has '08:00', '09:30'"):
        read(text)


def test_a_folders_date_does_not_hide_the_files_timestamps(read, tmp_path):
    (folder := tmp_path / "in" / "date=2031-01-01").mkdir(parents=True)
    (folder / "a.csv").write_text("user,click_time,item\n1,2031-01-01 08:00,a\n1,2031-01-01 09:00,b\n")
    with pytest.raises(InputError, match="'date' or 'click_time'"):
        read(tmp_path / "in")


def test_a_guess_is_logged_where_python_shows_it(read, caplog):
    caplog.set_level(logging.WARNING)
    read(HEADER + "1,1,a\n")
    read("who,time,item\n1,1,a\n", customer="who")
    assert not caplog.text
    read("user,ts,page\n1,1,a\n")
    assert "customer = user, time = ts, item = page" in caplog.text


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("path,n\na > b,1\nb > a,2\n", "ab"),
        ("tags,path\n['x'],a > b\n['x'],b > a\n", "ab"),
        ("id,t1,t2,score1,score2\n1,a,b,1.5,2\n2,b,a,3,4\n", "ab"),
        ("1::5::a\n1::6::b\n2::5::a\n", "ab"),
        ("1,100,a\n1,101,b\n2,100,b\n", "ab"),
        ("a b c\nb a\n", "abc"),
        ("who when what\nada 1 x\nada 2 y\nkai 1 x\n", None),
        ("who,when,what\nada,1,x\nada,2,y\nkai,1,x\n", None),
        ("<(a b)(c)>\n<(a b)(c)(a)>\n", None),
        ("Jan 5 08:00:01 host sshd[1]: ok\nJan 5 08:00:02 host cron[2]: ok, done\n", None),
        ("name,note\nada,x > y\nkai,z\n", None),
    ],
)
def test_following_the_advice_reads_the_log_and_otherwise_there_is_none(read, text, items):
    with pytest.raises(InputError) as refusal:
        read(text)
    advice = re.search(r", give (--.*)\.$", str(refusal.value))
    assert bool(advice) == bool(items), refusal.value
    if advice:
        assert {item for _, _, item in rows(read(text, **keywords(advice[1])))} == set(items)


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (bytes(12) + b"\xc2\xea\x81\x60\xb3\x14\x11\xcf", "SAS"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!000", "SAS"),
        (b"#Software: IIS\r\n#Version: 1.0\r\n#Fields: date time c-ip cs-uri-stem\r\n", "W3C"),
        (b"12345678DUCK@\0\0\0", "DuckDB"),
    ],
)
def test_a_well_known_format_is_named_with_its_recipe(read, start, name, pytestconfig):
    with pytest.raises(InputError, match=name) as refusal:
        read(start + b"\n")
    page, anchor = re.search(r"(docs/\S+)#([-\w]+)", str(refusal.value)).groups()
    assert f"## {anchor.replace('-', ' ')}\n" in (pytestconfig.rootpath / page).read_text().lower()


def test_a_frame_of_numbered_columns_is_told_rows_from_steps(read):
    for columns, advice in (
        ([["x", "x", "y"], [1, 2, 1], ["a", "b", "a"]], "--no-header"),
        ([["a", "b"], ["b", "c"], ["c", "a"]], "--sequence 0..2"),
    ):
        with pytest.raises(InputError, match=f"give {advice}.$"):
            read(pa.table(columns, ["0", "1", "2"]))


def test_dates_of_mixed_precision_are_told_their_bucket(read):
    text = HEADER + "1,2031-03-05,a\n1,2031-04,b\n"
    with pytest.raises(InputError, match=r"line 3.*--time-bucket 1mo"):
        read(text)
    assert rows(read(text, time_bucket="1mo")) == {
        ("1", seconds(2031, 3, 1), "a"),
        ("1", seconds(2031, 4, 1), "b"),
    }
    years = read(HEADER + "1,2032,a\n", after=read(text, time_bucket="1y"))
    assert rows(years) == {("1", seconds(2032, 1, 1), "a")}


def test_starts_and_completions_get_a_way_to_tell_them_apart(read, caplog):
    text = "case,time,activity,lifecycle\n1,1,a,START\n1,2,a,COMPLETE\n"
    read(text)
    item, where = (shlex.split(each)[0] for each in re.findall(r"give --\w+ ('.*?')", caplog.text))
    caplog.clear()
    assert rows(read(text, item=item)) == {("1", 1, "a+START"), ("1", 2, "a+COMPLETE")}
    assert rows(read(text, where=where)) == {("1", 2, "a")}
    assert "completion" not in caplog.text


def test_the_first_table_settles_the_columns_for_the_other_files(tmp_path):
    (tmp_path / "1.csv").write_text("user,time,url\nada,1,a\n")
    (tmp_path / "2.csv").write_text("session,user,time,page,url\ns,ada,2,x,b\n")
    assert parspade.mine(tmp_path, 1, n_jobs=2).match("a -> b")["customer"].to_pylist() == ["ada"]
    (tmp_path / "3.csv.1").write_text("session,time,url\ns,3,c\n")
    with pytest.raises(InputError, match=r"3\.csv.*'user'.*--customer"):
        parspade.mine(tmp_path, 1, n_jobs=2)
