"""Whole histories of some customers, in memory."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.model.arrays import offsets_of, to_arrow


class Histories(NamedTuple):
    """Customer `c` owns rows `start[c]:start[c + 1]`, distinct and sorted by (time, item)."""

    customers: pa.LargeStringArray
    start: np.ndarray  # int64
    time: np.ndarray  # int64 ticks of the store's clock
    item: np.ndarray  # int32, numbered as in the Tree

    def owners(self) -> np.ndarray:
        """The customer of each row."""
        return np.repeat(np.arange(len(self.customers), dtype=np.int32), np.diff(self.start))

    def where(self, kept: np.ndarray) -> "Histories":
        """The same customers with only some rows."""
        return Histories(self.customers, offsets_of(kept)[self.start], self.time[kept], self.item[kept])

    def without_empty(self) -> "Histories":
        kept = np.flatnonzero(np.diff(self.start))
        if len(kept) == len(self.customers):
            return self
        start = np.append(self.start[kept], self.start[-1])
        return self._replace(customers=self.customers.take(to_arrow(kept)), start=start)
