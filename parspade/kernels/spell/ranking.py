"""The standard order of a whole tree, by counting sorts."""

import numpy as np
from numba import boolean, int32, int64, uint8

from parspade.kernels.declarations import kernel, reads, writes


@kernel(
    *(reads(int32), reads(int32), reads(uint8), reads(int32), reads(boolean), int64, int64),
    *(reads(int32), writes(int32), writes(int32), writes(int32), writes(int32), writes(int32)),
)
def order_level(
    parent: np.ndarray,
    item: np.ndarray,
    same_event: np.ndarray,
    support: np.ndarray,
    chosen: np.ndarray,
    first: int,
    first_above: int,
    above: np.ndarray,
    level: np.ndarray,
    first_child: np.ndarray,
    by_item: np.ndarray,
    by_support: np.ndarray,
    ordered: np.ndarray,
) -> None:
    """Sort a level's nodes, which start at `first`, item by item, given the level `above` in that order.

    A node sorts by its item, its parent's item, its join, and then as its parent does. Each chosen one then
    goes into `ordered`, at the cursor of its support. `first_child` (two for each parent, by join) and
    `by_item` are scratch, and start as zeros.
    """
    any_joined = 0
    for node in range(np.uint64(first), np.uint64(first + len(level))):
        first_child[np.uint64(2 * (parent[node] - first_above) + same_event[node] + 1)] += 1
        by_item[np.uint64(item[node] + 1)] += 1
        any_joined |= same_event[node]
    first_child[0] = first
    for place in range(1, len(first_child)):
        first_child[place] += first_child[place - 1]
    for place in range(1, len(by_item)):
        by_item[place] += by_item[place - 1]
    start = 0
    while start < len(above):
        # The parents that start with one item. Without any `x, parent`, all can be taken together.
        stop = start + 1 if any_joined else len(above)
        while stop < len(above) and item[above[stop]] == item[above[start]]:
            stop += 1
        for join in range(any_joined, -1, -1):
            for place in range(start, stop):
                own = 2 * (above[place] - first_above) + join
                for node in range(
                    np.uint64(first_child[np.uint64(own)]), np.uint64(first_child[np.uint64(own + 1)])
                ):
                    key = np.uint32(item[node])
                    level[np.uint32(by_item[key])] = node
                    by_item[key] += 1
        start = stop
    for place in range(len(level)):
        member = np.uint32(level[place])
        if chosen[member]:
            count = np.uint32(support[member])
            ordered[np.uint32(by_support[count])] = member
            by_support[count] += 1
