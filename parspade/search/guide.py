"""Guides: what a walk is told of the lattice, and where in it the work lies."""

import numpy as np

from parspade.kernels.arrange import link_guide
from parspade.model.layouts import FRESH, MEETS_FRESH_ITEMS, ON_PATH, UNCOUNTED
from parspade.model.tree import Tree

_NO_SHARES = np.empty(0, np.float32)


def uncounted(tree: Tree) -> np.ndarray:
    """The patterns whose classes may have frequent members that aren't stored."""
    return tree.frequent() & (tree.ceiling >= tree.min_count)


def guide_to(tree: Tree) -> dict[str, np.ndarray]:
    """The arrays that all tasks share, with no work marked in them."""
    return tree.columns | {
        "flags": np.zeros(len(tree), np.uint8),
        "item_flags": np.zeros(len(tree.labels), np.uint8),
    }


def mark_work(
    shared: dict[str, np.ndarray],
    tree: Tree,
    nodes: np.ndarray,
    fresh: np.ndarray | None = None,
    meeting: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Have `nodes` counted. Returns the parent classes with work, and about how many customers each reads.

    `fresh` lists the nodes that their siblings must be joined with, and `meeting` the parent
    classes that must be joined with the fresh items.
    """
    flags, items = shared["flags"], len(tree.labels)
    histories, support = np.zeros(items), tree.support[nodes].astype(float)
    flags[nodes] = UNCOUNTED
    if fresh is not None:
        flags[fresh[fresh >= items]] |= FRESH
        shared["item_flags"][fresh[fresh < items]] = FRESH
    if meeting is not None:
        flags[meeting] |= MEETS_FRESH_ITEMS
    while len(nodes):
        arrived = nodes < items
        np.add.at(histories, nodes[arrived], support[arrived])
        nodes, support = tree.parent[nodes[~arrived]], support[~arrived]
        flags[nodes] |= ON_PATH
    roots = np.flatnonzero(flags[:items])
    return roots, np.minimum(histories, tree.support[:items])[roots]


def shares_of(deferred: np.ndarray) -> np.ndarray:
    """Link a guide that a walk left, and guess each node's part of the work in its parent class."""
    shares = np.zeros(len(deferred), np.float32)
    link_guide(deferred.ctypes.data, len(deferred), shares)
    return shares


def narrowed(deferred: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """A copy of a guide, or of its beginning, in which only these nodes are to be counted."""
    guide = deferred.copy()
    guide["flags"] = guide["children"] = 0
    guide["flags"][nodes] = UNCOUNTED
    link_guide(guide.ctypes.data, len(guide), _NO_SHARES)
    return guide
