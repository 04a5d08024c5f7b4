"""Numbering items: by label, with those of --ends-with last, so that patterns end in them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model.arrays import texts_of, to_arrow, to_numpy
from parspade.model.tree import Tree, seed_tree
from parspade.reading.columns.cleaning import spelled_as_in
from parspade.reading.event_log import EventLog
from parspade.store.lattice_file import Catalog
from parspade.store.snapshot import Snapshot


class Numbering(NamedTuple):
    labels: pa.LargeStringArray
    numbers: list[np.ndarray]  # of each of the given lists of labels


def number_items(lists: list[pa.LargeStringArray], targets: tuple[str, ...] = ()) -> Numbering:
    encoded = pa.concat_arrays([texts_of(targets), *lists]).dictionary_encode()
    order = to_numpy(pc.array_sort_indices(encoded.dictionary))
    order = order[np.argsort(order < len(targets), kind="stable")]
    number = np.empty(len(order), np.int32)
    number[order] = np.arange(len(order))
    ends = np.cumsum([len(targets), *map(len, lists)])
    return Numbering(
        encoded.dictionary.take(to_arrow(order)), np.split(number[to_numpy(encoded.indices)], ends)[1:-1]
    )


def names_in_order(
    count: int, *known: tuple[np.ndarray, pa.LargeStringArray | None]
) -> pa.LargeStringArray | None:
    """Each item's readable name, from the first (numbers, names) pair that has one."""
    merged = None
    for numbers, names in known:
        if names is not None:
            place = np.full(count, len(names))
            place[numbers] = np.arange(len(names))
            placed = pa.concat_arrays([names, pa.nulls(1, names.type)]).take(to_arrow(place))
            merged = placed if merged is None else pc.coalesce(merged, placed)
    return merged


def with_new_items(
    tree: Tree, catalog: Catalog, labels: pa.LargeStringArray, numbers: np.ndarray
) -> tuple[Tree, np.ndarray]:
    """The tree over more labels, among which its own have `numbers`, and the ids of all of them."""
    old, added = len(tree.labels), len(labels) - len(tree.labels)
    if added == 0:
        return tree, catalog.ids
    ids = np.full(len(labels), -1, np.int32)
    ids[numbers] = catalog.ids
    ids[ids < 0] = catalog.ids.max(initial=-1) + 1 + np.arange(added)
    items = seed_tree(labels, np.zeros(len(labels)), tree.min_count, tree.targets)
    items.support[numbers], items.ceiling[numbers] = tree.support[:old], tree.ceiling[:old]
    return _with_items(tree, items, numbers), ids


def without_unused_items(tree: Tree, catalog: Catalog) -> tuple[Tree, Catalog]:
    """Drop the labels that no customer has, so that a forgotten customer leaves none behind."""
    count = len(tree.labels)
    used = tree.support[:count] > 0
    used[count - tree.targets :] = True
    if used.all():
        return tree, catalog
    kept = np.flatnonzero(used)
    items = seed_tree(tree.labels.take(to_arrow(kept)), tree.support[kept], tree.min_count, tree.targets)
    items.ceiling[:] = tree.ceiling[kept]
    names = None if catalog.names is None else catalog.names.take(to_arrow(kept))
    numbers = (used.cumsum() - 1).astype(np.int32)
    return _with_items(tree, items, numbers), Catalog.of(catalog.ids[kept], names)


def _with_items(tree: Tree, items: Tree, numbers: np.ndarray) -> Tree:
    """Swap the tree's first level for `items`. The renumbering keeps the order, so the rest stays sorted."""
    old = len(tree.labels)
    parent = tree.parent[old:] + np.int32(len(items) - old)
    second_level = tree.parent[old : tree.parent.searchsorted(np.int32(old))]
    parent[: len(second_level)] = numbers[second_level]
    rest = {name: column[old:] for name, column in tree.columns.items()}
    rest |= {"parent": parent, "item": numbers[rest["item"]]}
    return items.with_columns({name: np.concatenate([items.columns[name], rest[name]]) for name in rest})


def renumbered(old: Snapshot, events: EventLog | None) -> tuple[Tree, np.ndarray, np.ndarray]:
    """The old lattice with the increment's items among its own, all their ids, and those items' numbers."""
    if events is None:
        return old.tree, old.catalog.ids, np.empty(0, np.int32)
    labels, (kept, numbers) = number_items(
        [old.tree.labels, spelled_as_in(old.tree.labels, events.items)], old.manifest.constraints.ends_with
    )
    return *with_new_items(old.tree, old.catalog, labels, kept), numbers
