"""A store as the input of a mine: its blocks and its ledger are taken over, and no raw file is read."""

import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from parspade.errors import UsageError
from parspade.indexing.merging import Overlaps, as_delivered, merge, stored_delivery
from parspade.indexing.numbering import number_items, without_unused_items
from parspade.model.settings import Constraints
from parspade.model.tree import seed_tree
from parspade.reading.input_options import InputOptions
from parspade.runtime.run import Run
from parspade.store.block import Block, write_block
from parspade.store.idlists import Copies, Idlists
from parspade.store.lattice_file import Catalog
from parspade.store.ledger import Ledger
from parspade.store.manifest import FORMAT_VERSION
from parspade.store.snapshot import Snapshot, StaleSnapshot, is_store, open_snapshot
from parspade.store.writer import WORK_NAME, StoreWriter, now


def store_among(source: Any, options: InputOptions) -> Path | None:
    parts = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(each, str | os.PathLike) for each in parts):
        return None
    for path in (Path(os.path.expanduser(each)) for each in parts if is_store(each)):
        if len(parts) > 1:
            raise UsageError(f"{path} is a store, so it must be the only input. Add others with update.")
        if options != InputOptions():
            raise UsageError(f"{path} is a store, whose rows are read already. Leave out the input options.")
        return path
    return None


def adopt(
    store: Path, constraints: Constraints, writer: StoreWriter, run: Run, keep: bool
) -> tuple[Snapshot, Ledger]:
    """Its data in the writer's folder, with a tree of the items alone."""
    while True:
        old = open_snapshot(store)
        try:
            return _adopt(old, constraints, writer, run, keep)
        except (StaleSnapshot, FileNotFoundError):
            if old.is_current():
                raise


def _adopt(
    old: Snapshot, constraints: Constraints, writer: StoreWriter, run: Run, keep: bool
) -> tuple[Snapshot, Ledger]:
    stored, ledger, manifest = old.idlists("Mining"), old.ledger("Mining"), old.whole_manifest("Mining")
    constraints.gaps(manifest.clock)  # refuses a wrong unit
    run.map("index", [block.check for block in stored.blocks], portable=False)
    labels, (numbers,) = number_items([old.tree.labels], constraints.ends_with)
    ids, supports = np.full(len(labels), -1, np.int32), np.zeros(len(labels), np.int64)
    ids[numbers], supports[numbers] = old.catalog.ids, old.tree.support[: len(numbers)]
    if constraints.occurrences != manifest.constraints.occurrences:
        supports[numbers] = stored.current_supports(constraints.occurrences)
    ids[ids < 0] = old.catalog.ids.max(initial=-1) + 1 + np.arange(len(labels) - len(numbers))
    folder = writer.blocks_folder
    if (np.diff(numbers) > 0).all():
        blocks = [_shared(block, folder) if keep else block for block in stored.blocks]
    else:  # a block has each event's items in the tree's order, which --ends-with changes
        reorder = partial(_reordered, stored, numbers, ids, Overlaps.of(ledger.batches), folder)
        workspace = run.workspace(writer.work_folder)
        largest = max((block.entry.size for block in stored.blocks), default=0)
        tasks = [partial(reorder, number) for number in range(len(stored.blocks))]
        with workspace.spilling():
            blocks = list(filter(None, run.map("index", tasks, 4 * largest)))
    for block in blocks if keep else ():
        writer.sync_soon(block.path)
    seed = seed_tree(labels, supports, 1, len(constraints.ends_with))
    seed, catalog = without_unused_items(seed, Catalog.of(ids, ledger.names.shown(ids)))
    manifest = replace(
        manifest, constraints=constraints, created=now(), updates=0, batches=[], format_version=FORMAT_VERSION
    )
    return Snapshot(
        seed, catalog, manifest, opened_idlists=Idlists(blocks, catalog.ids, stored.decimals)
    ), ledger


def _shared(block: Block, folder: Path) -> Block:
    """Blocks never change, so two stores on one file system can have the same file."""
    path = folder / block.entry.name
    if not (path.exists() and path.samefile(block.path)):
        try:
            path.hardlink_to(block.path)
        except OSError:  # another file system, or the store that is overwritten has a copy
            shutil.copyfile(block.path, draft := folder.parent / WORK_NAME / path.name)
            draft.replace(path)
    return Block.open(path, block.entry, trusted=True)


def _reordered(
    stored: Idlists, numbers: np.ndarray, ids: np.ndarray, overlaps: Overlaps, folder: Path, number: int
) -> Block | None:
    if not len(places := stored.current_places(number)):
        return None
    copies = [Copies(number, np.arange(len(places)), places)]
    old = stored.read(stored.blocks[number].customers(places), copies)
    rows = stored_delivery(old._replace(item=numbers[old.item]), stored.supplies(old, copies), len(ids))
    histories, supplies = merge(old.customers, [as_delivered(rows, overlaps)], overlaps)
    return write_block(folder, number + 1, histories, ids, stored.decimals, supplies=supplies)
