"""What the walk and the closure test share: the current pattern, and its matches in its customers."""

import numpy as np

from parspade.kernels.common.pointers import record_reader
from parspade.kernels.common.records import Record
from parspade.kernels.common.vectors import equal_words, highest_bit
from parspade.kernels.declarations import inline
from parspade.model.layouts import ADDRESS, SLOT_SHIFT, WORDS

# The current pattern is a list of its suffixes, by length. `rest` is the length without the first event.
# Its customers are int32 numbers of holders, in the order in which they are asked.
SUFFIX = np.dtype(
    [("item", np.int32), ("rest", np.int32), ("stamp", np.int64), ("customers", ADDRESS), ("count", np.int64)]
)
# The entries of the event at which a suffix starts, in one kind of match of the whole pattern.
MATCH = np.dtype([("start", np.int32), ("stop", np.int32)])
KINDS = 3
LATEST, EARLIEST, TIGHTEST = range(KINDS)  # the last is the earliest that starts where the latest does
# A customer of the parent class. Its matches of each kind are right for the suffixes stamped up to `matched`.
HOLDER = np.dtype(
    [("entries", ADDRESS), ("matches", ADDRESS), ("matched", np.int64, KINDS), ("favoured", np.int64)]
)
SUFFIX_BYTES, MATCH_BYTES, HOLDER_BYTES = SUFFIX.itemsize, MATCH.itemsize, HOLDER.itemsize
suffix_at, match_at, holder_at = record_reader(SUFFIX), record_reader(MATCH), record_reader(HOLDER)

SLOT_MASK = -1 << SLOT_SHIFT
FAVOURITES = 16  # this many of the last customers to refute an item stay in front


@inline
def match_of(holder: Record, kind: int, length: int) -> Record:
    return match_at(holder.matches, KINDS * length + kind)


@inline
def previous(entries: int, stop: int, item: int) -> int:
    """The item's last entry before `stop`. There must be one."""
    while True:
        stop -= WORDS
        found = equal_words(entries + 4 * stop, SLOT_MASK, item << SLOT_SHIFT)
        if found:
            return stop + highest_bit(found)
