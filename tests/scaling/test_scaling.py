"""Scaling reports: the replay and the figures from made-up timings, and the command from end to end."""

import csv
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from parspade.errors import ParspadeError
from parspade.model import reports
from parspade.model.reports import Report, TaskRecord
from parspade.runtime import tasks
from parspade.runtime.run import Run, RunOptions
from parspade.runtime.workspace import Workspace
from parspade.scaling import machine, rehearsal, sweep
from parspade.scaling.folder import prepare_folder, write_report
from parspade.scaling.projection import project
from parspade.scaling.summary import MOST_LOAD, Summary, rows_of
from parspade.scaling.summary_text import as_text
from parspade.scaling.sweep import Point, Workload, points_for
from parspade.scaling.timing import Costs, Timing, Trial
from parspade.scaling.trial import run_trial

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="pinning needs Linux")

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOP = [EXAMPLES / "shop.csv", "--min-support", "3"]
WORKLOAD = Workload(["log.csv"], [], {"min_support": "3"})


def timing(*tasks, **facts):
    """Ten seconds of reading, tasks of (phase, start, end), and two seconds outside any phase."""
    seconds, records = {"read": 10}, []
    for number, (phase, start, end) in enumerate(tasks):
        seconds[phase] = max(seconds.get(phase, 0), end)
        records.append(TaskRecord(number, phase, None, "1", 10 + start, 10 + end))
    return Timing(seconds | {"total": sum(seconds.values()) + 2}, facts.pop("workers", 1), records, **facts)


def summary_of(timings):
    rows = rows_of({"mine": timings}, Costs())
    return Summary(machine.hardware(), machine.versions(), 3, rows, Costs(8, 1, 1, 1, 100))


@pytest.fixture
def summary():
    nine = [("search", 6 + number // 4 * 5, 11 + number // 4 * 5) for number in range(9)]
    return summary_of(
        {
            Point(1, False): [
                timing(("search", 0, seconds), peak_bytes=seconds << 20) for seconds in (90, 36, 30)
            ],
            Point(4, True): [timing(*nine, workers=4, waited={"search": 20}, held={"search": 9})],
        }
    )


class Clock:
    """Stands in for the clocks, so that tasks can take exact times and hold the lock for exact times."""

    def __init__(self, monkeypatch):
        self.now = self.held = 0.0
        for module in (reports, rehearsal, tasks):
            monkeypatch.setattr(module, "time", self)

    def time(self):
        return self.now

    perf_counter = time

    def __reduce__(self):
        return _clock, ()

    def task(self, seconds, held=0):
        self.now += seconds
        self.held += held


@pytest.fixture
def clock(monkeypatch):
    _CLOCKS[:] = [Clock(monkeypatch)]
    return _CLOCKS[0]


_CLOCKS = []


def _clock():
    return _CLOCKS[0]


def rehearse(clock, cores, work, costs=None, **keywords):
    """The starts of tasks of (seconds, held), and the stage's seconds."""
    report = Report(began=clock.now)
    with (
        rehearsal.rehearsing(costs or Costs(), lambda: clock.held),
        Run(RunOptions(cores, memory_limit="100G"), report) as run,
        run.stage("read"),
    ):
        run.map("read", [partial(clock.task, *each) for each in work], **keywords)
    return sorted(task.start for task in report.tasks), report.seconds["read"]


def test_a_rehearsed_task_waits_for_a_worker(clock):
    work = [(4,), (1,), (1,), (2,), (3,)]
    assert rehearse(clock, 1, work) == ([0, 4, 5, 6, 8], 11)
    assert rehearse(clock, 2, work) == ([0, 0, 1, 2, 4], 7)
    assert rehearse(clock, 100, work) == ([0] * 5, 4)


def test_the_main_process_is_a_limit(clock):
    assert rehearse(clock, 64, [(1,)] * 4, Costs(to_thread=2)) == ([2, 4, 6, 8], 9)
    assert rehearse(clock, 2, [(1,)] * 4, each=lambda *_: clock.task(3)) == ([0, 0, 4, 7], 13)


def test_threads_take_the_lock_in_turn(clock):
    assert rehearse(clock, 64, [(4, 2)] * 4) == ([0, 2, 4, 6], 10)
    assert rehearse(clock, 2, [(4, 1)] * 4) == ([0, 1, 4, 5], 9)


def test_a_long_stage_moves_to_processes_which_have_locks_of_their_own(clock, tmp_path):
    def starts(seconds):
        costs = Costs(worker_start=seconds / 2)
        apart = {"apart": Workspace(tmp_path, 1 << 30), "most_threads": 1}
        return rehearse(clock, 3, [(seconds, seconds)] * 8, costs, **apart)[0]

    assert starts(1) == [0, 1, 2, 2, 2, 3, 3, 3]
    assert starts(1 / 64) == [number / 64 for number in range(8)]


def test_threads_and_processes_together_keep_to_the_cores(clock, tmp_path):
    apart = {"apart": Workspace(tmp_path, 1 << 30), "most_threads": 3}
    starts, _ = rehearse(clock, 4, [(1,), (9,), (9,)] + [(2,)] * 30, Costs(worker_start=1), **apart)
    assert starts[:8] == [0, 0, 0, 1, 3, 3, 5, 5]


def test_the_disk_is_a_limit():
    rehearsed = timing(("write", 0, 1), written={"write": 500}, disk_seconds=0.5)
    assert project(rehearsed, Costs(disk_bytes_per_second=10**6)).seconds["write"] == 0.5
    assert project(rehearsed, Costs(disk_bytes_per_second=100)).seconds == {
        "read": 10,
        "write": 5,
        "total": 17,
    }


def test_the_sampler_tells_python_from_work_that_frees_the_lock():
    script = """
import time
from parspade.scaling.lock_sampler import LockSampler
sampler = LockSampler()
time.sleep(0.3)
asleep = sampler.held_seconds()
while sampler.held_seconds() < asleep + 0.1:
    pass
sampler.stop()
print(asleep)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script], timeout=60)) < 0.1


def test_a_measurement_outranks_a_projection():
    def advice(two_cores, load=0.0):
        seconds = {(1, False): 88, (2, False): two_cores, (2, True): 39, (4, True): 18}
        timings = {
            Point(*point): [timing(("search", 0, each), load=load * (point == (2, False)))]
            for point, each in seconds.items()
        }
        return as_text(summary_of(timings))

    assert "Recommended: -j 1 (measured)" in advice(93)
    assert "Recommended: -j 4 (projected)" in advice(45)
    assert "Recommended" not in advice(93, load=0.4) and "other programs took up to 40%" in advice(
        93, load=0.4
    )


def test_a_trial_notices_another_program_on_its_core(tmp_path):
    cpu = machine.usable_cpus()[:1]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            os.sched_setaffinity(rival.pid, cpu)
            timed = run_trial(Trial("mine", [str(SHOP[0])], tmp_path / "store", {"min_support": 3}, cpu))
        finally:
            rival.kill()
    assert timed.load > MOST_LOAD


def test_more_cores_than_there_are_is_never_a_measurement():
    assert points_for([2, 64], 2, False) == [(1, False), (2, False), (64, True)]
    assert points_for([2], 2, True) == [(1, False), (2, False), (2, True)]
    assert points_for(None, 6, False) == [(1, False), (2, False), (4, False), (6, False)]


def test_a_slurm_job_measures_only_its_own_cores(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert len(machine.usable_cpus()) == machine.hardware()["cores"] == 1


def test_second_threads_of_a_core_are_used_last(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})
    monkeypatch.setattr(machine, "usable_cores", lambda: 4)
    monkeypatch.setattr(machine, "_physical_core", lambda cpu: str(cpu // 2))
    assert machine.usable_cpus() == [0, 2, 1, 3]


def test_the_figures(summary):
    one, four = summary.rows
    assert (one.seconds, one.fastest_seconds, one.slowest_seconds, one.peak_bytes) == (48, 42, 102, 90 << 20)
    assert four.phases == pytest.approx({"read": 10, "search": 21, "other": 2})
    assert four.serial_phases == {"read": 10, "search": 1, "other": 2}
    assert four.lock_shares == {"search": 0.2}
    assert "Recommended: -j 1 (measured)" in as_text(summary)
    assert (four.kind, four.workers, four.tasks, four.peak_bytes) == ("projected", 4, 9, None)
    assert (four.speed_up, four.efficiency) == pytest.approx((48 / 33, 12 / 33))
    shares = four.largest_task_share, four.added_work_share, four.serial_share
    assert shares == pytest.approx((1 / 9, 0.25, 0.25))
    assert "not measurements" in as_text(summary)


def test_differing_results_end_the_report(monkeypatch, tmp_path):
    def run_trial(trial):
        trial.store.mkdir()
        return timing(checksum=str(trial.plan_for), written={"index": 0})

    monkeypatch.setattr(sweep, "run_trial", run_trial)
    monkeypatch.setattr(sweep, "measure_costs", lambda *_: Costs())
    with pytest.raises(ParspadeError, match="-j 8 gave another result"):
        sweep.sweep(WORKLOAD, [Point(1, False), Point(8, True)], 1, tmp_path)
    assert os.listdir(tmp_path) == []


def test_without_matplotlib_the_rest_is_written(summary, tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    (tmp_path / "scaling.png").write_text("an older report's plot")
    write_report(tmp_path, True, summary, WORKLOAD)
    assert sorted(os.listdir(tmp_path)) == ["scaling.csv", "scaling.json", "scaling.txt"]
    assert "'plot' extra" in caplog.text


def test_files_in_the_way_are_kept(tmp_path):
    file = tmp_path / "scaling.csv"
    file.write_text("mine")
    with pytest.raises(ParspadeError, match="--overwrite"):
        prepare_folder(tmp_path, False, [])
    with pytest.raises(ParspadeError, match="is an input"):
        prepare_folder(tmp_path, True, [file])
    assert file.read_text() == "mine"


def test_a_report_from_end_to_end(cli, tmp_path):
    pytest.importorskip("matplotlib")
    folder = tmp_path / "a report"
    (folder / "store").mkdir(parents=True)
    increment = ["--increment", EXAMPLES / "shop-april.csv"]
    done = cli(
        "scaling", *SHOP, *increment, "--max-length", "2", "-j", "5000", "--repeats", "1", "-o", folder
    )

    assert sorted(os.listdir(folder)) == [
        "scaling.csv",
        "scaling.json",
        "scaling.png",
        "scaling.txt",
        "store",
    ]
    assert (folder / "scaling.txt").read_text() == done.stdout
    assert (folder / "scaling.png").read_bytes().startswith(b"\x89PNG")
    rows = list(csv.DictReader((folder / "scaling.csv").read_text().splitlines()))
    assert [(row["operation"], row["cores"], row["kind"], bool(row["peak_bytes"])) for row in rows] == [
        ("mine", "1", "measured", True),
        ("mine", "5000", "projected", False),
        ("update", "1", "measured", True),
        ("update", "5000", "projected", False),
    ]
    report = json.loads((folder / "scaling.json").read_text())
    mine, planned, *_ = report["rows"]
    assert (
        mine["patterns"] == json.loads(cli("mine", *SHOP, "--max-length", "2", "--json").stdout)["patterns"]
    )
    assert mine["peak_bytes"] > 20 << 20
    assert planned["tasks"] >= mine["tasks"] == len(mine["timeline"])
    assert {task["phase"] for task in planned["timeline"]} == {"read", "index", "search", "merge", "write"}
    is_idle = max(mine["load"], planned["load"]) <= MOST_LOAD
    assert mine["phases"]["start"] > 0 and report["recommended_cores"]["mine"] == (1 if is_idle else None)
    assert set(planned["lock_shares"]) == {task["phase"] for task in planned["timeline"]}
    assert report["hardware"]["cores"] == len(machine.usable_cpus())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([*SHOP, "--jobs", "1,,2"], 2, "--jobs"),
        ([*SHOP, "--jobs", "0"], 2, "--jobs"),
        ([*SHOP, "--increment", "absent.csv"], 1, "absent.csv"),
        (["-", "--min-support", "3"], 1, "no pipes"),
        ([SHOP[0], "--min-support", "many"], 2, "not a minimum support"),
    ],
)
def test_wrong_usage_is_explained(cli, arguments, status, message):
    assert message in cli("scaling", *arguments, status=status).stderr
