"""Cores, memory, signals, dying workers and resuming."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import oracle
import psutil
import pyarrow.csv
import pytest
from checks import EAGER, columns

import parspade
from parspade.cli.progress import ProgressDisplay
from parspade.errors import LimitError, UsageError, WorkerError
from parspade.model.reports import Report
from parspade.runtime import processes, resources, run, workspace

DATABASE = oracle.random_database(random.Random(2), customers=40, events=8)


@pytest.fixture
def events(tmp_path, tuning):
    tuning.short_task = tuning.long_task = 5000
    tuning.spill_nodes = 100
    pyarrow.csv.write_csv(oracle.as_table(DATABASE), tmp_path / "events.csv")
    return tmp_path / "events.csv"


def workers_of(process):
    return [child for child in process.children() if "LokyProcess" in " ".join(child.cmdline())]


def test_cores_and_memory_follow_slurm_and_nested_cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(resources, "_CGROUP_MOUNT", tmp_path)
    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    (tmp_path / "own").write_text("0::/job/step\n")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/cpu.max").write_text("max 100000\n")
    assert (resources.resolve_jobs(-1), resources.resolve_jobs(-2), resources.resolve_jobs(None)) == (
        64,
        63,
        1,
    )
    (tmp_path / "job/cpu.max").write_text("800000 100000\n")
    (tmp_path / "job/memory.max").write_text(f"{900 << 20}\n")
    assert (resources.usable_cores(), resources.usable_memory()) == (8, 900 << 20)
    (tmp_path / "job/step/memory.high").write_text(f"{700 << 20}\n")
    assert resources.usable_memory() == 700 << 20
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "200")
    assert (resources.usable_cores(), resources.usable_memory()) == (3, 600 << 20)


def test_memory_limits_are_read_or_refused():
    assert [resources.parse_size(size) for size in ("2G", "1.5 GiB", "800mb", 4096)] == [
        2 << 30,
        3 << 29,
        800 << 20,
        4096,
    ]
    with pytest.raises(UsageError, match="--memory-limit"):
        parspade.mine([[["a"]]], 1, memory_limit="lots")
    with pytest.raises(LimitError, match="needs at least"):
        parspade.mine([[["a"]]], 1, memory_limit="50M")


def test_arrays_past_the_limit_go_to_scratch_files(tmp_path):
    space = workspace.Workspace(tmp_path, 6 << 20)
    first, second = space.array(2 << 20, np.uint8), space.array(2 << 20, np.uint8)
    assert first.flags.owndata and not second.flags.owndata
    del first
    assert space.array(2 << 20, np.uint8).flags.owndata
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(LimitError, match="--scratch"):
        workspace.Workspace(tmp_path, 1 << 20, scratch_in_memory=True).array(2 << 20, np.uint8)


def test_a_mine_on_scratch_files_gives_the_same_lattice(events, monkeypatch):
    expected = columns(parspade.mine(events, 5, n_jobs=1))
    monkeypatch.setattr(workspace, "_ALWAYS_PRIVATE_BYTES", 1)
    monkeypatch.setattr(workspace.Workspace, "require", lambda *_: None)
    monkeypatch.setattr(run.Run, "_share_memory", lambda *_: (1, 6000))
    monkeypatch.setattr(run, "is_in_memory", lambda _: False)
    assert columns(parspade.mine(events, 5, n_jobs=1)) == expected


def interrupt_after(tasks):
    calls = iter(range(10**9))

    def progress(phase, *_):
        if phase == "search" and next(calls) == tasks:
            raise KeyboardInterrupt

    return progress


def test_the_same_command_resumes(events, tmp_path, tuning):
    tuning.checkpoint_seconds, tuning.work_per_approach = 0, 1
    whole, store = parspade.mine(events, 5, n_jobs=1), tmp_path / "store"
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            parspade.mine(
                events, 5, store=store, n_jobs=1, progress=interrupt_after(len(whole.report.tasks) // 3)
            )
        assert not store.exists()
    torn = max(tmp_path.glob(".store*/*/part-*"), key=lambda path: path.stat().st_mtime_ns)
    torn.write_bytes(torn.read_bytes()[:-20])
    resumed = parspade.mine(events, 5, store=store, n_jobs=1)
    assert resumed.report.resumed and "read" not in resumed.report.seconds
    assert len(resumed.report.tasks) < len(whole.report.tasks) * 0.7
    assert columns(resumed) == columns(whole)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.csv", "store"]


@pytest.mark.parametrize("other", ["input", "threshold", "constraint"])
def test_parts_of_another_mine_are_not_mixed_in(events, tmp_path, tuning, other):
    tuning.checkpoint_seconds = 0
    with pytest.raises(KeyboardInterrupt):
        parspade.mine(events, 5, store=tmp_path / "store", n_jobs=1, progress=interrupt_after(3))
    if other == "input":
        before = events.stat()
        events.write_text(events.read_text().replace('"a"', '"z"'))
        os.utime(events, ns=(before.st_atime_ns, before.st_mtime_ns))
    settings = {
        "min_support": 6 if other == "threshold" else 5,
        "max_length": 3 if other == "constraint" else None,
    }
    lattice = parspade.mine(events, store=tmp_path / "store", n_jobs=1, **settings)
    assert not lattice.report.resumed
    assert lattice.query() == parspade.mine(events, n_jobs=1, **settings).query()


def test_a_killed_worker_is_replaced(events, tuning, caplog):
    expected, killed = columns(parspade.mine(events, 5, n_jobs=1)), []
    tuning.use_workers()

    def kill_one(phase, *_):
        if phase == "search" and not killed:
            killed.append(workers_of(psutil.Process())[0])
            killed[0].kill()
            time.sleep(0.5)

    assert columns(parspade.mine(events, 5, n_jobs=2, progress=kill_one)) == expected
    assert "A worker was killed" in caplog.text


def test_a_task_that_keeps_killing_workers_ends_the_run(events, tuning, monkeypatch):
    tuning.use_workers()
    submit = processes.LocalPool.submit
    monkeypatch.setattr(processes.LocalPool, "submit", lambda self, _: submit(self, lambda: os._exit(9)))
    with pytest.raises(WorkerError, match="killed 3 times"):
        parspade.mine(events, 5, n_jobs=2)
    assert workers_of(psutil.Process()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_run_and_its_workers(tmp_path, number):
    rng = random.Random(0)
    lines = (" -1 ".join(rng.choices("abcdefghijkl", k=60)) + " -1 -2\n" for _ in range(20_000))
    (tmp_path / "endless.spmf").write_text("".join(lines))
    command = [
        sys.executable,
        "-m",
        "parspade",
        "mine",
        "endless.spmf",
        "--min-support",
        "50",
        "-o",
        "store",
        "-j",
        "2",
    ]
    process = psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        while not any(
            "idlists" in map.path for worker in workers_of(process) for map in worker.memory_maps()
        ):
            assert process.poll() is None
            time.sleep(0.1)
        children = process.children(recursive=True)
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        _, errors = process.communicate(timeout=60)
    finally:
        process.kill() if process.poll() is None else None
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=3)[1])
    assert not (tmp_path / "store").exists()
    if number != signal.SIGKILL:
        assert process.returncode == 1
        assert f"Interrupted by {number.name}" in errors and "Traceback" not in errors


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import parspade\n"
        "from parspade.model.tuning import Tuning\n"
        f"eager = Tuning(**{EAGER})\n"
        "lattice = parspade.mine([[['a'], ['b']]] * 2, 2, n_jobs=2, tuning=eager)\n"
        "print(len(lattice), lattice.report.workers)\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert (done.stdout, done.returncode) == ("3 2\n", 0)


def test_reports_as_json(cli, events):
    mined = json.loads(cli("mine", events, "--min-support", "12.5%", "-o", "store", "--json").stdout)
    assert (mined["customers"], mined["min_count"], mined["workers"]) == (40, 5, 1)
    assert mined["patterns"] == len(oracle.mine(DATABASE, 5))
    assert {"read", "search", "total"} <= mined["seconds"].keys()
    updated = json.loads(cli("update", "store", "--min-support", "6", "--json").stdout)
    assert updated["dropped"] == mined["patterns"] - len(oracle.mine(DATABASE, 6))
    assert {"affected_customers", "promoted", "added", "classes"} <= updated.keys()
    assert json.loads(cli("info", "store", "--json").stdout)["min_support"] == "6"
    assert "A fresh mine agrees" in cli("verify", "store", "--recount").stderr


def test_failures_and_wrong_usage_have_their_statuses(cli, events):
    assert "missing.csv" in cli("mine", "missing.csv", "--min-support", "2", status=1).stderr
    assert "not a store" in cli("info", "missing", status=1).stderr
    assert "--min-support or --top" in cli("mine", events, status=2).stderr
    assert "Nothing to do" in cli("update", "store", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [(["--help"], "pyarrow"), (["info", "store"], "numba"), (["query", "store"], "numba")],
)
def test_light_commands_import_nothing_heavy(cli, events, tmp_path, arguments, heavy):
    parspade.mine(events, 20, store=tmp_path / "store")
    imports = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in imports and heavy not in imports


def test_a_run_that_fails_to_start_leaves_the_work_to_resume(events, tmp_path, monkeypatch, caplog):
    def unreachable(_):
        raise WorkerError("no cluster")

    with pytest.raises(KeyboardInterrupt):
        parspade.mine(events, 5, store=tmp_path / "store", n_jobs=1, progress=interrupt_after(3))
    assert "again to resume" in caplog.text
    with monkeypatch.context() as patch, pytest.raises(WorkerError):
        patch.setattr(run.Run, "__enter__", unreachable)
        parspade.mine(events, 5, store=tmp_path / "store", n_jobs=1)
    assert parspade.mine(events, 5, store=tmp_path / "store", n_jobs=1).report.resumed


def test_numpy_integers_serve_as_numbers(tmp_path):
    one, two = np.int32(1), np.int64(2)
    options = {"max_length": two, "max_events": two, "max_event_size": one, "max_patterns": np.int64(9)}
    lattice = parspade.mine([list("abc")], top=two, store=tmp_path, n_jobs=one, **options)
    assert len(parspade.open(tmp_path)) == 6
    assert json.loads(json.dumps(lattice.report.as_dict()))["jobs"] == 1


def test_overlapping_runs_put_arrows_thread_count_back():
    before = pyarrow.cpu_count()
    first, second = (run.Run(run.RunOptions(n_jobs=before + 1), Report()).__enter__() for _ in range(2))
    first.__exit__(None)
    second.__exit__(None)
    assert pyarrow.cpu_count() == before


def test_temporary_idlists_avoid_tmpfs_or_count_as_memory(events, tmp_path, monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)
    monkeypatch.setattr(resources, "_LARGE_TEMPORARY", tmp_path)
    monkeypatch.setattr(resources, "is_in_memory", lambda folder: folder != tmp_path)
    assert resources.temporary_parent() == tmp_path

    monkeypatch.setattr(run, "is_in_memory", lambda _: True)
    monkeypatch.setattr(workspace.Workspace, "require", lambda *_: None)
    monkeypatch.setattr(run.Run, "_share_memory", lambda *_: (1, 20_000))
    with pytest.raises(LimitError, match="is in memory too"):
        parspade.mine(events, 1000, n_jobs=1)
    assert len(parspade.mine(events, 1000, store=tmp_path / "store", n_jobs=1)) == 0


def test_the_time_left_is_that_of_the_latest_search(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=iter([0, 0, 600, 601, 621]).__next__)
    monkeypatch.setattr("parspade.cli.progress.time", clock)
    with ProgressDisplay() as show:
        for done, patterns in (0.0, 10), (0.3, 9000), (0.0, 5), (0.5, 50):
            show("search", done, patterns)
    assert capsys.readouterr().err.endswith("50%, 50 patterns, about 0:20 left\n")
