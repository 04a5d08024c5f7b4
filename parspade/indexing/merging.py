"""Making histories of the rows that several batches deliver, while keeping who supplied each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.indexing.sorting import Delivery, lone_rows, runs_of, sort_supplied
from parspade.model.batch_record import BatchRecord
from parspade.model.histories import Histories
from parspade.model.intent import FOLLOW, REPEAT
from parspade.store.supplies import Supplies


class Overlaps(NamedTuple):
    """The batches whose steps don't simply go where their times say."""

    repeating: list[int]  # under --ties ordered, they don't double the steps of earlier batches
    continuing: list[int]  # they have no times, and a customer's steps count on from the earlier batches'

    @classmethod
    def of(cls, records: list[BatchRecord]) -> "Overlaps":
        return cls(
            [each.number for each in records if each.overlap == REPEAT],
            [each.number for each in records if each.overlap == FOLLOW and each.numbers_steps],
        )


def stored_delivery(histories: Histories, supplies: Supplies, items: int) -> Delivery:
    runs = runs_of(histories, np.arange(items, dtype=np.int32))
    return Delivery(runs, supplies, histories.step)


def as_delivered(stored: Delivery, overlaps: Overlaps) -> Delivery:
    """Stored rows with the times that their batches gave them, as `merge` takes them."""
    return _shifted([stored], overlaps.continuing, -1) if overlaps.continuing else stored


def merge(
    customers: pa.LargeStringArray, deliveries: Sequence[Delivery], overlaps: Overlaps
) -> tuple[Histories, Supplies]:
    deliveries = [each for each in deliveries if len(each.supplies.codes)]
    if deliveries and overlaps.continuing:
        deliveries = [_shifted(deliveries, overlaps.continuing, 1)]
    if any(each.step is not None for each in deliveries):
        from parspade.indexing.steps import merge_steps

        return merge_steps(customers, deliveries, overlaps.repeating)
    return sort_supplied(customers, deliveries)


def _shifted(deliveries: Sequence[Delivery], continuing: list[int], sign: int) -> Delivery:
    """Add, or take away, the last step that each row's customer has in the batches before its own."""
    runs, supplies, step = lone_rows(deliveries)
    batch = supplies.batches()
    keys, series = np.unique(runs.customer.astype(np.int64) << 32 | batch, return_inverse=True)
    reached, offset = np.zeros((2, len(keys)), np.int64)
    np.maximum.at(reached, series, runs.time)
    continues = np.isin(keys & 0xFFFFFFFF, continuing)
    has_earlier = np.append(np.diff(keys >> 32, prepend=-1) == 0, False)
    at = np.flatnonzero(~has_earlier[:-1])
    while len(at := at[has_earlier[at + 1]] + 1):
        offset[at] = reached[at - 1] * continues[at]
        reached[at] = np.maximum(reached[at - 1], reached[at] + offset[at] * (sign > 0))
    return Delivery(runs._replace(time=runs.time + sign * offset[series]), supplies, step)
