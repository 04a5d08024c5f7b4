"""Run options reach every query, and answers are the same whatever spills or is cut into pieces."""

import io
import random
import zipfile

import numpy as np
import oracle
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import parspade
from parspade.cli.main import commands
from parspade.errors import LimitError, UsageError
from parspade.model import arrays
from parspade.model.tuning import Tuning
from parspade.queries import formats, results
from parspade.queries.customers import membership
from parspade.reading.files import File
from parspade.reading.parsers import columnar, excerpts
from parspade.runtime import allocator, allowance
from parspade.runtime.workspace import Workspace
from parspade.search import prune

ON_WORKERS = Tuning(worth_starting_seconds=0, worth_sharing_seconds=0, patience_seconds=30)
GROUP = {"G": ["a", "b"]}


def log(seed=0):
    return oracle.as_table(oracle.random_database(random.Random(seed), 30, "abcdef", 6, 2))


def answers(folder):
    """Of every command, with one history far longer than the others."""
    rng = np.random.default_rng(0)
    long = {
        "customer": ["long"] * 3000,
        "time": rng.integers(0, 2000, 3000),
        "item": rng.choice([*"abcdef"], 3000),
    }
    long = pa.table(long).cast(log().schema)
    tuning = Tuning(block_entries=100, remine_ratio=1e9)
    lattice = parspade.mine(log(), 6, store=folder, max_length=4, tuning=tuning)
    lattice.update(long[:2000], tuning=tuning)
    lattice.update(long[2000:], min_support=7, changes=folder.with_suffix(".csv"), tuning=tuning)
    cohorts = {each: number % 2 for number, each in enumerate(log()["customer"].unique().to_pylist())}
    yield folder.with_suffix(".csv").read_text()
    yield from (lattice.query(**each) for each in ({}, {"closed": True}, {"border": True}, {"group": GROUP}))
    yield from (lattice.rules(sort="lift"), lattice.rules(kind="any", top=50), lattice.match("a -> b"))
    yield from (lattice.funnel("a -> b -> c"), lattice.contrast(cohorts=cohorts, all=True).select([0, 1, 2]))
    yield lattice.features(["a -> b", "c"]).matrix.toarray().tolist()
    lattice.update(forget="long")
    lattice.verify(recount=True)
    yield lattice.query(), lattice.info()["border_stored"]
    yield parspade.mine(long, 1, max_length=2, ties="ordered", tuning=tuning).query()


def test_answers_are_the_same_if_nearly_every_array_spills(tmp_path, monkeypatch):
    expected = list(answers(tmp_path / "plain"))
    spilling, lent = Workspace.spilling, allocator.Allocator.lent
    monkeypatch.setattr(allocator, "LEAST_SPILLED_BYTES", 1000)
    monkeypatch.setattr(prune, "_NODES_AT_ONCE", 7)
    monkeypatch.setattr(allowance, "_TRIFLE_BYTES", 0)
    monkeypatch.setattr(arrays, "_MOST_RADIX_SORTED", 10)
    monkeypatch.setattr(Workspace, "spilling", lambda self, size=0: spilling(self))
    monkeypatch.setattr(allocator.Allocator, "lent", lambda owner, scratch, _: lent(owner, scratch, 0))
    assert list(answers(tmp_path / "spilled")) == expected
    assert np._core.multiarray.get_handler_name() == "default_allocator"


@pytest.mark.parametrize("most_radix_sorted", [0, 1000])
def test_ascending_is_lexsort(monkeypatch, most_radix_sorted):
    monkeypatch.setattr(arrays, "_MOST_RADIX_SORTED", most_radix_sorted)
    rng = np.random.default_rng(0)
    for _ in range(100):
        size, keys = rng.integers(0, 200), []
        for kind in rng.choice(["i4", "i8", "u1"], rng.integers(1, 4)):
            limits = np.iinfo(kind)
            values = rng.integers(limits.min, limits.max, 5, kind) >> rng.integers(0, limits.bits, dtype=kind)
            keys.append(rng.choice(values, size))
        assert arrays.ascending(*keys).tolist() == np.lexsort(keys).tolist()


SEARCHES = {
    "border": lambda lattice, **options: lattice.query(border=True, **options),
    "groups": lambda lattice, **options: lattice.query(group=GROUP, **options),
    "contrast": lambda lattice, **options: lattice.contrast(outcome="f", min_support=2, all=True, **options)[
        0
    ],
}


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_a_query_that_searches_takes_run_options(search):
    lattice, phases = parspade.mine(log(), 6), set()
    expected = search(lattice, n_jobs=1, progress=lambda phase, *_: phases.add(phase))
    assert "search" in phases
    # The lattice is kept nowhere, so its blocks have no files for workers to open.
    assert search(lattice, n_jobs=2, tuning=ON_WORKERS) == expected
    with pytest.raises(LimitError, match="--max-patterns"):
        search(lattice, max_patterns=10)
    with pytest.raises(LimitError, match="at least 220 MB"):
        search(lattice, memory_limit="100M")


def test_what_cannot_spill_is_refused_with_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(membership, "_BYTES_PER_CUSTOMER", 10 << 20)
    with pytest.raises(LimitError, match="needs 300 MB of memory for every customer's id"):
        parspade.mine(log(), 6, memory_limit="300M").funnel("a", cohorts={"c1": "x"})
    (tmp_path / "log.json").write_text('[{"customer": 1, "time": 1, "item": "a"}' + " " * (11 << 20) + "]")
    with pytest.raises(LimitError, match=r"needs 55 MB of memory for .*log\.json"):
        parspade.mine(tmp_path / "log.json", 1, memory_limit="220M", n_jobs=1)


@pytest.mark.parametrize(
    ("name", "head", "repeated"),
    [("log.spmf", "1 -1 -2\n", "1 -1 "), ("log.csv", 'customer,time,item\n"', "a,1,b")],
)
def test_a_line_too_long_for_the_memory_is_refused(tmp_path, name, head, repeated):
    (tmp_path / name).write_text(head + repeated * (4 << 20))
    with pytest.raises(LimitError, match=r"line 2: This row is very long.*Raise"):
        parspade.mine(tmp_path / name, 1, memory_limit="220M", n_jobs=1)


@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
@pytest.mark.parametrize("new_writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_a_huge_batch_late_in_an_arrow_file_is_refused(tmp_path, new_writer, compression):
    table = pa.table(dict.fromkeys(("customer", "time", "item"), np.zeros(3 << 20, np.int64)))
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with new_writer(tmp_path / "log.arrows", table.schema, options=options) as writer:
        writer.write_table(table.slice(0, 10))
        writer.write_table(table)
    with pytest.raises(LimitError, match=r"needs 72 MB of memory for .*log\.arrows"):
        parspade.mine(tmp_path / "log.arrows", 1, memory_limit="220M", n_jobs=1)


def test_a_workbook_is_judged_by_its_unpacked_size(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", "")
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/worksheets/sheet1.xml", " " * (30 << 20))
    with pytest.raises(LimitError, match=r"needs 60 MB of memory for .*log\.xlsx"):
        parspade.mine(tmp_path / "log.xlsx", 1, memory_limit="220M", n_jobs=1)


def test_a_handle_keeps_its_run_options(tmp_path):
    parspade.mine(log(), 6, store=tmp_path / "store", closed=True)
    lattice = parspade.open(tmp_path / "store", max_patterns=10)
    with pytest.raises(LimitError, match="--max-patterns"):
        lattice.rules(kind="any")
    with pytest.raises(LimitError, match="--max-patterns"):
        lattice.update(min_support=5)
    assert len(lattice.rules(kind="any", max_patterns=10**6))
    with pytest.raises(UsageError, match="no option 'top'"):
        parspade.open(tmp_path / "store", top=3)


@pytest.mark.parametrize("name", ["query", "rules", "match", "funnel", "contrast", "verify", "explore"])
def test_commands_have_the_run_options_of_a_mine(name):
    shown = CliRunner().invoke(commands, [name, "--help"]).output
    assert all(
        flag in shown for flag in ("--jobs", "--memory-limit", "--scratch", "--max-patterns", "--scheduler")
    )


def test_a_limit_on_length_prunes_the_searches_of_queries():
    lattice = parspade.mine(log(), 6)
    for name, search in SEARCHES.items():
        short = search(lattice, max_length=2, max_patterns=100)  # all lengths have far more
        if name != "contrast":
            whole = search(lattice).to_pylist()
            assert short.to_pylist() == [row for row in whole if row["length"] <= 2]
        else:
            assert sorted(short.to_pylist()) == sorted(
                each for each in search(lattice).to_pylist() if sum(map(len, each)) <= 2
            )
    assert len(lattice.query(group=GROUP, max_length=2)) < len(lattice.query(group=GROUP))


@pytest.mark.parametrize("bulk_rows", [0, 10**6])
def test_pages_are_cut_by_bytes(monkeypatch, bulk_rows):
    labels = [f"{number}" + "x" * 500 * (number % 2) for number in range(7)]
    ids = ["y" * 900 + f"{number}" for number in range(9)]
    rows = [
        {"customer": each, "time": time, "item": item} for each in ids for time, item in enumerate(labels)
    ]
    lattice = parspade.mine(pa.Table.from_pylist(rows), 2)
    monkeypatch.setattr(results, "BULK_ROWS", bulk_rows)

    def written(result, format):
        formats.write(result, file := io.BytesIO(), format)
        return pq.read_table(file) if format == "parquet" else file.getvalue()

    for result in (lattice.select(), lattice.select_rules(), lattice.select_matches(labels[0])):
        expected = [written(result, format) for format in ("csv", "jsonl", "parquet")]
        with monkeypatch.context() as patch:
            patch.setattr(results, "PAGE_BYTES", 2000)
            assert [written(result, format) for format in ("csv", "jsonl", "parquet")] == expected
            assert max(results.to_record_batch(page).nbytes for page in result.batches()) < 4000


@pytest.mark.parametrize("use_dictionary", [True, False])
def test_parquet_and_frames_are_cut_by_bytes(tmp_path, monkeypatch, use_dictionary):
    for module in (columnar, excerpts):
        monkeypatch.setattr(module, "EXCERPT_BYTES", 100_000)
    table = pa.table({"time": np.arange(2000), "item": [f"{row % 7:x>1000}" for row in range(2000)]})
    pq.write_table(table, path := tmp_path / "log.parquet", use_dictionary=use_dictionary)
    for source in (columnar.read_parquet(File("log", path), []), columnar.read_frame(table, "log", [])):
        parts = [each for piece in source.pieces([0, 1], 1) for each in piece()]
        assert max(each.columns[1].nbytes for each in parts) <= 100_000
        assert pa.concat_arrays([each.columns[1] for each in parts]) == table["item"].combine_chunks()
        assert all(each.locate(0) == f"row {each.columns[0][0].as_py() + 1}" for each in parts)
