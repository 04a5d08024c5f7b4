"""--ties ordered: a customer's rows of one time are successive steps, in the order of batches and lines."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.indexing.sorting import Delivery, Runs, lone_rows, sort_rows, sort_supplied
from parspade.model.arrays import ascending, offsets_of
from parspade.model.fingerprints import run_sums, tuple_hashes
from parspade.model.histories import Histories
from parspade.store.supplies import Supplies


class Steps(NamedTuple):
    """Every batch's own steps. A *series* is those of one batch, customer and time."""

    rows: Histories  # once for each supplier, by time, batch and line; `step` counts through all
    supplies: Supplies
    series_start: np.ndarray  # in steps
    batch: np.ndarray  # of each series
    tie: np.ndarray  # numbers the (customer, time) of each series

    def hashes(self) -> np.ndarray:
        """Of each step's set of items."""
        assert self.rows.step is not None
        keys = np.sort(self.rows.step.astype(np.int64) << 32 | self.rows.item)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        start = (keys >> 32).searchsorted(np.arange(self.series_start[-1] + 1))
        return run_sums(tuple_hashes(keys & 0xFFFFFFFF), start)


def steps_of(customers: pa.LargeStringArray, deliveries: Sequence[Delivery]) -> Steps:
    runs, supplies, step = lone_rows(deliveries)
    assert step is not None
    row, index = ascending(supplies.batches()), runs.start
    # With its index for an item, each row keeps its place among those of its time.
    ordered = sort_rows(customers, Runs(runs.customer[row], index, runs.time[row], index, index))
    row = row[ordered.item]
    supplies = supplies.take(row)
    batch, opens_tie = supplies.batches(), ordered.opens_event()
    opens_series = opens_tie | (np.diff(batch, prepend=-1) != 0)
    number = (opens_series | (np.diff(step[row], prepend=-1) != 0)).cumsum(dtype=np.int32) - 1
    return Steps(
        ordered._replace(item=runs.item[row], step=number),
        supplies,
        np.append(number[opens_series], number.max(initial=-1) + 1).astype(np.int64),
        batch[opens_series],
        opens_tie[opens_series].cumsum(),
    )


def merge_steps(
    customers: pa.LargeStringArray, deliveries: Sequence[Delivery], repeating: Collection[int]
) -> tuple[Histories, Supplies]:
    steps = steps_of(customers, deliveries)
    rows, rank = steps.rows, np.arange(steps.series_start[-1])
    repeats = np.isin(steps.batch, list(repeating))
    if repeats.any():
        from parspade.kernels.align import align_series

        tie_start = offsets_of(np.bincount(steps.tie)[1:])
        scratch = np.empty((4, len(rank)), np.int64)
        align_series(tie_start, steps.series_start, repeats.view(np.uint8), steps.hashes(), *scratch, rank)
    ranks, items = rank[rows.step], np.arange(rows.item.max(initial=0) + 1, dtype=np.int32)
    runs = Runs(
        np.arange(len(customers), dtype=np.int32), rows.start.astype(np.int32), ranks, rows.item, items
    )
    merged, supplies = sort_supplied(customers, [Delivery(runs, steps.supplies, None)])
    time_of_rank = np.empty_like(rank)
    time_of_rank[ranks] = rows.time
    return merged._replace(time=time_of_rank[merged.time], step=merged.time.astype(np.int32)), supplies
