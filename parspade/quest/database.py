"""A synthetic database as a stream of Arrow batches, whole or split into an original and an increment."""

import ctypes
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.kernels.synthesize import plant
from parspade.quest.parameters import Quest, Split

SCHEMA = pa.schema([("customer", pa.int64()), ("time", pa.int32()), ("item", pa.int32())])

_BATCH_ROWS = 1 << 20
_CORRUPTION_VARIANCE = 0.1
_MOST_CORRUPTION = 0.95
# Separate random streams, so that a split leaves the database as it is.
_POOLS, _SIZES, _PLANTING, _SPLITTING = range(4)


class WeightedLists(NamedTuple):
    """Weighted lists: itemsets, whose members are items, or patterns, whose members are itemsets."""

    starts: np.ndarray  # list i is members[starts[i]:starts[i + 1]]
    members: np.ndarray
    cumulative_weights: np.ndarray  # ends in 1.0
    corruption: np.ndarray  # under 1.0


def batches(quest: Quest) -> Iterator[pa.RecordBatch]:
    """Whole customers in batches of about a million rows, sorted by customer, time and item."""
    random = _stream(quest, _POOLS)
    itemsets = _weighted_lists(
        random, quest, quest.itemsets, quest.itemset_size, _weights(random, quest.items)
    )
    itemsets.members[:] += 1
    patterns = _weighted_lists(
        random, quest, quest.patterns, quest.pattern_events, itemsets.cumulative_weights
    )
    pattern_items = np.add.reduceat(np.diff(itemsets.starts)[patterns.members], patterns.starts[:-1])
    largest_pattern = int(pattern_items.max())

    sizes, planting = _stream(quest, _SIZES), _stream(quest, _PLANTING)
    generator = planting.bit_generator.ctypes
    addresses = ctypes.cast(generator.next_double, ctypes.c_void_p).value, generator.state_address
    typical_rows = max(quest.events * quest.event_size, largest_pattern)
    batch_customers = max(1, int(_BATCH_ROWS / typical_rows))
    for first in range(0, quest.customers, batch_customers):
        count = min(batch_customers, quest.customers - first)
        # Drawn in pairs, so that a smaller database is the start of a larger one.
        event_counts, event_sizes = _sizes(sizes, [quest.events, quest.event_size], (count, 2)).T.copy()
        most_rows = event_counts * event_sizes + largest_pattern
        scratch = np.empty((7, 2 * most_rows.max()), np.int64)
        rows = np.empty((3, most_rows.sum()), np.int32)
        filled = plant(*addresses, *itemsets, *patterns, event_counts, event_sizes, scratch, rows)
        customers, times, items = rows[:, :filled]
        yield pa.record_batch([customers + np.int64(first + 1), times, items], schema=SCHEMA)


def split_batches(quest: Quest, split: Split) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    """Each of `batches` as its original rows and its increment: the last events of some customers."""
    random = _stream(quest, _SPLITTING)
    for batch in batches(quest):
        customers, times = batch["customer"].to_numpy(), batch["time"].to_numpy()
        row_counts = np.bincount(customers - customers[0])
        events = times[row_counts.cumsum() - 1]
        choice, rounding = random.random((len(events), 2)).T
        moved = np.maximum(1, np.floor(events * split.events + rounding))
        if split.events < 1:
            moved = np.minimum(moved, events - 1)
        last_original = events - moved * (choice < split.customers)
        late = times > np.repeat(last_original, row_counts)
        yield batch.filter(~late), batch.filter(late)


def _stream(quest: Quest, purpose: int) -> np.random.Generator:
    return np.random.default_rng([purpose, quest.seed])


def _sizes(random: np.random.Generator, mean: float | list[float], shape: tuple[int, ...]) -> np.ndarray:
    """Poisson sizes, shifted so that none is zero."""
    return 1 + random.poisson(np.subtract(mean, 1), shape)


def _weights(random: np.random.Generator, count: int) -> np.ndarray:
    """Exponential weights, as a cumulative distribution."""
    totals = random.exponential(size=count).cumsum()
    return totals / totals[-1]


def _weighted_lists(
    random: np.random.Generator, quest: Quest, count: int, mean_size: float, weights: np.ndarray
) -> WeightedLists:
    """Lists whose members are drawn by cumulative `weights`, but for some from the list before."""
    sizes = _sizes(random, mean_size, (count,))
    starts = np.concatenate(([0], sizes.cumsum()))
    members = np.searchsorted(weights, random.random(starts[-1]), side="right")
    wanted = np.rint(sizes * random.exponential(quest.correlation, count)).astype(np.int64)
    inherited = np.minimum(wanted[1:], np.minimum(sizes[1:], sizes[:-1]))
    for previous in np.flatnonzero(inherited):
        start = starts[previous + 1]
        chosen = np.sort(random.permutation(sizes[previous])[: inherited[previous]])
        members[start : start + len(chosen)] = members[starts[previous] + chosen]
    corruption = random.normal(quest.corruption, _CORRUPTION_VARIANCE**0.5, count).clip(0, _MOST_CORRUPTION)
    return WeightedLists(starts, members, _weights(random, count), corruption)
