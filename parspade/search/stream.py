"""What a search that counts occurrences reads: all current histories, end to end, with their reaches.

A long history is in nearly every parent class. So it is laid out once, with each item's entries listed as the
starts of that item, and all tasks share the result.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from parspade.errors import LimitError
from parspade.kernels.stream import fill_stream
from parspade.model.arrays import offsets_of
from parspade.model.layouts import MOST_STREAM_ENTRIES, STREAM_REACH, STREAM_START, WORDS
from parspade.model.settings import NO_GAP_LIMIT
from parspade.search.scheduler import Context
from parspade.store.idlists import Idlists

Result = TypeVar("Result")


def stream_of(
    context: Context, idlists: Idlists, roots: np.ndarray, minus_blocks: int = 0
) -> dict[str, np.ndarray]:
    """Arrays for the tasks of these parent classes, by the fields of layouts.STREAM, if they need any."""
    if not context.constraints.occurrences:
        return {}
    blocks, ids, gaps = idlists.blocks, len(idlists.item_of_id), context.constraints.gaps(context.clock)
    sizes = (
        np.diff(block["rows"][::2])[~gone].sum() for block, gone in zip(blocks, idlists.replaced, strict=True)
    )
    bases = offsets_of(np.fromiter(sizes, np.int64))
    if bases[-1] > MOST_STREAM_ENTRIES:
        raise LimitError(
            f"--occurrences takes up to {MOST_STREAM_ENTRIES:,} rows. Leave some out with --ignore-item."
        )
    if len(roots) == 0:
        return {}

    def count(number: int) -> tuple[np.ndarray, np.ndarray]:
        idlists.count_entries(number, counts := np.zeros(ids, np.int64))
        return np.flatnonzero(counts), counts[counts > 0]

    totals, earlier = (
        np.zeros(ids, np.int64),
        [],
    )  # each block's ids, and their entries in the blocks before it
    for own, counts in _each_block(context, idlists, count):
        earlier.append((own, totals[own]))
        totals[own] += counts
    size, anchor_start = int(bases[-1]), offsets_of(totals)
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

    _each_block(context, idlists, fill)
    first_minus = bases[[len(blocks) - minus_blocks]]
    return dict(
        cells=cells, reaches=reaches, anchors=anchors, anchor_start=anchor_start, first_minus=first_minus
    )


def _each_block(context: Context, idlists: Idlists, task: Callable[[int], Result]) -> list[Result]:
    tasks = [partial(task, number) for number in range(len(idlists.blocks))]
    return context.run.map("index", tasks, portable=False)
