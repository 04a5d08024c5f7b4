"""Making histories of the rows that several batches deliver, while keeping who supplied each."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from parspade.indexing.sorting import Delivery, runs_of, sort_supplied
from parspade.model.histories import Histories
from parspade.store.supplies import Supplies


def stored_delivery(histories: Histories, supplies: Supplies, items: int) -> Delivery:
    runs = runs_of(histories, np.arange(items, dtype=np.int32))
    return Delivery(runs, supplies, histories.step)


def merge(
    customers: pa.LargeStringArray, deliveries: Sequence[Delivery], repeating: Collection[int] = ()
) -> tuple[Histories, Supplies]:
    """Under --ties ordered, the batches in `repeating` don't double the steps of earlier ones."""
    deliveries = [each for each in deliveries if len(each.supplies.codes)]
    if any(each.step is not None for each in deliveries):
        from parspade.indexing.steps import merge_steps

        return merge_steps(customers, deliveries, repeating)
    return sort_supplied(customers, deliveries)
