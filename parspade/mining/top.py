"""`mine --top K`: finding the highest threshold that leaves at least K patterns."""

from dataclasses import replace

import numpy as np

from parspade.model.layouts import CLOSED
from parspade.model.tree import Tree, reseeded
from parspade.search.completion import grow
from parspade.search.explosion import TooManyPatterns
from parspade.search.guide import uncounted
from parspade.search.prune import pruned, without_dead_ends
from parspade.search.scheduler import Context
from parspade.store.idlists import Idlists

_STEP = 0.4  # of the last threshold tried
_PATTERNS_PER_WANTED = 4


def grow_top(context: Context, idlists: Idlists, seed: Tree, count: int) -> Tree:
    """Lower the threshold in steps. Any K supports, even of an unfinished search, bound it from below."""
    limit, constraints = context.run.options.max_patterns, context.constraints
    lowest = _kth_support(seed, count, constraints.closed)
    min_count = max(int(seed.support[seed.first_root :].max()), 1)
    enough: int | None = max(_PATTERNS_PER_WANTED * count, 10_000)
    while True:
        # Everything down to the next step's threshold is kept, for a good bound.
        floor = min(context.run.tuning.floor(min_count), max(lowest, int(min_count * _STEP), 2))
        tree = grow(context, idlists, reseeded(seed, min_count), floor=floor, enough=enough)
        lowest = max(lowest, _kth_support(tree, count, constraints.closed))
        if not uncounted(tree).any():
            if lowest >= min_count:
                break
            min_count = max(lowest, int(min_count * _STEP))
        else:
            # Too many patterns to finish at this threshold. If the bound stays put they tie, and must be met.
            enough = 2 * enough if enough and (lowest > min_count or 2 * enough < limit) else None
            min_count = lowest
    with context.run.report.phase("merge"):
        tree, floor = replace(tree, min_count=lowest), context.run.tuning.floor(lowest)
        tree = (
            without_dead_ends(tree) if constraints.closed else pruned(tree, floor, constraints.by_siblings)[0]
        )
    if tree.count_patterns() > limit:
        raise TooManyPatterns(limit, lowest, constraints)
    return tree


def _kth_support(tree: Tree, count: int, closed: bool) -> int:
    supports = tree.support[tree.ceiling == CLOSED] if closed else tree.support[tree.first_root :]
    return max(int(np.partition(supports, -count)[-count]), 1) if len(supports) >= count else 1
