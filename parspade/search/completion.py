"""Completing a lattice: counting each uncounted class, and all that follows from it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from parspade.errors import LimitError
from parspade.model.layouts import CLOSED
from parspade.model.settings import Constraints
from parspade.model.tree import Tree
from parspade.runtime.scratch import remove_folder
from parspade.search.explosion import TooManyPatterns, dive
from parspade.search.guide import guide_to, mark_work, uncounted
from parspade.search.journal import Journal, saved_for
from parspade.search.merge import Growth
from parspade.search.prune import only_closed, without_dead_ends
from parspade.search.scheduler import Context, Search
from parspade.search.stream import stream_of
from parspade.search.worker import NO_LIMIT, Part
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
    closed, run = context.constraints.closed, context.run
    if closed and (found := _closed_among_all(context, idlists, tree, enough)) is not None:
        return found
    growth = _search(context, idlists, tree, phase, floor, fresh, meeting, enough)
    with run.report.phase("merge"):
        if closed:
            return without_dead_ends(growth.merged(run, context.workspace))
        return growth.merged(run, context.workspace, context.ahead)


class _Abandoned(Exception):
    pass


def _closed_among_all(context: Context, idlists: Idlists, seed: Tree, enough: int | None) -> Tree | None:
    """Find all patterns and keep the closed ones, unless ties suggest that those are only a small part.

    For each pattern, that is several times quicker than testing it on its customers' histories.
    """
    run, patterns, tied = context.run, 0, 0
    # A run that saved some of the other search has given this one up before.
    if not run.tuning.most_tied_share or saved_for(context.folder, seed):
        return None

    def is_hopeless(part: Part) -> bool:
        nonlocal patterns, tied
        patterns, tied = patterns + part.patterns, tied + part.tied
        return part.cut_short and (
            tied > run.tuning.most_tied_share * patterns or patterns > (enough or NO_LIMIT)
        )

    # The folder keeps this search's journal apart from that of the other.
    plain = replace(context, folder=context.folder / "all", constraints=Constraints())
    plain.folder.mkdir(exist_ok=True)
    with suppress(_Abandoned, LimitError):
        growth = _search(plain, idlists, seed, "search", seed.min_count, is_hopeless=is_hopeless)
        with run.report.phase("merge"):
            return only_closed(
                growth.merged(run, context.workspace), partial(run.map, "merge", portable=False)
            )
    remove_folder(plain.folder)
    return None


def _search(
    context: Context,
    idlists: Idlists,
    tree: Tree,
    phase: str,
    floor: int | None,
    fresh: np.ndarray | None = None,
    meeting: np.ndarray | None = None,
    enough: int | None = None,
    is_hopeless: Callable[[Part], bool] = lambda part: False,
) -> Growth:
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
            if is_hopeless(part):
                search.stop()
                raise _Abandoned
            if growth.patterns > limit or (enough and growth.patterns >= enough):
                search.stop()
                break
            journal.save_if_due()
            if can_dive and growth.patterns > next_dive and len(part.deferred):
                search.run_aside(partial(dive, part=part, limit=limit, min_count=tree.min_count))
                next_dive = 2 * growth.patterns
        if growth.patterns > limit and not enough:
            raise TooManyPatterns(limit, tree.min_count, context.constraints)
    return growth
