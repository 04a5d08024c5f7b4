"""Time one mining call, in the environment that has the miner. The last line printed is the result.

Usage: mine_once.py MINER ALGORITHM INPUT MIN_COUNT [LIMITS_AS_JSON]
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

Result = tuple[float, int]  # seconds, patterns


def time_parspade(_: str, path: Path, min_count: int, limits: dict[str, int]) -> Result:
    import parspade

    def mine() -> int:
        store = path.with_name("store")
        return len(parspade.mine(path, min_count, store=store, overwrite=True, n_jobs=1, **limits))

    mine()  # loads the kernels that this case needs
    start = time.perf_counter()
    patterns = mine()
    return time.perf_counter() - start, patterns


def time_effspm(algorithm: str, path: Path, min_count: int) -> Result:
    """The count leaves out patterns of one item, as most of effspm's miners do."""
    import effspm

    start = time.perf_counter()
    patterns = getattr(effspm, algorithm)(str(path), min_count)["patterns"]
    return time.perf_counter() - start, sum(len(pattern) > 1 for pattern in patterns)


def time_rusket(algorithm: str, path: Path, min_count: int) -> Result:
    import numpy as np
    import pandas  # noqa: F401  rusket would import it inside the timed call
    import rusket

    with np.load(path) as arrays:
        miner = getattr(rusket, algorithm)((arrays["starts"], arrays["items"]), min_count)
    start = time.perf_counter()
    patterns = miner.mine()
    return time.perf_counter() - start, len(patterns)


TIMERS: dict[str, Callable[..., Result]] = {
    "parspade": time_parspade,
    "effspm": time_effspm,
    "rusket": time_rusket,
}

if __name__ == "__main__":
    name, algorithm, source, *values = sys.argv[1:]
    print(f"\n{json.dumps(TIMERS[name](algorithm, Path(source), *map(json.loads, values)))}")
