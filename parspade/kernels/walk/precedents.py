"""Not searching below a pattern whose starts an earlier one had too.

Where every item is a candidate, all that can go in front of a pattern follows from its starts. Under a gap,
`a -> c -> d` and `a -> b -> c -> d` often have the same ones. The later node then just points to the children
of the earlier, its *precedent*, and the merge writes them out under both.
"""

from parspade.kernels.common.pointers import int32s, int64s, record_reader
from parspade.kernels.common.records import Record
from parspade.kernels.declarations import inline, step
from parspade.model.layouts import (
    CEILING,
    CHILDREN,
    FIRST_CHILD,
    LONGEST_SIGNATURE,
    NODE_FIELDS,
    PRECEDENT,
    PRECEDENT_BITS,
    SIGNATURE_WORDS,
)

_precedent_at = record_reader(PRECEDENT)
_PRECEDENT_BYTES = PRECEDENT.itemsize
_HEAD = 4  # a signature begins with its size, and with how much room the limits on shape leave
_AMPLE = 1 << 40
_ODD = 0x1E3779B97F4A7C15


@inline
def forget_precedents(walk: Record) -> None:
    """Starts mean something else in each parent class."""
    walk.scratch.signed += SIGNATURE_WORDS


@step
def follow_precedent(walk: Record, frame: Record, member: Record, child: Record) -> bool:
    """Finish a new member from its precedent, or else make it one."""
    size, at = _HEAD + member.size, walk.scratch.signed
    if size > LONGEST_SIGNATURE:
        return False
    own, starts = int64s(walk.scratch.signatures + 8 * (at & SIGNATURE_WORDS - 1)), int64s(member.occurrences)
    own[0], own[1] = size, min(walk.rules.max_length - frame.length, _AMPLE)
    own[2] = min(walk.rules.max_events - child.events, _AMPLE)
    own[3] = min(walk.rules.max_event_size - child.event_size, _AMPLE)
    mixed = own[1] + 7 * own[2] + 49 * own[3]
    for i in range(member.size):
        own[_HEAD + i] = start = starts[i]
        mixed = mixed * 4099 + start
    mixed *= _ODD
    address = walk.scratch.precedents + _PRECEDENT_BYTES * (
        mixed >> 64 - PRECEDENT_BITS & (1 << PRECEDENT_BITS) - 1
    )
    precedent = _precedent_at(address, 0)

    is_intact = at - precedent.signed < SIGNATURE_WORDS - 2 * LONGEST_SIGNATURE
    if precedent.hash == mixed and is_intact and precedent.nodes >= 0:
        other, same = int64s(walk.scratch.signatures + 8 * (precedent.signed & SIGNATURE_WORDS - 1)), 0
        while same < size and own[same] == other[same]:
            same += 1
        if same == size:
            node = int32s(walk.output.nodes + 4 * NODE_FIELDS * ~member.node)
            done = int32s(walk.output.nodes + 4 * NODE_FIELDS * ~precedent.node)
            node[CEILING], node[FIRST_CHILD], node[CHILDREN] = (
                done[CEILING],
                done[FIRST_CHILD],
                done[CHILDREN],
            )
            walk.output.repeated += precedent.nodes
            walk.output.patterns += precedent.patterns
            walk.task.work += 50 + size
            return True
    precedent.hash, precedent.signed, precedent.node = mixed, at, member.node
    # Until its class is done, these are the counts so far, inverted.
    precedent.nodes, precedent.patterns = (
        ~(walk.output.node_count + walk.output.repeated),
        ~walk.output.patterns,
    )
    child.precedent, child.signed, walk.scratch.signed = address, at, at + size
    return False


@inline
def finish_precedent(walk: Record, frame: Record) -> None:
    """Call when a class is done. It can serve if it has kept its place, and left nothing to another task."""
    if frame.precedent and frame.deferred_at < 0:
        precedent = _precedent_at(frame.precedent, 0)
        if precedent.signed == frame.signed:
            precedent.nodes = walk.output.node_count + walk.output.repeated - ~precedent.nodes
            precedent.patterns = walk.output.patterns - ~precedent.patterns
