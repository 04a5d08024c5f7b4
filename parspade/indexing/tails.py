"""Cutting the two sides of Equation 1 down to their ends, where occurrences are counted.

A count adds up on both sides of a point that no occurrence spans. Every pattern of class [x] ends at an x, so
a point will do for that class if no x follows it within the longest that an occurrence can last. Each side is
cut where every class that can change has such a point before the first difference. What lies between the cut
and that point is the same on both sides, and cancels.
"""

import numpy as np

from parspade.kernels.stream import find_tails
from parspade.model.arrays import offsets_of, ranges
from parspade.model.histories import Histories
from parspade.model.settings import Gaps

Side = tuple[Histories, np.ndarray]  # with marks on the rows of the items whose classes can change


def tails(sides: list[Side], common: np.ndarray, gaps: Gaps, items: int) -> list[Side]:
    """Of sides that begin with `common` rows. `gaps.max_window` must bound every pattern of Phase 1."""
    (old, marks), skipped = sides[0], common.copy()
    time = old.opens_event().cumsum() if gaps.by_position else old.time
    find_tails(old.start, time, old.item, marks, gaps.max_window, gaps.max_gap, np.full(items, -1), skipped)
    return [_without_first(*side, skipped) for side in sides]


def _without_first(rows: Histories, marks: np.ndarray, skipped: np.ndarray) -> Side:
    sizes = np.diff(rows.start) - skipped
    kept = ranges(rows.start[:-1] + skipped, sizes)
    step = None if rows.step is None else rows.step[kept]
    return Histories(rows.customers, offsets_of(sizes), rows.time[kept], rows.item[kept], step), marks[kept]
