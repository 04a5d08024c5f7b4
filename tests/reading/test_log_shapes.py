"""Each shape of log gives the patterns of its plain rows, in a mine and in an update."""

import csv
import gzip
import io
import json
import random
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parspade
from parspade.errors import InputError
from parspade.reading.parsers import text_file

CASES = Path(__file__).parent / "cases"


def supports(lattice):
    found = lattice.query().to_pydict()
    return dict(zip(map(str, found["pattern"]), found["support"], strict=True))


def test_paths_at_a_time_continue_across_updates(tmp_path):
    def visit(day, steps):
        return [{"user": "ada", "day": day, "path": steps}]

    options = {"sequence": "path", "customer": "user", "time": "day", "ties": "ordered"}
    lattice = parspade.mine(visit(2, "c > d"), 1, store=tmp_path / "store", n_jobs=1, **options)
    lattice.update(visit(1, "a > b"), n_jobs=1)
    assert supports(lattice) == supports(parspade.mine([list("abcd")], 1, n_jobs=1))


def test_the_command_line_takes_the_options(cli):
    done = cli(
        "mine", CASES / "paths.csv", "--sequence", "path", "--weight", "visitors", "--min-support", "6"
    )
    assert "sequence = path, weight = visitors" in done.stderr
    assert "search -> buy" in done.stdout


def table(header, rows, delimiter=","):
    csv.writer(buffer := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerows(
        [header, *rows] if header else rows
    )
    return buffer.getvalue()


def events(log):
    return [(who, time, basket) for who, steps in log for time, basket in enumerate(steps, 1)]


def triples(log):
    return [(who, time, item) for who, time, basket in events(log) for item in basket]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def traces(log):
    return [
        {
            "user": who,
            "events": [{"at": {"ts": time}, "type": item} for _, time, item in triples([(who, steps)])],
        }
        for who, steps in log
    ]


def path(steps, step=" > ", item=","):
    return step.join(map(item.join, steps))


def xes(log):
    def event(time, item):
        stamp = f'<date key="time:timestamp" value="2026-01-{time:02}T09:00:00+01:00"/>'
        return f'<event><string key="concept:name" value={quoteattr(item)}/>{stamp}</event>\n'

    return "<log>\n{}</log>".format(
        "".join(
            f'<trace><string key="concept:name" value="{who}"/>\n'
            + "".join(event(time, item) for _, time, item in triples([(who, steps)]))
            + "</trace>\n"
            for who, steps in log
        )
    )


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), buffer := io.BytesIO(), 7)
    return buffer.getvalue()


def weighed(log):
    paths = [path(steps) for _, steps in log]
    return table(["path", "n"], [(each, paths.count(each)) for each in dict.fromkeys(paths)] + [("z", 0)])


ROW, BASKETS = ["customer", "time", "item"], {"item_separator": ","}
NESTED = {"time": "events.at.ts", "item": "events.type"}
SHAPES = {
    "rows": (lambda log: table(ROW, triples(log)), {}),
    "affixed names": (lambda log: table(["AppUserID", "CompleteTimestamp", "ActivityID"], triples(log)), {}),
    "no header": (lambda log: table(None, triples(log), ";"), {"no_header": True}),
    "by number": (
        lambda log: table(None, [("x", *row[::-1]) for row in triples(log)]),
        {"no_header": True, "customer": 4, "time": 3, "item": 2},
    ),
    "time in parts": (
        lambda log: table(
            ["user", "y", "m", "d", "h", "min", "item"],
            [(who, 2026, 1, 2, 9, 3 * time, item) for who, time, item in triples(log)],
        ),
        {"time": "y+m+d+h+min"},
    ),
    "baskets": (
        lambda log: table(ROW, [(*row[:2], "|".join(row[2])) for row in events(log)]),
        {"item_separator": "|"},
    ),
    "lists as text": (lambda log: table(ROW, events(log)), {}),
    "lists as JSON": (lambda log: table(ROW, [(*row[:2], json.dumps(row[2])) for row in events(log)]), {}),
    "lists of customers": (lambda log: table(ROW, [([who], *rest) for who, *rest in events(log)]), {}),
    "paths": (
        lambda log: table(["path"], [[path(steps)] for _, steps in log]),
        {"sequence": "path"} | BASKETS,
    ),
    "paths with ids": (
        lambda log: table(["who", "p"], [(who, path(steps, "->")) for who, steps in log]),
        {"sequence": "p", "customer": "who"} | BASKETS,
    ),
    "paths in parts": (
        lambda log: table(
            ["who", "p"], [(who, path(steps[at : at + 2], "/")) for at in (0, 2, 4) for who, steps in log]
        ),
        {"sequence": "p", "customer": "who", "step_separator": "/"} | BASKETS,
    ),
    "weights": (weighed, {"sequence": "path", "weight": "n"} | BASKETS),
    "nested lists as text": (lambda log: table(["id", "steps"], log), {}),
    "wide": (
        lambda log: table(
            ["id", *(f"t{at}" for at in range(6))],
            [[who, *map(",".join, steps), *["NA", "", "", "", ""][: 6 - len(steps)]] for who, steps in log],
        ),
        {"sequence": "t0..t5"} | BASKETS,
    ),
    "lines": (
        lambda log: "".join(path(steps) + "\n" for _, steps in log),
        {"input_format": "lines", "step_separator": ">"} | BASKETS,
    ),
    "arules": (lambda log: table(None, [(*row[:2], len(row[2]), *row[2]) for row in events(log)], "\t"), {}),
    "JSON sequences": (lambda log: json_lines({"steps": steps} for _, steps in log), {}),
    "JSON events": (lambda log: json_lines(traces(log)), {}),
    "JSON events with no ids": (
        lambda log: json_lines({"events": each["events"]} for each in traces(log)),
        NESTED,
    ),
    "JSON document": (lambda log: json.dumps({"data": traces(log)}, indent=1), {}),
    "Parquet events": (lambda log: parquet(traces(log)), NESTED),
    "Parquet sequences": (lambda log: parquet([{"s": steps} for _, steps in log]), {}),
    "XES": (lambda log: gzip.compress(xes(log).encode()), {}),
    "pandas sequences": (lambda log: pd.DataFrame(log, columns=["id", "s"]), {}),
    "pandas events": (lambda log: pd.DataFrame(traces(log)), NESTED),
    "Polars events": (lambda log: pl.DataFrame(traces(log)), NESTED),
    "Polars sequences": (lambda log: pl.DataFrame([{"s": steps} for _, steps in log]), {"sequence": "s"}),
}
for name in ("JSON events", "JSON document"):
    prefix = "data." * (name == "JSON document")
    SHAPES[name] = SHAPES[name][0], {"item": prefix + "events.type"}


@pytest.fixture
def saved(tmp_path, monkeypatch, tuning):
    tuning.piece_bytes = 500
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 400)
    monkeypatch.setattr(text_file, "HEAD_BYTES", 400)

    def saved(content, name):
        if not isinstance(content, str | bytes):
            return content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return saved


def random_log(seed):
    rng = random.Random(seed)
    items = ["tea", "green tea", "it's", "café", "7", "a\\b", "🍪", "[x] y"]
    return [
        (f"c{who}", [rng.sample(items, rng.choice([1, 1, 2])) for _ in range(rng.randint(1, 6))])
        for who in range(40)
    ]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_random_log_gives_the_same_patterns_in_every_shape(shape, saved, tmp_path):
    log, (write, options) = random_log(shape), SHAPES[shape]
    expected = supports(parspade.mine([steps for _, steps in log], 3, max_gap=2, max_length=3, n_jobs=1))
    gap = {"time in parts": "6m", "XES": "2d"}.get(shape, 2)
    lattice = parspade.mine(
        saved(write(log[:25]), "first"),
        3,
        max_gap=gap,
        max_length=3,
        store=tmp_path / "s",
        n_jobs=2,
        **options,
    )
    lattice.update(saved(write(log[25:]), "second"), n_jobs=2)
    assert supports(lattice) == expected


@pytest.mark.parametrize(
    ("shape", "good", "bad"),
    [
        ("rows", "c30,1,", "c30,x,"),
        ("no header", "c30;1;", "c30;x;"),
        ("by number", ",1,c30", ",1,c30,9"),
        ("time in parts", "c30,2026,1,", "c30,2026,13,"),
        ("baskets", "c30,1,", "c30,x,"),
        ("lists as text", "c30,1,['bad']", "c30,1,\"['bad', 'tea\""),
        ("lists of customers", "['c30'],1", "['c30',1"),
        ("paths", "\nbad", "\nbad,1"),
        ("paths with ids", "c30,", "c30,,"),
        ("weights", "bad,1", "bad,1.5"),
        ("nested lists as text", "[['bad']]", "[['bad']"),
        ("wide", "c30,", "c30,a,b,c,d,e,f,"),
        ("lines", "bad", "bad\udcff"),
        ("arules", "c30\t1\t1", "c30\t1\t2"),
        ("JSON sequences", '[["bad"]]', '[["bad"]'),
        ("JSON events", '1}, "type": "bad"', '"x"}, "type": "bad"'),
        (
            "XES",
            '"bad"/><date key="time:timestamp" value="2026',
            '"bad"/><date key="time:timestamp" value="x',
        ),
        ("XES", '"bad"/>', '"bad"<>'),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(shape, good, bad, saved):
    log, (write, options) = random_log(0), SHAPES[shape]
    log[30] = "c30", [["bad"]]
    text = xes(log) if shape == "XES" else write(log)
    line = text[: text.index(good) + len(good)].count("\n") + 1
    source = saved(text.replace(good, bad).encode(errors="surrogateescape"), "log")
    with pytest.raises(InputError, match=rf"log, line {line}\b"):
        parspade.mine(source, 3, n_jobs=1, **options)


@pytest.mark.parametrize(("first", "lengths"), [("t1,t2,note", [2, 3, 1]), ("t1,t2,t3", [2, 2])])
def test_a_range_follows_the_width_of_each_export_unless_it_was_cut(first, lengths, tmp_path):
    texts = [f"{first}\na,b,c\n", "t1,t2,t3,note\nd,e,f,g\n", "t1,note\nh,i\n"][: len(lengths)]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text)
    lattice = parspade.mine(tmp_path / "0.csv", 1, sequence="t1..t2", store=tmp_path / "store")
    for number in range(1, len(texts)):
        lattice.update(tmp_path / f"{number}.csv")
    assert sorted(map(len, lattice.query(maximal=True)["pattern"])) == sorted(lengths)


@pytest.mark.parametrize("basket", [pd.Series.unique, frozenset, pd.Categorical])
def test_what_pandas_writes_around_a_list(basket, tmp_path):
    cell = basket(pd.Series(["a", "b c"]))
    pd.DataFrame({"user": [1], "time": [1], "item": [str(cell)]}).to_csv(tmp_path / "log.csv")
    assert parspade.mine(tmp_path / "log.csv", 1).query(maximal=True)["pattern"].to_pylist() == [
        [["a", "b c"]]
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("user,time,item\n1,1,[   0    1 ... 1998 1999]\n", "not a whole list"),
        (
            '"items","sequenceID","eventID","SIZE"\n"{C,D}",1,10,2\n"{A}",1,15,1\n',
            "--time eventID --item-separator",
        ),
        ('{"who":{"0":1,"1":2},"items":{"0":"a","1":"b"}}', "orient='records'"),
        ('{"columns":["user","time","item"],"index":[0],"data":[[1,1,"a"]]}', "orient='records'"),
    ],
)
def test_exports_that_need_another_step_say_which(text, words, tmp_path):
    (tmp_path / "log").write_text(text)
    with pytest.raises(InputError, match=words):
        parspade.mine(tmp_path / "log", 1)


def test_long_arrows_separate_steps():
    found = parspade.mine(pa.table({"path": ["a --> b ==> c"]}), 1, sequence="path").query(maximal=True)
    assert found["pattern"].to_pylist() == [[["a"], ["b"], ["c"]]]


def test_a_small_increment_keeps_the_encoding_that_was_guessed(tmp_path):
    (tmp_path / "1.csv").write_text("user,time,item\na,1,молоко\na,2,хлеб\nb,1,сахар\n", "cp1251")  # noqa: RUF001
    (tmp_path / "2.csv").write_text("user,time,item\nd,1,я\n", "cp1251")
    lattice = parspade.mine(tmp_path / "1.csv", 1, store=tmp_path / "store")
    lattice.update(tmp_path / "2.csv")
    assert "я" in lattice.snapshot.tree.labels.to_pylist()
