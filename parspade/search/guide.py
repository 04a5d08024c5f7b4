"""Guides: what a walk is told of the lattice, and where in it the work lies."""

import numpy as np

from parspade.kernels.arrange import fill_guide, link_guide
from parspade.model.layouts import FRESH, GUIDE, MEETS_FRESH_ITEMS, ON_PATH, UNCOUNTED
from parspade.model.tree import Tree
from parspade.runtime.workspace import Workspace

_NO_SHARES = np.empty(0, np.float32)


def uncounted(tree: Tree) -> np.ndarray:
    """The patterns whose classes may have frequent members that aren't stored."""
    return tree.frequent() & (tree.ceiling >= tree.min_count)


def guide_to(tree: Tree, workspace: Workspace) -> dict[str, np.ndarray]:
    """The arrays that all tasks share, with no work marked in them."""
    guide, items = workspace.array(len(tree), GUIDE), len(tree.labels)
    fill_guide(*tree.columns.values(), guide.ctypes.data)
    return {
        "guide": guide.view(np.int32),
        "item_support": np.ascontiguousarray(tree.support[:items]),
        "item_flags": np.zeros(items, np.uint8),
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
    guide, items = shared["guide"].view(GUIDE), len(tree.labels)
    flags, histories, support = guide["flags"], np.zeros(items), tree.support[nodes].astype(float)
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
    roots = roots_with_work(guide[:items])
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


def roots_with_work(guide: np.ndarray) -> np.ndarray:
    return np.flatnonzero((guide["parent"] < 0) & (guide["flags"] != 0)).astype(np.int32)
