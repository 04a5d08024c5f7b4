"""Indexing a mine's rows."""

import logging
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from parspade.indexing.buckets import Buckets, sort_rows
from parspade.indexing.numbering import names_in_order, number_items, without_unused_items
from parspade.model.tree import Tree, seed_tree
from parspade.reading.event_log import EventLog
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.store.block import Block, write_block
from parspade.store.idlists import Idlists
from parspade.store.lattice_file import Catalog
from parspade.store.writer import StoreWriter

log = logging.getLogger(__name__)


def index_log(
    events: EventLog,
    targets: tuple[str, ...],
    writer: StoreWriter,
    run: Run,
    workspace: Workspace,
    keep: bool,
) -> tuple[Idlists, Tree, Catalog]:
    """The idlists, and a lattice of the items alone."""
    labels, (numbers,) = number_items([events.items], targets)
    ids, decimals = np.arange(len(labels), dtype=np.int32), events.clock.decimals
    buckets = Buckets(events, numbers, events.rows, workspace, run.tuning.block_entries)

    def written(_: int, block: Block | None) -> None:
        if block:
            writer.sync_soon(block.path) if keep else workspace.count_file(block.entry.size)

    tasks = [
        partial(_index_bucket, buckets, bucket, writer.blocks_folder, len(ids), decimals)
        for bucket in range(len(buckets))
    ]
    blocks = [block for block in run.map("index", tasks, buckets.bytes_each, each=written) if block]
    del buckets, tasks
    events.chunks.clear()
    pa.default_memory_pool().release_unused()
    seed = seed_tree(labels, Idlists(blocks, ids, decimals).supports(), 1, len(targets))
    for label, support in zip(targets, seed.support[seed.first_root :], strict=False):
        if support == 0:
            log.warning("--ends-with %r: the data has no such item, so no pattern ends with it.", label)
    names = names_in_order(len(labels), (numbers, events.item_names))
    seed, catalog = without_unused_items(seed, Catalog.of(ids, names))
    return Idlists(blocks, catalog.ids, decimals), seed, catalog


def _index_bucket(buckets: Buckets, number: int, folder: Path, items: int, decimals: int) -> Block | None:
    bucket = buckets.gather(number)
    histories = sort_rows(bucket.customers, bucket.runs).without_empty()
    if not len(histories.item):
        return None
    return write_block(folder, number + 1, histories, np.arange(items, dtype=np.int32), decimals)
