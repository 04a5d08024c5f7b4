"""Logs that have no customer column."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from logs import append, rows, text

import parspade
from parspade.errors import InputError, UsageError

pytestmark = pytest.mark.usefixtures("in_the_test_folder")

TABLE = pa.table({"time": [1, 2, 2], "item": ["a", "b", "c"]})


def parquet():
    pq.write_table(TABLE, "log.parquet")
    return "log.parquet"


def stream_of(lattice):
    found = lattice.match("a -> b, c").to_pylist()
    assert lattice.customers == 1
    return found


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (lambda: text("log.csv", "time,item", "1,a", "2,b", "2,c"), {}),
        (lambda: text("log.csv", "user,time,item", "x,1,a", "y,2,b", "z,2,c"), {}),
        (lambda: text("log.csv", "Alarms", "", "Time;Tag", "1;a", "2;b", "2;c"), {"item": "Tag"}),
        (lambda: text("log.csv", "1,a", "2,b", "2,c"), {"no_header": True}),
        (lambda: text("log.csv", "a,1", "b,2", "c,2"), {"no_header": True, "time": "2", "item": "1"}),
        (lambda: text("log.jsonl", '{"time": 1, "item": "a"}', '{"time": 2, "item": ["b", "c"]}'), {}),
        (
            lambda: text("log.csv", "step", "a", "b c"),
            {"sequence": "step", "item_separator": " ", "step_separator": ">"},
        ),
        (lambda: [text("1.csv", "time,item", "1,a"), text("2.csv", "time,item", "2,b", "2,c")], {}),
        (parquet, {}),
        (lambda: TABLE, {}),
        (TABLE.to_pylist, {}),
    ],
)
def test_every_kind_of_table_is_one_stream(source, options):
    lattice = parspade.mine(source(), 1, no_customer=True, n_jobs=1, **options)
    assert stream_of(lattice) == [{"customer": "stream", "times": [1, 2]}]


def test_the_store_remembers():
    first = text("1.csv", "time,item", "1,a")
    lattice = parspade.mine(first, 1, no_customer=True, store="store", n_jobs=1)
    lattice.update(text("2.csv", "time,item", "2,b"))
    append("2.csv", "2,c\n")
    report = lattice.update([first, "2.csv"], no_customer=True)
    assert (report.skipped_batches, report.grown_batches) == (["1.csv"], [2])
    assert stream_of(lattice) == [{"customer": "stream", "times": [1, 2]}]
    assert rows(parspade.mine("store", 1, store="again")) == rows(lattice)


def test_a_log_without_customers_gets_advice(caplog):
    with pytest.raises(InputError, match="give --no-customer, and mine it with --occurrences"):
        parspade.mine(text("log.csv", "time,tag", "1,a", "2,b"), 1, item="tag")
    assert not caplog.records
    for options in ({}, {"no_header": True}):
        with pytest.raises(InputError, match="give --no-header --no-customer"):
            parspade.mine(text("bare.csv", "2025-03-01,a", "2025-03-02,b"), 1, **options)
    with pytest.raises(InputError) as refusal:
        parspade.mine(TABLE, 1, customer="unit")
    assert "--no-customer" not in str(refusal.value)


def test_customers_and_none_are_refused():
    with pytest.raises(UsageError, match="either --customer or --no-customer"):
        parspade.mine(TABLE, 1, customer="item", no_customer=True)
    with pytest.raises(UsageError, match="has customers of its own"):
        parspade.mine([[["a"], ["b"]]], 1, no_customer=True)
