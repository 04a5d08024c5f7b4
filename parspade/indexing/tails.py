"""Cutting the two sides of Equation 1 down to their ends, where occurrences are counted.

A count adds up on both sides of a point that no occurrence spans. Every pattern of class [x] ends at an x, so
a point will do for that class if no x follows it within the longest that an occurrence can last. Each side is
cut where every class that can change has such a point before the first difference. What lies between the cut
and that point is the same on both sides, and cancels.
"""

from typing import NamedTuple

import numpy as np

from parspade.kernels.stream import find_tails
from parspade.model.arrays import offsets_of, ranges
from parspade.model.histories import Histories
from parspade.model.settings import Gaps


class Side(NamedTuple):
    rows: Histories
    keys: np.ndarray  # two histories that begin with the same of these, and the same items, begin alike
    marks: np.ndarray  # the rows of the items whose classes can change


def tails(old: Side, new: Side, gaps: Gaps, items: int) -> list[tuple[Histories, np.ndarray]]:
    """The rows and marks of each. `gaps.max_window` must bound every pattern that Phase 1 will count."""
    time = old.rows.opens_event().cumsum() if gaps.by_position else old.rows.time
    skipped, met = np.empty(len(old.rows.customers), np.int64), np.full(items, -1)
    compared = (array for side in (old, new) for array in (side.rows.start, side.keys, side.rows.item))
    find_tails(*compared, time, old.marks, gaps.max_window, gaps.max_gap, met, skipped)
    return [_without_first(side, skipped) for side in (old, new)]


def _without_first(side: Side, skipped: np.ndarray) -> tuple[Histories, np.ndarray]:
    rows, sizes = side.rows, np.diff(side.rows.start) - skipped
    kept = ranges(rows.start[:-1] + skipped, sizes)
    step = None if rows.step is None else rows.step[kept]
    return Histories(rows.customers, offsets_of(sizes), rows.time[kept], rows.item[kept], step), side.marks[
        kept
    ]
