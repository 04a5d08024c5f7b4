"""Completing a lattice: counting each uncounted class, and all that follows from it."""

from functools import partial

import numpy as np

from parspade.model.layouts import CLOSED
from parspade.model.tree import Tree
from parspade.search.explosion import TooManyPatterns, dive
from parspade.search.guide import guide_to, mark_work, uncounted
from parspade.search.journal import Journal
from parspade.search.merge import Growth
from parspade.search.prune import without_dead_ends
from parspade.search.scheduler import Context, Search
from parspade.search.stream import stream_of
from parspade.store.idlists import Idlists


def grow(
    context: Context,
    idlists: Idlists,
    tree: Tree,
    phase: str = "search",
    *,
    floor: int | None = None,
    fresh: np.ndarray | None = None,
    meeting: np.ndarray | None = None,
    enough: int | None = None,
) -> Tree:
    """Count until every ceiling is below the minimum count, or until there are `enough` patterns.

    For `fresh` and `meeting`, see `mark_work`.
    """
    run, workspace, limit = context.run, context.workspace, context.run.options.max_patterns
    closed = context.constraints.closed
    floor = floor or run.tuning.floor(tree.min_count)
    with run.report.phase(phase):
        growth = Growth(tree)
        while (
            journal := Journal(context.folder, growth, run.tuning.checkpoint_seconds, workspace.memory)
        ).replay():
            tree = growth.merged(run, workspace)
            growth = Growth(tree)
        if closed:
            growth.patterns = int(np.count_nonzero(tree.ceiling == CLOSED))
        shared = guide_to(tree)
        roots, histories = mark_work(shared, tree, np.flatnonzero(uncounted(tree)), fresh, meeting)
        shared |= stream_of(context, idlists, roots)
        search = Search(context, idlists, shared, tree.min_count, floor)
        can_dive = not (closed or context.constraints.limits)
        next_dive = growth.patterns + run.tuning.patterns_before_diving
        for part in search.parts(phase, roots, histories, growth.patterns):
            growth.add(part)
            if growth.patterns > limit or (enough and growth.patterns >= enough):
                break
            journal.save_if_due()
            if can_dive and growth.patterns > next_dive and len(part.deferred):
                search.run_aside(partial(dive, part=part, limit=limit, min_count=tree.min_count))
                next_dive = 2 * growth.patterns
        if growth.patterns > limit and not enough:
            raise TooManyPatterns(limit, tree.min_count, context.constraints)
        del search, shared
    with run.report.phase("merge"):
        if closed:
            return without_dead_ends(growth.merged(run, workspace))
        return growth.merged(run, workspace, context.ahead)
