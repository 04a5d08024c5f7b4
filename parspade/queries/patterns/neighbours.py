"""The patterns one item away from a pattern, where only the closed ones are stored."""

import numpy as np

from parspade.model.tree import Tree
from parspade.queries.patterns.containment import closed_supports, tree_of
from parspade.queries.patterns.links import one_shorter
from parspade.queries.patterns.navigator import Navigator
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.patterns.vocabulary import UNKNOWN


def neighbourhood(navigator: Navigator, pattern: Patterns) -> tuple[Tree, np.ndarray, np.ndarray]:
    """A tree with the frequent patterns that have one item less, and one more, and the nodes of each."""
    tree, pattern = navigator.tree, pattern.in_tree_order()
    around = tree.patterns() & (UNKNOWN not in pattern.item)
    for item in set(pattern.item.tolist()) - {UNKNOWN}:
        around &= navigator.containing([item])
    on_path = around.copy()
    for level in reversed(tree.levels[1:]):
        on_path[tree.parent[level][on_path[level]]] = True
    shorter, longer = one_shorter(pattern), _one_longer(pattern, np.unique(tree.item[on_path]))
    supports = np.concatenate([navigator.supports(shorter), closed_supports(tree, longer, around)])
    frequent = np.flatnonzero(supports)
    near, nodes = tree_of(tree, shorter.followed_by(longer).take(frequent))
    near.support[nodes] = supports[frequent]
    return near, np.unique(nodes[frequent < len(shorter)]), np.unique(nodes[frequent >= len(shorter)])


def _one_longer(pattern: Patterns, items: np.ndarray) -> Patterns:
    """With each of the items at each place: as an event of its own, or in order within an event."""
    length, rows, joins = len(pattern.item), [], []
    for place in range(length + 1):
        inside = place > 0 and bool(pattern.joined[place - 1])
        for after, before in [(True, True)] if inside else [(False, False), (True, False), (False, True)]:
            if (after and place == 0) or (before and place == length):
                continue
            fitting = items[items > pattern.item[place - 1]] if after else items
            fitting = fitting[fitting < pattern.item[place]] if before else fitting
            rows.append(np.insert(np.tile(pattern.item, (len(fitting), 1)), place, fitting, axis=1).ravel())
            joined = np.insert(pattern.joined, place, before)
            joined[place - 1] |= after
            joins.append(np.tile(joined, len(fitting)))
    item = np.concatenate(rows)
    return Patterns(pattern.vocabulary, np.arange(0, len(item) + 1, length + 1), item, np.concatenate(joins))
