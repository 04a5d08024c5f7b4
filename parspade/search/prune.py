"""Cutting a tree back after supports have fallen or its minimum count has risen."""

from dataclasses import replace
from functools import partial

import numpy as np

from parspade.kernels.cover import mark_equalled
from parspade.model.arrays import look_up
from parspade.model.layouts import CLOSED, OPEN, UNCLOSED
from parspade.model.tree import Tree
from parspade.search.links import Spread, links_in_tree, pieces

_NODES_AT_ONCE = 1 << 16


def pruned(tree: Tree, floor: int, by_siblings: bool) -> tuple[Tree, np.ndarray]:
    """The nodes that still belong in the lattice, and a mask of which they were.

    Infrequent nodes lose their descendants, and those under the floor fold into their class's ceiling.
    With `by_siblings`, a border node also goes if its second generating subsequence isn't frequent.
    """
    items, frequent = len(tree.labels), tree.support >= tree.min_count
    kept = frequent[tree.parent]
    kept[:items] = True
    ceiling = np.where(frequent, tree.ceiling, OPEN)
    for start in range(items, len(tree), _NODES_AT_ONCE):
        some = slice(start, start + _NODES_AT_ONCE)
        border = start + np.flatnonzero(kept[some] & ~frequent[some])
        if by_siblings and len(border):
            kept[border] = has_frequent_sibling(tree, frequent, border)
        low = border[kept[border] & (tree.support[border] < floor)]
        np.maximum.at(ceiling, tree.parent[low], tree.support[low])
        kept[low] = False
    return replace(tree, ceiling=ceiling).only(kept), kept


def has_frequent_sibling(tree: Tree, frequent: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Whether each is frequent without its second item. For a run of nodes, those lie in a run too."""
    parent = tree.parent[nodes]
    above = tree.parent[parent]
    first, stop = tree.parent.searchsorted(above[0]), tree.parent.searchsorted(above[-1], "right")
    near = first + np.flatnonzero(frequent[first:stop])
    wanted = tree.key(above, tree.same_event[nodes] & tree.same_event[parent], tree.item[nodes])
    return look_up(tree.key(tree.parent[near], tree.same_event[near], tree.item[near]), wanted) >= 0


def only_closed(tree: Tree, spread: Spread) -> Tree:
    """Turn a tree of all frequent patterns into the one that a search for the closed ones gives."""
    ceiling = np.full(len(tree), CLOSED, np.int32)
    mark = partial(mark_equalled, tree.support, ceiling)
    for nodes, links in links_in_tree(tree, spread):
        spread([partial(mark, nodes[some], links[some]) for some in pieces(nodes)])
    return without_dead_ends(replace(tree, ceiling=ceiling))


def without_dead_ends(tree: Tree) -> Tree:
    """Of a search for closed patterns, the items and the nodes that lead to a closed or uncounted pattern."""
    kept = (tree.ceiling != UNCLOSED) & (tree.support >= tree.min_count)
    for level in reversed(tree.levels[1:]):
        kept[tree.parent[level][kept[level]]] = True
    kept[: len(tree.labels)] = True
    tree = tree.only(kept)
    tree.ceiling[tree.support < tree.min_count] = OPEN
    return tree
