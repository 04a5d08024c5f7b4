"""Whole histories of some customers, in memory."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.model.arrays import offsets_of, to_arrow


class Histories(NamedTuple):
    """Customer `c` owns rows `start[c]:start[c + 1]`, distinct and sorted by (time, step, item)."""

    customers: pa.LargeStringArray
    start: np.ndarray  # int64
    time: np.ndarray  # int64 ticks of the store's clock
    item: np.ndarray  # int32, numbered as in the Tree
    step: np.ndarray | None = None  # under --ties ordered: int32, rising from event to event of one time

    def owners(self) -> np.ndarray:
        """The customer of each row."""
        return np.repeat(np.arange(len(self.customers), dtype=np.int32), np.diff(self.start))

    def where(self, kept: np.ndarray) -> "Histories":
        """The same customers with only some rows."""
        step = None if self.step is None else self.step[kept]
        return Histories(self.customers, offsets_of(kept)[self.start], self.time[kept], self.item[kept], step)

    def part(self, customers: slice) -> "Histories":
        start = self.start[customers.start : customers.stop + 1]
        rows = slice(start[0], start[-1])
        step = None if self.step is None else self.step[rows]
        return Histories(self.customers[customers], start - start[0], self.time[rows], self.item[rows], step)

    def opens_event(self) -> np.ndarray:
        """A mask of each event's first row."""
        opens = np.ones(len(self.time) + 1, np.bool_)
        opens[1:-1] = self.time[1:] != self.time[:-1]
        if self.step is not None:
            opens[1:-1] |= self.step[1:] != self.step[:-1]
        opens[self.start] = True
        return opens[:-1]

    def without_empty(self) -> "Histories":
        kept = np.flatnonzero(np.diff(self.start))
        if len(kept) == len(self.customers):
            return self
        start = np.append(self.start[kept], self.start[-1])
        return self._replace(customers=self.customers.take(to_arrow(kept)), start=start)
