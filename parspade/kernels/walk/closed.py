"""What a walk for closed patterns adds: knowing whose each history is, and dropping what leads nowhere.

The customers of a parent class are numbered, and each class can list those of a member.
"""

from numba import int64

from parspade.kernels.common.block_access import history_span
from parspade.kernels.common.holders import (
    EARLIEST,
    FAVOURITES,
    HOLDER_BYTES,
    KINDS,
    LATEST,
    MATCH_BYTES,
    SUFFIX_BYTES,
    TIGHTEST,
    holder_at,
    match_of,
    previous,
    suffix_at,
)
from parspade.kernels.common.pointers import call_kernel, int32s, zero
from parspade.kernels.common.records import (
    Record,
    block_at,
    guide_at,
    histories_in,
    member_at,
    must_stop,
    take,
    walk_at,
)
from parspade.kernels.declarations import inline, kernel, step
from parspade.kernels.walk.layouts.choice import list_customers
from parspade.kernels.walk.needs import source_at
from parspade.model.layouts import (
    CEILING,
    CHILDREN,
    CLOSED,
    FIRST,
    FIRST_CHILD,
    ITEM_MASK,
    NODE_FIELDS,
    STARTS_GROUP,
    UNCLOSED,
)

_FEW_CUSTOMERS = 512  # with more, counting a class costs more than testing it in any order


@step
def list_holders(walk: Record, member: Record, sources: int) -> None:
    """Number the sources' histories, which are the customers of the parent class."""
    total, longest, common = histories_in(member.tally), 0, FIRST | STARTS_GROUP
    walk.closure.holders, walk.closure.givers = take(walk, HOLDER_BYTES * total), take(walk, 4 * total)
    number = listed = 0
    for place in range(2 * walk.data.block_count):
        source = source_at(sources, place)
        for i in range(source.count):
            entries, size = history_span(block_at(source.block, 0), int32s(source.histories)[i])
            matches = take(walk, KINDS * MATCH_BYTES * (size + 1))
            if must_stop(walk):
                return
            holder = holder_at(walk.closure.holders, number)
            holder.entries, holder.matches = entries, matches
            holder.matched[LATEST] = holder.matched[EARLIEST] = holder.matched[TIGHTEST] = holder.favoured = 0
            match_of(holder, LATEST, 0).start, longest = size, max(longest, size)
            for j in range(size):
                common &= int32s(entries)[j]
            int32s(walk.closure.givers)[listed] = number
            listed += previous(entries, size, member.slot) > 0
            number += 1
    walk.closure.suffixes = take(walk, SUFFIX_BYTES * (longest + 1))
    if not must_stop(walk):
        suffix_at(walk.closure.suffixes, 0).stamp = 0
    walk.closure.repeats, walk.closure.baskets = common & FIRST == 0, common & STARTS_GROUP == 0
    walk.task.work += 20 * total


@step
def enter_pattern(walk: Record, frame: Record, member: Record, child: Record) -> None:
    """Make the member the current pattern, and list its customers."""
    count, suffix = histories_in(member.tally), suffix_at(walk.closure.suffixes, frame.length)
    walk.closure.pattern = suffix.stamp = walk.closure.pattern + 1
    suffix.item = int32s(walk.data.id_of_item)[member.key & ITEM_MASK]
    suffix.rest, walk.closure.length = frame.length - child.event_size, frame.length
    suffix.customers, suffix.count = take(walk, 4 * count), count
    if must_stop(walk):
        return
    customers = int32s(suffix.customers)
    if frame.parent:
        list_customers(frame, member, suffix.customers)
    else:
        for i in range(count):
            customers[i] = i
    walk.task.work += count
    if count > _FEW_CUSTOMERS or frame.parent == 0:
        return
    # Those that refuted items for the parent are likely to do so again.
    parent, holders, front = suffix_at(walk.closure.suffixes, frame.length - 1), walk.closure.holders, 0
    for i in range(min(parent.count, FAVOURITES)):
        holder_at(holders, int32s(parent.customers)[i]).favoured = suffix.stamp
    for i in range(count):
        customer = customers[i]
        favoured = holder_at(holders, customer).favoured == suffix.stamp
        place = front if favoured else i
        customers[i], customers[place] = customers[place], customer
        front += favoured


@inline
def is_dead_end(walk: Record) -> bool:
    """Whether neither the current pattern nor any below it is closed."""
    walk.closure.kind = TIGHTEST if walk.closure.repeats else LATEST
    return call_kernel(walk.calls.item_fits, (walk.calls.walk,)) != 0


@step
def closedness(walk: Record, member: Record, child: Record) -> int:
    """CLOSED or UNCLOSED, for a member that is no dead end, once its candidates are listed."""
    for i in range(child.count):
        if member_at(child.members, i).tally == member.tally:
            return UNCLOSED
    # Where no customer has an item twice, the test for a dead end was this same test.
    walk.closure.kind = EARLIEST
    if walk.closure.repeats and call_kernel(walk.calls.item_fits, (walk.calls.walk,)):
        return UNCLOSED
    walk.output.patterns += 1
    return CLOSED


@inline
def _renumber_children(node: Record, numbers: Record) -> None:
    first = node[FIRST_CHILD]
    node[FIRST_CHILD], node[CHILDREN] = numbers[first], numbers[first + node[CHILDREN]] - numbers[first]


@kernel(int64, int64)
def drop_dead_ends(walk_address: int, room: int) -> None:
    """Keep of a task's nodes those that are closed, lead to one that is, or are in its guide to what is left.

    `room` is for an int32 for each node, and one more.
    """
    output, numbers = walk_at(walk_address, 0).output, int32s(room)
    nodes, count = int32s(output.nodes), output.node_count
    zero(room, 4 * count + 4)
    for i in range(output.deferred_count):
        if guide_at(output.deferred, i).node < 0:
            numbers[~guide_at(output.deferred, i).node] = 1
    for i in range(count - 1, -1, -1):
        node = int32s(output.nodes + 4 * NODE_FIELDS * i)
        numbers[i] |= node[CEILING] != UNCLOSED
        for child in range(node[FIRST_CHILD], node[FIRST_CHILD] + node[CHILDREN]):
            numbers[i] |= numbers[child]
    kept = 0
    for i in range(count):
        for field in range(NODE_FIELDS):
            nodes[NODE_FIELDS * kept + field] = nodes[NODE_FIELDS * i + field]
        numbers[i], kept = kept, kept + numbers[i]
    numbers[count] = output.node_count = kept
    for i in range(kept):
        _renumber_children(int32s(output.nodes + 4 * NODE_FIELDS * i), numbers)
    for i in range(output.patch_count):
        _renumber_children(int32s(output.patches + 4 * NODE_FIELDS * i), numbers)
    for i in range(output.deferred_count):
        left = guide_at(output.deferred, i)
        if left.node < 0:
            left.node = ~numbers[~left.node]
