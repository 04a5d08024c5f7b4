"""Indexing a mine's rows."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.indexing.buckets import Buckets
from parspade.indexing.keeping_out import Barrier, report_kept_out
from parspade.indexing.merging import Overlaps, merge
from parspade.indexing.naming import number_names
from parspade.indexing.numbering import number_items, without_unused_items
from parspade.model.tree import Tree, seed_tree
from parspade.reading.event_log import EventLog
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.store.block import Block, write_block
from parspade.store.idlists import Idlists
from parspade.store.lattice_file import Catalog
from parspade.store.ledger import Ledger
from parspade.store.writer import StoreWriter


def index_log(
    events: EventLog,
    targets: tuple[str, ...],
    ledger: Ledger,
    writer: StoreWriter,
    run: Run,
    workspace: Workspace,
    keep: bool,
) -> tuple[Idlists, Tree, Catalog, Ledger]:
    """The idlists, a lattice of the items alone, and the ledger with its rows counted."""
    labels, (numbers,) = number_items([events.items], targets)
    ids, decimals = np.arange(len(labels), dtype=np.int32), events.clock.decimals
    names, chunk_names = number_names(events, numbers, ledger.names)
    buckets = Buckets(events, numbers, events.rows, workspace, run.tuning.block_entries, chunk_names)
    ledger = replace(ledger, names=names, where=events.remembered.where)
    barrier, overlaps = Barrier.before(events, ledger, decimals), Overlaps.of(ledger.batches)
    blocks, rows, namings = [], Counter[int](), []

    def written(_: int, indexed: _Indexed) -> None:
        if block := indexed.block:
            writer.sync_soon(block.path) if keep else workspace.count_file(block.entry.size)

    tasks = buckets.tasks(partial(_index_bucket, buckets, writer.blocks_folder, len(ids), barrier, overlaps))
    kept_out = 0
    for indexed in run.map("index", tasks, buckets.bytes_each, each=written, apart=workspace):
        blocks += [indexed.block] if indexed.block else []
        rows.update(indexed.rows)
        namings.append(indexed.namings)
        kept_out += indexed.kept_out
    report_kept_out(kept_out)
    del buckets, tasks
    events.chunks.clear()
    pa.default_memory_pool().release_unused()
    seed = seed_tree(labels, Idlists(blocks, ids, decimals).supports(), 1, len(targets))
    ledger = ledger.counted(rows, namings, ids)
    if kept_out:
        ledger = ledger.without_names_of_empty_batches()
    seed, catalog = without_unused_items(seed, Catalog.of(ids, ledger.names.shown(ids)))
    return Idlists(blocks, catalog.ids, decimals), seed, catalog, ledger


class _Indexed(NamedTuple):
    block: Block | None
    rows: Counter[int]  # by batch
    namings: np.ndarray
    kept_out: int


def _index_bucket(
    buckets: Buckets, folder: Path, items: int, barrier: Barrier, overlaps: Overlaps, number: int
) -> _Indexed:
    bucket, ids = buckets.gather(number), np.arange(items, dtype=np.int32)
    passing = barrier.passing(bucket)
    kept_out = len(bucket.delivery.runs.item) - len(passing.runs.item)
    histories, supplies = merge(bucket.customers, [passing], overlaps)
    del bucket, passing
    if not len(histories.item):
        return _Indexed(None, Counter(), np.empty((2, 0), np.int64), kept_out)
    block = write_block(
        folder, number + 1, histories.without_empty(), ids, barrier.decimals, supplies=supplies
    )
    return _Indexed(block, supplies.rows_by_batch(), supplies.namings(ids, histories.item), kept_out)
