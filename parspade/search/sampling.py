"""Proving from some of a promoted pattern's customers that nothing frequent follows from it.

If n of the pattern's customers are read and c of those have a candidate, the candidate's support is at most
`support - n + c`. That holds for any customers; a random sample only makes it likely to be low. It
rests on each customer adding at most 1, so it doesn't hold for occurrences.
"""

from dataclasses import replace

import numpy as np

from parspade.model.arrays import look_up, offsets_of, owners, ranges
from parspade.model.layouts import (
    CEILING,
    CHILDREN,
    FIRST_CHILD,
    ITEM_MASK,
    JOIN_SHIFT,
    KEY,
    NODE_FIELDS,
    SUPPORT,
    UNCHANGED,
)
from parspade.model.tree import Tree
from parspade.search.guide import guide_to, mark_work
from parspade.search.merge import nodes_of
from parspade.search.scheduler import Context, Search
from parspade.store.idlists import Idlists

# Candidates in fewer than this share of a pattern's sampled customers aren't told apart.
_NOTABLE_SHARE = 0.12


def bounded_by_sample(
    context: Context, idlists: Idlists, tree: Tree, promoted: np.ndarray, phase: str
) -> Tree:
    """The tree with ceilings for those promoted nodes that a sample settles.

    They need no more counting, nor joining with their siblings, whose ceilings cover that too.
    """
    tuning, min_count = context.run.tuning, tree.min_count
    share, highest = tuning.sample_share, tuning.highest_ceiling(min_count)
    if min_count < tuning.least_sampled_count or context.constraints.occurrences:
        return tree
    nodes = promoted[promoted >= len(tree.labels)]
    hopeful = tree.support[nodes] * (1 - share * (1 - _best_shares(tree, nodes))) <= highest
    if hopeful.sum() <= tuning.least_hopeful_share * len(nodes):
        return tree
    nodes = nodes[hopeful]
    notable = max(1, int(_NOTABLE_SHARE * share * min_count))
    patches, classes, candidates = _count_sample(context, idlists, tree, nodes, notable, phase)

    # A node's own class. One that the sample lacks has no patch, and stays unread.
    unread, worst = tree.support[nodes].astype(np.int64), np.zeros(len(nodes), np.int64)
    own = patches[patches[:, SUPPORT] != UNCHANGED]
    places = nodes.searchsorted(own[:, KEY])
    unread[places] -= own[:, SUPPORT]
    worst[places] = own[:, CEILING]
    is_own = (places := look_up(nodes, classes)) >= 0
    np.maximum.at(worst, places[is_own], candidates[is_own, SUPPORT])
    settled = unread + worst <= highest

    ceiling = tree.ceiling.copy()
    if context.constraints.by_siblings:
        # The other candidates put a node's item in front of a sibling.
        siblings, (keys, counts) = classes[~is_own], candidates[~is_own][:, [KEY, SUPPORT]].T
        same_event = keys >> JOIN_SHIFT & tree.same_event[siblings]
        joined = tree.key(tree.parent[nodes], tree.same_event[nodes], tree.item[nodes]).searchsorted(
            tree.key(tree.parent[siblings], same_event, keys & ITEM_MASK)
        )
        bounds = unread[joined] + counts
        settled &= unread + notable - 1 <= highest
        settled[joined[bounds > highest]] = False
        np.maximum.at(ceiling, siblings[settled[joined]], bounds[settled[joined]].astype(np.int32))
        _raise_siblings(tree, ceiling, nodes[settled], unread[settled] + notable - 1)
    ceiling[nodes[settled]] = (unread + worst)[settled]
    return replace(tree, ceiling=ceiling)


def _best_shares(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    """A guess at the share of each node's customers that its best candidate has: as for its parent's best."""
    parents, which = np.unique(tree.parent[nodes], return_inverse=True)
    first = tree.parent.searchsorted(parents)
    sizes = tree.parent.searchsorted(parents, "right") - first
    members = ranges(first, sizes)
    supports = tree.support[members]
    supports[members.searchsorted(nodes)] = 0
    return (np.maximum.reduceat(supports, offsets_of(sizes)[:-1]) / tree.support[parents])[which]


def _count_sample(
    context: Context, idlists: Idlists, tree: Tree, nodes: np.ndarray, notable: int, phase: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The walk's patches, and the notable candidates' classes and fields."""
    last_hash = np.uint64(int(context.run.tuning.sample_share * 2**64))
    shared = guide_to(tree)
    shared["sample"] = np.array([block["id_hashes"].searchsorted(last_hash) for block in idlists.blocks])
    roots, histories = mark_work(shared, tree, nodes, nodes if context.constraints.by_siblings else None)
    search = Search(context, idlists, shared, tree.min_count, notable)
    patches, candidates = [], []
    for part in search.parts(phase, roots, histories * context.run.tuning.sample_share):
        children = ranges(part.patches[:, FIRST_CHILD], part.patches[:, CHILDREN])
        patches.append(part.patches)
        candidates.append(nodes_of(part.nodes).reshape(-1, NODE_FIELDS)[children])
    patched = np.concatenate(patches)
    return patched, patched[:, KEY].repeat(patched[:, CHILDREN]), np.concatenate(candidates)


def _raise_siblings(tree: Tree, ceiling: np.ndarray, nodes: np.ndarray, bounds: np.ndarray) -> None:
    """`x -> S` extends all of its siblings, and `x, S` the later ones."""
    parents = tree.parent[nodes]
    first = np.where(tree.same_event[nodes], nodes + 1, tree.parent.searchsorted(parents))
    sizes = tree.parent.searchsorted(parents, "right") - first
    np.maximum.at(ceiling, ranges(first, sizes), bounds.astype(np.int32)[owners(sizes)])
