"""Inside the caller's own workers, and under its joblib configuration."""

import json
import os
import shutil
import subprocess
import sys
import time
from functools import partial

import joblib
import pytest
from checks import EAGER

import parspade
from parspade.model.reports import Report
from parspade.runtime.resources import usable_cores
from parspade.runtime.run import Run, RunOptions

LOG = [[["a"], ["b"], ["c"]]] * 3
JOB = f"""
import json, multiprocessing, os, sys
from concurrent.futures import ProcessPoolExecutor

def job(options):
    import parspade
    from parspade.model.tuning import Tuning

    lattice = parspade.mine({LOG}, 2, tuning=Tuning(**{EAGER}), **options)
    processes = {{task.worker.split(":")[-2] for task in lattice.report.tasks}}
    return len(lattice), lattice.report.jobs, lattice.report.workers, len(processes)

SWEEP = [{{}}, {{"n_jobs": -1}}, {{"n_jobs": 2}}]
if __name__ == "__main__":
"""
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 1, "threads_per_worker": 1}
DASK = f"""
    from distributed import Client
    with Client(**{LOOPBACK}) as client:
        results = client.gather(client.map(job, SWEEP))
"""
# The caller, and how many processes a job with two workers gets there.
CALLERS = {
    "Pool": ("    with multiprocessing.Pool(2) as pool: results = pool.map(job, SWEEP)", 1),
    "executor": ("    with ProcessPoolExecutor(2) as pool: results = list(pool.map(job, SWEEP))", 2),
    "joblib": ("    import joblib; results = joblib.Parallel(2)(map(joblib.delayed(job), SWEEP))", 2),
    "joblib's threads": (
        "    import joblib; results = joblib.Parallel(2, prefer='threads')(map(joblib.delayed(job), SWEEP))",
        2,
    ),
    "Dask": (DASK, 1),
}


def run_script(folder, body, *prefix):
    """An idle worker would hold up its exit for two minutes, which is past the timeout."""
    (folder / "sweep.py").write_text(f"{JOB}{body}\n    print(json.dumps(results))\n")
    command = [*prefix, sys.executable, "sweep.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0 and "Traceback" not in done.stderr and "leaked" not in done.stderr, (
        done.stderr
    )
    return json.loads(done.stdout)


@pytest.mark.parametrize("caller", CALLERS)
def test_a_sweep_takes_one_core_a_job_unless_it_asks_for_more(tmp_path, caller):
    body, processes = CALLERS[caller]
    assert run_script(tmp_path, body) == [[7, 1, 1, 1], [7, 1, 1, 1], [7, 2, 2, processes]]


def test_a_forked_child_exits_without_harm_to_its_parent(tmp_path):
    body = """
    job({"n_jobs": 2})
    if os.fork() == 0:
        sys.exit()
    os.wait()
    results = job({"n_jobs": 2})"""
    assert run_script(tmp_path, body) == [7, 2, 2, 2]


def test_a_read_only_dev_shm_leaves_the_work_to_threads(tmp_path):
    prefix = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o ro none /dev/shm && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    assert run_script(tmp_path, "    results = job({'n_jobs': 2})", *prefix) == [7, 2, 2, 1]


def test_an_unset_n_jobs_follows_joblib():
    def jobs(**options):
        return parspade.mine(LOG, 2, **options).report.jobs

    with joblib.parallel_config(n_jobs=5):
        assert [jobs(), jobs(n_jobs=None), jobs(n_jobs=3), jobs(n_jobs=-1)] == [5, 5, 3, usable_cores()]
    assert [jobs(), jobs(n_jobs=None)] == [usable_cores(), 1]


def test_an_unset_n_jobs_follows_joblibs_dask_back_end(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)

    def searchers(**options):
        tasks = parspade.mine(LOG, 2, **options).report.tasks
        return {int(task.worker.split(":")[-2]) for task in tasks if task.phase == "search"}

    with distributed.Client(**LOOPBACK) as client, joblib.parallel_config("dask"):
        assert searchers() == set(client.run(os.getpid).values())
        assert searchers(n_jobs=1) == {os.getpid()}
        # Its only thread would wait for ever if it gave its tasks to the cluster.
        assert joblib.Parallel()([joblib.delayed(lambda: len(parspade.mine(LOG, 2)))()]) == [7]


def test_an_adaptive_cluster_is_asked_to_grow_with_the_work_to_come():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(processes=False, protocol="tcp", **LOOPBACK) as cluster,
        cluster.get_client() as client,
    ):
        cluster.adapt(minimum=1, maximum=4, interval="50ms")
        with Run(RunOptions(client=client), Report()) as run:
            # Tasks are as short as a search's, and say that they are a thousandth of the stage.
            def tasks():
                deadline = time.monotonic() + 60
                while run.width < 4 and time.monotonic() < deadline:
                    yield partial(time.sleep, 0.1)

            run.map("read", tasks(), each=lambda *_: 0.001)
            assert run.width == 4
        while cluster.scheduler.tasks:  # nothing of the run stays behind
            time.sleep(0.05)
