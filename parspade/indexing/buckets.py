"""Cutting customers into buckets of a block's size, by the hashes of their ids, and sorting their rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from parspade.kernels.index import count_values, partition_rows, scatter_rows, sort_histories
from parspade.model.arrays import offsets_of, ranges, to_arrow
from parspade.model.histories import Chunk, Histories
from parspade.runtime.workspace import Workspace

BYTES_PER_ROW = 32  # while a bucket is sorted and encoded
_SLICE_ROWS = 1 << 18


class Buckets:
    def __init__(
        self,
        customers: pa.LargeStringArray,
        hashes: np.ndarray,
        chunks: Sequence[Chunk],
        rows: int,
        workspace: Workspace,
        block_entries: int,
    ) -> None:
        """Group the chunks' rows by bucket, in place. The histories will have about `rows` rows in all."""
        self._customers, self.order = customers, np.argsort(hashes)
        size = min(block_entries, workspace.memory // 6 // BYTES_PER_ROW)
        count = max(1, min(-(-max(rows, len(hashes)) // size), len(hashes)))
        self.bytes_each = BYTES_PER_ROW * rows // count
        self._bounds = np.arange(count + 1) * len(hashes) // count
        place = np.empty(len(hashes), np.int64)
        for bucket in range(count):
            members = self.members(bucket)
            place[members] = (bucket << 32) + np.arange(len(members))

        def group(chunk: Chunk) -> tuple[Chunk, np.ndarray]:
            bounds, grouped = np.zeros(count + 2, np.int64), [np.empty_like(column) for column in chunk]
            partition_rows(*chunk, place, bounds, *grouped)
            for column, values in zip(chunk, grouped, strict=True):
                column[:] = values
            return chunk, bounds

        slices = [
            Chunk(customer[at : at + _SLICE_ROWS], time[at : at + _SLICE_ROWS], item[at : at + _SLICE_ROWS])
            for customer, time, item in chunks
            for at in range(0, len(customer), _SLICE_ROWS)
        ]
        self._slices = workspace.map(group, slices, 16 * _SLICE_ROWS)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def members(self, bucket: int) -> np.ndarray:
        """The bucket's customers, in hash order."""
        return self.order[self._bounds[bucket] : self._bounds[bucket + 1]]

    def customers(self, bucket: int) -> pa.LargeStringArray:
        return self._customers.take(to_arrow(self.members(bucket)))

    def rows(self, bucket: int) -> list[Chunk]:
        """Its rows, with customers numbered within the bucket."""
        spans = ((chunk, slice(bounds[bucket], bounds[bucket + 1])) for chunk, bounds in self._slices)
        return [Chunk(customer[span], time[span], item[span]) for (customer, time, item), span in spans]


def sort_rows(
    customers: pa.LargeStringArray, chunks: Sequence[Chunk], numbers: np.ndarray, old: Histories | None = None
) -> Histories:
    """The histories that loose rows make, with items renumbered, on top of the same customers' `old` ones."""
    sizes = np.zeros(len(customers), np.int64) if old is None else np.diff(old.start)
    for customer, _, _ in chunks:
        count_values(customer, sizes)
    start = offsets_of(sizes)
    cursors, time, item = start[:-1].copy(), np.empty(start[-1], np.int64), np.empty(start[-1], np.int32)
    if old is not None:
        unchanged = np.arange(old.item.max(initial=0) + 1, dtype=np.int32)
        scatter_rows(old.owners(), old.time, old.item, unchanged, cursors, time, item)
    for chunk in chunks:
        scatter_rows(*chunk, numbers, cursors, time, item)
    sort_histories(start, time, item)
    return Histories(customers, start, time[: start[-1]], item[: start[-1]])


def relabelled(histories: Histories, sources: np.ndarray, targets: np.ndarray) -> Histories:
    """Each item becomes the targets that it is paired with, which may be none or several."""
    counts = np.bincount(sources, minlength=histories.item.max(initial=0) + 1)
    rows = Chunk(histories.owners(), histories.time, histories.item)
    if not (counts == 1).all():
        copies = counts[rows.item]
        pairs = ranges(offsets_of(counts)[rows.item], copies).astype(np.int32)
        rows = Chunk(rows.customer.repeat(copies), rows.time.repeat(copies), pairs)
    return sort_rows(histories.customers, [rows], targets[sources.argsort(kind="stable")].astype(np.int32))
