"""Whether a change is so large that mining the idlists afresh is quicker than both phases."""

import math
from typing import NamedTuple

import numpy as np

from parspade.indexing.increment import Applied
from parspade.model.settings import Threshold
from parspade.model.tree import Tree
from parspade.model.tuning import Tuning
from parspade.store.manifest import Manifest

# Costs in units of one customer of one pattern, which is about 3 ns.
_PARENT_CLASS_READ = 15
_NODE = 25
_GUIDED_NODE = 75
_GUIDED_READ_FACTOR = 1.5
# Phase 2 reads the customers of promoted patterns. Once supports grow by a tenth, that is nearly everyone,
# and it costs more than a search.
_PHASE_TWO_RATE, _PHASE_TWO_FACTOR = 18, 1.2
_SAMPLED_NODES, _QUANTILES = 4096, 64


class Effort(NamedTuple):
    """The few numbers about a store that the choice needs. They go along with each bucket's task."""

    lacks_border: bool  # as both phases need it
    has_streams: bool  # a bucket of these is no sample: it may hold all of the change
    threshold: Threshold
    customers: int
    min_count: int
    entries: int  # of all idlists
    nodes: int
    reads: float  # of a search
    supports: np.ndarray  # some, each of which stands for as many nodes
    tuning: Tuning

    @classmethod
    def of(cls, tree: Tree, manifest: Manifest, tuning: Tuning) -> "Effort":
        items, stride = len(tree.labels), 1 + len(tree) // _SAMPLED_NODES
        entries = max(1, int(tree.support[:items].sum()))
        supports, step = np.sort(tree.support[items::stride]), 1 + (len(tree) - items) // stride // _QUANTILES
        limits = manifest.constraints
        # Up to format 2, every item was a candidate under a window or a minimum gap too.
        has_other_border = manifest.format_version < 3 and limits.timed and limits.by_siblings
        return cls(
            lacks_border=limits.closed or has_other_border,
            has_streams=limits.occurrences,
            threshold=manifest.threshold,
            customers=manifest.customers,
            min_count=tree.min_count,
            entries=entries,
            nodes=len(tree) - items,
            reads=_PARENT_CLASS_READ * entries + stride * float(supports[supports >= tree.min_count].sum()),
            supports=supports[step // 2 :: step].astype(np.float64),
            tuning=tuning,
        )

    def remining_is_quicker(self, sample: Applied, buckets: int) -> bool:
        """Judged by one of the change's buckets."""
        if self.lacks_border:
            return True
        buckets = 1 if self.has_streams else buckets
        min_count = self.threshold.min_count(self.customers + buckets * sample.customer_gain)
        share, mine = buckets * sample.side_entries / self.entries, self.reads + _NODE * self.nodes
        nodes_reached = self.nodes * -np.expm1(-share * self.supports).sum() / max(len(self.supports), 1)
        phase_one = _GUIDED_READ_FACTOR * share * self.reads + _GUIDED_NODE * nodes_reached
        growth = (1 + buckets * int(sample.gains.sum()) / self.entries) * self.min_count / min_count - 1
        phase_two = -math.expm1(-_PHASE_TWO_RATE * max(growth, 0)) * _PHASE_TWO_FACTOR * mine
        return bool(
            phase_one > self.tuning.trifling_cost and phase_one + phase_two > self.tuning.remine_ratio * mine
        )
