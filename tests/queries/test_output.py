import csv
import io
import json
import os
import pty
import random
import re
import subprocess
import sys
from functools import partial

import oracle
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import parspade
from parspade.cli.main import commands
from parspade.errors import ParspadeError, UsageError
from parspade.model.notation import CONTROL, format_pattern, parse_pattern
from parspade.queries import results
from parspade.queries.formats import write

LABELS = ["=1+1", 'say "hi"', "a, b", "x -> y", "red\x1b[31m", "two\nlines", "back\\slash", "é", "-1"]
CUSTOMERS = ["=cmd()", "-5", 'a "b", c', "bell\x07"]
COHORTS = dict(zip(CUSTOMERS, ["=1", "=1", 'a "b", c', "red\x1b\n[31m"], strict=True))


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    database = {name: {1: set(LABELS[:3]), 2: set(LABELS[n + 2 :])} for n, name in enumerate(CUSTOMERS)}
    store = tmp_path_factory.mktemp("awkward") / "store"
    return parspade.mine(oracle.as_table(database), min_support=1, store=store)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "log.csv").write_text(
        "customer,time,item,name\n"
        "ann,2024-01-01 09:00,A,Tea\nann,2024-01-01 09:00,B,\nann,2024-01-02 09:00,C,Bread\n"
        "bob,2024-01-01 10:00,A,Tea\nbob,2024-01-01 10:00,B,\nbob,2024-01-01 10:30,C,Bread\n"
        "cy,2024-01-01 10:00,A,Tea\ndee,2024-01-01 10:00,D,Jam\n"
    )
    return parspade.mine(folder / "log.csv", min_support=2, store=folder / "store", item_name="name")


def exported(result, format):
    file = io.BytesIO()
    write(result, file, format)
    return file.getvalue()


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False).stdout


def command(*arguments):
    return [sys.executable, "-m", "parspade", *map(str, arguments)]


def test_exact_formats_carry_every_label(awkward, monkeypatch):
    monkeypatch.setattr(results, "PAGE_ITEMS", 500)
    for result in (
        awkward.select(),
        awkward.select(min_length=99),
        awkward.select_rules(top=99, timing=True),
        awkward.select_rules(min_length=99, timing=True),
        awkward.select_matches([["=1+1"], ["é"]]),
        awkward.select_matches([["=1+1"], ["é"]], timing=True),
        awkward.select_matches("absent"),
        awkward.select_funnel([["=1+1"], ["é"], ["absent"]], cohorts=COHORTS),
        awkward.select_contrast(cohorts=COHORTS, all=True, top=30),
        awkward.select_contrast(cohorts=COHORTS),
        awkward.select_contrast(against=awkward, all=True, top=30),
    ):
        expected = result.table().to_pylist()
        assert [json.loads(line) for line in exported(result, "jsonl").splitlines()] == expected
        assert pq.read_table(pa.BufferReader(exported(result, "parquet"))).to_pylist() == expected
        assert len(exported(result, "csv").splitlines()) == len(expected) + 1
        assert len(exported(result, "table").splitlines()) == len(expected) + bool(expected)


@pytest.mark.parametrize("options", [{}, {"ends_with": "b"}, {"item_name": "name"}, {"closed": True}])
def test_kernels_write_the_same_bytes(options, monkeypatch):
    database = oracle.random_database(random.Random(3), 25, ["b", "c", *LABELS[:3], "long" * 40], events=6)
    rows = oracle.as_table(database)
    lattice = parspade.mine(
        rows.append_column("name", pc.utf8_upper(rows["item"])), 3, item="item", **options
    )
    questions = [
        {},
        {"top": 200},
        {"min_length": 3, "exclude": "c"},
        {"max_length": 1},
        {"include": "long" * 40},
    ]

    def answers():
        for result in (lattice.select(**question) for question in questions):
            yield result.table().to_pylist(), result.table(7, 9, as_text=True).to_pylist()
            yield from (exported(result, format) for format in ("table", "csv", "jsonl", "spmf"))

    monkeypatch.setattr(results, "PAGE_ITEMS", 900)
    expected = list(answers())
    monkeypatch.setattr(results, "BULK_ROWS", 1)
    for found, wanted in zip(answers(), expected, strict=True):
        if options.get("item_name") and isinstance(found, bytes):  # padding grows page by page
            found, wanted = (re.sub(b"  +", b"  ", text) for text in (found, wanted))
        assert found == wanted


def test_patterns_as_text(shop):
    for ask in (shop.query, shop.rules, partial(shop.links, "A -> C"), partial(shop.funnel, "A, B -> C")):
        nested, texts = ask().to_pydict(), ask(as_text=True).to_pydict()
        for name in nested.keys() & {"pattern", "antecedent", "consequent"} | {
            n for n in nested if "names" in n
        }:
            nested[name] = list(map(format_pattern, nested[name]))
        assert texts == nested
    assert "Tea, B -&gt; Bread" in shop._repr_html_()


def test_csv_patterns_parse_back_and_are_no_formulas(awkward):
    found = list(csv.DictReader(io.StringIO(exported(awkward.select(), "csv").decode())))
    expected = awkward.query().to_pydict()
    assert [parse_pattern(row["pattern"]) for row in found] == expected["pattern"]
    assert [float(row["frequency"]) for row in found] == expected["frequency"]
    assert not any(row["pattern"][0] in "=+-@" for row in found)
    matches = csv.DictReader(io.StringIO(exported(awkward.select_matches('"=1+1"'), "csv").decode()))
    assert [row["customer"] for row in matches] == ["-5", "'=cmd()", 'a "b", c', "bell\\u0007"]


def test_table_prints_the_notation(awkward):
    lines = exported(awkward.select(), "table").decode().splitlines()
    expected = map(format_pattern, awkward.query()["pattern"].to_pylist())
    assert [line[lines[0].index("pattern") :] for line in lines[1:]] == list(expected)


@pytest.mark.parametrize("format", ["table", "csv", "jsonl", "spmf"])
def test_no_control_code_reaches_a_terminal(awkward, format):
    for result in (
        awkward.select(),
        awkward.select_rules(),
        awkward.select_matches([["=1+1"], ["é"]]),
        awkward.select_funnel([["=1+1"], [LABELS[4]]], cohorts=COHORTS),
        awkward.select_contrast(cohorts=COHORTS, all=True),
    ):
        assert not re.search(CONTROL, exported(result, format).decode().replace("\n", ""))


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        (
            ["query", "--min-length", 3],
            [
                "support  frequency  length  pattern    names",
                "      2     50.00%       3  A, B -> C  Tea, B -> Bread",
            ],
        ),
        (["query", "--min-length", 3, "--format", "spmf"], ["A B -1 C -1 #SUP: 2"]),
        (["query", "--include", "A", "--exclude", "B", "--count"], ["2"]),
        (
            ["rules", "--top", 1, "--timing"],
            [
                "support  confidence   lift  q1    median  q3     rule    names",
                "      2       1.000  2.000  6.4h  12.2h   18.1h  B => C  B => Bread",
            ],
        ),
        (["rules", "--top", 1, "--format", "spmf"], ["B -1 ==> C -1 #SUP: 2 #CONF: 1.0 #LIFT: 2.0"]),
        (
            ["match", "B,A->C"],
            [
                "customer  times",
                "ann       2024-01-01 09:00:00 -> 2024-01-02 09:00:00",
                "bob       2024-01-01 10:00:00 -> 2024-01-01 10:30:00",
            ],
        ),
        (["match", "A -> C", "--max-gap", "1h", "--without", "D", "--count"], ["1"]),
        (
            ["funnel", "A -> C", "--max-window", "2d"],
            [
                "step  customers   share  frequency    q1  median     q3  pattern  names",
                "   1          3  75.00%     75.00%     -       -      -  A        Tea",
                "   2          2  66.67%     50.00%  6.4h   12.2h  18.1h  A -> C   Tea -> Bread",
            ],
        ),
        (["funnel", "A -> C", "--format", "spmf"], ["A -1 #SUP: 3", "A -1 C -1 #SUP: 2"]),
        (
            ["contrast", "--outcome", "C", "--all", "--top", 1],
            [
                "support     outcome     others  difference      95% interval     p  p_adjusted  "
                "pattern  names",
                "      2  2 (100.0%)  0  (0.0%)     +100.0%  +7.0% to +100.0%  0.33           1  "
                "A, B     Tea, B",
            ],
        ),
        (["match", "D", "--format", "jsonl"], ['{"customer": "dee", "times": ["2024-01-01T10:00:00"]}']),
        (["match", "A -> C", "--format", "spmf"], ["A -1 C -1 #SUP: 2 #SID: ann bob"]),
        (
            ["match", "A -> C", "--timing", "--format", "csv"],
            ["step,from,to,customers,q1,median,q3", '1,"A","C",2,22950.0,44100.0,65250.0'],
        ),
    ],
)
def test_commands(shop, arguments, lines):
    assert run(arguments[0], shop.path, *arguments[1:]).splitlines() == lines


def test_format_follows_the_file_ending(shop, tmp_path):
    assert run("query", shop.path, "-o", tmp_path / "patterns.parquet") == ""
    assert pq.read_table(tmp_path / "patterns.parquet").equals(shop.query())


@pytest.mark.parametrize("name", ["patterns.xlsx", "patterns.JSON", "patterns.csv.gz"])
def test_a_misleading_file_ending_is_refused(shop, tmp_path, name):
    with pytest.raises(UsageError, match="End its name"):
        run("query", shop.path, "-o", tmp_path / name)
    with pytest.raises(UsageError, match="End its name"):
        shop.update(changes=tmp_path / name)
    assert not list(tmp_path.iterdir())
    run("query", shop.path, "-o", tmp_path / name, "--format", "csv")
    assert (tmp_path / name).read_bytes() == exported(shop.select(), "csv")


def test_changes_that_no_one_reads_stop_the_update(store):
    lattice = parspade.open(store)
    with pytest.raises(UsageError, match="/dev/stdout"):
        lattice.update(min_support=2, changes="-")
    reading, writing = os.pipe()
    os.close(reading)
    with pytest.raises(ParspadeError, match="not updated"):
        lattice.update(min_support=2, changes=f"/dev/fd/{writing}", n_jobs=1)
    os.close(writing)
    assert parspade.open(store).min_count == 3


def test_a_suggested_label_comes_with_its_name(shop, caplog):
    shop.query(include="bread")
    assert caplog.messages == ["The data has no item 'bread'. Nearest: 'C' ('Bread')."]


def test_failure_leaves_the_old_file(shop, tmp_path):
    (tmp_path / "rules.spmf").write_text("old")
    with pytest.raises(UsageError, match="--timing"):
        run("rules", shop.path, "--timing", "-o", tmp_path / "rules.spmf")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("rules.spmf", "old")]
    with pytest.raises(ParspadeError, match="no folder"):
        run("query", shop.path, "-o", tmp_path / "missing" / "patterns.csv")


def test_store_files_are_not_overwritten(shop, tmp_path):
    (tmp_path / "link").symlink_to(shop.path / "lattice.arrow")
    for target in (shop.path / "lattice.arrow", shop.path / "idlists" / "any", tmp_path / "link"):
        with pytest.raises(UsageError, match="overwrite"):
            run("query", shop.path, "-o", target)


def test_closed_pipe_ends_quietly(awkward):
    reading, writing = os.pipe()
    os.close(reading)
    ended = subprocess.run(command("query", awkward.path), stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_only_a_terminal_shortens_the_table(awkward):
    assert len(run("query", awkward.path).splitlines()) == len(awkward) + 1
    screen, terminal = pty.openpty()
    process = subprocess.Popen(command("query", awkward.path), stdout=terminal, stderr=subprocess.PIPE)
    with open(screen, "rb") as shown:
        header = shown.readline()
        notice = process.communicate()[1].decode()
    os.close(terminal)
    assert header.startswith(b"support")
    assert f"first 50 of {len(awkward):,} patterns" in notice


def test_plain_queries_import_neither_kernels_nor_pandas(shop):
    script = (
        "import sys; from parspade.cli.main import commands\n"
        "for format in ('table', 'csv', 'jsonl', 'spmf'):\n"
        "    for name in ('query', 'rules'):\n"
        "        options = ['--closed', '--include', 'A', '--since', sys.argv[1], '--format', format]\n"
        "        for some in (options, options[:3] + options[5:]):\n"
        "            commands([name, sys.argv[1], *some], standalone_mode=False)\n"
        "print(sorted({'llvmlite', 'numba', 'pandas', 'rich'} & sys.modules.keys()))"
    )
    ended = subprocess.run([sys.executable, "-c", script, shop.path], capture_output=True, text=True)
    assert ended.stdout.splitlines()[-1:] == ["[]"], ended.stderr


def test_a_mine_imports_only_the_queries_that_it_prints(shop):
    script = (
        "import sys; from parspade.cli.main import commands\n"
        "commands(['mine', sys.argv[1], '--min-support', '2'], standalone_mode=False)\n"
        "print([n for n in ('rules', 'customers', 'border') if 'parspade.queries.' + n in sys.modules])"
    )
    log = shop.path.with_name("log.csv")
    ended = subprocess.run([sys.executable, "-c", script, log], capture_output=True, text=True)
    assert ended.stdout.splitlines()[-1:] == ["[]"], ended.stderr


def test_plots_keep_labels_as_text(tmp_path):
    matplotlib = pytest.importorskip("matplotlib")
    store, plot = tmp_path / "store", tmp_path / "plot.svg"
    parspade.mine([["$x^$", "end"]] * 20 + [["_y"]] * 20, 5, store=store)
    for arguments, text in (
        (["funnel", store, "$x^$ -> end -> absent"], "1. $x^$"),
        (["contrast", store, "--outcome", "end"], "$x^$"),
        (["contrast", store, "--outcome", "end", "--alpha", "1e-30"], "No pattern passes"),
    ):
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            run(*arguments, "--plot", plot)
        assert f">{text}" in plot.read_text()
    with pytest.raises(UsageError, match="End its name"):
        run("funnel", store, "end", "--plot", tmp_path / "plot")


def test_parquet_holds_only_the_labels_of_its_rows():
    lattice = parspade.mine([[["open"], ["secret"], ["shut"]]], 1, n_jobs=1)
    written = pa.BufferReader(exported(lattice.select(exclude="secret"), "parquet"))
    items = pq.read_table(written, read_dictionary=["pattern.list.element.list.element"])["pattern"]
    assert items.combine_chunks().flatten().flatten().dictionary.to_pylist() == ["open", "shut"]
