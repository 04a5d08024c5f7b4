"""A guide to the stored tree, made as the walk goes, so that what it passes by costs nothing."""

import numpy as np

from parspade.kernels.common.pointers import int32s, int64s, uint8s
from parspade.kernels.common.records import Record, guide_at
from parspade.kernels.declarations import inline, step
from parspade.model.layouts import JOIN_SHIFT, LENGTHS_APART, OUTPUT_FULL, UNCOUNTED

_UNLISTED = -1  # in place of the number of children


@inline
def _append(walk: Record, number: int, parent: int) -> None:
    tree, node = walk.tree, guide_at(walk.task.guide, walk.tree.listed)
    node.parent, node.node, node.first_child, node.children = parent, number, 0, _UNLISTED
    node.key = np.int64(uint8s(tree.same_event)[number]) << JOIN_SHIFT | int32s(tree.item)[number]
    node.support, node.ceiling = int32s(tree.support)[number], int32s(tree.ceiling)[number]
    node.flags = uint8s(tree.flags)[number]
    tree.listed += 1


@step
def list_children(walk: Record, index: int, length: int) -> None:
    """Call before asking for a guide node's children. Its pattern's `length`, or else 0, only saves time."""
    node, parents = guide_at(walk.task.guide, index), int32s(walk.tree.parent)
    if node.children != _UNLISTED:
        return
    # The walk meets the nodes of one length in their order, so these children are a little after the last.
    last = int64s(walk.scratch.last_children + 8 * (length % LENGTHS_APART))
    child, count = last[0] * (parents[last[0]] < node.node), 1
    while child + count < walk.tree.node_total and parents[child + count] < node.node:
        child, count = child + count, 2 * count
    count = min(count, walk.tree.node_total - child)
    while count > 1:
        half = count >> 1
        child, count = child + half * (parents[child + half] < node.node), count - half
    child, node.first_child = child + 1, walk.tree.listed
    while child < walk.tree.node_total and parents[child] == node.node:
        if walk.tree.listed == walk.output.capacity:
            walk.output.status = OUTPUT_FULL
            break
        _append(walk, child, index)
        child += 1
    node.children, last[0] = walk.tree.listed - node.first_child, child - 1


@inline
def guide_root(walk: Record, root: int) -> int:
    """The root's place in the task's guide. A task that has none of its own gets one for each root."""
    if walk.task.guide != walk.tree.own_guide:
        return root
    walk.tree.listed = 0
    _append(walk, root, -1)
    list_children(walk, 0, 1)
    return 0


@inline
def is_blank(walk: Record, member: Record) -> bool:
    """Whether nothing is known of the member's class."""
    return member.flags & UNCOUNTED != 0 and (
        member.guide < 0 or guide_at(walk.task.guide, member.guide).children == 0
    )
