"""Commands under `ulimit`. The `cli` fixture also checks that none prints a traceback."""

import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

import parspade

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces limits on address space")
SHOP = Path(parspade.__file__).parent.parent / "examples/shop.csv"
MINE = ("mine", SHOP, "--min-support", "4")
SPACE, DATA, FILES = resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_NOFILE


def limited(kind, size):
    size = size if kind == FILES else size << 20
    return {"preexec_fn": lambda: resource.setrlimit(kind, (size, size))}


@pytest.fixture(autouse=True)
def compiled(store):
    """The kernels are there before any limit is set."""


@pytest.mark.parametrize(
    ("kind", "size"), [(SPACE, 700), (SPACE, 1400), (SPACE, 1800), (DATA, 600), (FILES, 24)]
)
def test_a_mine_takes_fewer_workers(cli, kind, size):
    done = cli(*MINE, "-j", "32", "--format", "csv", **limited(kind, size))
    assert done.stdout.count("\n") == 21
    assert re.search(r"Using \d of 32 cores, to stay within `ulimit`", done.stderr)


def test_a_refusal_says_how_much_is_enough(cli):
    refusal = cli(*MINE, status=1, **limited(SPACE, 400)).stderr
    lacking = re.search(r"needs at least (\d+) MB more. `ulimit -v` allows 400 MB", refusal)[1]
    cli(*MINE, **limited(SPACE, 400 + int(lacking) + 8))


def test_a_small_query_needs_less_than_a_mine(cli, store):
    assert cli("query", store, "--top", "1", **limited(SPACE, 400)).stdout


def test_what_one_run_has_reserved_does_not_bar_the_next():
    script = f"""
import os; os.environ["OPENBLAS_NUM_THREADS"] = "1"
import parspade
print([len(parspade.mine({str(SHOP)!r}, 4)) for _ in range(4)])"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, **limited(SPACE, 700)
    )
    assert done.stdout == "[20, 20, 20, 20]\n", done.stderr


def test_libraries_that_do_not_fit_are_no_traceback(cli):
    assert "`ulimit -v` allows 150 MB" in cli(*MINE, status=1, **limited(SPACE, 150)).stderr


@pytest.mark.parametrize(("kind", "size"), [(SPACE, 1500), (FILES, 40)])
def test_many_files_on_worker_processes_from_python(tmp_path, kind, size):
    for number in range(100):
        (tmp_path / f"{number}.csv").write_text(f"customer,time,item\nc{number},1,a\nc{number},2,b\n")
    script = f"""
import os; os.environ["OPENBLAS_NUM_THREADS"] = "1"
from pathlib import Path
import parspade, checks
from parspade.model.tuning import Tuning
from parspade.runtime.workspace import Workspace
lattice = parspade.mine({str(tmp_path)!r} + "/*.csv", 100, n_jobs=64, tuning=Tuning(**checks.EAGER))
spilled = [Workspace(Path({str(tmp_path)!r}), 0).array(1 << 20, "u1") for _ in range(50)]
print(len(lattice), 1 < lattice.report.workers < 8)"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
        **limited(kind, size),
    )
    assert done.stdout == "3 True\n", done.stderr
