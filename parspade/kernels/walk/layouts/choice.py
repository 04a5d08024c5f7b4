"""Which layout a class has, and passing each step of the traversal on to it.

A layout is a module with a record of its own, at which `frame.state` points, and with some of these steps:

    open_class(walk, frame, member, sources)   read a parent class's histories from the blocks
    suits(walk, child, projection)             whether it would be quick for these histories
    build(walk, child, projection)             take them over, for this class and those below it
    count(walk, frame, member, child, floor)   list the member's candidates, as in candidates.py;
                                               or finish it from a precedent, and return PRECEDED
    descend(walk, frame, member, child)        set up the member's class, if `count` hasn't done so;
                                               it returns a projection if the layout is to be chosen anew
    list_customers(frame, member, target)      for closed patterns, which only SPARSE and DENSE serve

To add a layout, write `suits`, `build` and `count`, and call them here. No other file asks which it is.
The timed layout is in kernels/timed/, and is called by address. So is kernels/stream/, in its place.
"""

from parspade.kernels.common.pointers import call_kernel
from parspade.kernels.common.records import Record, must_stop
from parspade.kernels.declarations import inline, spliced
from parspade.kernels.walk.layouts import bitmaps, dense, pairs, sparse
from parspade.kernels.walk.layouts.projection import projection_at
from parspade.kernels.walk.stored import is_blank

SPARSE, DENSE, PAIRS, BITMAPS, TIMED = range(5)


@spliced
def open_class(walk: Record, frame: Record, member: Record, sources: int) -> None:
    if walk.calls.open_timed and call_kernel(
        walk.calls.open_timed, (walk.calls.walk, frame.address, sources)
    ):
        frame.layout = TIMED
    elif not must_stop(walk):
        frame.layout = SPARSE
        sparse.open_class(walk, frame, member, sources)


@spliced
def count(walk: Record, frame: Record, member: Record, child: Record, floor: int) -> int:
    walk.output.layouts |= 1 << frame.layout
    if frame.layout == DENSE:
        return dense.count(walk, frame, member, child, floor)
    if frame.layout == PAIRS:
        return pairs.count(walk, frame, member, child, floor)
    if frame.layout == TIMED:
        return call_kernel(walk.calls.count_timed, (walk.calls.walk, child.address, floor))
    if frame.layout == BITMAPS:
        return bitmaps.count(walk, frame, member, child, floor)
    return sparse.count(walk, frame, member, child, floor)


@spliced
def descend(walk: Record, frame: Record, member: Record, child: Record) -> None:
    projection = 0
    if frame.layout == SPARSE:
        projection = sparse.descend(walk, frame, member, child)
    elif frame.layout == TIMED:
        projection = call_kernel(walk.calls.descend_timed, (walk.calls.walk, child.address))
    if projection and not must_stop(walk):
        _choose(walk, child, projection_at(projection, 0), not is_blank(walk, member))


@spliced
def _choose(walk: Record, child: Record, projection: Record, is_guided: bool) -> None:
    is_plain = not (projection.needs_dense or walk.rules.closed)
    if is_plain and pairs.suits(walk, child, projection):
        child.layout = PAIRS
        pairs.build(walk, child, projection)
    elif is_plain and bitmaps.suits(walk, child, projection):
        child.layout = BITMAPS
        bitmaps.build(walk, child, projection)
    elif projection.needs_dense or dense.suits(walk, child, projection):
        child.layout = DENSE
        dense.build(walk, child, projection)
    else:
        child.layout = SPARSE
        sparse.build(walk, child, projection, is_guided)


@inline
def list_customers(frame: Record, member: Record, target: int) -> None:
    if frame.layout == DENSE:
        dense.list_customers(frame, member, target)
    else:
        sparse.list_customers(frame, member, target)
