"""Scaling reports: the replay and the figures from made-up timings, and the command from end to end."""

import csv
import json
import os
import sys
from pathlib import Path

import pytest

from parspade.errors import ParspadeError
from parspade.model.reports import TaskRecord
from parspade.scaling import machine, sweep
from parspade.scaling.costs import Costs
from parspade.scaling.folder import prepare_folder, write_report
from parspade.scaling.projection import project, replay
from parspade.scaling.summary import Summary, rows_of
from parspade.scaling.summary_text import as_text
from parspade.scaling.sweep import Point, Workload, points_for
from parspade.scaling.timing import Timing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="pinning needs Linux")

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOP = [EXAMPLES / "shop.csv", "--min-support", "3"]
WORKLOAD = Workload(["log.csv"], [], {"min_support": "3"})


def in_turn(*tasks):
    """Records of (phase, seconds, after), run one after another from second 10."""
    records, clock = [], 10
    for number, (phase, seconds, after) in enumerate(tasks):
        records.append(TaskRecord(number, phase, after, "main", clock, clock + seconds))
        clock += seconds
    return records


def timing(*tasks, **facts):
    """Ten seconds of reading, the tasks, and two seconds outside any phase."""
    seconds = {"read": 10}
    for phase, duration, _ in tasks:
        seconds[phase] = seconds.get(phase, 0) + duration
    return Timing(
        seconds | {"total": sum(seconds.values()) + 2}, 1, in_turn(*tasks), **{"rounds": (0,)} | facts
    )


@pytest.fixture
def summary():
    costs = Costs(8, 1e-12, 1e-12, 100)
    timings = {
        Point(1, False): [
            timing(("search", seconds, None), peak_bytes=seconds << 20) for seconds in (90, 36, 30)
        ],
        Point(4, True): [timing(*[("search", 5, None)] * 9, peak_bytes=1)],
    }
    return Summary(machine.hardware(), machine.versions(), 3, rows_of({"mine": timings}, costs), costs)


def test_a_replayed_task_waits_for_a_worker_and_for_the_task_it_follows():
    tasks = in_turn(
        ("search", 4, None), ("search", 1, 0), ("search", 1, 0), ("search", 2, None), ("search", 3, None)
    )

    def starts(workers):
        return [task.start for task in sorted(replay(tasks, workers))]

    assert starts(1) == [0, 4, 5, 6, 8]
    assert starts(2) == [0, 4, 4, 5, 5]
    assert starts(1000) == [0, 4, 4, 4, 4]


def test_a_projection_pays_once_for_starting_workers_and_for_each_task():
    planned = timing(*[("phase1", 4, None)] * 2, *[("phase2", 3, None)] * 4, rounds=(0, 2))
    projected = project(planned, 4, Costs(4, 0, 0.25, 1))
    assert [task.start for task in projected.tasks] == [13.25, 13.5, 17.75, 18, 18.25, 18.5]
    assert projected.seconds == {"read": 10, "phase1": 7.5, "phase2": 4, "total": 23.5}


def test_a_round_waits_for_the_one_before_and_the_disk_is_a_limit():
    tasks = [("merge", 1, None)] * 4 + [("write", 1, None)] * 2
    planned = timing(*tasks, rounds=(0, 2, 4), written={"write": 500})
    assert project(planned, 8, Costs(9, 0, 0, 10**6)).seconds == {
        "read": 10,
        "merge": 2,
        "write": 1,
        "total": 15,
    }
    assert project(planned, 8, Costs(9, 0, 0, 100)).seconds == {
        "read": 10,
        "merge": 2,
        "write": 5,
        "total": 19,
    }


def test_the_main_process_is_a_limit():
    tasks = [TaskRecord(number, "search", None, "1", 3 * number, 3 * number + 1) for number in range(4)]
    assert [task.start for task in replay(tasks, 64)] == [0, 2, 4, 6]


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
    assert four.serial_phases == {"read": 10, "search": 0, "other": 2}
    assert "Recommended: -j 1 (measured)" in as_text(summary)
    assert (four.kind, four.workers, four.tasks, four.peak_bytes) == ("projected", 4, 9, None)
    assert (four.speed_up, four.efficiency) == pytest.approx((48 / 33, 12 / 33))
    shares = four.largest_task_share, four.added_work_share, four.serial_share
    assert shares == pytest.approx((1 / 9, 0.25, 0.25))
    assert "not measurements" in as_text(summary)


def test_differing_results_end_the_report(monkeypatch, tmp_path):
    def run_trial(trial):
        trial.store.mkdir()
        return timing(checksum=str(trial.plan_for))

    monkeypatch.setattr(sweep, "run_trial", run_trial)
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
    assert planned["tasks"] > mine["tasks"] == len(mine["timeline"])
    assert {task["phase"] for task in planned["timeline"]} == {"read", "index", "search", "merge", "write"}
    assert mine["phases"]["start"] > 0 and report["recommended_cores"] == {"mine": 1, "update": 1}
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
