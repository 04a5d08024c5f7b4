"""The standard order: support descending, then length, then item by item.

Items compare by label. Between equal labels, the one that stays in its event comes first.
"""

import numpy as np

from parspade.model.arrays import ascending, descending
from parspade.model.tree import Tree
from parspade.queries.patterns.spelling import Patterns, spell
from parspade.queries.patterns.vocabulary import Vocabulary


def standard_order(tree: Tree, vocabulary: Vocabulary, nodes: np.ndarray) -> np.ndarray:
    """Sort nodes, which are given ascending and distinct."""
    if tree.targets:
        nodes = nodes[_order_spelled(spell(tree, vocabulary, nodes))]
    else:
        nodes = by_length_and_items(tree, nodes)
    return nodes.take(descending(tree.support.take(nodes)))


def contenders(support: np.ndarray, chosen: np.ndarray, top: int) -> np.ndarray:
    """The `top` chosen nodes of highest support, and those that tie with the last of them."""
    # The first nodes are short patterns of high support, so they give a floor that few others reach.
    size = 4 * top + 4096
    while size < len(chosen) and np.count_nonzero(chosen[:size]) < top:
        size *= 4
    sample = support[:size][chosen[:size]]
    if len(sample) < top:
        return np.flatnonzero(chosen)
    high = support >= np.partition(sample, -top)[-top]
    high &= chosen
    nodes = np.flatnonzero(high)
    supports = support.take(nodes)
    return nodes[supports >= np.partition(supports, -top)[-top]]


def by_length_and_items(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    """Sort ascending nodes without spelling them. Item numbers must be in label order.

    A node's tail is its pattern after the first item, read as the digits of one number. It is
    its parent's tail with one more digit in front.
    """
    if not len(nodes):
        return nodes
    levels = [level for level in tree.levels if level.start <= nodes[-1]]
    needed = np.zeros(nodes[-1] + 1, bool)
    needed[nodes] = True
    ancestry = []
    for level in reversed(levels[1:]):
        lineage = np.flatnonzero(needed[level]) + level.start
        parents = tree.parent.take(lineage).astype(np.intp)
        needed[parents], needed[lineage] = True, False
        ancestry.append((lineage, parents))

    base = 2 * len(tree.labels)
    above = np.flatnonzero(needed[levels[0]])
    # The mask is reused, as fresh pages are most of a small query's cost.
    wanted = needed
    wanted[above], wanted[nodes] = False, True
    # A key without its join digit, which the child supplies.
    keys, span = 2 * above, 1
    ordered = [np.flatnonzero(wanted[levels[0]])]
    for lineage, parents in reversed(ancestry):
        tails = keys.take(above.searchsorted(parents)) + (tree.same_event.take(lineage) == 0) * span
        span *= base
        if span * base >= 2**63:
            distinct, tails = np.unique(tails, return_inverse=True)
            span = len(distinct)
        above, keys = lineage, tree.item.take(lineage).astype(np.int64) * (2 * span) + tails
        mine = np.flatnonzero(wanted.take(lineage))
        ordered.append(lineage.take(mine.take(ascending(keys.take(mine)))))
    return np.concatenate(ordered)


def _order_spelled(patterns: Patterns) -> np.ndarray:
    """The permutation that sorts by length, then item by item. Patterns come shortest first."""
    lengths, ends = patterns.lengths, patterns.start[1:]
    digits = 2 * patterns.vocabulary.rank[patterns.item] + ~np.roll(patterns.joined, 1)
    ranks = np.zeros(len(patterns), np.int64)
    for depth in range(1, lengths.max(initial=0) + 1):
        first = lengths.searchsorted(depth)
        keys = digits[ends[first:] - depth] * len(patterns) + ranks[first:]
        ranks[first:] = np.unique(keys, return_inverse=True)[1]
    return ascending(ranks, lengths)
