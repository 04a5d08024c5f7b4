"""Stopping a run whose threshold is far too low."""

import numpy as np

from parspade.errors import LimitError
from parspade.model.layouts import ITEM_MASK, UNCOUNTED
from parspade.model.settings import Constraints
from parspade.runtime.tasks import give_up_if_cancelled
from parspade.search.guide import shares_of
from parspade.search.worker import Part, Task, Walker

_BEAM = 256  # members of a class that a dive looks into
_MOST_LEVELS = 200


class TooManyPatterns(LimitError):
    def __init__(self, limit: int, min_count: int, constraints: Constraints, reason: str = "") -> None:
        kind, remedies = "patterns", "limit the patterns with --max-length, "
        if constraints.closed:
            kind, remedies = "closed patterns", ""
        elif not constraints.limits:
            remedies = f"mine only the closed patterns with --closed, {remedies}"
        super().__init__(
            f"More than {limit:,} {kind} are frequent at a minimum count of {min_count:,}{reason}. "
            f"Raise --min-support, {remedies}or raise --max-patterns."
        )


def dive(walker: Walker, part: Part, limit: int, min_count: int) -> None:
    """Follow the most promising class down from where a task stopped, and fail if it is surely too large.

    Without constraints, a frequent pattern of d distinct items has 2^d - 1 frequent subsequences.
    """
    guide = part.deferred[:1].copy()
    guide["node"] = 0
    nodes, items = np.zeros(1, np.int64), {int(guide["key"][0])}
    for level in range(1, _MOST_LEVELS):
        give_up_if_cancelled()
        guide = walker.run(Task(nodes, guide, deepest=level)).deferred
        if len(guide) == 0:
            return
        guide["node"] = 0
        shares_of(guide)
        members = np.flatnonzero(guide["flags"] & UNCOUNTED)
        best = np.bincount(guide["parent"][members], guide["support"][members]).argmax()
        nodes = members[guide["parent"][members] == best]
        nodes = nodes[np.argsort(guide["support"][nodes], kind="stable")[-_BEAM:]]
        items.add(int(guide["key"][best]) & ITEM_MASK)
        if 2 ** len(items) - 1 > limit:
            reason = f": one of them has {len(items)} distinct items, which implies 2^{len(items)} - 1"
            raise TooManyPatterns(limit, min_count, Constraints(), reason)
