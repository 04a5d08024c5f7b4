"""Whether a change is so large that mining the idlists afresh is quicker than both phases."""

import math

import numpy as np

from parspade.indexing.increment import Applied
from parspade.model.tree import Tree
from parspade.model.tuning import Tuning
from parspade.store.manifest import Manifest

# Costs in units of one customer of one pattern, which is about 3 ns.
_PARENT_CLASS_READ = 15
_NODE = 25
_GUIDED_NODE = 60
_GUIDED_READ_FACTOR = 1.5
# Phase 2 reads the customers of promoted patterns. Once supports grow by a tenth, that is nearly everyone.
_PHASE_TWO_RATE = 18
_SAMPLED_NODES = 4096


def remining_is_quicker(
    tree: Tree, manifest: Manifest, sample: Applied, buckets: int, tuning: Tuning
) -> bool:
    """Judged by one of the change's buckets."""
    if manifest.constraints.closed:
        return True  # both phases need a border
    min_count = manifest.threshold.min_count(manifest.customers + buckets * sample.customer_gain)
    side_entries, item_gain = buckets * sample.side_entries, buckets * int(sample.gains.sum())
    entries = max(1, int(tree.support[: len(tree.labels)].sum()))
    stride = 1 + len(tree) // _SAMPLED_NODES
    supports = tree.support[len(tree.labels) :: stride].astype(np.float64)
    reads = _PARENT_CLASS_READ * entries + stride * supports[supports >= tree.min_count].sum()
    mine = reads + _NODE * len(tree)

    share = side_entries / entries
    nodes_reached = stride * -np.expm1(-share * supports).sum()
    phase_one = _GUIDED_READ_FACTOR * share * reads + _GUIDED_NODE * nodes_reached
    growth = (1 + item_gain / entries) * tree.min_count / min_count - 1
    phase_two = -math.expm1(-_PHASE_TWO_RATE * max(growth, 0)) * mine
    return bool(phase_one > tuning.trifling_cost and phase_one + phase_two > tuning.remine_ratio * mine)
