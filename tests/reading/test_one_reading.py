"""Where customers come from, and what a store keeps so that the order of arrival changes nothing."""

import gzip

import pyarrow as pa
import pytest
from test_log_shapes import supports
from test_reading import HEADER, rows

import parspade
from parspade.errors import InputError
from parspade.model.reading import Reading


def log(*lines):
    return [dict(zip(("customer", "time", "item"), line.split(","), strict=True)) for line in lines]


@pytest.mark.parametrize(
    ("noun", "first", "then"),
    [("customers", ["1,1,a", "NA,1,a"], "bob,1,a"), ("items", ["1,1,7", "2,1,NA"], "3,1,tea")],
)
def test_text_after_a_skipped_na_is_refused_until_an_option_decides(tmp_path, noun, first, then):
    lattice = parspade.mine(log(*first), 1, store=tmp_path / "a", n_jobs=1)
    with pytest.raises(InputError, match=f"--na-{noun} missing.*--na-{noun} label"):
        lattice.update(log(then), n_jobs=1)
    assert len(lattice.features(lattice.query(), data=log(*first, then))[1]) == 2
    missing, label = {f"na_{noun}": "missing"}, {f"na_{noun}": "label"}
    assert lattice.update(log(then), n_jobs=1, **missing).customers == 2
    assert supports(lattice) == supports(parspade.mine(log(*first, then), 1, n_jobs=1, **missing))
    lattice = parspade.mine(log(*first), 1, store=tmp_path / "b", n_jobs=1, **label)
    assert lattice.update(log(then), n_jobs=1).customers == 3
    assert supports(lattice) == supports(parspade.mine(log(*first, then), 1, n_jobs=1))


def test_a_reopened_store_reads_other_data_as_its_own(tmp_path, cli):
    frame = pa.table({"user": ["ada", "kai", "bot"], "ts": [1, 1, 1], "page": ["a", "a", "a"]})
    parspade.mine(frame, 1, store=tmp_path / "store", where="user!=bot", n_jobs=1)
    lattice = parspade.open(tmp_path / "store")
    wider = frame.append_column("customer", [["x", "x", "x"]])
    assert sorted(lattice.features(lattice.query(), data=wider)[1].to_pylist()) == ["ada", "kai"]
    with pytest.raises(InputError, match="'user'"):
        lattice.features(lattice.query(), data=wider.drop_columns("user"))
    shown = {line[:17].strip(): line[17:] for line in cli("info", "store").stdout.splitlines()}
    assert (shown["customer column"], shown["time column"], shown["na items"]) == ("user", "ts", "label")


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        ({"customer": "c", "text_ids": True}, {"customer": "c", "has_ids": True, "na_customers": "label"}),
        ({"time_bucket": "1d", "own_dates": True}, {"time_bucket": "1d"}),
        ({"guessed_encoding": "cp1251", "headless_ids": True}, {"encoding": "cp1251", "has_ids": True}),
        ({"sequence": "t1..t3", "passed_over": {"step": ["t4"]}}, {"sequence": "t1..t3"}),
        (
            {"sequence": "t1..t3", "passed_over": {"step": [], "row id": ["user"]}},
            {"sequence": "t1..", "unused_id": "user"},
        ),
        (
            {"sequence": "p", "sequence_keys": {"customer": "who"}},
            {"sequence": "p", "customer": "who", "has_ids": True},
        ),
    ],
)
def test_the_notes_of_older_formats_become_a_reading(old, expected):
    assert Reading.from_format_2(old) == Reading(**expected)


def test_joined_ids_never_merge(read):
    text = "a,b,time,item\nx+y,z,1,i\nx,y+z,1,i\n7.0, 8,1,i\nx,,1,i\n"
    found = read(text, customer="a+b")
    assert {row[0] for row in rows(found)} == {"x\\+y+z", "x+y\\+z", "7+8"}
    assert found.skipped_rows == 1
    typed = pa.table({"a": [7.0], "b": [8], "time": [2], "item": ["j"]})
    assert rows(read(typed, after=found)) == {("7+8", 2, "j")}


def test_na_as_a_part_of_an_id_needs_an_option(read):
    header, first = "a,b,time,item\n", read("a,b,time,item\n1,1,1,i\n", customer="a+b")
    with pytest.raises(InputError, match=r"line 2.*--na-customers"):
        read(header + "1,NA,1,i\n", after=first)
    for meaning, count in (("missing", 0), ("label", 1)):
        assert read(header + "1,NA,1,i\n", after=first, na_customers=meaning).rows == count


def test_one_column_as_the_customer_and_its_basket(read):
    found = read("p,time\na|b,1\n", customer="p", item="p", item_separator="|")
    assert rows(found) == {("a|b", 1, "a"), ("a|b", 1, "b")}


def test_equal_files_are_different_customers_by_their_names(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("ada.csv", "kai.csv"):
        (folder / name).write_text("time,item\n1,a\n2,b\n")
    with pytest.raises(InputError, match="give --customer @file"):
        parspade.mine(folder, 1, n_jobs=1)
    lattice = parspade.mine(folder, 1, customer="@file", store=tmp_path / "store", n_jobs=1)
    (folder / "eve.csv.gz").write_bytes(gzip.compress(b"time,item\n1,a\n2,b\n"))
    lattice.update(folder, n_jobs=1)
    assert sorted(lattice.match("a -> b")["customer"].to_pylist()) == ["ada.csv", "eve.csv", "kai.csv"]


def test_files_of_one_name_in_two_folders(read, tmp_path):
    for time, name in enumerate(("x", "y")):
        (tmp_path / "in" / name).mkdir(parents=True)
        (tmp_path / "in" / name / "log.csv").write_text(f"time,item\n{time},a\n")
    with pytest.raises(InputError, match=r"@folder\+@file.*@stem"):
        read(tmp_path / "in", customer="@file")
    for customer, ids in (("@folder+@file", {"x+log.csv", "y+log.csv"}), ("@stem", {"log"})):
        assert {row[0] for row in rows(read(tmp_path / "in", customer=customer))} == ids


def test_nameless_traces_of_two_files_stay_apart(read):
    def xes(*traces):
        event = '<event><string key="concept:name" value="{}"/></event>'
        return (
            f"<log>{''.join(f'<trace>{name}{event.format(item)}</trace>' for name, item in traces)}</log>\n"
        )

    first = read(xes(('<string key="concept:name" value="c"/>', "a"), ("", "b")))
    second = read(xes(("", "c"), ("", "d")), after=first)
    assert len({row[0] for row in rows(first) | rows(second)}) == 4
    assert ("c", 1, "a") in rows(first)


def test_a_case_goes_on_in_another_file_unless_the_file_is_part_of_its_id(read, tmp_path):
    for day in (1, 2):
        stamp = f'<date key="time:timestamp" value="2031-01-0{day}T00:00:00Z"/>'
        name = '<string key="concept:name" value="c"/>'
        (tmp_path / f"{day}.xes").write_text(f"<log><trace>{name}<event>{name}{stamp}</event></trace></log>")
    for customer, ids in ((None, {"c"}), ("@file+case:concept:name", {"1.xes+c", "2.xes+c"})):
        assert {row[0] for row in rows(read(tmp_path, customer=customer))} == ids


def test_an_input_without_rows_or_columns_leaves_the_columns_as_they_were(read):
    first = read(HEADER + "1,1,a\n")
    assert read("path\n", after=first, sequence="path").remembered.item == "item"
    assert read("a -1 -2\n", item="page").remembered.item is None


def test_a_store_of_rows_takes_another_shape_only_by_its_option(read):
    first = read(HEADER + "1,1,a\n")
    with pytest.raises(InputError, match="--item"):
        read("steps\n\"['a', 'b']\"\n", after=first)
    assert rows(read("2,5,b\n", after=first, no_header=True)) == {("2", 5, "b")}
