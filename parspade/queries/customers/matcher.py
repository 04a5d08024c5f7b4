"""Which customers contain which patterns, from the idlists and under limits on time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from parspade.model.arrays import distinct, texts_of
from parspade.model.histories import Histories
from parspade.model.settings import Constraints
from parspade.queries.customers.finder import Finder, Occurrences
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.patterns.vocabulary import UNKNOWN
from parspade.queries.query_options import item_labels
from parspade.queries.view import View

if TYPE_CHECKING:
    from parspade.store.idlists import Idlists

PATTERNS_A_TASK = 256  # fewer don't pay for reading the histories once more
_BYTES_A_ROW = 100

Taken = TypeVar("Taken")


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
        if self.view.groups:
            from parspade.indexing.sorting import relabelled

            histories = relabelled(histories, self._stored, self._viewed)
        return Finder(patterns, self.gaps, self._barred, self.every, timed).search(histories)
