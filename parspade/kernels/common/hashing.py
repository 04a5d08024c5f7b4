"""The hash that a store's customers are ordered by. It is part of the stored format."""

from typing import Any

import numpy as np
from numba import uint64

from parspade.kernels.declarations import inline


@inline
def mix(value: Any) -> Any:
    """The finaliser of SplitMix64, on a uint64."""
    value = (value ^ (value >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> uint64(27))) * uint64(0x94D049BB133111EB)
    return value ^ (value >> uint64(31))


@inline
def hash_span(text: np.ndarray, start: int, stop: int) -> Any:
    """64-bit FNV-1a of the bytes, put through `mix`."""
    state = uint64(0xCBF29CE484222325)
    for index in range(start, stop):
        state = (state ^ uint64(text[index])) * uint64(0x100000001B3)
    return mix(state)
