"""Every stage as tasks: the same result however they are cut, and reading that resumes."""

import gzip
import random
import time

import oracle
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from checks import assert_exact, columns

import parspade
from parspade.errors import InputError
from parspade.model.reports import Report
from parspade.runtime.run import Run, RunOptions

DATABASE = oracle.random_database(random.Random(5), customers=60, events=6)
TABLE = oracle.as_table(DATABASE)


@pytest.fixture
def small_tasks(tuning):
    tuning.piece_bytes, tuning.block_entries, tuning.worth_sharing_seconds = 400, 50, 0
    tuning.short_task = tuning.long_task = 5000


def saved(folder, form):
    rows = list(range(len(TABLE)))
    random.Random(0).shuffle(rows)
    table, path = TABLE.take(rows), folder / form
    if form == "parquet":
        pq.write_table(table, path, 40)
    elif form == "many":
        path.mkdir()
        for start in range(0, len(table), 30):
            with gzip.open(path / f"{start}.csv.gz", "wb") as file:
                pyarrow.csv.write_csv(table[start : start + 30], file)
    else:
        notes = ["two\nlines" if form == "quoted" else "one line"] * len(table)
        with (gzip.open if form == "gzip" else open)(path, "wb") as file:
            file.write(b"\xef\xbb\xbf")
            pyarrow.csv.write_csv(table.append_column("note", [notes]), file)
    return path


@pytest.mark.parametrize("form", ["csv", "quoted", "gzip", "many", "parquet"])
def test_every_stage_spreads_and_gives_the_same_lattice(tmp_path, small_tasks, form, monkeypatch):
    monkeypatch.setattr("parspade.reading.parsers.text_file.BLOCK_BYTES", 300)
    monkeypatch.setattr("parspade.reading.parsers.text_file.HEAD_BYTES", 300)
    path = saved(tmp_path, form)
    alone, shared = (parspade.mine(path, 12, n_jobs=jobs) for jobs in (1, 7))
    assert_exact(shared, DATABASE, 12)
    assert columns(shared) == columns(alone)
    assert shared.report.rows == len(TABLE)
    for stage in ("read", "index", "search"):
        assert sum(task.phase == stage for task in shared.report.tasks) > 4


def test_the_earliest_failure_is_raised():
    def fail(seconds, message):
        time.sleep(seconds)
        raise InputError(message)

    def tasks():
        yield lambda: 1
        yield lambda: fail(0.1, "first")
        yield lambda: fail(0, "second")
        raise InputError("third")

    with Run(RunOptions(4), Report()) as run, pytest.raises(InputError, match="first"):
        run.map("read", tasks())


def test_a_mine_killed_while_reading_resumes(tmp_path, small_tasks, tuning, monkeypatch):
    from parspade.reading.columns.encoder import Encoder

    path, store, calls = saved(tmp_path, "csv"), tmp_path / "store", []
    tuning.reading_at_risk_seconds = 0
    encode = Encoder.encode

    def counted(*arguments):
        calls.append(1)
        if len(calls) == 12:
            raise KeyboardInterrupt
        encode(*arguments)

    monkeypatch.setattr(Encoder, "encode", counted)
    with pytest.raises(KeyboardInterrupt):
        parspade.mine(path, 12, store=store, n_jobs=1)
    torn = max(tmp_path.glob(".store*/*/chunk-*"))
    torn.write_bytes(torn.read_bytes()[:-9])
    resumed = parspade.mine(path, 12, store=store, n_jobs=1)
    second = len(calls) - 12
    assert resumed.report.resumed
    assert_exact(resumed, DATABASE, 12)
    parspade.mine(path, 12, n_jobs=1)
    # Of the 11 pieces that were read, the first wasn't saved and one is torn.
    assert second == len(calls) - 12 - second - 9
    assert sorted(each.name for each in store.iterdir()) == ["idlists", "lattice.arrow", "parspade.lock"]
