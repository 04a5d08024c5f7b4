"""Settings for a process that runs only parspade. A program that imports the package gets none of them."""

import atexit
import gc
import os
import sys

_REUSED_BYTES = 31 << 20


class _NoPandas:
    """Arrow imports pandas if it is installed, which takes longer than many a mine."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def keep_lean() -> None:
    """Call before numpy and Arrow are imported."""
    # Nothing uses BLAS, whose threads would exceed -j.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.meta_path.insert(0, _NoPandas())
    # Nearly all objects are made by imports and stay, so collecting often, or at exit, is wasted time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # glibc reuses only arrays up to the size of one that it has freed, and fresh pages are slow.
    bytes(_REUSED_BYTES)
