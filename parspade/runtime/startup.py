"""Settings for a process that runs only parspade. A program that imports the package gets none of them."""

import atexit
import gc
import os
import sys
from importlib.abc import MetaPathFinder

# Arrow imports pandas, and numba SciPy, if they are installed. That takes longer than many a mine.
_UNUSED = ("pandas", "scipy")


class _Absent(MetaPathFinder):
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in _UNUSED:
            raise ModuleNotFoundError(name=name)


def keep_lean() -> None:
    """Call before numpy, Arrow and numba are imported."""
    # Nothing uses BLAS, whose threads would exceed -j.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.meta_path.insert(0, _Absent())
    # Nearly all objects are made by imports and stay, so collecting often, or at exit, is wasted time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
