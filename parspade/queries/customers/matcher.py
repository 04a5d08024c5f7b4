"""Which customers contain which patterns, from the idlists and under limits on time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model.arrays import ascending, chunks, distinct, offsets_of, text_array, texts_of, to_numpy
from parspade.model.histories import Histories
from parspade.model.settings import Constraints
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.patterns.vocabulary import UNKNOWN
from parspade.queries.query_options import item_labels
from parspade.queries.view import View

if TYPE_CHECKING:
    from parspade.store.idlists import Idlists

ROWS_AT_ONCE = 1 << 16  # every pattern visits them, so they should stay in the cache
STEPS_AT_ONCE = 1 << 20
PATTERNS_A_TASK = 256  # fewer don't pay for reading the histories once more
_BYTES_A_ROW = 100

Taken = TypeVar("Taken")


class Occurrences(NamedTuple):
    """Some occurrences. Those of one pattern are together, by customer and time."""

    ids: pa.LargeStringArray  # of one block's customers
    pattern: np.ndarray
    customer: np.ndarray  # index into ids
    times: np.ndarray  # ticks, one for each event of each occurrence


@dataclass(frozen=True)
class Limits:
    """What a query asks of an occurrence. Each limit takes the place of the store's own."""

    max_gap: object = None
    max_window: object = None
    gap_unit: str | None = None
    without: object = None  # items that may not lie between two successive steps

    @property
    def barred(self) -> tuple[str, ...]:
        return item_labels(self.without)

    def over(self, stored: Constraints) -> Constraints:
        if self.gap_unit not in (None, stored.gap_unit):
            stored = Constraints(gap_unit=str(self.gap_unit))  # the store's limits are in the other unit
        given: dict[str, Any] = {"max_gap": self.max_gap, "max_window": self.max_window}
        given = {name: str(value).strip() for name, value in given.items() if value is not None}
        return replace(time_limits(stored), **given)


def time_limits(constraints: Constraints) -> Constraints:
    """Only those that decide whether a customer contains a pattern."""
    names = ("min_gap", "max_gap", "max_window", "gap_unit")
    return Constraints(**{name: getattr(constraints, name) for name in names})


AS_STORED = Limits()


def read_places(idlists: "Idlists", block: int, places: np.ndarray) -> Histories:
    from parspade.store.idlists import Copies

    ids = idlists.blocks[block].customers(places)
    return idlists.read(ids, [Copies(block, np.arange(len(places)), places)])


class Matcher:
    """Finds each customer's occurrence that ends first or, with `every`, as many as don't overlap."""

    def __init__(self, view: View, purpose: str, limits: Limits = AS_STORED, every: bool = False) -> None:
        self.view, self.every = view, every
        self.noun = "occurrences" if every else "customers"
        self.idlists = view.snapshot.idlists(purpose)
        self.clock = view.snapshot.manifest.clock
        self.gaps = limits.over(view.snapshot.manifest.constraints).gaps(self.clock)
        self._barred = view.vocabulary.known(limits.barred)
        # Pairs of a stored item and the view's item that stands for it.
        self._stored: np.ndarray = np.arange(len(view.vocabulary), dtype=np.int32)
        self._viewed = self._stored
        if view.groups:
            viewed = view.vocabulary.numbers(view.stored_items.labels).copy()
            members = np.concatenate(list(view.groups.values()))
            viewed[members] = UNKNOWN
            sizes = [len(items) for items in view.groups.values()]
            stored = np.concatenate((np.arange(len(viewed)), members))
            viewed = np.concatenate(
                (viewed, view.vocabulary.numbers(texts_of(list(view.groups))).repeat(sizes))
            )
            self._stored, self._viewed = stored[viewed != UNKNOWN], viewed[viewed != UNKNOWN]

    def supports(self, patterns: Patterns) -> np.ndarray:
        supports = np.zeros(len(patterns), np.int64)

        def runs(found: Occurrences) -> tuple[np.ndarray, np.ndarray]:
            firsts = np.flatnonzero(np.diff(found.pattern, prepend=-1))
            return found.pattern[firsts], np.diff(firsts, append=len(found.pattern))

        for some, counts in self.map(patterns, runs, timed=False):
            supports[some] += counts
        return supports

    def map(
        self, patterns: Patterns, take: Callable[[Occurrences], Taken], timed: bool = True
    ) -> list[Taken]:
        """What `take` makes of all occurrences, some at a time, on as many threads as are allowed."""
        if len(patterns) == 0 or (len(patterns) == 1 and UNKNOWN in patterns.item):
            return []
        items = distinct(self._stored[np.isin(self._viewed, patterns.item)])
        need_all, blocks = len(patterns) == 1 and not self.view.groups, self.idlists.blocks

        def search(block: int, share: np.ndarray) -> list[Taken]:
            histories = self.read(block, self.idlists.places_with(block, items, need_all))
            found = self.search(histories, patterns.take(share), timed)
            return [take(each._replace(pattern=share[each.pattern])) for each in found]

        with self.view.allowance.running() as (run, _):
            # A few long streams are too few blocks to keep the cores busy, so the patterns are dealt out too.
            count = min(-(-run.threads // max(len(blocks), 1)), -(-len(patterns) // PATTERNS_A_TASK))
            shares = [np.arange(first, len(patterns), count) for first in range(count)]
            tasks = [partial(search, block, share) for block in range(len(blocks)) for share in shares]
            size = _BYTES_A_ROW * max((block.entry.layout["entries"][1] for block in blocks), default=0)
            return [each for some in run.map("match", tasks, size, portable=False) for each in some]

    def read(self, block: int, places: np.ndarray) -> Histories:
        return read_places(self.idlists, block, places)

    def search(self, histories: Histories, patterns: Patterns, timed: bool = True) -> Iterator[Occurrences]:
        """Unless they are `timed`, occurrences come without their times."""
        if not len(patterns):
            return
        order = _by_beginning(patterns)
        patterns = patterns.take(order)
        for some in chunks(np.diff(histories.start), ROWS_AT_ONCE):
            for pattern, customer, times in self._search_part(histories.part(some), patterns, timed):
                yield Occurrences(histories.customers, order[pattern], customer + some.start, times)

    def _search_part(
        self, histories: Histories, patterns: Patterns, timed: bool
    ) -> Iterator[tuple[np.ndarray, ...]]:
        from parspade.kernels.answer import find_occurrences, measure_reach

        if self.view.groups:
            from parspade.indexing.sorting import relabelled

            histories = relabelled(histories, self._stored, self._viewed)
        items = len(self.view.vocabulary) + 1  # the last stands for UNKNOWN, and has no rows
        sought, wanted = patterns.item % np.int32(items), np.zeros(items, bool)
        wanted[sought] = wanted[self._barred] = True
        rows = np.flatnonzero(wanted[histories.item])
        # Only the events that have such an item are numbered.
        item, position = histories.item[rows], histories.opens_event().cumsum()[rows]
        opens = np.diff(position, prepend=0) != 0
        item_event, first_row = opens.cumsum() - 1, rows[opens]
        times = histories.time[first_row]

        barrier = np.zeros(len(times) + 1, np.int64)  # the last event before each that has a barred item
        if self._barred:
            barring = item_event[np.isin(item, self._barred)]
            barrier[barring + 1] = barring
            np.maximum.accumulate(barrier, out=barrier)
        reach, places = (
            np.empty((len(times), 4), np.int64),
            position[opens] if self.gaps.by_position else times,
        )
        measure_reach(first_row.searchsorted(histories.start), places, barrier, *self.gaps[:3], reach)

        sizes, lengths = np.bincount(item, minlength=items), patterns.lengths
        index = offsets_of(sizes), item_event.take(ascending(item)), reach
        del rows, item, position, opens, item_event, first_row, barrier, places
        sizes = sizes[sought]  # a pattern has no more ends than its last item has events
        ends = np.empty((2, np.add.reduceat(sizes, patterns.start[:-1]).max()), np.int64)
        levels, most = np.empty((2, lengths.max() + 1), np.int64), sizes[patterns.start[1:] - 1]
        found = np.empty((2, max(STEPS_AT_ONCE, most.max())), np.int64)
        events, done = np.empty(timed * max(STEPS_AT_ONCE, (most * lengths).max()), np.int64), 0
        while done < len(patterns):
            done, count, written = find_occurrences(
                *(done, patterns.start, sought, patterns.joined, *index, self.every),
                *(*ends, *levels, *found, events),
            )
            yield *found[:, :count].copy(), times[events[:written]]


def _by_beginning(patterns: Patterns) -> np.ndarray:
    """An order in which patterns that begin alike are neighbours."""
    tokens = (2 * patterns.item + np.roll(patterns.joined, 1)).astype(np.int32)
    spelled = text_array(tokens.view(np.uint8), 4 * patterns.start).view(pa.large_binary())
    return to_numpy(pc.sort_indices(spelled), np.int64)
