"""What Python and this unit's kernels share. Events and entries are numbered through the whole log."""

import numpy as np

GAPS = (1, 2, 4, 8, 16)  # how many of the remaining events a pattern may advance from step to step

# Each array is an address here. Its type is given beside it.
ARRAYS = {
    "first_event": np.int32,  # of each customer
    "origin": np.int64,  # each customer's `block << 32 | place`
    "close_pairs": np.int64,  # by customer and gap, if `timed`: a bound on its close pairs of events
    "owner": np.int32,  # each event's customer
    "time": np.int64,
    "rank": np.int32,  # how many of the owner's events remain, up to and with this one
    "first_entry": np.int32,
    "item": np.int32,  # of each entry; `items` once it is taken
    "list_start": np.int64,  # an item's list has the events in which it remains, ascending
    "list_size": np.int64,
    "lists": np.int32,
}
_NUMBERS = ("items", "events", "timed", "min_gap", "max_gap", "max_window", "by_position")
REMAINDER = np.dtype([(name, np.int64) for name in (*ARRAYS, *_NUMBERS)])

# A step of a pattern: the address and size of its list of events, and how many earlier steps equal it.
# The kernel keeps there the part of the list that one customer has, and its place in that.
STEP = np.dtype([(name, np.int64) for name in ("events", "size", "repeats", "low", "high", "at")])

# A pattern's figures at one gap. MOST is the number of occurrences that the best of all orders could give.
FIGURES = 4
OCCURRENCES, EXPECTED, MOST, EVIDENCE = range(FIGURES)

# A survey's notes on an item. `rate` holds only if `survey` is the present one's number. `met` is a list.
_COUNTERS = ("survey", "count", "adjacent", "last_seen", "met")
NOTE = np.dtype([("rate", np.float32), *((name, np.int32) for name in _COUNTERS)])
