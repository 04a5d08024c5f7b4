"""Mining through a real Dask scheduler and worker processes, on loopback."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial

import pytest

import parspade
from parspade.errors import UsageError, WorkerError
from parspade.runtime import cluster as dask_pool

distributed = pytest.importorskip("distributed")

SUPPORT = "3%"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.folder, self.file, self.processes = folder, folder / "scheduler.json", []
        self.scheduler = self._start("scheduler", "--port", "0")
        self.client = distributed.Client(scheduler_file=self.file, set_as_default=False)
        self.address = self.client.scheduler.address

    def add_workers(self, count, *options):
        before = len(self.client.nthreads())
        for _ in range(count):
            self._start("worker", "--nthreads", "1", "--memory-limit", "0", *(options or ["--no-nanny"]))
        self.client.wait_for_workers(before + count, timeout=120)

    def stop(self):
        self.client.close()
        for process in self.processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _start(self, role, *options):
        command = [sys.executable, "-m", "dask", role, "--scheduler-file", self.file, *LOOPBACK, *options]
        environment = os.environ | {
            "DASK_TEMPORARY_DIRECTORY": str(self.folder),
            "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1",
        }
        self.processes.append(subprocess.Popen(command, env=environment, start_new_session=True))
        return self.processes[-1]


@contextmanager
def running_cluster(folder):
    cluster = Cluster(folder)
    try:
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Two workers, for tests that leave them as they were."""
    with running_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_workers(2)
        yield cluster


@pytest.fixture
def empty(tmp_path):
    with running_cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    log, increment = folder / "log.parquet", folder / "increment.parquet"
    parspade.generate(customers=1500, items=100, output=log, increment=increment, increment_customers="5%")
    mined, updated = (parspade.mine(files, SUPPORT, n_jobs=1).query() for files in (log, [log, increment]))
    assert mined != updated
    return {"log": log, "increment": increment, "mined": mined, "updated": updated}


@pytest.fixture(autouse=True)
def many_tasks(tuning):
    tuning.short_task, tuning.long_task, tuning.remine_ratio = 1_000_000, 2_000_000, 10.0
    tuning.cluster_task_factor = 1


def during(phase, action):
    """A progress callback that acts once, when the first task of the phase has ended."""
    pending = [action]

    def progress(now, done, patterns):
        if now == phase and done is not None and pending:
            pending.pop()()

    return progress


def processes_of(report):
    return {int(task.worker.split(":")[-2]) for task in report.tasks if task.phase not in ("merge", "write")}


@contextmanager
def changed_on_workers(cluster, module, name, value):
    def swap(new):
        import importlib

        home = importlib.import_module(module)
        old = getattr(home, name)
        setattr(home, name, new)
        return old

    original, *_ = cluster.client.run(swap, value).values()
    yield
    cluster.client.run(swap, original)


def test_the_commit_needs_no_scheduler(shared, data, tmp_path, monkeypatch):
    client = type(shared.client)(shared.address, set_as_default=False)
    monkeypatch.setattr("parspade.runtime.cluster._RECOUNT_SECONDS", 0)

    def progress(phase, *_):
        if phase == "write":
            client.close()

    parspade.mine(data["log"], SUPPORT, store=tmp_path / "store", client=client, progress=progress)
    assert parspade.open(tmp_path / "store").query() == data["mined"]


@pytest.mark.parametrize("keyword", ["scheduler", "scheduler_file", "client"])
def test_mine_and_update_give_the_local_result(shared, data, tmp_path, keyword):
    way = {"scheduler": shared.address, "scheduler_file": shared.file, "client": shared.client}[keyword]
    workers = set(shared.client.run(os.getpid).values())

    lattice = parspade.mine(data["log"], SUPPORT, store=tmp_path / "store", **{keyword: way})
    assert lattice.query() == data["mined"]
    assert (lattice.report.workers, processes_of(lattice.report)) == (2, workers)

    report = lattice.update(data["increment"], **{keyword: way})
    assert lattice.query() == data["updated"]
    assert {task.phase for task in report.tasks} >= {"read", "index", "phase1", "phase2"}
    assert processes_of(report) <= workers
    assert shared.client.status == "running"


def test_queries_that_search_give_the_local_result(shared, data, tmp_path):
    lattice = parspade.mine(data["log"], SUPPORT, n_jobs=1)
    first, second = (row[0][0] for row in lattice.query(top=2, max_length=1)["pattern"].to_pylist())
    for ask in (
        partial(lattice.query, border=True, max_length=2, top=100),
        partial(lattice.query, group={"both": [first, second]}),
        partial(lattice.contrast, outcome=first, alpha=1, any_length=True, top=5),
        partial(lattice.funnel, [[first], [second]]),
    ):
        assert ask(client=shared.client, scratch=tmp_path) == ask()


def test_occurrences_give_the_local_result(shared, data, tmp_path):
    options = {"min_support": 60, "occurrences": True, "max_window": 3}
    lattice = parspade.mine(data["log"], store=tmp_path / "store", client=shared.client, **options)
    assert {task.phase for task in lattice.update(data["increment"], client=shared.client).tasks} >= {
        "phase1"
    }
    assert lattice.query() == parspade.mine([data["log"], data["increment"]], n_jobs=1, **options).query()


def test_the_command_line_mines_without_a_store(shared, data, cli, tmp_path):
    done = cli("mine", data["log"], "--min-support", SUPPORT, "--scheduler-file", shared.file, "--json")
    report = json.loads(done.stdout)
    assert (report["workers"], report["patterns"]) == (2, len(data["mined"]))
    assert list(tmp_path.iterdir()) == []


def test_mine_and_update_survive_a_killed_worker(empty, data, tmp_path):
    empty.add_workers(3)
    _, first, second, _ = empty.processes
    options = {"scheduler": empty.address, "store": tmp_path / "store"}
    lattice = parspade.mine(data["log"], SUPPORT, progress=during("search", first.kill), **options)
    assert lattice.query() == data["mined"]
    lattice.update(data["increment"], scheduler=empty.address, progress=during("phase1", second.kill))
    assert lattice.query() == data["updated"]
    assert len(empty.client.nthreads()) == 1


def test_it_waits_for_a_late_worker(empty, data, tmp_path):
    joining = threading.Thread(target=empty.add_workers, args=(1,))

    class StartWorker(logging.Handler):
        def emit(self, record):
            if "Waiting for Dask workers" in record.getMessage():
                joining.start()

    dask_pool.log.addHandler(handler := StartWorker())
    try:
        lattice = parspade.mine(data["log"], SUPPORT, store=tmp_path / "store", scheduler=empty.address)
    finally:
        dask_pool.log.removeHandler(handler)
    joining.join()
    assert lattice.query() == data["mined"]


def test_a_worker_that_cannot_see_the_store_says_so(shared, data, tmp_path):
    def map_elsewhere(path):
        from parspade.runtime.bundle import map_file

        return map_file(tmp_path / "another machine" / path.name)

    with (
        changed_on_workers(shared, "parspade.search.worker", "map_file", map_elsewhere),
        pytest.raises(WorkerError, match="can't see the store"),
    ):
        parspade.mine(data["log"], SUPPORT, store=tmp_path / "store", client=shared.client)


def test_a_worker_of_another_version_says_so(shared, data, tmp_path):
    with (
        changed_on_workers(shared, "parspade.version", "VERSION", "0.0.1"),
        pytest.raises(WorkerError, match=rf"version 0\.0\.1, not {parspade.__version__}"),
    ):
        parspade.mine(data["log"], SUPPORT, store=tmp_path / "store", client=shared.client)


def test_a_task_that_keeps_killing_workers_ends_the_run(empty, data, tmp_path):
    (tmp_path / "fatal.py").write_text(
        "import os, parspade.search.worker as walker\nwalker.run_on_worker = lambda *_: os._exit(9)\n"
    )
    empty.add_workers(1, "--nanny", "--preload", tmp_path / "fatal.py")
    with pytest.raises(WorkerError, match="keeps killing Dask workers"):
        parspade.mine(data["log"], SUPPORT, store=tmp_path / "store", scheduler=empty.address)


def test_a_mine_that_loses_its_scheduler_fails_and_can_resume(empty, data, tmp_path):
    def kill_scheduler():
        empty.scheduler.kill()
        while empty.client.status == "running":
            time.sleep(0.01)

    empty.add_workers(1)
    options = {"min_support": SUPPORT, "store": tmp_path / "store"}
    with pytest.raises(WorkerError, match="scheduler went away"):
        parspade.mine(data["log"], client=empty.client, progress=during("search", kill_scheduler), **options)
    lattice = parspade.mine(data["log"], n_jobs=1, **options)
    assert lattice.report.resumed
    assert lattice.query() == data["mined"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"scheduler": ""}, UsageError, "is empty"),
        ({"scheduler_file": ""}, UsageError, "is empty"),
        ({"client": "tcp://127.0.0.1:1"}, UsageError, "distributed.Client"),
        ({"scheduler": "nonsense://127.0.0.1:1"}, WorkerError, "Can't reach"),
        ({"scheduler_file": "absent.json"}, WorkerError, "No scheduler wrote"),
        ({"scheduler_file": "other.json"}, WorkerError, "No scheduler wrote"),
    ],
)
def test_a_wrong_scheduler_is_refused(data, tmp_path, monkeypatch, options, error, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(dask_pool, "_SCHEDULER_FILE_SECONDS", 0.1)
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(error, match=message):
        parspade.mine(data["log"], SUPPORT, store="store", **options)
    assert os.listdir() == ["other.json"]
