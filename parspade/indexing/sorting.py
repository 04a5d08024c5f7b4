"""Sorting loose rows into histories."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.kernels.index import scatter_runs, sort_histories
from parspade.model.arrays import distinct, joined, offsets_of, ranges
from parspade.model.histories import Histories
from parspade.store.supplies import Supplies

_NO_CODES = np.empty(0, np.int32)


class Runs(NamedTuple):
    """The rows `start[run]:start[run + 1]` are those of `customer[run]`, in any order."""

    customer: np.ndarray  # int32
    start: np.ndarray  # int32
    time: np.ndarray
    item: np.ndarray  # int32 indexes into `numbers`
    numbers: np.ndarray  # int32


class Delivery(NamedTuple):
    """Some of a bucket's rows."""

    runs: Runs
    supplies: Supplies
    step: np.ndarray | None  # under --ties ordered, it rises with each step of a customer

    def where(self, kept: np.ndarray) -> "Delivery":
        if kept.all():
            return self
        runs, start = self.runs, offsets_of(kept)[self.runs.start].astype(np.int32)
        runs = runs._replace(start=start, time=runs.time[kept], item=runs.item[kept])
        return Delivery(runs, self.supplies.take(kept), None if self.step is None else self.step[kept])

    def without(self, batches: Collection[int]) -> "Delivery":
        """A row goes with its last supplier."""
        if not batches:
            return self
        supplies = self.supplies.without(batches)
        return self._replace(supplies=supplies).where(supplies.supplied())


def lone_rows(deliveries: Sequence[Delivery]) -> Delivery:
    """Their rows once for each supplier, in their order, and each as a run of its own."""
    customer, time, item, step, steps = [], [], [], [], 0
    for runs, _, numbers in deliveries:
        customer.append(runs.customer.repeat(np.diff(runs.start)))
        time.append(runs.time)
        item.append(runs.numbers.take(runs.item))
        if numbers is not None:
            step.append(numbers.astype(np.int64) + steps)
            steps += int(numbers.max(initial=0)) + 1
    row, supplier = Supplies.stacked([each.supplies for each in deliveries]).pairs()
    known = distinct(joined([each.supplies.suppliers for each in deliveries], np.int64))
    items = joined(item, np.int32)[row]
    start, numbers = (np.arange(count + 1, dtype=np.int32) for count in (len(row), items.max(initial=0)))
    return Delivery(
        Runs(joined(customer, np.int32)[row], start, joined(time, np.int64)[row], items, numbers),
        Supplies.single(known, known.searchsorted(supplier).astype(np.int32)),
        joined(step, np.int64)[row] if step else None,
    )


def runs_of(histories: Histories, numbers: np.ndarray) -> Runs:
    customer = np.arange(len(histories.customers), dtype=np.int32)
    return Runs(customer, histories.start.astype(np.int32), histories.time, histories.item, numbers)


def sort_rows(customers: pa.LargeStringArray, runs: Runs) -> Histories:
    return _sort(customers, [(runs, _NO_CODES, 0)])[0]


def sort_supplied(
    customers: pa.LargeStringArray, deliveries: Sequence[Delivery]
) -> tuple[Histories, Supplies]:
    """A row that comes several times has all of their suppliers."""
    tables = [each.supplies._replace(codes=_NO_CODES) for each in deliveries]
    firsts = offsets_of(np.array([table.sets for table in tables], np.int64))
    coded = [
        (runs, supplies.codes if supplies.sets > 1 else _NO_CODES, first)
        for (runs, supplies, _), first in zip(deliveries, firsts, strict=False)
    ]
    histories, codes, further = _sort(customers, coded)
    return histories, Supplies.stacked(tables)._replace(codes=codes).united(further)


def _sort(
    customers: pa.LargeStringArray, coded: Sequence[tuple[Runs, np.ndarray, int]]
) -> tuple[Histories, np.ndarray, np.ndarray]:
    """Each row has a code, to which a number is added. See `sort_histories` for the results."""
    customer = joined([runs.customer for runs, _, _ in coded], np.int32)
    sizes = joined([runs.start[1:] - runs.start[:-1] for runs, _, _ in coded], np.int32)
    start = offsets_of(np.bincount(customer, sizes, len(customers)).astype(np.int64))
    cursors, time, keys = start[:-1].copy(), np.empty(start[-1], np.int64), np.empty(start[-1], np.int64)
    for runs, codes, added in coded:
        scatter_runs(*runs, codes, added, cursors, time, keys)
    item, codes = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    further = keys[: sort_histories(start, time, keys, item, codes)].copy()
    return Histories(customers, start, time[: start[-1]], item[: start[-1]]), codes[: start[-1]], further


def relabelled(histories: Histories, sources: np.ndarray, targets: np.ndarray) -> Histories:
    """Each item becomes the targets that it is paired with, which may be none or several."""
    if histories.step is not None:
        opens = histories.opens_event()
        moved = relabelled(histories._replace(time=opens.cumsum() - 1, step=None), sources, targets)
        return moved._replace(time=histories.time[opens][moved.time], step=moved.time.astype(np.int32))
    counts = np.bincount(sources, minlength=histories.item.max(initial=0) + 1)
    if not (counts == 1).all():
        copies = counts[histories.item]
        pairs = ranges(offsets_of(counts)[histories.item], copies).astype(np.int32)
        histories = Histories(
            histories.customers, offsets_of(copies)[histories.start], histories.time.repeat(copies), pairs
        )
    return sort_rows(
        histories.customers, runs_of(histories, targets[sources.argsort(kind="stable")].astype(np.int32))
    )
