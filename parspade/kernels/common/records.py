"""Reading the records of model/layouts.py, and taking room in the walk's arena."""

from typing import Any

from parspade.kernels.common.pointers import record_reader
from parspade.kernels.declarations import inline
from parspade.model.layouts import (
    ARENA_FULL,
    BLOCK,
    FINE,
    FRAME,
    GUIDE,
    MEMBER,
    MINUS_SHIFT,
    PADDING,
    PLUS_MASK,
    WALK,
)

Record = Any  # numba's view of one element of a structured array
block_at = record_reader(BLOCK)
guide_at = record_reader(GUIDE)
member_at = record_reader(MEMBER)
frame_at = record_reader(FRAME)
walk_at = record_reader(WALK)
BLOCK_BYTES, MEMBER_BYTES, FRAME_BYTES = BLOCK.itemsize, MEMBER.itemsize, FRAME.itemsize
# Always left free: for vectors written past an array's end, and a small record that is filled in at once.
ARENA_MARGIN = 16 * PADDING


@inline
def has_room(walk: Record, size: int) -> bool:
    """Whether `size` bytes at the arena's top can be written. If not, the walk is to stop."""
    if walk.arena.top + size + ARENA_MARGIN > walk.arena.end:
        walk.output.status = ARENA_FULL
    return walk.output.status == FINE


@inline
def take(walk: Record, size: int) -> int:
    """Claim `size` bytes of the arena. Take all that a step needs, then ask `must_stop` before using any."""
    address = walk.arena.top
    walk.arena.top = address + (size + 7 & -8)
    return address


@inline
def must_stop(walk: Record) -> bool:
    """Whether more was taken than the arena has, or anything else went wrong."""
    return not has_room(walk, 0)


@inline
def histories_in(tally: int) -> int:
    return (tally & PLUS_MASK) + (tally >> MINUS_SHIFT)
