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
from parspade.reading.files import File
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers.dispatch import Dispatcher
from parspade.runtime import processes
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


def processes_of(report, stage):
    return {task.worker.split(":")[-2] for task in report.tasks if task.phase == stage}


@pytest.fixture
def moving(small_tasks, tuning, monkeypatch):
    """Reading and indexing move to worker processes after their first task. Three files share a task."""
    tuning.use_workers()
    tuning.worth_moving_seconds, tuning.piece_bytes = -1e9, 3000
    monkeypatch.setattr("parspade.reading.sources._FILE_BYTES", 1)


@pytest.mark.parametrize("form", ["csv", "gzip", "many", "parquet"])
@pytest.mark.parametrize("own_scratch", [False, True])
def test_worker_processes_read_and_index(tmp_path, moving, tuning, form, own_scratch):
    tuning.piece_bytes = 3000 if form == "many" else 400
    (scratch := tmp_path / "scratch").mkdir()
    path, options = saved(tmp_path, form), {"n_jobs": 2, "scratch": scratch if own_scratch else None}
    lattice = parspade.mine(path, 12, store=tmp_path / "store", **options)
    assert_exact(lattice, DATABASE, 12)
    assert len(processes_of(lattice.report, "index")) == 2
    assert len(processes_of(lattice.report, "read")) == (1 if form == "gzip" else 2)
    assert lattice.update(path, **options).new_batches == []

    later = {name: {99: {"a", "b"}} for name in DATABASE}
    assert len(processes_of(lattice.update(oracle.as_table(later), **options), "index")) == 2
    assert_exact(lattice, {name: DATABASE[name] | later[name] for name in DATABASE}, 12)
    lattice.verify(recount=True)
    assert list(scratch.iterdir()) == []


def test_small_files_share_a_task_and_stay_batches_of_their_own(tmp_path):
    files = sorted(saved(tmp_path, "many").iterdir())
    lattice = parspade.mine(files, 12, store=tmp_path / "store")
    assert sum(task.phase == "read" for task in lattice.report.tasks) < len(files) / 10
    lattice.update(retract=[files[1]])
    assert lattice.query() == parspade.mine([files[0], *files[2:]], 12).query()


def test_what_a_worker_learns_of_a_file_reaches_the_store(tmp_path, moving, tuning, caplog, monkeypatch):
    tuning.piece_bytes = 200
    for number in range(12):
        item = "Käse für die Größe" if number == 11 else "tea"
        (tmp_path / f"{number:02}.csv").write_bytes(
            f"customer,time,item\nc{number},1,{item}\n".encode("cp1252") + b"c,1,a\n" * 20
        )
    monkeypatch.setattr(processes.LocalPool, "threads_beside", lambda *_: 0)
    lattice = parspade.mine(sorted(tmp_path.glob("*.csv")), 1, store=tmp_path / "store", n_jobs=2)
    assert caplog.text.count("is read as Windows-1252") == 1
    assert lattice.snapshot.manifest.input_options.encoding == "cp1252"


def test_a_task_for_a_worker_holds_nothing_that_reading_threads_add_to(tmp_path):
    """It is pickled while they go on."""
    dispatcher, sizes = Dispatcher(InputOptions("customer", "time", "item"), False), set()
    dispatcher.chooser.is_settled = True
    for number in range(3):
        (path := tmp_path / f"{number}.csv").write_text(f"customer,time,item,note{number}\nc,1,a,\n")
        assert list(dispatcher.feeds(File(path.name, path), 1))
        sizes.add(len(processes.packed(dispatcher)))
    assert len(sizes) == 1


def test_a_bad_row_that_a_worker_meets_is_named(tmp_path, moving):
    folder = saved(tmp_path, "many")
    (folder / "95.csv").write_text("customer,time,item\nc1,3,a\nc1,soon,b\n")
    with pytest.raises(InputError, match=r"95\.csv, line 3"):
        parspade.mine(folder, 12, n_jobs=2)


def test_a_level_is_merged_by_many_tasks(small_tasks, monkeypatch):
    monkeypatch.setattr("parspade.search.merge._LEAST_TASK_NODES", 5)
    lattice = parspade.mine(TABLE, 12, n_jobs=3)
    assert sum(task.phase == "merge" for task in lattice.report.tasks) > 20
    assert_exact(lattice, DATABASE, 12)
