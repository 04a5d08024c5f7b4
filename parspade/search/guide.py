"""Guides: what a walk is told of the lattice, and where in it the work lies."""

import numpy as np

from parspade.kernels.arrange import fill_guide, link_guide
from parspade.model.layouts import FRESH, GUIDE, MEETS_FRESH_ITEMS, UNCOUNTED
from parspade.model.tree import Tree
from parspade.runtime.workspace import Workspace

_NO_SHARES = np.empty(0, np.float32)


def uncounted(tree: Tree) -> np.ndarray:
    """The patterns whose classes may have frequent members that aren't stored."""
    return tree.frequent() & (tree.ceiling >= tree.min_count)


def guide_to(
    tree: Tree,
    workspace: Workspace,
    fresh: np.ndarray | None = None,
    meeting: np.ndarray | None = None,
    only: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """The arrays that all tasks share.

    `fresh` lists the nodes that their siblings must be joined with, and `meeting` the parent
    classes that must be joined with the fresh items. With `only`, no other nodes are to be counted.
    """
    guide, items = workspace.array(len(tree), GUIDE), len(tree.labels)
    fill_guide(*tree.columns.values(), tree.min_count, guide.ctypes.data)
    guide["flags"][: tree.first_root] = 0
    if only is not None:
        guide["flags"] = 0
        guide["flags"][only] = UNCOUNTED
    if fresh is not None:
        guide["flags"][fresh] |= FRESH
    item_flags = guide["flags"][:items] & FRESH
    guide["flags"][:items] &= ~FRESH
    if meeting is not None:
        guide["flags"][meeting] |= MEETS_FRESH_ITEMS
    link_guide(guide.ctypes.data, len(guide), _NO_SHARES)
    return {
        "guide": guide.view(np.int32),
        "item_support": np.ascontiguousarray(tree.support[:items]),
        "item_flags": item_flags.astype(np.uint8),
    }


def work_in(tree: Tree, shared: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The parent classes that have work, and about how many customers hold their uncounted patterns."""
    guide, items = shared["guide"].view(GUIDE), len(tree.labels)
    roots, nodes = roots_with_work(guide[:items]), np.flatnonzero(guide["flags"] & UNCOUNTED != 0)
    support, histories = tree.support[nodes], np.zeros(items)
    while len(nodes):
        arrived = nodes < items
        histories += np.bincount(nodes[arrived], support[arrived], items)
        nodes, support = tree.parent[nodes[~arrived]], support[~arrived]
    return roots, np.minimum(histories, tree.support[:items])[roots]


def shares_of(deferred: np.ndarray) -> np.ndarray:
    """Link a guide that a walk left, and guess each node's part of the work in its parent class."""
    shares = np.zeros(len(deferred), np.float32)
    link_guide(deferred.ctypes.data, len(deferred), shares)
    return shares


def narrowed(deferred: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """A copy of a guide in which only these nodes are to be counted."""
    guide = deferred.copy()
    guide["flags"] = 0
    guide["flags"][nodes] = UNCOUNTED
    link_guide(guide.ctypes.data, len(guide), _NO_SHARES)
    return guide


def roots_with_work(guide: np.ndarray) -> np.ndarray:
    return np.flatnonzero((guide["parent"] < 0) & (guide["flags"] != 0)).astype(np.int32)
