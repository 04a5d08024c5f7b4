"""What the search writes: new nodes, changes to known ones, and a guide to the work that it leaves."""

from parspade.kernels.common.pointers import int32s
from parspade.kernels.common.records import MEMBER_BYTES, Record, frame_at, guide_at, member_at, take
from parspade.kernels.declarations import inline, step
from parspade.model.layouts import (
    CEILING,
    CHILDREN,
    FIRST_CHILD,
    FRESH,
    JOIN_SHIFT,
    KEY,
    MINUS_SHIFT,
    NODE_FIELDS,
    ON_PATH,
    OPEN,
    OUTPUT_FULL,
    PLUS_MASK,
    SUPPORT,
    UNCHANGED,
    UNCOUNTED,
)


@inline
def _write(address: int, index: int, key: int, support: int, ceiling: int, first: int, children: int) -> None:
    node = int32s(address + 4 * NODE_FIELDS * index)
    node[KEY], node[SUPPORT], node[CEILING] = key, support, ceiling
    node[FIRST_CHILD], node[CHILDREN] = first, children


@inline
def _add_node(walk: Record, key: int, support: int) -> int:
    _write(walk.output.nodes, walk.output.node_count, key, support, OPEN, 0, 0)
    walk.output.node_count += 1
    return ~(walk.output.node_count - 1)


@inline
def _patch(walk: Record, node: int, support: int, ceiling: int, first_child: int) -> None:
    _write(
        walk.output.patches,
        walk.output.patch_count,
        node,
        support,
        ceiling,
        first_child,
        walk.output.node_count - first_child,
    )
    walk.output.patch_count += 1


@inline
def _keep(child: Record, candidate: Record, guide: int, node: int, flags: int) -> None:
    member = member_at(child.members, child.count)
    member.key, member.slot, member.tally = candidate.key, candidate.slot, candidate.tally
    member.guide, member.node, member.flags = guide, node, flags
    child.count += 1
    child.sequels += candidate.key >> JOIN_SHIFT == 0
    child.flags |= flags


@step
def settle(walk: Record, member: Record, child: Record, rest: int) -> None:
    """Record the member's candidates and its ceiling, and leave the frequent ones as the child's members.

    `rest` is the largest support among candidates that aren't listed, or else CLOSED or UNCLOSED.
    """
    listed, child.count = child.count, 0
    if max(walk.output.node_count, walk.output.patch_count) + listed + 1 > walk.output.capacity:
        walk.output.status = OUTPUT_FULL
        return
    first_child, known, stop = walk.output.node_count, 0, 0
    if member.guide >= 0:
        known = guide_at(walk.task.guide, member.guide).first_child
        stop = known + guide_at(walk.task.guide, member.guide).children
    for i in range(listed):
        candidate = member_at(child.members, i)
        count = (candidate.tally & PLUS_MASK) - (candidate.tally >> MINUS_SHIFT)
        while known < stop and guide_at(walk.task.guide, known).key < candidate.key:
            known += 1
        if known < stop and guide_at(walk.task.guide, known).key == candidate.key:
            stored = guide_at(walk.task.guide, known)
            if walk.rules.gains and count:
                _patch(
                    walk, stored.node, stored.support + count, UNCHANGED, walk.output.node_count
                )  # Equation 1
            if stored.support >= walk.rules.min_count:
                _keep(child, candidate, known, stored.node, ON_PATH if walk.rules.gains else stored.flags)
        elif walk.rules.gains:
            rest = max(rest, count)
        elif member.flags & UNCOUNTED or candidate.flags & FRESH:
            # Only these have all of their customers among the histories.
            if count < walk.rules.floor:
                rest = max(rest, count)
                continue
            node = _add_node(walk, candidate.key, count)
            if count >= walk.rules.min_count and not walk.rules.sampling:
                _keep(child, candidate, -1, node, UNCOUNTED | FRESH * walk.rules.by_siblings)
                walk.output.patterns += 1 - walk.rules.closed
    take(walk, MEMBER_BYTES * child.count)

    if member.guide < 0:
        children = walk.output.node_count - first_child
        _write(walk.output.nodes, ~member.node, member.key, member.tally, rest, first_child, children)
        return
    ceiling = guide_at(walk.task.guide, member.guide).ceiling
    if walk.rules.gains:
        rest = min(ceiling + rest, OPEN)
    elif not member.flags & UNCOUNTED:
        rest = max(ceiling, rest)
    if walk.rules.sampling and member.flags & UNCOUNTED:
        _patch(walk, member.node, member.tally, rest, first_child)
    elif rest != ceiling or walk.output.node_count > first_child:
        _patch(walk, member.node, UNCHANGED, rest, first_child)


@step
def defer(walk: Record, frame: Record) -> None:
    """Leave the frame's current member to a later task, which needs the members of each class above it."""
    # Classes not yet written go in from the top down, so first find how much room they take.
    address, end = frame.address, walk.output.deferred_count
    while address and frame_at(address, 0).deferred_at < 0:
        end += frame_at(address, 0).count
        address = frame_at(address, 0).parent
    if end > walk.output.capacity:
        walk.output.status = OUTPUT_FULL
        return
    written, address, walk.output.deferred_count = address, frame.address, end
    while address != written:
        level = frame_at(address, 0)
        level.deferred_at = end = end - level.count
        parent = -1
        if level.parent:
            above = frame_at(level.parent, 0)
            parent = (above.deferred_at if level.parent == written else end - above.count) + above.cursor - 1
        for i in range(level.count):
            member, node = member_at(level.members, i), guide_at(walk.output.deferred, end + i)
            node.parent, node.key, node.node = parent, member.key, member.node
            node.ceiling, node.flags, node.children = OPEN, 0, 0
            node.support = (
                guide_at(walk.task.guide, member.guide).support if member.guide >= 0 else member.tally
            )
        address = level.parent
    guide_at(walk.output.deferred, frame.deferred_at + frame.cursor - 1).flags = UNCOUNTED
