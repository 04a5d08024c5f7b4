"""Making histories of the rows that several batches deliver, while keeping who supplied each."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from parspade.indexing.buckets import Delivery, runs_of, sort_rows
from parspade.kernels.index import locate_runs
from parspade.model.arrays import offsets_of
from parspade.model.batch_record import UNKNOWN_BATCH
from parspade.model.histories import Histories
from parspade.store.supplies import Supplies


def stored_delivery(histories: Histories, supplies: Supplies, items: int) -> Delivery:
    runs = runs_of(histories, np.arange(items, dtype=np.int32))
    return Delivery(runs, supplies, UNKNOWN_BATCH, histories.step)


def merge(
    customers: pa.LargeStringArray, deliveries: Sequence[Delivery], repeating: Collection[int] = ()
) -> tuple[Histories, Supplies]:
    """Under --ties ordered, the batches in `repeating` don't double the steps of earlier ones."""
    deliveries = [each for each in deliveries if len(each.supplies.codes)]
    if any(each.step is not None for each in deliveries):
        from parspade.indexing.steps import merge_steps

        return merge_steps(customers, deliveries, repeating)
    histories = sort_rows(customers, [each.runs for each in deliveries])
    parts, size = [each.supplies for each in deliveries], len(histories.item)
    if all(part.sets == 1 for part in parts) and len({part.suppliers.tobytes() for part in parts}) == 1:
        return histories, parts[0]._replace(codes=np.zeros(size, np.int32))
    firsts = offsets_of(np.array([len(part.codes) for part in parts], np.int64))
    places = np.empty(firsts[-1], np.int32)
    for each, first in zip(deliveries, firsts, strict=False):
        locate_runs(*each.runs, histories.start, histories.time, histories.item, places[first:])
    return histories, Supplies.stacked(parts).gathered(places, size)
