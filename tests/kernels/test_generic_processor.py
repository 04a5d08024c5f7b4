"""The kernels as a processor without vector extensions gets them, loaded as on other platforms."""

import os
import subprocess
import sys
from pathlib import Path

MINING = Path(__file__).parent.parent / "mining"


def test_mines_and_updates_equal_brute_force():
    chosen = "equal_brute_force or equals_brute_force or vector_widths or past_64"
    files = MINING / "test_mining.py", MINING / "test_pairs.py", MINING / "test_layouts.py"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--numprocesses=0", "-p", "no:cacheprovider", "-k", chosen, *files],
        env=os.environ | {"NUMBA_CPU_NAME": "generic", "PARSPADE_LOADER": "llvmlite"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
