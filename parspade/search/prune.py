"""Cutting a tree back after supports have fallen or its minimum count has risen."""

from dataclasses import replace

import numpy as np

from parspade.model.layouts import OPEN, UNCLOSED
from parspade.model.tree import Tree


def pruned(tree: Tree, floor: int, by_siblings: bool) -> tuple[Tree, np.ndarray]:
    """The nodes that still belong in the lattice, and a mask of which they were.

    Infrequent nodes lose their descendants, and those under the floor fold into their class's ceiling.
    With `by_siblings`, a border node also goes if its second generating subsequence isn't frequent.
    """
    items, frequent = len(tree.labels), tree.support >= tree.min_count
    kept = frequent[tree.parent]
    kept[:items] = True
    border = items + np.flatnonzero(kept[items:] & ~frequent[items:])
    if by_siblings:
        parent = tree.parent[border]
        sibling = tree.find(
            tree.parent[parent], tree.same_event[border] & tree.same_event[parent], tree.item[border]
        )
        kept[border] = (sibling >= 0) & frequent[sibling]
    low = border[kept[border] & (tree.support[border] < floor)]
    ceiling = np.where(frequent, tree.ceiling, OPEN)
    np.maximum.at(ceiling, tree.parent[low], tree.support[low])
    kept[low] = False
    return replace(tree, ceiling=ceiling).only(kept), kept


def without_dead_ends(tree: Tree) -> Tree:
    """Of a search for closed patterns, the items and the nodes that lead to a closed or uncounted pattern."""
    kept = (tree.ceiling != UNCLOSED) & (tree.support >= tree.min_count)
    for level in reversed(tree.levels[1:]):
        kept[tree.parent[level][kept[level]]] = True
    kept[: len(tree.labels)] = True
    tree = tree.only(kept)
    tree.ceiling[tree.support < tree.min_count] = OPEN
    return tree
