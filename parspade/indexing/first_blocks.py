"""Indexing a mine's rows."""

import logging

import numpy as np
import pyarrow as pa

from parspade.indexing.buckets import Buckets, sort_rows
from parspade.indexing.numbering import names_in_order, number_items, without_unused_items
from parspade.model.tree import Tree, seed_tree
from parspade.reading.event_log import EventLog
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
    workspace: Workspace,
    block_entries: int,
    keep: bool,
) -> tuple[Idlists, Tree, Catalog]:
    """The idlists, and a lattice of the items alone."""
    labels, (numbers,) = number_items([events.items], targets)
    ids, decimals = np.arange(len(labels), dtype=np.int32), events.clock.decimals
    buckets = Buckets(
        events.customers, events.customer_hashes, events.chunks, events.rows, workspace, block_entries
    )

    def write(bucket: int) -> Block:
        histories = sort_rows(buckets.customers(bucket), buckets.rows(bucket), numbers).without_empty()
        block = write_block(writer.blocks_folder, bucket + 1, histories, ids, decimals)
        writer.sync_soon(block.path) if keep else workspace.count_file(block.entry.size)
        return block

    blocks = workspace.map(write, range(len(buckets)), buckets.bytes_each)
    events.chunks.clear()
    pa.default_memory_pool().release_unused()
    seed = seed_tree(labels, Idlists(blocks, ids, decimals).supports(), 1, len(targets))
    for label, support in zip(targets, seed.support[seed.first_root :], strict=False):
        if support == 0:
            log.warning("--ends-with %r: the data has no such item, so no pattern ends with it.", label)
    names = names_in_order(len(labels), (numbers, events.item_names))
    seed, catalog = without_unused_items(seed, Catalog.of(ids, names))
    return Idlists(blocks, catalog.ids, decimals), seed, catalog
