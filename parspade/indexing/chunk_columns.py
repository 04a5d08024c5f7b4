"""Reading a slice of every chunk at once. Python would take a step for each pair of a chunk and a bucket."""

from collections.abc import Sequence

import numpy as np

from parspade.kernels.index import join_slices, search_each


class ChunkColumn:
    """The array that each chunk has under one name, in its narrowest type. A missing one stands for zeros."""

    def __init__(self, arrays: Sequence[np.ndarray | None]) -> None:
        self._arrays = arrays  # the addresses hold while these live
        facts = [
            (0, 0, 0) if each is None else (each.ctypes.data, each.itemsize, len(each)) for each in arrays
        ]
        self._addresses, self._widths, self._sizes = np.array(facts, np.int64).reshape(-1, 3).T.copy()

    def searchsorted(self, prefix: int) -> np.ndarray:
        search_each(self._addresses, self._sizes, prefix, places := np.empty_like(self._sizes))
        return places

    def at(self, places: np.ndarray) -> np.ndarray:
        """One value of each chunk."""
        return self.joined(places, places + 1, np.int64)

    def joined(
        self, first: np.ndarray, stop: np.ndarray, dtype: type, added: np.ndarray | None = None
    ) -> np.ndarray:
        """Each chunk's `first:stop`, plus its `added`, one after the other."""
        counts, added = stop - first, np.zeros_like(first) if added is None else added
        values: np.ndarray = np.empty(counts.sum(), dtype)
        sources = self._addresses + first * self._widths
        join_slices(sources, self._widths, counts, added, values.ctypes.data, values.itemsize)
        return values

    def offsets(self, first: np.ndarray, stop: np.ndarray, dtype: type) -> tuple[np.ndarray, ...]:
        """Of a column of offsets: where the slices' values begin and end, and their offsets once joined."""
        begin, end = self.at(first), self.at(stop)
        ends = self.joined(first + 1, stop + 1, dtype, (end - begin).cumsum() - end)
        return begin, end, np.concatenate([np.zeros(1, dtype), ends])
