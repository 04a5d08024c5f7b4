"""Files as programs really write them: read rightly, or refused with the cause."""

import json
import struct
from datetime import datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from test_reading import (
    HEADER,
    PARQUET,
    PLAIN,
    PLAIN_ROWS,
    PLAIN_TABLE,
    SAME_AS_PLAIN,
    rows,
    seconds,
    times_of,
    with_times,
    written,
)

import parspade
from parspade.errors import InputError, UsageError
from parspade.model.reading import Reading
from parspade.model.settings import Constraints, Threshold
from parspade.model.tree import seed_tree
from parspade.reading.columns.cleaning import spelled_as_in
from parspade.reading.finding import FileFinder
from parspade.reading.hints import give_hints
from parspade.reading.input_options import InputOptions


def items(log):
    return {item for _, _, item in rows(log)}


def test_a_folder_is_read_by_content_and_what_is_left_out_is_named(read, tmp_path, caplog):
    (folder := tmp_path / "in").mkdir()
    logs = {"part-00000-abc.c000": HEADER + "3,1,a\n", "e.log.1": HEADER + "4,1,b\n"}
    others = {"README": "Hello", "notes.md": "# Hi", "build.info": "made by\nme\n", "_old.csv": PLAIN}
    for name, text in (logs | others | {"_SUCCESS": "", ".crc": "x"}).items():
        (folder / name).write_text(text)
    (folder / "b.parquet.gzip").write_bytes(PARQUET)
    (folder / "blob.bin").write_bytes(bytes(range(256)))
    assert rows(read(folder)) == PLAIN_ROWS | {("3", 1, "a"), ("4", 1, "b")}
    assert all(name in caplog.text for name in [*others, "blob.bin"]) and "_SUCCESS" not in caplog.text


@pytest.mark.parametrize(
    "marker", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/hoodie.properties"]
)
@pytest.mark.parametrize("given", ["", "t", "t/day=1", "t/day=1/a.parquet", "t/*/*.parquet"])
def test_lake_tables_are_refused_from_above_and_below(read, tmp_path, marker, given):
    for name, content in ((marker, b"{}"), ("day=1/a.parquet", PARQUET)):
        (tmp_path / "lake/t" / name).parent.mkdir(parents=True)
        (tmp_path / "lake/t" / name).write_bytes(content)
    with pytest.raises(InputError, match=r"deleted rows.*Arrow stream"):
        read(tmp_path / "lake" / given)


def test_a_partition_given_directly_keeps_its_column(read, tmp_path):
    (folder := tmp_path / "date=1970-01-02").mkdir()
    (folder / "a.csv").write_text("user,item\n1,a\n")
    assert rows(read(folder)) == rows(read(folder / "a.csv")) == {("1", 86400, "a")}
    (folder / "a.csv").write_text(PLAIN)
    assert rows(read(folder)) == PLAIN_ROWS


def test_an_empty_folder_is_no_error_in_an_update(store, tmp_path):
    (tmp_path / "inbox").mkdir()
    assert parspade.open(store).update(tmp_path / "inbox", expire_before=20, n_jobs=1).affected_customers
    with pytest.raises(InputError, match="no event"):
        parspade.mine(tmp_path / "inbox", 1, n_jobs=1)


@pytest.mark.parametrize(
    "form", ["CRLF", "json lines", "parquet", "arrow file", "arrow stream", "zstd", "xlsx"]
)
@pytest.mark.parametrize("change", ["shrinks", "is replaced", "grows"])
def test_a_file_that_changes_while_it_is_read(read, monkeypatch, form, change):
    content, identify = SAME_AS_PLAIN[form], FileFinder.identify

    def identify_and_change(finder, file):
        identify(finder, file)
        old = file.path.read_bytes()
        new = {
            "shrinks": old[: len(old) // 2],
            "is replaced": old.swapcase() + b"\n",
            "grows": old + b"9,9,z\n",
        }
        file.path.write_bytes(new[change])

    monkeypatch.setattr(FileFinder, "identify", identify_and_change)
    if change == "grows" and isinstance(content, str):
        assert rows(read(content)) == PLAIN_ROWS
    else:
        with pytest.raises(InputError, match="changed while it was read"):
            read(content)


def test_an_increments_customers_are_never_guessed(read):
    first = read(PLAIN)
    increment = "cust_no,session_id,time,item\n1,s,2,a\n"
    with pytest.raises(InputError, match="--customer"):
        read(increment, after=first)
    assert rows(read(increment, after=first, customer="cust_no")) == {("1", 2, "a")}


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("['a' 'b c']", {"a", "b c"}),
        ("('a',)", {"a"}),
        ("{'a', \"it's\"}", {"a", "it's"}),
        ("[1, 2.5, None]", {"1", "2.5"}),
        ("[np.str_('a'), np.int64(3)]", {"a", "3"}),
        ("['a, [b]', 'caf\\xe9']", {"a, [b]", "café"}),
        *((label, {label}) for label in ["[deleted]", "(1)", "(1, 2)", "[0,10)", "[EU] tea", "('x')", "{x}"]),
    ],
)
def test_a_list_as_text_is_the_list_and_a_label_in_brackets_is_not(read, cell, expected):
    assert items(read(pa.table({"user": [1, 2], "time": [1, 1], "item": [cell, "z"]}))) == expected | {"z"}


def test_lists_without_quotes_need_an_option(read):
    assert items(read(HEADER + '1,1,"[green tea, jam]"\n1,2,{bun}\n', item_separator=",")) == {
        "green tea",
        "jam",
        "bun",
    }
    assert rows(read('p\n"[a, b]"\n', sequence="p")) == {("1", 1, "a"), ("1", 2, "b")}


def test_tests_and_names_go_with_the_elements_of_lists(read):
    record = {"user": 1, "time": 1, "lines": [{"sku": "a", "n": 2, "title": "A"}, {"sku": "b", "n": 0}]}
    log = read([record], where="lines.n>0", item_name="lines.title")
    assert (rows(log), log.names.to_pylist()) == ({("1", 1, "a")}, ["A"])
    with pytest.raises(InputError, match=r"record 1.*differ in length"):
        read([{"user": 1, "time": [1, 2], "item": ["a"]}])


def test_baskets_with_an_unusual_time_column_are_not_taken_for_sequences(read):
    with pytest.raises(InputError, match=r"--time.*'when' has '1', '2'"):
        read("user,when,items\n1,1,['a']\n1,2,['b']\n")


def test_missing_parts_of_a_joined_item(read):
    assert items(read("user,time,a,b\n1,1,x,y\n1,2,x, \n1,3,,y\n1,4,,\n", item="a+b")) == {"x+y", "x", "+y"}


def test_sequences_may_all_be_filtered_out(read):
    assert read("p,n\na > b,1\n", sequence="p", weight="n", where="n>5").rows == 0


def test_a_frame_with_numbered_columns(read):
    assert rows(read(PLAIN_TABLE.rename_columns(["0", "1", "2"]), no_header=True)) == PLAIN_ROWS


def test_weights_have_limits(read):
    with pytest.raises(InputError, match=r"line 2.*Scale the weights"):
        read("p,n\na > b,999999999999\n", sequence="p", weight="n")
    with pytest.raises(UsageError, match="--weight"):
        read("user,time,item,n\n1,1,a,2\n", weight="n")


def test_steps_are_marked_under_ordered_ties(read):
    def steps(source, **options):
        (chunk,) = read(source, ties="ordered", **options).chunks
        return chunk.rows().codes["step"].tolist()

    assert steps(HEADER + '1,1,a\n1,1,",b,c"\n1,1,a\n', item_separator=",") == [1, 1, 0, 1]
    assert steps("<1> a b -1 <1> c -1 -2\n") == [1, 0, 1]
    assert steps(HEADER + "1,5,a > b\n1,5,c\n", sequence="item", customer="customer", time="time") == [
        1,
        1,
        1,
    ]
    with pytest.raises(UsageError, match="--ties together"):
        read(PLAIN, after=read(PLAIN), ties="ordered")


def test_spmf_values_get_one_notice(read, tiny_blocks, caplog):
    assert items(read("1(2) f(x) -1 1[5] -1 -2\n" * 50)) == {"1", "f(x)"}
    assert caplog.text.count("ignored") == 1


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("path,n\na > b,1\n", "--sequence path"),
        ("id,t1,t2,t3\n1,a,b,c\n", r"--sequence t1\.\.t3"),
        ("x,\"['a', 'b']\"\ny,['a']\n", "--no-header --sequence 2"),
        ("id,1990,1991\n1,a,b\n", r"--sequence 1990\.\.1991"),
        ("1,100,a\n1,101,b\n", "--no-header"),
        ("ad search buy\nad buy\n", "--input-format lines"),
        ("user,time,item_price,response_item\n1,1,1,1\n", "choose one with --item"),
        ("user,ShipTimestamp,PaidTimestamp,item\n1,1,1,1\n", "could be 'ShipTimestamp' or"),
    ],
)
def test_a_refusal_names_the_option_that_suits_the_shape(read, content, advice):
    with pytest.raises(InputError, match=advice):
        read(content)


@pytest.mark.parametrize(
    ("labels", "threshold", "hint"),
    [
        (["a > b", "b > c", "c"], "2", "--sequence page"),
        (["a,b", "b,c", "c"], "2", "--item-separator ','"),
        (["a", "b", "c"], "1%", "count of 1"),
        (["a", "b,c", "c"], "2", None),
        (["Smith, Ann", "Jones, Bo", "c"], "2", None),
    ],
)
def test_hints(caplog, labels, threshold, hint):
    threshold = Threshold.parse(threshold)
    tree = seed_tree(pa.array(labels, pa.large_string()), np.array([1, 1, 2]), threshold.min_count(4), 0)
    give_hints(tree, threshold, 4, 4, Reading(item="page"), Constraints())
    assert hint in caplog.text if hint else not caplog.text


EVENING = ["2026-03-07T18:00:00-08:00", "2026-03-08T01:00:00-08:00", "2026-03-08T23:00:00-07:00"]


@pytest.mark.parametrize("spell", [str, "{:%d %b %Y %H:%M %z}".format, None])
def test_days_follow_each_offset_or_the_zone(read, spell):
    moments = list(map(datetime.fromisoformat, EVENING))
    typed = pa.array([each.astimezone(ZoneInfo("America/Los_Angeles")) for each in moments])
    source = pa.table(
        {"user": [0, 1, 2], "time": list(map(spell, moments)) if spell else typed, "item": ["a"] * 3}
    )
    for zone, days in ((None, (7, 8, 8)), ("UTC", (8, 8, 9)), ("Pacific/Honolulu", (7, 7, 8))):
        log = read(source, time_bucket="1d", time_zone=zone)
        assert times_of(log) == [seconds(2026, 3, day) for day in days]
        assert times_of(read(source[:2], after=log)) == times_of(log)[:2]
        with pytest.raises(UsageError, match="--time-zone Asia/Tokyo"):
            read(source, after=log, time_zone="Asia/Tokyo")


def test_an_older_store_keeps_its_days_in_utc():
    assert InputOptions().over(Reading.from_format_2({"time_bucket": "1d"})).time_zone == "UTC"


def test_hours_keep_their_order_when_clocks_go_back(read):
    log = read(with_times("2026-11-01T01:50:00-07:00", "2026-11-01T01:10:00-08:00"), time_bucket="1h")
    assert times_of(log) == [seconds(2026, 11, 1, 8), seconds(2026, 11, 1, 9)]


def test_months_and_years(read):
    log = with_times("1969-12-31 23:00:00.5", "2024-05-31")
    assert times_of(read(log, time_bucket="3mo")) == [seconds(1969, 10, 1), seconds(2024, 4, 1)]
    assert times_of(read(log, time_bucket="1y")) == [seconds(1969, 1, 1), seconds(2024, 1, 1)]
    assert times_of(read("user,y,m,item\n0,2024,5,a\n", time="y+m")) == [seconds(2024, 5, 1)]
    for options in ({"time_bucket": "1mo"}, {"time_zone": "Mars/Olympus"}):
        with pytest.raises(UsageError, match="--time-"):
            read(PLAIN, **options)


def test_a_point_that_may_group_thousands(read, tiny_blocks):
    for texts in (["900", "1.200"], ["1.250", "2.500"], ["900"] * 99 + ["1.000"] * 99):
        with pytest.raises(InputError, match="--time-format decimal-point or --time-format decimal-comma"):
            read(with_times(*texts))
    assert times_of(read(with_times("900", "1.200"), time_format="decimal-comma")) == [900, 1200]
    assert times_of(read(with_times("900", "1.250", "0.5"))) == [900, 1.25, 0.5]
    for first, expected in (("0.5", 1.25), ("0,5", 1250)):
        assert times_of(read(with_times("1.250"), after=read(with_times(first)))) == [expected]
    typed = pa.table({"customer": [0], "time": [1.125], "item": ["a"]})
    assert times_of(read(typed, time_format="decimal-comma")) == [1.125]
    records = [{"user": user, "time": time, "item": "a"} for user, time in enumerate([900, 1.125, 0.0])]
    assert times_of(read(records)) == [900, 1.125, 0]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("gbk", "绿茶 牛奶 面包"),
        ("shift_jis", "緑茶 牛乳 パン"),
        ("cp1250", "mléko čaj řízek"),
        ("cp1251", "чай молоко хлеб"),
        ("cp1252", "£5 naïve tea"),
        ("cp1252", "Käse Müsli Öl"),
    ],
)
def test_legacy_encodings_are_read_and_shown(read, caplog, encoding, labels):
    text = HEADER + "".join(f"1,1,{label}\n" for label in labels.split())
    assert items(read(text.encode(encoding))) == set(labels.split())
    assert caplog.text.count(f"labels such as {labels.split()[0]!r}") == 1


def test_a_stray_byte_in_utf8_is_refused(read):
    with pytest.raises(InputError, match="line 2: The byte 0xe9"):
        read(HEADER.encode() + b"1,1,\xe9\n" + "1,1,café\n".encode())


def test_no_break_spaces_are_spaces(read):
    assert items(read(HEADER + "1,1,green\xa0tea\n1,2,a\u202fb\n", ignore_item="a\xa0b")) == {"green tea"}
    stored, new = (
        pa.array(each, pa.large_string()) for each in (["a\xa0b", "c d", "c\xa0d"], ["e", "c d", "a b"])
    )
    assert spelled_as_in(stored, new).to_pylist() == ["e", "c d", "a\xa0b"]


def test_sparks_quotes_and_standard_ones(read, tiny_blocks):
    lines = [r'"12\" pizza"', r'"14\""', r'"a\",b"', r'"C:\dir\"', r'"x\""y"']
    text = HEADER + "1,1,a\n" * 99 + "".join(f"1,1,{line}\n" for line in lines)
    assert items(read(text)) == {"a", '12" pizza', '14"', 'a",b', "C:\\dir\\", 'x\\"y'}


def test_sparks_timestamps(read):
    def stored(column):
        table = pa.table({"user": [0, 1], "time": column, "item": ["a", "b"]})
        return times_of(
            read(written(lambda file: pq.write_table(table, file, use_deprecated_int96_timestamps=True)))
        )

    assert stored([datetime(2024, 1, 1), datetime(2999, 1, 1)]) == [seconds(2024, 1, 1), seconds(2999, 1, 1)]
    assert stored(pa.array([1, 2], pa.timestamp("ns"))) == [Decimal("1e-9"), Decimal("2e-9")]


def test_pzstd(read):
    frames = [pa.compress(part.encode(), "zstd", asbytes=True) for part in (PLAIN[:9], PLAIN[9:])]
    assert (
        rows(read(b"".join(struct.pack("<III", 0x184D2A50, 4, len(each)) + each for each in frames)))
        == PLAIN_ROWS
    )


def test_a_1904_workbook_with_dates_and_times_apart(read):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    for row in (
        ["user", "Date", "Time", "item"],
        [0, datetime(2024, 1, 31), time(9, 30), "a"],
        [1, datetime(2024, 1, 31), time(0), "a"],
    ):
        book.active.append(row)
    assert times_of(read(written(book.save), time="Date+Time")) == [
        seconds(2024, 1, 31, 9, 30),
        seconds(2024, 1, 31),
    ]


def test_a_json_key_may_come_late(read, tiny_blocks):
    early = json.dumps({"user": 1, "time": 1, "url": "/"}) + "\n"
    text = early * 150 + json.dumps({"user": 2, "time": 1, "item": 7, "more": {"kind": "x"}}) + "\n"
    assert rows(read(text)) == {("2", 1, "7")}
    assert rows(read("{}\n" * 150 + early)) == {("1", 1, "/")}
    assert rows(read(text, item="more.kind")) == {("2", 1, "x")}


def test_fields_of_objects_yield_to_plain_columns(read):
    assert rows(read([row | {"user": {"id": 9}} for row in PLAIN_TABLE.to_pylist()])) == PLAIN_ROWS


XES = """<?xml version="1.0" encoding="ISO-8859-1"?>{}
<log><global scope="event"><string key="concept:name" value="__INVALID__"/></global>
<trace><event><string key="concept:name" value="caf\xe9 &amp; {}">
<string key="concept:name" value="meta"/></string>
<string key="Activity" value="x"/></event>
<event><string key="concept:name" value="b"/></event></trace></log>"""


def test_xes_without_names_or_times(read):
    assert rows(read(XES.format("", "co").encode("latin-1"))) == {("1", 1, "café & co"), ("1", 2, "b")}


@pytest.mark.parametrize("doctype", ['[<!ENTITY x SYSTEM "{}">]', 'SYSTEM "{}"', '[<!ENTITY x "y">]'])
def test_xes_expands_no_entity(read, tmp_path, doctype):
    (tmp_path / "note").write_text("text")
    text = XES.format(f"<!DOCTYPE log {doctype.format(tmp_path / 'note')}>", "&x;")
    with pytest.raises(InputError, match=r"line 1.*DOCTYPE"):
        read(text.encode("latin-1"))


def test_a_mine_gives_hints(caplog):
    parspade.mine(pa.table({"user": [1, 2, 3], "time": [1, 1, 1], "page": ["a > b", "b > c", "c"]}), 2)
    assert "--sequence" in caplog.text


def test_a_stored_no_break_space_matches_increments_and_queries(tmp_path, monkeypatch):
    with monkeypatch.context() as as_released:
        as_released.setattr("parspade.reading.columns.cells.NO_BREAK_SPACE", "\ue000")
        lattice = parspade.mine([["green\xa0tea", "jam"]], 1, store=tmp_path / "store", n_jobs=1)
    lattice.update([["green tea", "jam"], ["green\xa0tea"]], n_jobs=1)
    assert len(lattice) == 3
    for label in ("green tea", "green\xa0tea"):
        assert lattice.match(f"{label} -> jam").num_rows == 2
        assert lattice.query(include=[label])["support"].to_pylist() == [3, 2]
