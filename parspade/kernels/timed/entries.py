"""The steps of the timed layout, as kernels that the walk calls with its own address and a frame's."""

from numba import int64

from parspade.kernels.common.records import Record, frame_at, member_at, walk_at
from parspade.kernels.declarations import inline, kernel
from parspade.kernels.timed.layout import count, descend, open_class
from parspade.kernels.timed.timeline import times_matter


@inline
def _current(frame: Record) -> Record:
    return member_at(frame.members, frame.cursor - 1)


@kernel(int64, int64, int64)
def open_timed(walk: int, frame: int, sources: int) -> bool:
    """Returns False, having done nothing, if the parent class can do without its times."""
    if not times_matter(walk_at(walk, 0), sources):
        return False
    open_class(walk_at(walk, 0), frame_at(frame, 0), member_at(frame_at(frame, 0).members, 0), sources)
    return True


@kernel(int64, int64, int64)
def count_timed(walk: int, child: int, floor: int) -> int:
    frame = frame_at(frame_at(child, 0).parent, 0)
    return count(walk_at(walk, 0), frame, _current(frame), frame_at(child, 0), floor)


@kernel(int64, int64)
def descend_timed(walk: int, child: int) -> int:
    frame = frame_at(frame_at(child, 0).parent, 0)
    return descend(walk_at(walk, 0), frame, _current(frame), frame_at(child, 0))
