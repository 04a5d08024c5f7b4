"""The two phases of the paper's section 4.1, on the bounded border."""

from dataclasses import replace

import numpy as np

from parspade.indexing.increment import Applied
from parspade.model.reports import UpdateReport
from parspade.model.settings import Gaps
from parspade.model.tree import Tree
from parspade.search.completion import grow
from parspade.search.gains import with_gains
from parspade.search.guide import uncounted
from parspade.search.prune import pruned
from parspade.search.sampling import bounded_by_sample
from parspade.search.scheduler import Context
from parspade.store.idlists import Idlists, add_supports
from parspade.store.manifest import Manifest

# Fresh items' customers are read ahead only while they are under this share of all idlist entries.
_PREVIEW_SHARE = 0.002


def occurrence_limits(tree: Tree, manifest: Manifest, any_tree: bool) -> Gaps | None:
    """Those that the candidates of this tree keep to, or of any. Under a gap, their length gives a window."""
    if not manifest.constraints.occurrences:
        return None
    gaps = manifest.constraints.gaps(manifest.clock)
    longest = gaps.max_window if any_tree else gaps.max_gap * len(tree.levels)
    return gaps._replace(max_window=min(gaps.max_window, longest))


def phase_one(context: Context, tree: Tree, applied: Applied, like: Idlists, phase: str = "phase1") -> Tree:
    """The same nodes with their gains added (Equation 1), and each ceiling raised by its largest gain."""
    with context.run.report.phase(phase):
        sides = Idlists(applied.new_sides + applied.old_sides, like.item_ids, like.decimals)
        tree = with_gains(context, tree, sides, len(applied.old_sides), phase)
        tree.support[: len(tree.labels)] += applied.gains
        return tree


def phase_two(
    context: Context, idlists: Idlists, old: Tree, gained: Tree, min_count: int, report: UpdateReport
) -> Tree:
    """Demote and promote at the new minimum count, then count what that and the ceilings call for."""
    with report.phase("phase2"):
        by_siblings = context.constraints.by_siblings
        tree, was_frequent = replace(gained, min_count=min_count), old.support >= old.min_count
        dropped = was_frequent & (tree.support < min_count)
        report.dropped = int(np.count_nonzero(dropped[tree.first_root :]))
        floor = context.run.tuning.floor(min_count)
        if dropped.any() or (tree.support[len(tree.labels) :] < floor).any():
            tree, kept = pruned(tree, floor, by_siblings)
            was_frequent = was_frequent[kept]
        fresh = np.flatnonzero(~was_frequent & (tree.support >= min_count))
        report.promoted = int(np.count_nonzero(fresh >= tree.first_root))
        report.classes = int(np.count_nonzero(uncounted(tree)))
        report.recounts = report.classes - report.promoted
        tree = bounded_by_sample(context, idlists, tree, fresh, "phase2")
        fresh = fresh[tree.ceiling[fresh] >= min_count] if by_siblings else fresh[:0]
        meeting = _classes_meeting(context, tree, idlists, fresh[fresh < len(tree.labels)], floor)
    return grow(context, idlists, tree, "phase2", fresh=fresh, meeting=meeting)


def _classes_meeting(
    context: Context, tree: Tree, idlists: Idlists, fresh_items: np.ndarray, floor: int
) -> np.ndarray:
    """The parent classes that must count the fresh items, which are new candidates in all of them.

    A class whose item shares few customers with them only has its ceiling raised to that number.
    """
    items = len(tree.labels)
    classes = tree.frequent()[:items] & (len(fresh_items) > 0)
    are_few = 0 < tree.support[fresh_items].sum() <= max(_PREVIEW_SHARE * tree.support[:items].sum(), 1000)
    if are_few and not context.constraints.occurrences:
        shared = np.zeros(items, np.int64)
        for histories in idlists.histories(fresh_items, need_all=False):
            add_supports(histories, shared)
        apart = shared < floor
        np.maximum(tree.ceiling[:items], shared * apart, out=tree.ceiling[:items], casting="unsafe")
        classes &= ~apart
    return np.flatnonzero(classes)
