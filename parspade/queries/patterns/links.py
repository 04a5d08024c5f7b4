"""Sub-patterns and super-patterns, one item apart, of all nodes or of one pattern."""

from collections.abc import Iterator

import numpy as np

from parspade.queries.patterns.navigator import MISSING, Navigator
from parspade.queries.patterns.spelling import Patterns


def link_levels(navigator: Navigator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each length from 2: its frequent nodes, and `links[n, i]`, node `n` without its item `i`.

    A link is MISSING if it leads out of the tree, or isn't contiguous where that is required.
    """
    from parspade.search.links import links_in_tree

    tree = navigator.tree
    above = np.arange(len(tree.labels))
    joined = np.zeros((len(above), 1), bool)
    for nodes, links in links_in_tree(tree):
        if navigator.contiguous:
            joined = np.column_stack((tree.same_event[nodes] > 0, joined[above.searchsorted(links[:, 0])]))
            above, links = nodes, np.where(_keeps_contiguous(joined), links, MISSING)
        yield nodes, links


def best_super_support(navigator: Navigator) -> np.ndarray:
    """The highest support among each node's frequent super-patterns, or 0."""
    from parspade.kernels.cover import raise_to_supers

    tree = navigator.tree
    best = np.zeros(len(tree) + 1, np.int32)  # MISSING lands on the spare entry
    for nodes, links in link_levels(navigator):
        raise_to_supers(tree.support, nodes, links, best)
    if tree.targets and navigator.contiguous:
        # `a -> T` is contiguous in `a -> T -> b -> T`, but the step between them ends in no target.
        # So each node is also linked to its part up to the last but one event that has a target.
        trimmed = np.full(len(tree), MISSING)
        for nodes in navigator.frequent_levels[1:]:
            rest, same_event, item = trimmed[tree.parent[nodes]], tree.same_event[nodes], tree.item[nodes]
            ends_here = (rest == MISSING) & (same_event == 0) & (item >= tree.first_root)
            trimmed[nodes] = np.where(ends_here, item, navigator.child(rest, same_event, item))
            np.maximum.at(best, trimmed[nodes], tree.support[nodes])
    return best[:-1]


def one_shorter(pattern: Patterns, contiguous: bool = False) -> Patterns:
    """What one pattern gives when an item is dropped."""
    length = len(pattern.item)
    drops = np.flatnonzero((_keeps_contiguous(pattern.joined) | (not contiguous)) & (length > 1))
    kept = np.arange(length) != drops[:, None]
    joined = np.tile(pattern.joined, (len(drops), 1))
    joined[np.arange(len(drops)), drops - 1] &= pattern.joined[drops]
    start = np.arange(len(drops) + 1) * (length - 1)
    item = np.broadcast_to(pattern.item, kept.shape)
    return Patterns(pattern.vocabulary, start, item[kept], joined[kept])


def sub_patterns(navigator: Navigator, pattern: Patterns) -> np.ndarray:
    """The frequent nodes that one pattern gives when an item is dropped."""
    nodes = navigator.find(one_shorter(pattern.in_tree_order(), navigator.contiguous))
    return np.unique(nodes[nodes != MISSING])


def super_patterns(navigator: Navigator, pattern: Patterns) -> np.ndarray:
    """The frequent nodes that give one pattern when an item is dropped.

    The pattern is followed from its end. `plain` is the node of the part read so far, and `grown`
    holds the nodes of that part with one more item.
    """
    tree, pattern = navigator.tree, pattern.in_tree_order()
    roots = np.flatnonzero(tree.frequent()[: len(navigator.vocabulary)])

    def extend(nodes: np.ndarray, same_event: bool, item: np.ndarray) -> np.ndarray:
        children = navigator.child(nodes, np.array(same_event), item)
        return children[children != MISSING]

    last = pattern.item[-1]
    plain = roots[roots == last]
    grown = np.concatenate((extend(roots, False, last), extend(roots, True, last)))
    for item, joined in zip(pattern.item[-2::-1], pattern.joined[-2::-1], strict=True):
        inserted = navigator.children(plain)
        joins_next = tree.same_event[inserted].view(bool)
        ways = [extend(grown, joined, item), extend(inserted[joins_next], joined, item)]
        if not joined:
            ways.append(extend(inserted[~joins_next], True, item))
            if not navigator.contiguous:
                ways.append(extend(inserted[~joins_next], False, item))
        grown, plain = np.unique(np.concatenate(ways)), extend(plain, joined, item)
    in_front = navigator.children(plain)
    return np.union1d(grown, in_front[tree.support[in_front] >= tree.min_count])


def _keeps_contiguous(joined: np.ndarray) -> np.ndarray:
    """Along the last axis, the items that aren't alone in a middle event."""
    allowed = np.ones_like(joined)
    allowed[..., 1:-1] = joined[..., :-2] | joined[..., 1:-1]
    return allowed
