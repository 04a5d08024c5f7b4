"""The patterns that an update brings in or drops."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.indexing.increment import Applied
from parspade.model.tree import Tree, still_patterns
from parspade.search.scheduler import Context
from parspade.store.idlists import Idlists
from parspade.updating.ism import phase_one


class Moves(NamedTuple):
    """The patterns of a tree that entered or left, with their supports before and after."""

    tree: Tree
    nodes: np.ndarray
    old_support: np.ndarray
    new_support: np.ndarray
    names: pa.LargeStringArray | None  # of the items, after the update


def find_moves(
    context: Context,
    old: Tree,
    gained: Tree,
    new: Tree,
    applied: Applied,
    like: Idlists,
    names: pa.LargeStringArray | None,
) -> tuple[Moves, Moves]:
    # Phase 1 of the opposite change tells what the new nodes had before.
    undoing = Applied(-applied.gains, new_sides=applied.old_sides, old_sides=applied.new_sides)
    before = phase_one(context, new, undoing, like, "changes").support
    entered = np.flatnonzero(new.patterns() & ~still_patterns(new, old))
    left = np.flatnonzero(old.patterns() & ~still_patterns(old, new))
    return Moves(new, entered, before[entered], new.support[entered], names), Moves(
        old, left, old.support[left], gained.support[left], names
    )
