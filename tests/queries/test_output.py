import csv
import io
import json
import os
import pty
import re
import subprocess
import sys

import oracle
import pyarrow as pa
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
    ):
        expected = result.table().to_pylist()
        assert [json.loads(line) for line in exported(result, "jsonl").splitlines()] == expected
        assert pq.read_table(pa.BufferReader(exported(result, "parquet"))).to_pylist() == expected
        assert len(exported(result, "csv").splitlines()) == len(expected) + 1
        assert len(exported(result, "table").splitlines()) == len(expected) + bool(expected)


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
    for result in (awkward.select(), awkward.select_rules(), awkward.select_matches([["=1+1"], ["é"]])):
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
    assert pq.read_table(tmp_path / "patterns.parquet").to_pylist() == shop.query().to_pylist()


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


def test_plain_queries_import_neither_numba_nor_pandas(shop):
    script = (
        "import sys; from parspade.cli.main import commands\n"
        "for format in ('table', 'csv', 'jsonl', 'spmf'):\n"
        "    for name in ('query', 'rules'):\n"
        "        options = ['--closed', '--include', 'A', '--since', sys.argv[1], '--format', format]\n"
        "        for some in (options, options[:3] + options[5:]):\n"
        "            commands([name, sys.argv[1], *some], standalone_mode=False)\n"
        "print(sorted({'numba', 'pandas', 'rich'} & sys.modules.keys()))"
    )
    ended = subprocess.run([sys.executable, "-c", script, shop.path], capture_output=True, text=True)
    assert ended.stdout.splitlines()[-1:] == ["[]"], ended.stderr
