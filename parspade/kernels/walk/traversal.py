"""The one traversal of suffix classes, depth first, that serves mining and both phases of an update.

A guide says what is already known. Mining starts from one that holds only the items, all uncounted.
Phase 1 follows the old lattice and adds gains to it. Phase 2 follows it down to the uncounted nodes,
and grows it from there. A walk that has used up its budget hands back a guide to what is left.
"""

from numba import int64

from parspade.kernels.common.pointers import int32s
from parspade.kernels.common.records import (
    BLOCK_BYTES,
    FRAME_BYTES,
    MEMBER_BYTES,
    Record,
    block_at,
    frame_at,
    guide_at,
    histories_in,
    member_at,
    must_stop,
    take,
    walk_at,
)
from parspade.kernels.declarations import inline, kernel, spliced
from parspade.kernels.walk.closed import closedness, enter_pattern, is_dead_end, list_holders
from parspade.kernels.walk.layouts import choice
from parspade.kernels.walk.needs import SOURCE_BYTES, choose_histories, list_needs, source_at
from parspade.kernels.walk.precedents import finish_precedent, forget_precedents
from parspade.kernels.walk.recording import defer, settle
from parspade.kernels.walk.stored import guide_root, is_blank, list_children
from parspade.model.layouts import (
    FINE,
    FRESH,
    JOIN_SHIFT,
    MEETS_FRESH_ITEMS,
    ON_PATH,
    PRECEDED,
    UNCLOSED,
    UNCOUNTED,
)

_WORK_PER_NODE = 40


@inline
def _push(walk: Record, parent: int) -> Record:
    address = take(walk, FRAME_BYTES)
    frame = frame_at(address, 0)
    frame.address, frame.parent, frame.deferred_at = address, parent, -1
    frame.count = frame.sequels = frame.cursor = frame.flags = frame.precedent = 0
    frame.support = frame.tied = 0
    return frame


@spliced
def _open_parent_class(walk: Record, frame: Record, root: int) -> None:
    """Make the guide's node `root` the frame's only member, with the histories that its work needs."""
    known = guide_at(walk.task.guide, root)
    frame.members, frame.count, frame.baskets = take(walk, MEMBER_BYTES), 1, 1
    frame.length, frame.events, frame.event_size = 1, 0, 0
    member = member_at(frame.members, 0)
    member.key, member.slot = known.key, int32s(walk.data.id_of_item)[known.key]
    member.guide, member.node, member.flags = root, known.node, ON_PATH if walk.rules.gains else known.flags
    member.tally = member.size = 0

    need_count = list_needs(walk, root)
    needs = take(walk, 4 * max(need_count, 0))
    sources = take(walk, 2 * SOURCE_BYTES * walk.data.block_count)
    if must_stop(walk):
        return
    for number in range(walk.data.block_count):
        source, spare = source_at(sources, 2 * number), source_at(sources, 2 * number + 1)
        source.block = spare.block = walk.data.blocks + BLOCK_BYTES * number
        block, source.histories, spare.count = block_at(source.block, 0), walk.arena.top, 0
        source.count = choose_histories(walk, block, known.key, needs, need_count)
        member.tally += source.count << block.shift
    walk.task.work += 20 * histories_in(member.tally)
    if not must_stop(walk):
        choice.open_class(walk, frame, member, sources)
    if walk.rules.closed and not must_stop(walk):
        list_holders(walk, member, sources)


@spliced
def _expand(walk: Record, frame: Record, member: Record, child: Record) -> None:
    """Count the member's candidates, record them, and set up its class if that has work."""
    joined = member.key >> JOIN_SHIFT
    child.layout, child.length, child.events = frame.layout, frame.length + 1, frame.events + 1 - joined
    child.event_size = frame.event_size * joined + 1
    counted, blank, rest = frame.length < walk.rules.max_length, is_blank(walk, member), 0
    if walk.rules.closed:
        enter_pattern(walk, frame, member, child)
        counted = walk.output.status == FINE and not (blank and is_dead_end(walk))
    if counted:
        # A guided walk needs every candidate that occurs, as its histories may be few.
        last = walk.rules.sampling and not member.flags & ON_PATH
        floor = walk.rules.floor if member.guide < 0 or blank or last else 1
        rest = choice.count(walk, frame, member, child, floor)
    if walk.output.status != FINE or rest == PRECEDED:
        return
    if walk.rules.closed:
        # A node that is only on the way keeps what it has, as UNCLOSED is the lowest ceiling.
        rest = closedness(walk, member, child) if counted and blank else UNCLOSED
    child.support = member.tally if member.guide < 0 else guide_at(walk.task.guide, member.guide).support
    child.tied, found = frame.tied | (child.support == frame.support), walk.output.patterns
    settle(walk, member, child, rest)
    walk.output.tied += child.tied * (walk.output.patterns - found)
    walk.task.work += _WORK_PER_NODE
    if child.flags and child.length < walk.rules.max_length and walk.output.status == FINE:
        choice.descend(walk, frame, member, child)


@inline
def _has_enough_nodes(walk: Record) -> bool:
    """Repeated ones take no room here, but a caller that has enough must get the chance to stop."""
    return 2 * walk.output.node_count + (walk.output.repeated >> 2) > walk.output.capacity


@spliced
def _walk_parent_class(walk: Record, root: int) -> None:
    if must_stop(walk):
        return
    began, approach, grown = walk.task.work, 0, False
    frame = _push(walk, 0)
    forget_precedents(walk)
    _open_parent_class(walk, frame, guide_root(walk, root))
    arena_end = walk.arena.end
    while walk.output.status == FINE:
        if frame.cursor == frame.count:
            finish_precedent(walk, frame)
            walk.arena.top = frame.address
            if frame.parent == 0:
                walk.arena.end = arena_end
                return
            frame = frame_at(frame.parent, 0)
            continue
        member = member_at(frame.members, frame.cursor)
        frame.cursor += 1
        if not (member.flags & (UNCOUNTED | ON_PATH | MEETS_FRESH_ITEMS) or frame.flags & FRESH):
            continue
        if member.guide >= 0:
            list_children(walk, member.guide, frame.length)
        blank = is_blank(walk, member)
        spent = (
            walk.task.work > walk.task.budget
            and walk.task.work - began > walk.rules.work_per_approach * approach
        )
        if blank and (frame.length > walk.task.deepest or (grown and (spent or _has_enough_nodes(walk)))):
            defer(walk, frame)
        elif not must_stop(walk):
            before = began if frame.parent == 0 else walk.task.work
            child = _push(walk, frame.address)
            _expand(walk, frame, member, child)
            walk.arena.peak = max(walk.arena.peak, walk.arena.top + arena_end - walk.arena.end)
            if blank and frame.parent:
                grown = not walk.rules.sampling  # which defers nothing
            else:
                approach += walk.task.work - before
            if child.flags:
                frame = child
            else:
                finish_precedent(walk, child)
                walk.arena.top = child.address


@kernel(int64, int64, int64)
def walk_classes(walk_address: int, roots: int, root_count: int) -> int:
    """Walk the parent classes of some guide nodes until the budget is spent. Returns how many were begun."""
    walk = walk_at(walk_address, 0)
    for i in range(root_count):
        _walk_parent_class(walk, int32s(roots)[i])
        if walk.output.status != FINE or walk.task.work > walk.task.budget or _has_enough_nodes(walk):
            return i + 1
    return root_count
