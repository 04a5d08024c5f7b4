"""Reading a source into an `EventLog`."""

import logging
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.kernels.hashes import hash_labels
from parspade.kernels.read import relabel_rows
from parspade.model.arrays import to_arrow, to_numpy
from parspade.model.clock import Clock
from parspade.model.histories import Chunk
from parspade.model.remembered import Remembered
from parspade.reading.chunks import Input, RawChunk
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import IGNORED, CleanLabels
from parspade.reading.continuity import options_to_remember, refuse_reformatted_ids, warn_of_differences
from parspade.reading.input_options import InputOptions
from parspade.reading.sources import SourceReader
from parspade.reading.threads import run_tasks
from parspade.reading.times.reconciling import apply_bucket, settle_reading, settle_scale, warn_of_coded_dates
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

_ODD_CONSTANT = 0x9E3779B97F4A7C15
_ROWS_PER_THREAD = 1 << 18


@dataclass
class EventLog:
    """Labels are distinct and clean, in no set order. Some may belong to no row."""

    customers: pa.LargeStringArray
    customer_hashes: np.ndarray
    items: pa.LargeStringArray
    item_names: pa.LargeStringArray | None  # null where unknown
    chunks: list[Chunk]
    clock: Clock
    remembered: Remembered  # for the store, and `InputOptions.over`
    batches: list[str]  # digests of the inputs that gave rows
    repeated: list[str]  # names of the inputs left out as already applied
    rows: int
    skipped_rows: int  # lacking a customer, a time or an item
    last_number: int


def read_events(
    source: Any,
    options: InputOptions,
    workspace: Workspace,
    *,
    clock: Clock | None = None,
    last_number: int = 0,
    applied: Collection[str] = (),
) -> EventLog:
    """Read paths, frames or nested lists.

    For an increment, `clock` is the store's, customers without ids are numbered after `last_number`, and
    inputs whose digests are in `applied` are left out.
    """
    with ExitStack() as cleanup:
        reader = SourceReader(options, workspace, clock, cleanup)
        reader.read(source)
        everything = _all_rows(reader.inputs)
        settled = settle_reading(everything, clock)
        if reader.columns and clock is None:
            warn_of_coded_dates(everything, reader.columns[0].names["time"])
        if options.time_bucket is not None and everything:
            apply_bucket(everything, settled, options.time_bucket)

        customers = reader.encoder.customers.clean(options.remembered.text_ids)
        items = reader.encoder.items.clean(options.remembered.text_items)
        refuse_reformatted_ids(customers, options)
        _ignore(items, options.ignore_item, warn=clock is None)
        hashes = hash_labels(customers.labels)
        digests = _relabel(reader.inputs, customers, hashes, items, workspace.threads)
        repeated = [each for each, digest in digests.items() if digest in applied]
        inputs = [each for each in reader.inputs if each not in repeated]

        if customers.largest_number > last_number:
            # Rounded up, since the number goes into the lattice file and an id must not.
            last_number = 10 ** len(str(customers.largest_number))
        labels, hashes, last_number = _number_sequences(inputs, customers.labels, hashes, last_number)
        kept = _all_rows(inputs)
        settled = settle_scale(kept, settled, workspace)
    warn_of_differences(reader, options, is_increment=clock is not None)
    return EventLog(
        customers=labels,
        customer_hashes=hashes,
        items=items.labels,
        item_names=_item_names(kept, items, reader.encoder.names.clean(has_text=False)),
        chunks=[Chunk(rows.customer, rows.time.values, rows.item) for rows in kept],
        clock=settled,
        remembered=options_to_remember(reader, options, customers, items),
        batches=list(dict.fromkeys(digests[each] for each in inputs if each in digests)),
        repeated=[each.name for each in repeated],
        rows=sum(len(rows.item) for rows in kept),
        skipped_rows=_report_dropped(inputs),
        last_number=last_number,
    )


def _all_rows(inputs: list[Input]) -> list[RawChunk]:
    return [rows for each in inputs for rows in each.rows if len(rows.item)]


def _ignore(items: CleanLabels, ignored: tuple[str, ...], warn: bool) -> None:
    if not ignored:
        return
    found = cells.among(items.labels, ignored)
    for codes in items.codes.values():
        codes[np.isin(codes, np.flatnonzero(found))] = IGNORED
    if warn:
        for label in sorted(set(ignored) - set(items.labels.filter(to_arrow(found)).to_pylist())):
            log.warning("--ignore-item %r matches no item.", label)


def _relabel(
    inputs: list[Input], customers: CleanLabels, customer_hashes: np.ndarray, items: CleanLabels, threads: int
) -> dict[Input, str]:
    """Give rows the codes of clean labels, drop those without, and return the digest of each input with rows.

    A digest takes times on the input's own scale, and a sequence's ordinal in place of its number.
    """
    item_hashes = hash_labels(items.labels)
    ordinals = np.arange(max((each.sequences for each in inputs), default=0), dtype=np.int32)
    ordinal_hashes = ordinals.astype(np.uint64) * _ODD_CONSTANT
    scales = {each: max((rows.time.most_decimals for rows in each.rows), default=0) for each in inputs}
    sums: dict[Input, list[int]] = {each: [] for each in inputs}

    def relabel(source: Input, rows: RawChunk) -> None:
        times = rows.time.values
        if not isinstance(rows.time.decimals, int) or rows.time.decimals != scales[source]:
            times = rows.time.wrapped(scales[source])
        labels = rows.customer_labels
        codes, hashes = (
            (ordinals, ordinal_hashes) if labels is None else (customers.codes[labels], customer_hashes)
        )
        kept, total = relabel_rows(
            rows.customer, times, rows.item, codes, items.codes[rows.item_labels], hashes, item_hashes
        )
        sums[source].append(int(total))
        if kept < len(times):
            ignored = int(np.count_nonzero(rows.item == IGNORED))
            source.filtered.append(ignored)
            source.skipped.append(len(times) - kept - ignored)
            rows.keep((rows.customer >= 0) & (rows.item >= 0))

    count = sum(len(rows.item) for rows in _all_rows(inputs))
    tasks = (partial(relabel, each, rows) for each in inputs for rows in _all_rows([each]))
    run_tasks(tasks, min(threads, 1 + count // _ROWS_PER_THREAD))
    return {each: f"{(sum(sums[each]) + scales[each]) % 2**64:016x}" for each in inputs if _all_rows([each])}


def _number_sequences(
    inputs: list[Input], labels: pa.LargeStringArray, hashes: np.ndarray, last_number: int
) -> tuple[pa.LargeStringArray, np.ndarray, int]:
    """Add an id for each customer that has none."""
    count = 0
    for each in inputs:
        if each.sequences and len(labels) + count:
            for rows in each.rows:
                rows.customer += len(labels) + count
        count += each.sequences
    if not count:
        return labels, hashes, last_number
    numbers = np.arange(last_number + 1, last_number + count + 1, dtype=np.int64)
    added = to_arrow(numbers).cast(pa.large_string())
    hashes = np.concatenate([hashes, hash_labels(added)])
    return pa.concat_arrays([labels, added]), hashes, last_number + count


def _item_names(
    batches: list[RawChunk], items: CleanLabels, names: CleanLabels
) -> pa.LargeStringArray | None:
    """Each item's most frequent name and, of equally frequent ones, the first by code point."""
    found = []
    for rows in batches:
        if rows.names is not None and rows.name_labels is not None:
            item, name, count = rows.names.reshape(3, -1)
            found.append(
                np.stack([items.codes[rows.item_labels][item], names.codes[rows.name_labels][name], count])
            )
    if not found:
        return None
    triples = np.concatenate(found, axis=1).astype(np.int64)
    item, name, count = triples[:, (triples >= 0).all(axis=0)]
    pairs, inverse = np.unique(item << 32 | name, return_inverse=True)
    item, name = pairs >> 32, pairs & 0xFFFFFFFF
    rank = to_numpy(pc.rank(names.labels), np.int64)
    order = np.lexsort((rank[name], -np.bincount(inverse, count), item))
    best = order[np.unique(item[order], return_index=True)[1]]
    chosen = np.full(len(items.labels), len(names.labels))
    chosen[item[best]] = name[best]
    return pa.concat_arrays([names.labels, pa.nulls(1, pa.large_string())]).take(to_arrow(chosen))


def _report_dropped(inputs: list[Input]) -> int:
    skipped, filtered = sum(sum(each.skipped) for each in inputs), sum(sum(each.filtered) for each in inputs)
    if skipped:
        rows = "1 row that lacks" if skipped == 1 else f"{skipped:,} rows that lack"
        log.warning("Skipped %s a customer, a time or an item.", rows)
    if filtered:
        log.info(
            "Left out %s by --where or --ignore-item.", "1 row" if filtered == 1 else f"{filtered:,} rows"
        )
    return skipped
