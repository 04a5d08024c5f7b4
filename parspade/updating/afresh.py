"""Mining the updated idlists afresh, in the place of ISM's two phases."""

import logging

import numpy as np

from parspade.indexing.increment import Applied
from parspade.model.reports import UpdateReport
from parspade.model.tree import Tree, reseeded, still_patterns
from parspade.search.completion import grow
from parspade.search.scheduler import Context
from parspade.store.idlists import Idlists

log = logging.getLogger(__name__)


def mine_afresh(
    context: Context, idlists: Idlists, old: Tree, applied: Applied, report: UpdateReport
) -> Tree:
    constraints = context.constraints
    log.info(
        "A store of closed patterns has no border, so its idlists are mined afresh."
        if constraints.closed
        else "The change is so large that mining the idlists afresh is quicker than an incremental update."
    )
    seed = reseeded(old, report.min_count)
    seed.support[:] += applied.gains
    with report.phase("search"):
        idlists.check()
    new = grow(context, idlists, seed)
    supports_only_grow = not applied.rows_removed and constraints.gap_unit == "time"
    if constraints.closed or not supports_only_grow or new.min_count > old.min_count:
        with report.phase("merge"):
            report.dropped = int(np.count_nonzero(old.patterns() & ~still_patterns(old, new)))
    return new
