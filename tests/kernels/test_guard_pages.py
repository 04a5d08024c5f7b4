import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
pytestmark = pytest.mark.parametrize("side", ["start", "end"])


def run(side, folder, *more):
    paths = os.pathsep.join(filter(None, [str(HERE.parent), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-X", "faulthandler", HERE / "guarded.py", side, folder, *more]
    return subprocess.run(
        command, cwd=folder, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )


def test_a_guard_stops_an_overrun_of_one_byte(tmp_path, side):
    assert run(side, tmp_path, "overrun").returncode in (-signal.SIGSEGV, -signal.SIGBUS)


def test_the_walk_and_the_block_kernels_stay_inside_their_arrays(tmp_path, side):
    done = run(side, tmp_path)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 1000


def test_every_unit_has_a_known_case_that_stays_inside_its_arrays(tmp_path, side):
    done = run(side, tmp_path, "known cases")
    assert done.returncode == 0, done.stderr
