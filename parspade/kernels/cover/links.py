"""Linking the nodes of one level to what they give when an item is dropped."""

import numpy as np
from numba import int32, uint8

from parspade.kernels.common.pointers import address_of
from parspade.kernels.common.vectors import equal_words, lowest_bit
from parspade.kernels.declarations import inline, kernel, reads, writes
from parspade.model.layouts import JOIN_SHIFT, UNCLOSED, WORDS


@inline
def child_with(keys: np.ndarray, low: int, stop: int, key: int) -> int:
    """Where the key is in the sorted `keys[low:stop]`, or -1. WORDS keys from `low` must be readable."""
    while stop - low > WORDS:
        middle = (low + stop) >> 1
        low, stop = (middle, stop) if keys[np.uint64(middle)] <= key else (low, middle)
    place = low + lowest_bit(equal_words(address_of(keys) + 4 * low, -1, key) | 1 << WORDS)
    return place if place < stop else -1


@kernel(
    *(reads(int32), reads(uint8), reads(int32), reads(int32)),
    *(reads(int32), reads(int32, 2), reads(int32), writes(int32, 2)),
)
def link_nodes(
    parent: np.ndarray,
    same_event: np.ndarray,
    keys: np.ndarray,
    first_child: np.ndarray,
    above: np.ndarray,
    links_above: np.ndarray,
    nodes: np.ndarray,
    links: np.ndarray,
) -> None:
    """Make `links[n, i]` the node that `nodes[n]` gives without its item `i`, or -1.

    `above` has the nodes' parents, and `links_above` their links. Dropping a later item commutes with
    dropping the first, so a node's links are children of its parent's links.
    """
    row = np.uint64(0)
    for number in range(np.uint64(0), np.uint64(len(nodes))):
        node = np.uint32(nodes[number])
        suffix, key = parent[node], keys[node]
        while above[row] != suffix:
            row += np.uint64(1)
        links[number, 0] = suffix
        # Without the second item, the first joins the third only if all three shared an event.
        wanted = key & ~(np.int64(1 - same_event[np.uint32(suffix)]) << JOIN_SHIFT)
        for dropped in range(np.uint64(1), np.uint64(links.shape[1])):
            shorter = links_above[row, dropped - np.uint64(1)]
            if shorter >= 0:
                first = np.uint32(shorter)
                shorter = child_with(keys, first_child[first], first_child[first + np.uint32(1)], wanted)
            links[number, dropped], wanted = shorter, key


@kernel(reads(int32), reads(int32), reads(int32, 2), writes(int32))
def raise_to_supers(support: np.ndarray, nodes: np.ndarray, links: np.ndarray, best: np.ndarray) -> None:
    """Raise each link's `best` to the support of its node. A missing link lands on the last entry."""
    for number in range(len(nodes)):
        own = support[nodes[number]]
        for dropped in range(links.shape[1]):
            best[links[number, dropped]] = max(best[links[number, dropped]], own)


@kernel(reads(int32), writes(int32), reads(int32), reads(int32, 2))
def mark_equalled(support: np.ndarray, ceiling: np.ndarray, nodes: np.ndarray, links: np.ndarray) -> None:
    """Mark the links that have the support of their node. Unlike raising, threads can do that at once."""
    for number in range(len(nodes)):
        own = support[nodes[number]]
        for dropped in range(links.shape[1]):
            if support[np.uint32(links[number, dropped])] == own:
                ceiling[np.uint32(links[number, dropped])] = UNCLOSED
