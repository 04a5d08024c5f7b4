"""Finding, for the nodes of a tree, the first of a list of patterns that contains each."""

import numpy as np
from numba import boolean, int32, int64, uint8

from parspade.kernels.cover.links import child_with
from parspade.kernels.declarations import inline, kernel, reads, writes
from parspade.model.layouts import JOIN_SHIFT


@inline
def _retire(node: int, parent: np.ndarray, wanted: np.ndarray, alive: np.ndarray) -> None:
    wanted[node] = False
    alive[node] -= 1
    while alive[node] == 0 and parent[node] >= 0:
        node = parent[node]
        alive[node] -= 1


@kernel(
    *(reads(int32), reads(int32), reads(uint8), reads(int32), reads(int32)),
    *(reads(int64), reads(int32), reads(boolean), reads(boolean), reads(int32), int64),
    *(writes(boolean), writes(int32), writes(int32), writes(int32), writes(int32, 2)),
)
def find_containers(
    parent: np.ndarray,
    item: np.ndarray,
    same_event: np.ndarray,
    keys: np.ndarray,
    first_child: np.ndarray,
    start: np.ndarray,
    outer_item: np.ndarray,
    joined: np.ndarray,
    needed: np.ndarray,
    names: np.ndarray,
    own_nodes: int,
    wanted: np.ndarray,
    alive: np.ndarray,
    found: np.ndarray,
    seen: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Give each wanted node, in `found`, the name of the first of the patterns that contains it.

    `alive` counts a node if it is wanted, and its children that are alive, so only those are walked.
    A node that skips a `needed` item of a pattern may be missed. With `own_nodes`, the names are the
    patterns' nodes in this tree, and a pattern doesn't count for itself.
    """
    for outer in range(len(names)):
        first, name = start[outer], np.int64(names[outer])
        # Nodes to visit, each with the place of its first item in its latest match.
        stack[0, 0], stack[0, 1], size = -1, start[outer + 1], 1
        while size:
            size -= 1
            node, latest = np.int64(stack[size, 0]), np.int64(stack[size, 1])
            if node >= 0 and wanted[node] and not (own_nodes and node == name):
                found[node] = name
                _retire(node, parent, wanted, alive)
            if node >= 0 and alive[node] == 0:
                continue
            # Whether the place is in an earlier event, and whether that goes on with the node's first event.
            earlier, matched, skips = bool(node < 0), True, False
            for place in range(latest - 1, first - 1, -1):
                if not joined[place]:
                    if skips:
                        break
                    earlier, matched = True, False
                skips |= needed[place]
                for join in range(0 if earlier else 1, 2 if matched and node >= 0 else 1):
                    child = np.int64(outer_item[place])
                    if node >= 0:
                        child = child_with(
                            keys, first_child[node], first_child[node + 1], join << JOIN_SHIFT | child
                        )
                    if child >= 0 and alive[child] and seen[child] != name:
                        seen[child], stack[size, 0], stack[size, 1] = name, child, place
                        size += 1
                if node >= 0 and not matched and outer_item[place] == item[node]:
                    lacking, other = node, place
                    while same_event[lacking] and joined[other]:
                        other += 1
                        if outer_item[other] == item[parent[lacking]]:
                            lacking = parent[lacking]
                    matched = not same_event[lacking]
