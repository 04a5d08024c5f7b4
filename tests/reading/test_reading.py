import bz2
import csv
import gzip
import io
import json
import lzma
import random
import sys
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parspade
from parspade.errors import InputError, UsageError
from parspade.kernels.hashes import hash_labels
from parspade.model.clock import LOCAL, NUMBER, ZONED, Clock
from parspade.model.labels import clean_customer_ids, clean_labels

HEADER = "customer,time,item\n"
PLAIN = HEADER + "1,10,café\n1,20,green tea\n2,10,café\n"
PLAIN_ROWS = {("1", 10, "café"), ("1", 20, "green tea"), ("2", 10, "café")}
PLAIN_TABLE = pa.table({"customer": [1, 1, 2], "time": [10, 20, 10], "item": ["café", "green tea", "café"]})


def digests(log):
    return [each.batch.digest for each in log.arrivals]


def rows(log):
    items, found = log.items.to_pylist(), set()
    assert len(set(items)) == len(items)
    for chunk, codes in zip(log.chunks, log.item_codes, strict=True):
        customers, customer, by_style, own = chunk.rows()
        ((ticks, decimals),) = by_style.values()
        assert decimals == log.clock.decimals
        assert chunk.parcel["prefix"].tolist() == sorted(hash_labels(customers) >> 48)
        ids, times = (
            customers.take(customer).to_pylist(),
            [Fraction(int(tick), 10**decimals) for tick in ticks],
        )
        found.update(zip(ids, times, (items[code] for code in codes[own["item"]]), strict=True))
    return found


def with_times(*times):
    return HEADER + "".join(f'{number},"{time}",a\n' for number, time in enumerate(times))


def times_of(log):
    return [time for _, time, _ in sorted(rows(log), key=lambda row: int(row[0]))]


def seconds(*parts):
    return int(datetime(*parts, tzinfo=UTC).timestamp())


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("log.csv", data)
    return buffer.getvalue()


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def arrow_bytes(new_writer):
    with new_writer(buffer := io.BytesIO(), PLAIN_TABLE.schema) as writer:
        writer.write(PLAIN_TABLE)
    return buffer.getvalue()


PARQUET = written(lambda file: pq.write_table(PLAIN_TABLE, file))
SAME_AS_PLAIN = {
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces after commas": PLAIN.replace(",", ", ").replace("café", '"café"'),
    "aligned with spaces": 'customer  time item\n1   10 café\n1   20 "green tea"\n2   10 café\n',
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "title and blank rows": "Sales, by item\n\n" + PLAIN.replace("\n2", "\n\n  \n,,\n2"),
    "commas after rows": HEADER + PLAIN.removeprefix(HEADER).replace("\n", ",\n"),
    "comma after header": PLAIN.replace("item", "item,"),
    "second header": PLAIN.replace("\n2", f"\n{HEADER}2"),
    "other names": PLAIN.replace(HEADER, "User ID,TimeStamp,Activity\n"),
    "untidy labels": PLAIN.replace("2,10,café", " 2.0 ,10.0,cafe\u0301\xa0"),
    **{name: PLAIN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    **{
        pack.__module__: pack(PLAIN.encode()) for pack in (gzip.compress, bz2.compress, lzma.compress, zipped)
    },
    "zstd": pa.compress(PLAIN.encode(), "zstd", asbytes=True),
    "parquet": PARQUET,
    "gzipped parquet": gzip.compress(PARQUET),
    "arrow file": arrow_bytes(pa.ipc.new_file),
    "arrow stream": arrow_bytes(pa.ipc.new_stream),
    "json lines": "".join(json.dumps(row) + "\n" for row in PLAIN_TABLE.to_pylist()),
    "json of mixed types": "".join(json.dumps(row) + "\n" for row in PLAIN_TABLE.to_pylist()).replace(
        ": 2,", ': "2",'
    ),
    "json array": json.dumps(PLAIN_TABLE.to_pylist(), indent=1),
    "xlsx": written(lambda file: PLAIN_TABLE.to_pandas().to_excel(file, startrow=2)),
    "table": PLAIN_TABLE,
    "string views": PLAIN_TABLE.cast(pa.schema(dict.fromkeys(PLAIN_TABLE.column_names, pa.string_view()))),
    "records": PLAIN_TABLE.to_pylist(),
    "pandas": PLAIN_TABLE.to_pandas().astype({"customer": float, "item": "category"}).set_index("time"),
    "mixed pandas": PLAIN_TABLE.to_pandas().assign(customer=[1, "1", 2.0], other=[1, "a", {}]),
}


@pytest.mark.parametrize("form", SAME_AS_PLAIN)
def test_every_form_gives_the_same_rows_and_digest(read, form):
    log = read(SAME_AS_PLAIN[form])
    assert rows(log) == PLAIN_ROWS
    assert log.clock == Clock(NUMBER, 0)
    assert digests(log) == digests(read(PLAIN))


def test_standard_input(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(PLAIN.encode()))))
    assert rows(read("-")) == PLAIN_ROWS


def test_a_partitioned_folder_gives_its_folder_names_as_columns(read, tmp_path):
    pq.write_to_dataset(PLAIN_TABLE, tmp_path / "logs", partition_cols=["item"])
    (tmp_path / "logs" / "_SUCCESS").touch()
    assert rows(read(tmp_path / "logs")) == PLAIN_ROWS


def test_the_encoding_is_found_after_any_amount_of_ascii(read, tiny_blocks):
    assert ("2", 1, "€") in rows(read((HEADER + "1,1,a\n" * 500 + "2,1,€\n").encode("cp1252")))


def test_a_remembered_encoding_yields_to_utf8(read):
    first = read((HEADER + "1,1,чай\n").encode("cp1251"), encoding="cp1251")
    for encoding in ("cp1251", "utf-8"):
        assert rows(read((HEADER + "1,2,молоко\n").encode(encoding), after=first)) == {("1", 2, "молоко")}


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_equal_a_row_by_row_reading(read, tiny_blocks, seed):
    rng = random.Random(seed)

    def label():
        return "".join(
            rng.choices(
                ["a", "B", "0", "7", ".", " ", ",", '"', "\n", "é", "e\u0301", "long-stem"],
                k=rng.randrange(5),
            )
        )

    table = [(label(), f"{rng.randint(-999, 999)}e{rng.randint(-3, 2)}", label()) for _ in range(300)]
    header = HEADER.strip().split(",")
    buffer = io.StringIO()
    csv.writer(buffer).writerows([header, *table])
    records = [dict(zip(header, row, strict=True)) for row in table]
    cleaned = [
        (*clean_customer_ids([customer]), Fraction(time), *clean_labels([item]))
        for customer, time, item in table
    ]
    expected = [row for row in cleaned if row[0] and row[2]]
    for source in (buffer.getvalue(), "\n".join(map(json.dumps, records)), pa.Table.from_pylist(records)):
        log = read(source, threads=1 + seed % 3)
        assert rows(log) == set(expected)
        assert (log.rows, log.skipped_rows) == (len(expected), len(table) - len(expected))


@pytest.mark.parametrize("seed", range(8))
def test_random_sequences_equal_a_row_by_row_reading(read, tiny_blocks, seed):
    rng = random.Random(seed)
    items = ["1", "01", "x", "é", "-", "seven77", "eight888", "a-rather-long-item", "a-rather-long-iten"]
    lists = [[rng.sample(items, rng.randint(1, 3)) for _ in range(rng.randrange(5))] for _ in range(80)]
    expected = {
        (str(customer), time, item)
        for customer, events in enumerate(lists, 1)
        for time, event in enumerate(events, 1)
        for item in event
    }
    lines = ("".join(f"{' '.join(event)} -1 " for event in events) + "-2" for events in lists)
    spmf = read(rng.choice(["\n", "\r\n", " \n\n# note\n"]).join(lines))
    assert rows(spmf) == rows(read(lists)) == expected
    assert digests(spmf) == digests(read(lists))
    assert spmf.last_number == 80


@pytest.mark.parametrize("spell", [int, str, "customer number {}".format])
def test_many_customers_with_little_memory(read, tmp_path, spell):
    numbers = np.random.default_rng(0).integers(0, 100_000, 300_000)
    ids = pa.array([spell(number) for number in numbers.tolist()])
    pq.write_table(pa.table({"user": ids, "time": numbers, "item": numbers % 7}), tmp_path / "big", 50_000)
    log = read(tmp_path / "big", memory=6 << 20)
    assert not all(chunk.parcel["item"].flags.owndata for chunk in log.chunks)
    assert rows(log) == {(str(spell(number)), number, str(number % 7)) for number in numbers.tolist()}
    assert log.rows == len(numbers)


def test_the_hash_of_labels_is_as_specified():
    def specified(label):
        state = 0xCBF29CE484222325
        for byte in label.encode():
            state = (state ^ byte) * 0x100000001B3 % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        return state ^ state >> 31

    labels = ["skipped", "", "17850", "café", "x" * 100]
    assert hash_labels(pa.array(labels, pa.large_string())[1:]).tolist() == list(map(specified, labels[1:]))


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["007", "7", "7.0", "a", "A"], {"007", "7", "a", "A"}),
        (["1", "NA", "NaN", "NULL", " "], {"1"}),
        (["MA", "NA"], {"MA", "NA"}),
        (["12345678901234567890", "12345678901234567891"], {"12345678901234567890", "12345678901234567891"}),
    ],
)
def test_ids_are_text(read, ids, expected):
    assert {row[0] for row in rows(read(HEADER + "".join(f"{each},1,a\n" for each in ids)))} == expected


def test_the_store_says_whether_na_is_an_id(read):
    increment = HEADER + "NA,5,a\n"
    assert rows(read(increment, after=read(HEADER + "MA,1,a\n"))) == {("NA", 5, "a")}
    assert read(increment, after=read(HEADER + "1,1,a\n")).skipped_rows == 1


def test_typed_ids_are_spelled_as_in_text(read):
    def ids(column):
        return {row[0] for row in rows(read(pa.table({"user": column, "time": [1, 1], "item": ["a", "a"]})))}

    assert ids([1.5, 17850.0]) == ids([Decimal("1.50"), Decimal("17850.00")]) == {"1.5", "17850"}
    assert ids([float("nan"), 3.0]) == {"3"}
    assert ids(pa.array([bytes(range(16)), None], pa.uuid())) == {"00010203-0405-0607-0809-0a0b0c0d0e0f"}
    with pytest.raises(InputError, match=r"row 2.*floating-point"):
        ids([1.0, 1e17])


def test_lists_of_items(read):
    table = pa.table(
        {"user": [1, 1, 2, 2], "time": [1, 2, 1, 2], "items": [["a", "b"], [], ["a", None], None]}
    )
    for source in (table, table.to_pandas(), "\n".join(map(json.dumps, table.to_pylist()))):
        log = read(source)
        assert rows(log) == {("1", 1, "a"), ("1", 1, "b"), ("2", 1, "a")}
        assert log.skipped_rows == 3


def test_a_null_in_a_list_of_floats_is_missing(read):
    assert rows(read(pa.table({"user": [1], "time": [1], "items": [[7.0, None]]}))) == {("1", 1, "7")}


def test_a_series_is_a_list_of_sequences(read):
    assert rows(read(pd.Series([[["a"], ["b"]]]))) == {("1", 1, "a"), ("1", 2, "b")}


def test_numbers_that_look_like_dates_get_a_warning(read, caplog):
    assert read("user,date,item\n1,45322.5,a\n").clock == Clock(NUMBER, 1)
    assert "--time-format excel" in caplog.text


def test_spmf_times_and_names(read):
    log = read("@ITEM=1=green tea\n@ITEM=-1=|\n<-5> 1 2 -1 <30> 1 -1 -2\n<7> 2 -2")
    assert rows(log) == {("1", -5, "green tea"), ("1", -5, "2"), ("1", 30, "green tea"), ("2", 7, "2")}


def test_cspade(read):
    assert rows(read("1 10 2 C D\r\n\r\n7  15 1 A\r\n")) == {("1", 10, "C"), ("1", 10, "D"), ("7", 15, "A")}


def test_sequences_are_numbered_after_all_other_ids(read, tmp_path):
    (tmp_path / "a.spmf").write_text("a -1 -2\nb -1 -2\n")
    (tmp_path / "b.csv").write_text(HEADER + "40,1,c\nann,1,c\n")
    log = read([tmp_path / "a.spmf", tmp_path / "b.csv"])
    assert rows(log) == {("101", 1, "a"), ("102", 1, "b"), ("40", 1, "c"), ("ann", 1, "c")}
    assert rows(read([["x", ["y", 1]]], after=log)) == {("103", 1, "x"), ("103", 2, "y"), ("103", 2, "1")}


def test_an_increment_numbers_its_sequences_after_the_stores(read, tmp_path):
    first = read("a -1 b -1 -2\n", "first.spmf")
    (tmp_path / "new.spmf").write_text("<1> b -1 <2> a -1 -2\n")
    (tmp_path / "fine.csv").write_text(HEADER + "ann,0.5,a\n")
    log = read([tmp_path / name for name in ("new.spmf", "fine.csv")], after=first)
    assert [each.batch.name for each in log.arrivals] == [str(tmp_path / n) for n in ("new.spmf", "fine.csv")]
    assert rows(log) == {("2", 1, "b"), ("2", 2, "a"), ("ann", 0.5, "a")}
    assert digests(log)[0] == digests(read(tmp_path / "new.spmf"))[0]


def test_different_content_has_different_digests(read):
    bodies = ["1,1,a\n2,2,b\n", "1,2,a\n2,1,b\n", "1,1,b\n2,2,a\n", "1,0.1,a\n2,0.2,b\n", "1,1,a\n"]
    assert len({digests(read(HEADER + body))[0] for body in bodies}) == len(bodies)


@pytest.mark.parametrize("source", [HEADER, b"", b"[]", [], PLAIN_TABLE[:0], HEADER + "1,NA,a\n"])
def test_an_increment_may_have_no_rows(read, source):
    first = read(with_times("2024-01-01 10:00:00.5"))
    log = read(source, after=first)
    assert (log.rows, log.chunks, log.arrivals, log.clock) == (0, [], [], first.clock)


@pytest.mark.parametrize(
    ("texts", "time_format", "clock", "expected"),
    [
        (["-1", "0", "+2.50", "1e3"], None, Clock(NUMBER, 1), [-1, 0, 2.5, 1000]),
        (["1,5", "1.200"], None, Clock(NUMBER, 1), [1.5, 1200]),
        (["1,200.5", "3"], None, Clock(NUMBER, 1), [1200.5, 3]),
        (["1,200"], "decimal-point", Clock(NUMBER), [1200]),
        (["1700000000.123456789"], None, Clock(NUMBER, 9), [Fraction("1700000000.123456789")]),
        (["1970-01-02", "1970-01-01 00:01"], None, Clock(LOCAL), [86400, 60]),
        (["1970-01-01T01:00:00.25+01:00", "1970-01-01 00:00:01 UTC"], None, Clock(ZONED, 2), [0.25, 1]),
        (["1970-01-01T00:00:00.000000001"], None, Clock(LOCAL, 9), [Fraction(1, 10**9)]),
        (["9999-12-31"], None, Clock(LOCAL), [seconds(9999, 12, 31)]),
        (["1/2/1970", "13/1/1970"], None, Clock(LOCAL, 0, "day-first"), [31 * 86400, 12 * 86400]),
        (["1/13/70 12:05 AM"], None, Clock(LOCAL, 0, "month-first"), [12 * 86400 + 300]),
        (["2-Jan-70", "January 3rd, 1970 1 pm"], None, Clock(LOCAL), [86400, 2 * 86400 + 13 * 3600]),
        (["01/02/1970"], "month-first", Clock(LOCAL, 0, "month-first"), [86400]),
        (["19700102"], "%Y%m%d", Clock(LOCAL), [86400]),
        (["02.01.70 00h01m00.5"], "%d.%m.%y %Hh%Mm%S.%f", Clock(LOCAL, 1), [86460.5]),
        (["1500"], "unix-ms", Clock(ZONED, 1), [1.5]),
        (["25570.333333"], "excel", Clock(LOCAL), [86400 + 8 * 3600]),
    ],
)
def test_times_in_text(read, texts, time_format, clock, expected):
    log = read(with_times(*texts), time_format=time_format)
    assert (log.clock, times_of(log)) == (clock, expected)


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S"]
)
def test_random_timestamps_equal_datetimes(read, tiny_blocks, pattern):
    rng = random.Random(0)
    values = [rng.randrange(-(10**9), 3 * 10**9) for _ in range(60)]
    texts = [(datetime(1970, 1, 1) + timedelta(seconds=value)).strftime(pattern) for value in values]
    assert times_of(read(with_times(*texts))) == values
    assert times_of(read(with_times(*texts), time_format=pattern)) == values


@pytest.mark.parametrize(
    ("column", "clock", "expected"),
    [
        (pa.array([date(1970, 1, 2)]), Clock(LOCAL), 86400),
        (pa.array([1_500_000_000], pa.timestamp("ns", "Asia/Tokyo")), Clock(ZONED, 1), 1.5),
        (pa.array([0.1], pa.float32()), Clock(NUMBER, 1), Fraction(1, 10)),
        (pa.array([Decimal("2.500")]), Clock(NUMBER, 1), 2.5),
        (pa.array([timedelta(minutes=1)]), Clock(NUMBER), 60),
    ],
)
def test_typed_times(read, column, clock, expected):
    log = read(pa.table({"user": [0], "time": column, "item": ["a"]}))
    assert (log.clock, times_of(log)) == (clock, [expected])


def test_float_times_are_rounded_only_as_far_as_they_must_be(read):
    values = [0.1 + 0.2, 1234.5678, 1e-7 / 3]
    log = read(pd.DataFrame({"user": [0, 1, 2], "time": values, "item": "a"}))
    assert list(map(float, times_of(log))) == pytest.approx(values, abs=1e-12)
    assert len(rows(read(HEADER + "1,0.3,a\n1,0.30000000000000004,a\n"))) == 2
    with pytest.raises(InputError, match="differ only after"):
        read(HEADER + "1,0.3,a\n1,0.30000000000000004,a\n2,1000000,a\n")


def test_one_late_date_settles_the_order_for_the_file_and_the_store(read, tiny_blocks):
    first = read(with_times(*["01/02/1970"] * 100, "13/01/1970"))
    assert times_of(first)[0] == 31 * 86400
    assert times_of(read(with_times("02/01/1970"), after=first)) == [86400]
    assert times_of(read(with_times("1970-01-03"), after=first)) == [2 * 86400]
    with pytest.raises(InputError, match=r"line 2.*01/13/1970.*day-first"):
        read(with_times("01/13/1970"), after=first)
    with pytest.raises(InputError, match=r"line 103.*month-first.*line 2.*day-first"):
        read(with_times("13/01/1970", *["01/02/1970"] * 100, "01/13/1970"))


def test_an_increment_keeps_the_kind_and_at_least_the_decimals(read):
    first = read(with_times("1.25"))
    assert read(with_times("3"), after=first).clock == Clock(NUMBER, 2)
    assert read(with_times("3.001"), after=first).clock == Clock(NUMBER, 3)
    with pytest.raises(InputError, match=r"line 2.*2024-01-01.*the store has plain numbers"):
        read(with_times("2024-01-01"), after=first)


def test_a_date_column_and_a_time_column_can_be_joined(read):
    assert times_of(read("user,Date,Time,item\n0,1970-01-02,0:01,a\n", time="date+time")) == [86460]


def test_time_buckets(read):
    assert times_of(read(with_times("-0.5", "4.99", "5"), time_bucket=5)) == [-5, 0, 5]
    assert times_of(read(with_times("2024-01-07 23:59"), time_bucket="1w")) == [seconds(2024, 1, 1)]
    first = read(with_times("1970-01-02 08:00:00.5"), time_bucket="1d")
    assert (first.clock, times_of(first)) == (Clock(LOCAL), [86400])
    for bucket in (None, "24h"):
        assert times_of(read(with_times("1970-01-03 09:00"), after=first, time_bucket=bucket)) == [2 * 86400]
    with pytest.raises(UsageError, match="mined with --time-bucket 1d"):
        read(PLAIN, after=first, time_bucket="1h")


SALES = """user,time,item,Quantity,Country,Shipped,Name
1,1,a,2,UK,2024-01-05,Apple
2,1,b,-1,France,2024-02-05,Bun
3,1,a,0.5,,2024-03-05,apple?
4,1,a,,UK,,Apple
5,1,c,10.0,UK,NA,
"""


@pytest.mark.parametrize(
    ("where", "customers"),
    [
        ("Quantity>0", "135"),
        ("quantity <= 0.5", "23"),
        ("Quantity>1.99999", "15"),
        ("Quantity=10", "5"),
        ("Country!=UK", "23"),
        ("Country == 'France'", "2"),
        ("Country=", "3"),
        ("Shipped>=2024-02-05", "23"),
        (["Quantity>0", "Country=UK"], "15"),
    ],
)
def test_where(read, where, customers):
    for source in (SALES, pd.read_csv(io.StringIO(SALES), parse_dates=["Shipped"])):
        log = read(source, where=where)
        assert ({row[0] for row in rows(log)}, log.skipped_rows) == (set(customers), 0)


@pytest.mark.parametrize(
    ("times", "time_format", "limit"),
    [
        (["31/01/2024", "02/02/2024"], None, "01/02/2024"),
        (["01/02/2024", "03/02/2024"], "day-first", "02/02/2024 9:30"),
        (["2024-01-30", "2024-02-02"], None, "31 Jan 2024"),
        (["20240131", "20240202"], "%Y%m%d", "20240201"),
        (["1700000000", "1700000002"], "unix", "1700000001"),
        (["1700000000", "1800000000"], "unix", "2024-01-01"),
    ],
)
def test_where_takes_times_as_the_log_has_them(read, times, time_format, limit):
    log = read(with_times(*times), time_format=time_format, where=f"time>{limit}")
    assert {row[0] for row in rows(log)} == {"1"}


def test_where_never_guesses_the_order_of_a_date(read):
    with pytest.raises(UsageError, match="day-first or month-first"):
        read(with_times("2024-01-15"), where="time>01/02/2024")


@pytest.mark.parametrize("refund", ["\u22121", "(1)", "1-", '"(1,200.50)"'])
def test_negative_numbers_as_accounts_write_them(read, refund):
    log = read(f"user,time,item,Quantity\n1,1,a,{refund}\n2,1,a,3\n", where="Quantity<0")
    assert rows(log) == {("1", 1, "a")}


@pytest.mark.parametrize("spelled", ["17,850", "17.850", "17 850", "1.785E+04", "\uff11\uff17"])
def test_an_increment_with_reformatted_ids_is_refused(read, spelled):
    increment = HEADER + f'"{spelled}",2,a\n'
    with pytest.raises(InputError, match="plain digits"):
        read(increment, after=read(HEADER + "17850,1,a\n"))
    assert rows(read(increment, after=read(HEADER + f'"{spelled}",1,a\n'))) == {(spelled, 2, "a")}


def test_spreadsheet_errors_among_numbers_are_missing(read):
    log = read(HEADER + "1,1,a\n#REF!,1,a\n#DIV/0!,1,a\nNA,1,a\n")
    assert (rows(log), log.skipped_rows) == ({("1", 1, "a")}, 3)


def test_labels_that_look_alike_are_named(read, caplog):
    assert len(rows(read(HEADER + "1,1,A1\n1,1,A\uff11\n"))) == 2
    assert "'A1' and 'A\\uff11'" in caplog.text


def test_rows_in_a_list_are_not_taken_for_sequences(read):
    assert rows(read(list(PLAIN_TABLE.to_pandas().itertuples()))) == PLAIN_ROWS
    for row in [(1, 10, "tea"), ("ada", "2024-01-31", "tea"), (1, date(2024, 1, 31), 5)]:
        with pytest.raises(InputError, match="looks like rows"):
            read([row])
    assert len(rows(read([(1, 2, 3), ("a", "b", "c")]))) == 6


def test_info_shows_how_the_log_was_read(cli, tmp_path):
    (tmp_path / "log.csv").write_text(with_times("31/01/2024", "02/02/2024"))
    assert "--format csv" in cli("mine", "log.csv", "--top", "1", "-o", "out.csv", status=2).stderr
    lattice = parspade.mine(tmp_path / "log.csv", 1, store=tmp_path / "store", ignore_item="thé")
    lattice.update(expire_before="2024-02-01")
    shown = {line[:17].strip(): line[17:] for line in cli("info", "store").stdout.splitlines()}
    assert (shown["expired before"], shown["ignore item"]) == ("2024-02-01 00:00:00", "'thé'")
    assert shown["times"].endswith("day-first") and "passed over" not in shown


def test_item_names_are_the_most_frequent(tmp_path):
    (tmp_path / "sales.csv").write_text(SALES + "6,1,b,1,UK,,Bap\n")
    snapshot = parspade.mine(tmp_path / "sales.csv", 1, item_name="Name").snapshot
    names = dict(zip(snapshot.tree.labels.to_pylist(), snapshot.item_names.to_pylist(), strict=True))
    assert names == {"a": "Apple", "b": "Bap", "c": None}


def test_filters_are_remembered_and_those_of_customers_apart(read, caplog):
    first = read(SALES, where=["Quantity>0", "user!=3"], ignore_item="c")
    assert "user!=" not in json.dumps(first.remembered.as_dict())
    later = SALES.replace(",1,", ",2,")
    for where, customers in [((), "1"), ("user!=3", "1"), ("user!=1", ""), ("", "1234")]:
        assert {row[0] for row in rows(read(later, after=first, where=where))} == set(customers)
    assert "--where '" not in caplog.text
    assert {row[0] for row in rows(read(later, after=first, where="Quantity<0"))} == {"2"}
    assert "takes the place of the store's --where 'Quantity>0'" in caplog.text


def test_the_stores_columns_apply_in_any_layout_or_the_input_is_refused(read):
    first = read("who;when;item;what\n1;1;x;a\n", customer="who", time="when", item="what", delimiter=";")
    assert rows(read("What,when,who,item\nb,2,1,x\n", after=first)) == {("1", 2, "b")}
    with pytest.raises(InputError, match=r"'who'.*'when'.*'what'.*--customer, --time and --item"):
        read("user,time,product\n1,2,b\n", after=first)
    with pytest.raises(InputError, match="--item"):
        read("who,when,item\n1,2,x\n", after=first)
    renamed = read("who,when,item\n1,2,x\n", after=first, item="item")
    assert rows(read("who,when,item,what\n1,3,y,z\n", after=renamed)) == {("1", 3, "y")}
    assert rows(read(PLAIN, after=read("a -1 -2\n", input_format="spmf"))) == PLAIN_ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", " is empty"),
        (PARQUET[:-20], " is not a whole, readable Parquet file"),
        (gzip.compress(PLAIN.encode())[:-12], " is not a whole"),
        (bytes(range(256)), " doesn't look like text"),
        ("a,b,c\n1,2,3\n", ": No column.*--customer.*'a', 'b', 'c'"),
        ("user,session,time,item\n1,2,3,4\n", ": The customer could be 'user' or 'session'.*--customer"),
        (HEADER + "1,1,a\n\n1,2\n", ", line 4: '1,2' has 2 fields"),
        (HEADER + "1,1,milk, whole\n", ", line 2: .*has 4 fields"),
        (HEADER + '1,1,"a\n1,2,b\n', ", line 2: .*never closed"),
        (HEADER + '1,1,"a\n1,2,"b"\n', ", line 2: The quote"),
        (HEADER + '1,1,"a\nb"\r\n\r\n,,\n' * 50 + "1,soon,b\n", ", line 202, column 'time': 'soon'"),
        ((HEADER + "1,1,é\n" * 99).encode() + b"1,1,\xe9\n", ", line 101: The byte 0xe9.*--encoding"),
        (with_times("01/01/2024", "01/02/2024"), ", line 3: '01/02/2024'.*--time-format day-first"),
        (with_times("1,200"), ", line 2: '1,200'.*--time-format decimal-point"),
        (with_times("2024-01-01", "2024-02-30"), ", line 3.*not a real date"),
        (with_times("2024-01-01", "5"), ", line 3.*'5'"),
        (with_times("2024-01-01 10:00", "2024-01-01 10:00Z"), ", line 3.*UTC offset"),
        (with_times("1", "0x10"), ", line 3.*'0x10'"),
        (with_times("1", "9" * 19), ", line 3.*more digits"),
        ('{"user":1,"time":1,"item":"a"}\n\n{"user":1,\n', ", line 3: .*JSON"),
        ('{"user":1,"time":1,"item":"a"}\n\n{"user":1,"time":"x","item":"a"}\n', ", line 3, column 'time'"),
        (
            '{"user":1,"time":1,"item":"a"}\n{"user":{"id":1},"time":1,"item":"a"}\n',
            ": The column 'user' holds objects",
        ),
        ("1 -1 -2\r\n" * 99 + "1 -1 2\r\n", ", line 100: '2' ends the line"),
        ("1 -1 -2 2 -1 -2\n", ", line 1: '2' follows"),
        ("1 -1 -2\n<x> 1 -1 -2\n", ", line 2: '<x>' is not a time"),
        ("<1> 1 -1 2 -1 -2\n", ", line 1: '2' is out of place"),
        ("1 -1 -3 -1 -2\n", ", line 1: '-3'"),
        ("1 1 1 a\n1 2 3 a b\n", ", line 2: '1 2 3 a b'"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_bad_files_are_named_with_line_and_value(read, tiny_blocks, content, message):
    with pytest.raises(InputError, match=rf"log\.txt{message}"):
        read(content)


def test_a_missing_file_is_named(read):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read("absent.csv")


@pytest.mark.parametrize(
    "options",
    [
        {"where": "Quantity"},
        {"where": "Quantity>0 and Country=UK"},
        {"where": "Country>UK"},
        {"where": "Shipped>5"},
        {"time_format": "dd/mm/yyyy"},
        {"time_bucket": "0"},
        {"time_bucket": "1d"},
        {"encoding": "klingon"},
        {"delimiter": '"'},
        {"input_format": "xml"},
    ],
)
def test_bad_options_are_named(read, options):
    with pytest.raises(UsageError, match="--" + next(iter(options)).replace("_", "-")):
        read(SALES, **options)
