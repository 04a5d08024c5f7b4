"""The records and bit fields that Python and the kernels share. An ADDRESS points at an array."""

from typing import Any

import numpy as np

ADDRESS = np.int64


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# An entry is one item of one event of a history: `slot << SLOT_SHIFT | flags`. In a block the slot is the
# item's id; in a class it is the member's number. A group is the entries of one event and join type.
SLOT_SHIFT = 3
STARTS_HISTORY = 4
STARTS_GROUP = 2
FIRST = 1  # no earlier entry of the history has this slot

# An idlist's element is `history << HISTORY_SHIFT | first << POSITION_BITS | last`, with the first and
# last of the customer's events that have the item. Positions past LAST_POSITION are written as that.
POSITION_BITS = 6
LAST_POSITION = (1 << POSITION_BITS) - 1
HISTORY_SHIFT = 2 * POSITION_BITS
MAX_HISTORIES = 1 << 32 - HISTORY_SHIFT

# Kernels read whole vectors, so their arrays have padding on both sides.
WORDS = 32
PADDING = 4 * WORDS
ENTRY_PADDING = WORDS

# Of a Tree, and of the lattice file.
COLUMNS = {"parent": "i4", "item": "i4", "same_event": "u1", "support": "i4", "ceiling": "i4"}
# The ceiling of a class that has not been counted. Border nodes have it too.
OPEN = 2**31 - 1
# A search for closed patterns keeps no border. In the place of a ceiling, it says whether the node is closed.
CLOSED, UNCLOSED = -2, -3

# A key is what a node adds to its parent: `same_event << JOIN_SHIFT | item`.
JOIN_SHIFT = 30
ITEM_MASK = (1 << JOIN_SHIFT) - 1

# A tally counts histories: those that add to a support in its low half, those that subtract in its high half.
MINUS_SHIFT = 32
PLUS_MASK = (1 << MINUS_SHIFT) - 1

# Flags of guide nodes, members and items.
UNCOUNTED = 1  # all of its candidates must be counted
FRESH = 2  # newly frequent, so its siblings have not been joined with it
ON_PATH = 4  # there is work further down
MEETS_FRESH_ITEMS = 8  # a parent class that must be joined with the fresh items

# The fields of a node that a task found. A patch to a known node has that node in the place of KEY.
NODE_FIELDS = 5
KEY, SUPPORT, CEILING, FIRST_CHILD, CHILDREN = range(NODE_FIELDS)
UNCHANGED = -1
PRECEDED = -1  # in the place of a member's count: it has been finished from its precedent

# Walk.output.status
FINE, ARENA_FULL, OUTPUT_FULL, DAMAGED, CLASS_TOO_LARGE = range(5)
MOST_TIMED_ENTRIES = 10**9  # of a parent class: its cells, up to twice as many, have int32 numbers
MOST_STREAM_ENTRIES = 2**31 - 2  # of a store that counts occurrences: positions and supports are int32

BLOCK = _record(
    histories=ADDRESS,  # uint32 pairs: where a history's entries start, and their checksum
    entries=ADDRESS,
    event_start=ADDRESS,
    times=ADDRESS,
    time_checks=ADDRESS,
    items=ADDRESS,  # the directory: sorted item ids, where their idlists start, and checksums
    idlist_start=ADDRESS,
    idlist_checks=ADDRESS,
    idlists=ADDRESS,
    checked=ADDRESS,  # a byte per idlist, set once its checksum has held
    replaced=ADDRESS,  # a byte per history, set if a later block has the customer
    number=np.int64,
    item_count=np.int64,
    entry_count=np.int64,
    event_count=np.int64,
    time_factor=np.int64,
    shift=np.int64,  # 0, or MINUS_SHIFT for the old histories of Phase 1
    trusted=np.int64,  # already checked as a whole
    sampled=np.int64,  # a walk that is sampling reads the histories before this place
)

# What is known of the lattice before a task: which classes have work, and their members.
GUIDE = _record(
    parent=np.int32,
    key=np.int32,
    support=np.int32,
    ceiling=np.int32,
    node=np.int32,  # its number in the lattice; ~i for the task's own i-th new node
    flags=np.int32,
    first_child=np.int32,
    children=np.int32,
)

MEMBER = _record(
    key=np.int32,
    slot=np.int32,
    guide=np.int32,  # -1 for a node that this task found
    node=np.int32,
    flags=np.int32,
    size=np.int32,  # this and `occurrences` are for its class's layout to use
    tally=np.int64,
    occurrences=ADDRESS,
)

# A suffix class on the stack. Its members are sorted by key, so the `sequels` (x -> suffix) come first.
FRAME = _record(
    address=ADDRESS,
    parent=ADDRESS,
    members=ADDRESS,
    count=np.int64,
    sequels=np.int64,
    cursor=np.int64,  # members visited so far
    layout=np.int64,  # how it holds its histories; see kernels/walk/layouts/
    state=ADDRESS,  # that layout's own record
    flags=np.int64,  # of all members together
    baskets=np.int64,  # whether some group has several entries
    length=np.int64,  # of a member
    events=np.int64,  # of the suffix
    event_size=np.int64,  # of the suffix's first event
    support=np.int64,  # of the suffix
    tied=np.int64,  # whether the suffix, or one of its own, has the support of its parent
    deferred_at=np.int64,  # where its members are in Walk.output.deferred, or -1
    precedent=ADDRESS,  # 0, or where its pattern is noted as one, and with which `signed`
    signed=np.int64,
)

# Which patterns count, and how to count them. It is the same for all tasks of a search.
RULES = _record(
    min_count=np.int64,
    floor=np.int64,  # the least support of a stored border node
    max_length=np.int64,
    max_events=np.int64,
    max_event_size=np.int64,
    min_gap=np.int64,
    max_gap=np.int64,
    max_window=np.int64,
    by_position=np.int64,
    by_siblings=np.int64,  # only siblings give candidates; otherwise all items do
    closed=np.int64,
    gains=np.int64,  # Phase 1: add the histories' tallies to the guide's supports
    sampling=np.int64,  # count in some histories only, report the uncounted nodes' tallies, and go no deeper
    dense_ratio=np.int64,
    few_members=np.int64,
    long_history=np.int64,  # from this many entries, a history may be read through an index
    most_timed_entries=np.int64,
    work_per_approach=np.int64,
)
TASK = _record(
    guide=ADDRESS,
    deepest=np.int64,  # longer patterns are left uncounted
    budget=np.int64,  # in units of work, roughly nanoseconds
    work=np.int64,
)
# The stored nodes: the columns of a Tree, and a byte of flags for each.
TREE = _record(
    **dict.fromkeys(COLUMNS, ADDRESS),
    flags=ADDRESS,
    node_total=np.int64,
    own_guide=ADDRESS,  # for a guide to one parent class, with the capacity of the output
    listed=np.int64,  # how much of that is used
)
DATA = _record(
    blocks=ADDRESS,
    block_count=np.int64,
    has_ordered_ties=np.int64,  # so that two events of a customer may share a time
    id_of_item=ADDRESS,
    item_of_id=ADDRESS,
    item_support=ADDRESS,
    item_flags=ADDRESS,
    root_candidates=ADDRESS,  # the cells that can extend a parent class by siblings, in key order
    root_candidate_count=np.int64,
    is_root_candidate=ADDRESS,  # a byte for each cell
    fresh_items=ADDRESS,
    fresh_count=np.int64,
)
# For counting occurrences: all histories end to end; see search/stream.py. A position numbers an entry.
STREAM = _record(
    cells=ADDRESS,  # int32: the entries, with no flag but STARTS_GROUP
    reaches=ADDRESS,  # a STREAM_REACH for each position, or 0 if no gap is limited
    anchors=ADDRESS,  # a STREAM_START for each position, by item id
    anchor_start=ADDRESS,  # int64: where each id's begin
    first_minus=np.int64,  # the histories from here on subtract
    listed=ADDRESS,  # int32: the distinct cells of the latest member
)
STREAM_REACH = _record(far=np.int32, near=np.int32)  # the gaps let `far:near` go directly before a position
# Where a pattern can start. Its earliest end from there has the window that runs from `low` to `after`.
STREAM_START = _record(position=np.int32, low=np.int32, after=np.int32)
SCRATCH = _record(
    width=np.int64,  # the next four are indexed by cell, which is `join * width + slot`
    tallies=ADDRESS,
    stamps=ADDRESS,
    cursors=ADDRESS,
    new_slots=ADDRESS,
    listed_keys=ADDRESS,  # these two have room for every cell, to sort candidates in
    listed_tallies=ADDRESS,
    root_reach=ADDRESS,  # these two have a byte for each history of a block, 0 between uses
    need_reach=ADDRESS,
    indexes=ADDRESS,  # INDEX_CHAINS addresses, of the indexes of long histories
    last_children=ADDRESS,  # LENGTHS_APART stored nodes: the last that were listed, by their parents' length
    stamp=np.int64,
    precedents=ADDRESS,  # a hash table, in which the latest wins
    signatures=ADDRESS,  # a ring of SIGNATURE_WORDS, and room for one signature past its end
    signed=np.int64,  # words written to it so far
)
INDEX_CHAINS, LENGTHS_APART = 1024, 64
# A new node whose descendants a later one may share, and how many those are; see kernels/walk/precedents.py.
PRECEDENT = _record(hash=np.int64, signed=np.int64, node=np.int64, nodes=np.int64, patterns=np.int64)
PRECEDENT_BITS, SIGNATURE_WORDS, LONGEST_SIGNATURE = 12, 1 << 15, 64
ARENA = _record(
    top=ADDRESS,
    end=ADDRESS,  # it comes down as timed members' starts or long histories' indexes are put there
    peak=ADDRESS,  # about the highest top of a task
)
# The kernels of other units that the walk calls, or 0 where it needs none, and its own address to give them.
CALLS = _record(**dict.fromkeys(("walk", "item_fits", "open_timed", "count_timed", "descend_timed"), ADDRESS))
# For closed patterns: the parent class's customers, and the pattern that is being tested.
CLOSURE = _record(
    holders=ADDRESS,
    givers=ADDRESS,  # the numbers of those that have something before the class's item
    repeats=np.int64,  # whether one of them has an item twice
    baskets=np.int64,  # or several items in an event
    suffixes=ADDRESS,
    length=np.int64,
    pattern=np.int64,  # its stamp
    kind=np.int64,  # of the match after which items are tried
    tried=ADDRESS,  # a stamp for each item id
    stamp=np.int64,
)
OUTPUT = _record(
    capacity=np.int64,
    nodes=ADDRESS,
    node_count=np.int64,
    repeated=np.int64,  # how many more nodes those stand for, as some share their children
    patches=ADDRESS,
    patch_count=np.int64,
    deferred=ADDRESS,  # a guide to what was left uncounted
    deferred_count=np.int64,
    patterns=np.int64,
    tied=np.int64,  # how many of those are in a tied class
    status=np.int64,
    damaged_block=np.int64,
    layouts=np.int64,  # a bit for each that was used, so that tests can tell
)
WALK = _record(
    rules=RULES,
    task=TASK,
    tree=TREE,
    data=DATA,
    stream=STREAM,
    scratch=SCRATCH,
    arena=ARENA,
    calls=CALLS,
    closure=CLOSURE,
    output=OUTPUT,
)
# A walker must give a value for each field but these, which start at 0 or are set for each task.
OUTPUT_COUNTS = ("node_count", "repeated", "patch_count", "deferred_count", "patterns", "tied")
_SET_LATER = {
    "task": TASK.names,
    "tree": ("listed",),
    "scratch": ("stamp", "signed"),
    "arena": ("peak",),
    "closure": ("holders", "givers", "repeats", "baskets", "suffixes", "length", "pattern", "kind", "stamp"),
    "output": (*OUTPUT_COUNTS, "status", "damaged_block", "layouts"),
}
GIVEN_FIELDS = [
    (group, name)
    for group in WALK.names or ()
    for name in WALK[group].names or ()
    if name not in (_SET_LATER.get(group) or ())
]

# Reading
FREE = -1  # a slot of a dictionary
# What `survey_labels` says of a label: a sum of these.
UNTIDY, POINTED, NUMERIC, SHORT_WORD = 1, 2, 4, 8
NOT_A_NUMBER, TOO_LONG = -1, -2  # in place of a number's decimals
UNFINISHED, TEXT_AFTER_END, BAD_TIME, MISPLACED_TIME, NEGATIVE_ITEM = range(1, 6)  # faults of SPMF text
