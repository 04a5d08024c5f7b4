"""Indexing a mine's rows."""

import logging
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.indexing.buckets import Buckets
from parspade.indexing.merging import merge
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

log = logging.getLogger(__name__)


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
    if events.remembered.ties == "ordered":
        from parspade.indexing.overlaps import Overlaps

        Overlaps(Idlists([], ids, decimals), events, numbers, (), run, workspace).find_repeats()
    names, chunk_names = number_names(events, numbers, ledger.names)
    buckets = Buckets(events, numbers, events.rows, workspace, run.tuning.block_entries, chunk_names)
    ledger = replace(ledger, names=names).reading_as(events.remembered)
    blocks, rows, namings = [], Counter[int](), []

    def written(_: int, indexed: _Indexed | None) -> None:
        if indexed:
            writer.sync_soon(indexed.block.path) if keep else workspace.count_file(indexed.block.entry.size)

    tasks = [
        partial(_index_bucket, buckets, bucket, writer.blocks_folder, len(ids), decimals, ledger.repeating)
        for bucket in range(len(buckets))
    ]
    for indexed in filter(None, run.map("index", tasks, buckets.bytes_each, each=written)):
        blocks.append(indexed.block)
        rows.update(indexed.rows)
        namings.append(indexed.namings)
    del buckets, tasks
    events.chunks.clear()
    pa.default_memory_pool().release_unused()
    seed = seed_tree(labels, Idlists(blocks, ids, decimals).supports(), 1, len(targets))
    for label, support in zip(targets, seed.support[seed.first_root :], strict=False):
        if support == 0:
            log.warning("--ends-with %r: the data has no such item, so no pattern ends with it.", label)
    ledger = ledger.counted(rows, namings, ids)
    seed, catalog = without_unused_items(seed, Catalog.of(ids, ledger.names.shown(ids)))
    return Idlists(blocks, catalog.ids, decimals), seed, catalog, ledger


class _Indexed(NamedTuple):
    block: Block
    rows: Counter[int]  # by batch
    namings: np.ndarray


def _index_bucket(
    buckets: Buckets, number: int, folder: Path, items: int, decimals: int, repeating: list[int]
) -> _Indexed | None:
    bucket, ids = buckets.gather(number), np.arange(items, dtype=np.int32)
    histories, supplies = merge(bucket.customers, [bucket.delivery], repeating)
    del bucket
    if not len(histories.item):
        return None
    block = write_block(folder, number + 1, histories.without_empty(), ids, decimals, supplies=supplies)
    return _Indexed(block, supplies.rows_by_batch(), supplies.namings(ids, histories.item))
