"""The compared customers: their histories as cut, cohort by cohort, and the patterns frequent among them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from parspade.indexing.numbering import names_in_order, number_items
from parspade.indexing.sorting import relabelled
from parspade.model.settings import Threshold
from parspade.model.tree import Tree, seed_tree
from parspade.queries.customers.matcher import read_places, time_limits
from parspade.queries.customers.membership import NO_COHORT, Membership
from parspade.queries.view import View
from parspade.search.completion import grow
from parspade.search.gains import with_gains
from parspade.search.scheduler import Context
from parspade.store.block import Block, write_block
from parspade.store.idlists import Idlists
from parspade.store.lattice_file import Catalog
from parspade.store.snapshot import Snapshot

NEVER = np.iinfo(np.int64).max


class Slice(NamedTuple):
    """The customers of one block that are in one cohort."""

    view: View
    block: int
    cohort: int
    places: np.ndarray
    ends: np.ndarray | None  # each history keeps only so many rows


def first_times(context: Context, view: View, labels: tuple[str, ...]) -> list[np.ndarray]:
    """For each history of each block, its rows before the first event with one of the items, or NEVER."""
    idlists, items = view.snapshot.idlists("contrast"), view.vocabulary.known(labels)

    def find(block: int) -> np.ndarray:
        first = np.full(idlists.blocks[block].entry.customers, NEVER)
        if items and len(places := idlists.places_with(block, items, need_all=False)):
            histories = read_places(idlists, block, places)
            rows = np.flatnonzero(np.isin(histories.item, items))
            events, start = np.flatnonzero(histories.opens_event()), histories.start[:-1]
            first[places] = events[events.searchsorted(rows[rows.searchsorted(start)], "right") - 1] - start
        return first

    return context.run.map(
        "cut", [partial(find, block) for block in range(len(idlists.blocks))], portable=False
    )


def slices_of(view: View, members: Membership, ends: list[np.ndarray] | None, first: int = 0) -> list[Slice]:
    """`first` is the number that the first of these cohorts has among all that are compared."""
    slices = []
    for block, cohorts in enumerate(members.blocks):
        for cohort in np.flatnonzero(np.bincount(cohorts[cohorts != NO_COHORT])).tolist():
            places = np.flatnonzero(cohorts == cohort).astype(np.int32)
            slices.append(Slice(view, block, first + cohort, places, ends[block][places] if ends else None))
    return slices


@dataclass
class Population:
    """Each cohort gets temporary idlists of its own, once they are needed."""

    context: Context
    views: list[View]  # the store's, and that of the data that it is compared against
    names: list[str]
    slices: list[Slice]

    def __post_init__(self) -> None:
        self.sizes = np.zeros(len(self.names), np.int64)
        for each in self.slices:
            self.sizes[each.cohort] += len(each.places)
        snapshots = [view.snapshot for view in self.views]
        self._stored = snapshots[0]
        self._labels, self._numbers = number_items(
            [each.tree.labels for each in snapshots], self.context.constraints.ends_with
        )
        self._ids = np.arange(len(self._labels), dtype=np.int32)
        clock = replace(self.context.clock, decimals=max(each.manifest.clock.decimals for each in snapshots))
        self.context = replace(self.context, clock=clock)
        self._blocks: dict[int, list[Block]] = {}
        self._lengths: dict[int, np.ndarray] = {}

    def idlists(self, *cohorts: int) -> Idlists:
        """Customers whose histories are cut to nothing are in none."""
        self._read([cohort for cohort in cohorts if cohort not in self._blocks])
        blocks = [block for cohort in cohorts for block in self._blocks[cohort]]
        return Idlists(blocks, self._ids, self.context.clock.decimals)

    def lengths(self) -> np.ndarray:
        """The entries of each history: cohort by cohort, as in its idlists, and then its empty ones."""
        self.idlists(*range(len(self.names)))
        own = (self._lengths[cohort] for cohort in range(len(self.names)))
        return np.concatenate([part for each in own for part in (each[each > 0], each[each == 0])])

    def mine(self, threshold: Threshold) -> Snapshot:
        """All of the customers as one store, without its idlists. The cohorts play no part."""
        stored, customers = self._stored, int(self.sizes.sum())
        min_count = threshold.min_count(customers)
        if self._is_whole_store and min_count >= stored.tree.min_count:
            return stored
        idlists = self.idlists(*range(len(self.names)))
        seed = seed_tree(self._labels, idlists.supports(), min_count, stored.tree.targets)
        tree = grow(self.context, idlists, seed, floor=min_count)
        named = zip(self._numbers, (view.snapshot.item_names for view in self.views), strict=True)
        manifest = replace(
            stored.manifest, threshold=threshold, customers=customers, clock=self.context.clock
        )
        catalog = Catalog.of(self._ids, names_in_order(len(self._labels), *named))
        return Snapshot(tree, catalog, manifest, opened_idlists=idlists)

    def as_store(self, pooled: Snapshot, cohort: int) -> Snapshot:
        return replace(pooled, opened_idlists=self.idlists(cohort))

    def count(self, tree: Tree, nodes: np.ndarray) -> np.ndarray:
        """`counts[c, n]` of cohort `c` contain `nodes[n]`. The largest cohort has what the others leave."""
        counts, largest = np.zeros((len(self.names), len(nodes)), np.int64), int(self.sizes.argmax())
        end = next(level.stop for level in tree.levels if level.stop > nodes.max(initial=0))
        tree = tree.with_columns({name: column[:end] for name, column in tree.columns.items()})
        for cohort in range(len(self.names)):
            if cohort != largest and len(nodes):
                counts[cohort] = _supports(self.context, self.idlists(cohort), tree)[nodes]
        counts[largest] = tree.support[nodes] - counts.sum(0)
        return counts

    @cached_property
    def _is_whole_store(self) -> bool:
        uncut = all(each.ends is None for each in self.slices)
        return uncut and len(self.views) == 1 and self.sizes.sum() == self._stored.manifest.customers

    def _read(self, cohorts: list[int]) -> None:
        def read(some: Slice) -> tuple[np.ndarray, Block | None]:
            idlists = some.view.snapshot.idlists("contrast")
            histories = read_places(idlists, some.block, some.places)
            if some.ends is not None and (some.ends != NEVER).any():
                own = histories.owners()
                histories = histories.where(np.arange(len(own)) - histories.start[own] < some.ends[own])
            lengths = np.diff(histories.start)
            if not lengths.any():
                return lengths, None
            histories, numbers = histories.without_empty(), self._numbers[self.views.index(some.view)]
            if not np.array_equal(numbers, self._ids):
                histories = relabelled(histories, np.arange(len(numbers)), numbers)
            block = write_block(self.context.folder, 0, histories, self._ids, idlists.decimals)
            self.context.workspace.count_file(block.entry.size)
            return lengths, block

        slices = [each for each in self.slices if each.cohort in cohorts]
        tasks = [partial(read, each) for each in slices]
        done = list(zip(slices, self.context.run.map("index", tasks, portable=False), strict=True))
        for cohort in cohorts:
            own = [result for each, result in done if each.cohort == cohort]
            self._lengths[cohort] = np.concatenate([lengths for lengths, _ in own])
            self._blocks[cohort] = [block for _, block in own if block]


def _supports(context: Context, idlists: Idlists, tree: Tree) -> np.ndarray:
    """Each node's support in these idlists: its gain if they were added, as in Phase 1 of an update."""
    limits = replace(time_limits(context.constraints), closed=context.constraints.closed)
    supports = with_gains(replace(context, constraints=limits), tree, idlists, 0, "count").support
    supports -= tree.support
    supports[: len(tree.labels)] = idlists.supports()
    return supports
