"""Taking one slice from each of many arrays, of unlike types, in one call."""

from typing import Any

import numpy as np
from numba import int64

from parspade.kernels.common.pointers import copy, int32s, int64s, uint8s, uint16s
from parspade.kernels.common.sorting import first_from
from parspade.kernels.declarations import inline, kernel, reads, writes


@kernel(reads(int64), reads(int64), int64, writes(int64))
def search_each(addresses: np.ndarray, sizes: np.ndarray, wanted: int, places: np.ndarray) -> None:
    """`searchsorted` in each of some uint16 arrays."""
    for array in range(len(addresses)):
        values, low, high = uint16s(addresses[array]), 0, sizes[array]
        # The values are hashes, so the place is near its even share. Far ones may not be in memory.
        guess, reach = high * wanted >> 16, 256
        if reach <= guess < high - reach and values[guess - reach] < wanted <= values[guess + reach]:
            low, high = guess - reach, guess + reach
        places[array] = first_from(values, low, high, wanted)


@inline
def _add(source: Any, count: int, added: int, target: Any) -> None:
    for i in range(count):
        target[i] = source[i] + added


@inline
def _widen(source: int, width: int, count: int, added: int, target: Any) -> None:
    if width == 1:
        _add(uint8s(source), count, added, target)
    elif width == 2:
        _add(uint16s(source), count, added, target)
    elif width == 4:
        _add(int32s(source), count, added, target)
    elif width == 8:
        _add(int64s(source), count, added, target)
    else:
        for i in range(count):
            target[i] = added


@kernel(*[reads(int64)] * 4, int64, int64)
def join_slices(
    sources: np.ndarray, widths: np.ndarray, counts: np.ndarray, added: np.ndarray, target: int, width: int
) -> None:
    """Append each source's values plus its `added`. Widths are in bytes, and one of 0 stands for zeros."""
    for i in range(len(sources)):
        if widths[i] == width and added[i] == 0:
            copy(target, sources[i], width * counts[i])
        elif width == 4:
            _widen(sources[i], widths[i], counts[i], added[i], int32s(target))
        else:
            _widen(sources[i], widths[i], counts[i], added[i], int64s(target))
        target += width * counts[i]
