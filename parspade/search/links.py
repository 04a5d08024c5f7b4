"""The lattice's links between patterns one item apart. The tree stores only one of each pattern's."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from parspade.kernels.cover import link_nodes
from parspade.model.layouts import JOIN_SHIFT, WORDS
from parspade.model.tree import Tree

_NODES_A_TASK = 1 << 17

Spread = Callable[[Sequence[Callable[[], None]]], object]  # runs independent tasks


def classes_of(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Each node's key within its class, and where each node's children begin, as the kernels take them."""
    keys = np.zeros(len(tree) + WORDS, np.int32)
    np.left_shift(tree.same_event, JOIN_SHIFT, out=keys[: len(tree)], dtype=np.int32)
    keys[: len(tree)] |= tree.item
    return keys, np.bincount(tree.parent + 1, minlength=len(tree) + 1).cumsum(dtype=np.int32)


def pieces(nodes: np.ndarray) -> list[slice]:
    return [slice(first, first + _NODES_A_TASK) for first in range(0, len(nodes), _NODES_A_TASK)]


def _in_turn(tasks: Sequence[Callable[[], None]]) -> None:
    for task in tasks:
        task()


def links_in_tree(tree: Tree, spread: Spread = _in_turn) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each length from 2: its frequent nodes, and `links[n, i]`, node `n` without its item `i`, or -1."""
    levels = [nodes.astype(np.int32) for nodes in tree.frequent_levels()]
    if len(levels) < 2:
        return
    links = np.column_stack((tree.parent[levels[1]], tree.item[levels[1]]))
    yield levels[1], links
    link = partial(link_nodes, tree.parent, tree.same_event, *classes_of(tree))
    for length, (above, nodes) in enumerate(pairwise(levels[1:]), 3):
        links_above, links, tasks = links, np.empty((len(nodes), length), np.int32), []
        for some in pieces(nodes):
            rows = slice(above.searchsorted(tree.parent[nodes[some.start]]), None)
            tasks.append(partial(link, above[rows], links_above[rows], nodes[some], links[some]))
        spread(tasks)
        yield nodes, links
