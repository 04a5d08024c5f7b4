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
    has_room,
    histories_in,
    member_at,
    take,
    walk_at,
)
from parspade.kernels.declarations import inline, kernel, step
from parspade.kernels.walk.candidates import collect_items, collect_siblings, touch_cells
from parspade.kernels.walk.closed import closedness, enter_pattern, gathered_owners, is_dead_end, list_holders
from parspade.kernels.walk.dense import MAX_SYMBOLS, count_dense, index_dense, select_dense
from parspade.kernels.walk.dismissal import bound_fresh_joins, dismiss_candidates
from parspade.kernels.walk.needs import (
    SOURCE_BYTES,
    choose_histories,
    list_needs,
    prefetch_first_histories,
    source_at,
)
from parspade.kernels.walk.pairs import count_pairs, index_pairs, pairs_suit
from parspade.kernels.walk.recording import defer, settle
from parspade.kernels.walk.sparse import count_cells, gather_item, gather_member, index_sparse, project
from parspade.kernels.walk.stored import guide_root, list_children
from parspade.kernels.walk.thinning import thin_long_histories
from parspade.kernels.walk.timed import (
    EVENT_BYTES,
    START_BYTES,
    count_entries,
    list_events,
    project_timed,
    sweep,
)
from parspade.model.layouts import (
    DENSE,
    FINE,
    FRESH,
    JOIN_SHIFT,
    MEETS_FRESH_ITEMS,
    ON_PATH,
    PAIRS,
    SPARSE,
    TIMED,
    UNCLOSED,
    UNCOUNTED,
)

_WORK_PER_NODE = 40


@inline
def _push(walk: Record, parent: int, layout: int) -> Record:
    address = take(walk, FRAME_BYTES)
    frame = frame_at(address, 0)
    frame.address, frame.parent, frame.layout, frame.deferred_at = address, parent, layout, -1
    frame.count = frame.sequels = frame.cursor = frame.flags = 0
    return frame


@step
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
    if not has_room(walk, 2 * SOURCE_BYTES * walk.data.block_count):
        return
    sources, entries = take(walk, 2 * SOURCE_BYTES * walk.data.block_count), 0
    for number in range(walk.data.block_count):
        source, spare = source_at(sources, 2 * number), source_at(sources, 2 * number + 1)
        source.block = spare.block = walk.data.blocks + BLOCK_BYTES * number
        block, source.histories, spare.count = block_at(source.block, 0), walk.arena.top, 0
        source.count = choose_histories(walk, block, known.key, needs, need_count)
        member.tally += source.count << block.shift
        if frame.layout == TIMED:
            entries += count_entries(walk, block, source.histories, source.count)

    walk.task.work += 20 * histories_in(member.tally)
    frame.thinned = thin_long_histories(walk, known, sources) if frame.layout == SPARSE else 0
    if walk.output.status != FINE:
        return
    if frame.layout == SPARSE:
        frame.cells = frame.minus_cells = walk.arena.top
        for number in range(2 * walk.data.block_count):
            source = source_at(sources, number)
            block = block_at(source.block, 0)
            prefetch_first_histories(source)
            gather_item(walk, block, source.histories, source.count, member.slot)
            frame.minus_cells = frame.minus_cells if block.shift else walk.arena.top
        frame.cells_end, walk.arena.top = walk.arena.top, walk.arena.top + 7 & -8
        if walk.rules.closed:
            list_holders(walk, frame, member, sources)
    elif has_room(walk, (EVENT_BYTES + START_BYTES) * entries):
        walk.arena.events, walk.arena.first_minus_event, total = take(walk, EVENT_BYTES * entries), 0, 0
        member.occurrences = walk.arena.top
        for number in range(walk.data.block_count):
            block, source = block_at(walk.data.blocks, number), source_at(sources, 2 * number)
            total = list_events(walk, block, source.histories, source.count, member, total)
            walk.arena.first_minus_event = walk.arena.first_minus_event if block.shift else total
        take(walk, START_BYTES * member.size)


@step
def _expand(walk: Record, frame: Record, member: Record, child: Record) -> None:
    """Count the member's candidates, record them, and set up its class if that has work."""
    joined = member.key >> JOIN_SHIFT
    child.length, child.events = frame.length + 1, frame.events + 1 - joined
    child.event_size = frame.event_size * joined + 1
    histories, rest = histories_in(member.tally), 0
    counted, blank = frame.length < walk.rules.max_length, _is_blank(walk, member)
    if counted and member.flags == 0 and frame.layout == SPARSE and member.size < walk.rules.floor:
        counted, rest = False, member.size  # see bound_fresh_joins
    if counted and frame.layout == DENSE:
        select_dense(walk, frame, member, child)
    if walk.rules.closed:
        enter_pattern(walk, frame, member, child)
    if walk.output.status != FINE:
        return
    if walk.rules.closed and blank and is_dead_end(walk):
        counted = False
    if counted:
        if frame.layout == DENSE:
            count_dense(walk, member, child)
        elif frame.layout == PAIRS:
            count_pairs(walk, frame, member, child)
        elif frame.layout == SPARSE:
            if frame.parent:
                gather_member(walk, frame, member, child)
            else:
                child.cells, child.minus_cells = frame.cells, frame.minus_cells
                child.cells_end = frame.cells_end
                touch_cells(walk, child)
            count_cells(walk, child)
            walk.task.work += 4 * histories
        else:
            sweep(walk, member, frame.layout != TIMED)
        # A guided walk needs every candidate that occurs, as its histories may be few.
        last = walk.rules.sampling and not member.flags & ON_PATH
        floor = walk.rules.floor if member.guide < 0 or blank or last else 1
        if frame.parent == 0 or frame.layout == TIMED:
            rest = collect_items(walk, member, child, floor)
            if frame.parent == 0 and (walk.rules.gains or member.flags & (UNCOUNTED | MEETS_FRESH_ITEMS)):
                rest = max(rest, frame.thinned)
        else:
            rest = -1
            if member.guide >= 0 and frame.layout == SPARSE:
                rest = dismiss_candidates(walk, frame, member, child, floor)
            if rest < 0:
                rest = collect_siblings(walk, frame, child, floor)
    if walk.rules.closed:
        # A node that is only on the way keeps what it has, as UNCLOSED is the lowest ceiling.
        rest = closedness(walk, member, child) if counted and blank else UNCLOSED
    settle(walk, member, child, rest)
    walk.task.work += _WORK_PER_NODE
    if (
        child.flags == 0
        or frame.layout == DENSE
        or frame.layout == PAIRS
        or child.length == walk.rules.max_length
        or walk.output.status != FINE
    ):
        return
    if frame.layout == TIMED:
        project_timed(walk, frame, member, child)
        return
    customers = gathered_owners(walk, frame, member, child) if walk.rules.closed else 0
    if walk.output.status != FINE:
        return
    size = project(walk, child, customers)
    history_total = 0
    for i in range(child.count):
        history_total += histories_in(member_at(child.members, i).tally)
    dense_enough = history_total * walk.rules.dense_ratio >= child.count * histories
    once_each = size == history_total and not (child.baskets or walk.rules.closed)
    if dense_enough and once_each and pairs_suit(walk, child, histories):
        child.layout = PAIRS
        index_pairs(walk, child, size, histories)
    # The dense table's positions are int32.
    elif child.count <= MAX_SYMBOLS and size < 2**31 and dense_enough:
        child.layout = DENSE
        index_dense(walk, child, size, histories)
    else:
        index_sparse(walk, child, size, history_total)
        if child.flags & FRESH and not blank and walk.output.status == FINE:
            bound_fresh_joins(walk, child, size)


@inline
def _is_blank(walk: Record, member: Record) -> bool:
    """Whether nothing is known of the member's class."""
    return member.flags & UNCOUNTED != 0 and (
        member.guide < 0 or guide_at(walk.task.guide, member.guide).children == 0
    )


@step
def _walk_parent_class(walk: Record, root: int) -> None:
    if not has_room(walk, FRAME_BYTES + MEMBER_BYTES):
        return
    began, approach, grown = walk.task.work, 0, False
    frame = _push(walk, 0, TIMED if walk.rules.timed else SPARSE)
    _open_parent_class(walk, frame, guide_root(walk, root))
    arena_end = walk.arena.end
    while walk.output.status == FINE:
        if frame.cursor == frame.count:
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
        blank = _is_blank(walk, member)
        spent = (
            walk.task.work > walk.task.budget
            and walk.task.work - began > walk.rules.work_per_approach * approach
        )
        if blank and (
            frame.length > walk.task.deepest
            or (grown and (spent or 2 * walk.output.node_count > walk.output.capacity))
        ):
            defer(walk, frame)
        elif has_room(walk, FRAME_BYTES):
            before = began if frame.parent == 0 else walk.task.work
            child = _push(walk, frame.address, frame.layout)
            _expand(walk, frame, member, child)
            walk.arena.peak = max(walk.arena.peak, walk.arena.top + arena_end - walk.arena.end)
            if blank and frame.parent:
                grown = not walk.rules.sampling  # which defers nothing
            else:
                approach += walk.task.work - before
            if child.flags:
                frame = child
            else:
                walk.arena.top = child.address


@kernel(int64, int64, int64)
def walk_classes(walk_address: int, roots: int, root_count: int) -> int:
    """Walk the parent classes of some guide nodes until the budget is spent. Returns how many were begun."""
    walk = walk_at(walk_address, 0)
    for i in range(root_count):
        _walk_parent_class(walk, int32s(roots)[i])
        if (
            walk.output.status != FINE
            or walk.task.work > walk.task.budget
            or 2 * walk.output.node_count > walk.output.capacity
        ):
            return i + 1
    return root_count
