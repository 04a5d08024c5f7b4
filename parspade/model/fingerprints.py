"""Hashes of bytes and of arrays of integers. Stores keep some, so they must not change."""

import numpy as np
import xxhash

from parspade.model.arrays import offsets_of

STRETCH_BYTES = 16 << 20


class Digester:
    """Hashes bytes as they pass. Each stretch has a hash of its own, so that tasks can share a large file."""

    def __init__(self) -> None:
        self.size, self._finished, self._state = 0, b"", xxhash.xxh3_128()

    def update(self, block: bytes | memoryview) -> None:
        rest = memoryview(block)
        while len(rest):
            self._state.update(part := rest[: STRETCH_BYTES - self.size % STRETCH_BYTES])
            self.size, rest = self.size + len(part), rest[len(part) :]
            if self.size % STRETCH_BYTES == 0:
                self._finished, self._state = self._finished + self._state.digest(), xxhash.xxh3_128()

    def hashes(self) -> bytes:
        """Those of the stretches so far, one after the other."""
        return self._finished + (self._state.digest() if self.size % STRETCH_BYTES else b"")


def mixed(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64 on 64-bit integers, as int64."""
    bits = values.view(np.uint64)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return (bits ^ bits >> np.uint64(31)).view(np.int64)


def tuple_hashes(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """One for each row of some columns."""
    hashes = mixed(first.astype(np.int64) + 0x1E3779B97F4A7C15)
    for column in others:
        hashes = mixed(hashes + column)
    return hashes


def run_sums(values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The sum of each `values[start[run]:start[run + 1]]`, modulo 2**64."""
    totals = offsets_of(values)[start]
    return totals[1:] - totals[:-1]
