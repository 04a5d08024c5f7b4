"""Counting a tree's nodes in other histories than those that it was mined from."""

from dataclasses import replace

import numpy as np

from parspade.kernels.arrange import apply_patches
from parspade.model.tree import Tree
from parspade.search.guide import guide_to
from parspade.search.scheduler import Context, Search
from parspade.search.stream import stream_of
from parspade.store.idlists import Idlists


def with_gains(context: Context, tree: Tree, sides: Idlists, minus_blocks: int, phase: str) -> Tree:
    """Each node but the items gains its support in `sides`, less that in so many of their last blocks."""
    histories, support, ceiling = sides.supports(), tree.support.copy(), tree.ceiling.copy()
    roots = np.flatnonzero(tree.frequent()[: len(tree.labels)] & (histories > 0))
    if len(roots):
        shared = guide_to(tree) | stream_of(context, sides, roots, minus_blocks)
        search = Search(context, sides, shared, tree.min_count, 1, minus_blocks)
        for part in search.parts(phase, roots, histories[roots]):
            apply_patches(part.patches, support, ceiling)
    return replace(tree, support=support, ceiling=ceiling)
