"""What a search that counts occurrences reads: all current histories, end to end, with their reaches.

A long history is in nearly every parent class. So it is laid out once, with each item's entries listed as the
starts of that item, and all tasks share the result.
"""

from functools import partial

import numpy as np

from parspade.errors import LimitError
from parspade.kernels.stream import fill_stream
from parspade.model.arrays import offsets_of
from parspade.model.layouts import MOST_STREAM_ENTRIES, STREAM_REACH, STREAM_START, WORDS
from parspade.model.settings import NO_GAP_LIMIT
from parspade.search.scheduler import Context
from parspade.store.idlists import Idlists


def stream_of(
    context: Context, idlists: Idlists, roots: np.ndarray, minus_blocks: int = 0
) -> dict[str, np.ndarray]:
    """Arrays for the tasks of these parent classes, by the fields of layouts.STREAM, if they need any."""
    if not context.constraints.occurrences:
        return {}
    numbers, ids = range(len(idlists.blocks)), len(idlists.item_of_id)

    def count(number: int) -> tuple[np.ndarray, np.ndarray]:
        idlists.count_entries(number, counts := np.zeros(ids, np.int64))
        return np.flatnonzero(counts), counts[counts > 0]

    # Each block's position, its item ids, and how many entries of those the blocks before it have.
    totals, bases, earlier = np.zeros(ids, np.int64), [0], []
    for own, counts in context.run.map("index", [partial(count, each) for each in numbers], portable=False):
        bases.append(bases[-1] + int(counts.sum()))
        earlier.append((own, totals[own]))
        totals[own] += counts
    if (size := bases[-1]) > MOST_STREAM_ENTRIES:
        raise LimitError(
            f"--occurrences takes up to {MOST_STREAM_ENTRIES:,} rows. Leave some out with --ignore-item."
        )
    if len(roots) == 0:
        return {}
    gaps, anchor_start = context.constraints.gaps(context.clock), offsets_of(totals)
    has_gaps = gaps.min_gap > 0 or gaps.max_gap < NO_GAP_LIMIT
    cells = context.workspace.array(size + WORDS, np.int32)  # read in whole vectors
    reaches = context.workspace.array(STREAM_REACH.itemsize // 4 * size * has_gaps, np.int32)
    anchors = context.workspace.array(STREAM_START.itemsize // 4 * size, np.int32)

    def fill(number: int) -> None:
        cursors = anchor_start.copy()
        cursors[earlier[number][0]] += earlier[number][1]
        arrays = cells.ctypes.data, reaches.ctypes.data * has_gaps, anchors.ctypes.data
        histories = idlists.address(number), idlists.current_places(number)
        fill_stream(*histories, np.array(gaps, np.int64), cursors, bases[number], *arrays)

    context.run.map("index", [partial(fill, each) for each in numbers], portable=False)
    arrays = {"cells": cells, "reaches": reaches, "anchors": anchors, "anchor_start": anchor_start}
    return arrays | {"first_minus": np.array([bases[-1 - minus_blocks]])}
