"""Putting loose nodes in the order of a Tree, and linking the nodes of a guide."""

import numpy as np
from numba import float32, from_dtype, int32, int64

from parspade.kernels.common.pointers import address_of, int32s, prefetch
from parspade.kernels.common.records import guide_at
from parspade.kernels.declarations import kernel, reads, writes
from parspade.model.layouts import (
    CEILING,
    CHILDREN,
    COLUMNS,
    FIRST_CHILD,
    ITEM_MASK,
    JOIN_SHIFT,
    KEY,
    NODE_FIELDS,
    ON_PATH,
    SUPPORT,
    UNCOUNTED,
)

_COLUMN_TYPES = [from_dtype(np.dtype(dtype)) for dtype in COLUMNS.values()]


@kernel(reads(int32, 2), *map(writes, _COLUMN_TYPES), reads(int32, 2), int64, int64, writes(int32, 2))
def place_children(
    nodes: np.ndarray,
    parent: np.ndarray,
    item: np.ndarray,
    same_event: np.ndarray,
    support: np.ndarray,
    ceiling: np.ndarray,
    classes: np.ndarray,
    first_parent: int,
    first_node: int,
    classes_below: np.ndarray,
) -> None:
    """Copy the children of consecutive nodes to a Tree's columns, from `first_node` on.

    `classes` has the first child and the number of children of each; `classes_below` gets the children's.
    """
    placed, one = np.uint64(0), np.uint64(1)
    for number in range(len(classes)):
        prefetch(address_of(nodes) + 4 * NODE_FIELDS * classes[min(number + 16, len(classes) - 1), 0])
        for child in range(classes[number, 0], classes[number, 0] + classes[number, 1]):
            node, index = int32s(address_of(nodes) + 4 * NODE_FIELDS * child), np.uint64(first_node) + placed
            parent[index], support[index], ceiling[index] = (
                first_parent + number,
                node[SUPPORT],
                node[CEILING],
            )
            item[index], same_event[index] = node[KEY] & ITEM_MASK, node[KEY] >> JOIN_SHIFT
            classes_below[placed, 0], classes_below[placed, 1] = node[FIRST_CHILD], node[CHILDREN]
            placed += one


@kernel(*map(reads, _COLUMN_TYPES), int64, int64)
def fill_guide(
    parent: np.ndarray,
    item: np.ndarray,
    same_event: np.ndarray,
    support: np.ndarray,
    ceiling: np.ndarray,
    min_count: int,
    guide: int,
) -> None:
    """Make a guide of a Tree's columns. A frequent node is UNCOUNTED if its ceiling is frequent too."""
    for index in range(len(parent)):
        node = guide_at(guide, index)
        node.parent, node.key, node.node = parent[index], same_event[index] << JOIN_SHIFT | item[index], index
        node.support, node.ceiling, node.children = support[index], ceiling[index], 0
        node.flags = UNCOUNTED * (min(support[index], ceiling[index]) >= min_count)


@kernel(int64, int64, writes(float32))
def link_guide(guide: int, count: int, shares: np.ndarray) -> None:
    """Fill in each node's children and the ON_PATH flags, from its parent and the UNCOUNTED flags.

    Classes are contiguous and follow their parents. If `shares` isn't empty, it gets a guess at each
    node's part of the work in its parent class.
    """
    for index in range(count - 1, -1, -1):
        node = guide_at(guide, index)
        if node.parent >= 0:
            parent = guide_at(guide, node.parent)
            later_sibling = index + 1 < count and guide_at(guide, index + 1).parent == node.parent
            parent.first_child, parent.children = index, parent.children * later_sibling + 1
            parent.flags |= ON_PATH if node.flags & (UNCOUNTED | ON_PATH) else 0
    for index in range(len(shares)):
        node = guide_at(guide, index)
        if node.parent < 0:
            shares[index] = 1
        total = 0.0
        for child in range(node.first_child, node.first_child + node.children):
            shares[child] = (guide_at(guide, child).support / node.support) ** 4
            total += shares[child]
        for child in range(node.first_child, node.first_child + node.children):
            shares[child] *= shares[index] / total
