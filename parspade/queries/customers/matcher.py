"""Which customers contain which patterns, from the idlists and under limits on time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from parspade.model.arrays import ascending, chunks, distinct, offsets_of, owners, texts_of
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
_BYTES_A_ROW = 24

Taken = TypeVar("Taken")


class Occurrences(NamedTuple):
    """Some occurrences, by pattern, customer and time."""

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
        for some, counts in self.map(patterns, lambda found: np.unique(found.pattern, return_counts=True)):
            supports[some] += counts
        return supports

    def map(self, patterns: Patterns, take: Callable[[Occurrences], Taken]) -> list[Taken]:
        """What `take` makes of all occurrences, some at a time, on as many threads as are allowed."""
        if len(patterns) == 0 or (len(patterns) == 1 and UNKNOWN in patterns.item):
            return []
        items = distinct(self._stored[np.isin(self._viewed, patterns.item)])
        need_all, blocks = len(patterns) == 1 and not self.view.groups, self.idlists.blocks

        def search(block: int, share: np.ndarray) -> list[Taken]:
            histories = self.read(block, self.idlists.places_with(block, items, need_all))
            found = self.search(histories, patterns.take(share))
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

    def search(self, histories: Histories, patterns: Patterns) -> Iterator[Occurrences]:
        if not len(patterns):
            return
        patterns = patterns.in_tree_order()
        for some in chunks(np.diff(histories.start), ROWS_AT_ONCE):
            part = histories.part(some)
            for pattern, customer, times in self._search_part(part, patterns):
                yield Occurrences(histories.customers, pattern, customer + some.start, times)

    def _search_part(self, histories: Histories, patterns: Patterns) -> Iterator[tuple[np.ndarray, ...]]:
        from parspade.kernels.answer import find_occurrences

        if self.view.groups:
            from parspade.indexing.sorting import relabelled

            histories = relabelled(histories, self._stored, self._viewed)
        items = len(self.view.vocabulary) + 1  # UNKNOWN has no rows
        wanted = np.zeros(items, bool)
        wanted[patterns.item] = wanted[self._barred] = True
        kept = wanted[histories.item]
        positions = histories.opens_event().cumsum()[kept] if self.gaps.by_position else None
        histories = histories.where(kept)
        customer, item = histories.owners(), histories.item
        event_start = np.append(np.flatnonzero(histories.opens_event()), len(item))
        first_event = event_start.searchsorted(histories.start)
        times = histories.time[event_start[:-1]]
        item_event = owners(np.diff(event_start))
        places = times if positions is None else positions[event_start[:-1]]

        barrier = np.zeros(len(times) + 1, np.int64)  # the last event before each that has a barred item
        if self._barred:
            barring = item_event[np.isin(item, self._barred)]
            barrier[barring + 1] = barring
            np.maximum.accumulate(barrier, out=barrier)

        # A pattern is tried only on the customers that have its rarest item.
        item_rows, rows = ascending(item), np.bincount(item, minlength=items)
        holders = (item.astype(np.int64) << 32 | customer).take(item_rows)
        holders = holders[np.diff(holders, prepend=-1) != 0]
        counts = np.bincount(holders >> 32, minlength=items)
        spans = counts << 32 | offsets_of(counts)[:-1]
        sizes, starts = np.divmod(np.minimum.reduceat(spans[patterns.item], patterns.start[:-1]), 1 << 32)

        holders &= 0xFFFFFFFF
        bits = _item_bits(patterns.item, patterns.start), _item_bits(item, histories.start)

        first_step, step_start = (column.astype(np.int64) for column in patterns.events())
        steps, item_start = np.diff(first_step), offsets_of(rows)
        most = np.minimum.reduceat(rows[patterns.item], patterns.start[:-1]) + 1 if self.every else sizes
        work, cursors = most * steps, np.empty(steps.max(), np.int64)
        for some in chunks(work, STEPS_AT_ONCE):
            found, events = np.empty((2, most[some].sum()), np.int64), np.empty(work[some].sum(), np.int64)
            count, written = find_occurrences(
                *(some.start, starts[some], sizes[some], holders, *bits),
                *(first_step, step_start, patterns.item),
                *(first_event, event_start, item, item_event, places, barrier),
                *(item_start, item_rows, cursors),
                *(self.every, self.gaps.min_gap, self.gaps.max_gap, self.gaps.max_window),
                *(*found, events),
            )
            yield *found[:, :count].copy(), times[events[:written]]


def _item_bits(items: np.ndarray, start: np.ndarray) -> np.ndarray:
    """For each run of items, a word with a bit for each. Items share the 64 bits."""
    return np.bitwise_or.reduceat(np.append(np.int64(1) << (items & 63), 0), start[:-1])
