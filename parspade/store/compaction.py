"""Rewriting blocks, so that replaced histories and small blocks don't pile up."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from parspade.model.arrays import to_arrow
from parspade.store.block import NOTHING_REPLACED, Block, write_block
from parspade.store.idlists import Copies, Idlists
from parspade.store.writer import StoreWriter

_MOST_REPLACED_SHARE = 0.2  # of all entries
_MOST_SMALL_BLOCKS = 6
# A small block joins a merge only if it is at most this many times the rest, so each history is rewritten
# a logarithmic number of times.
_MERGE_RATIO = 3


def compact(
    idlists: Idlists, writer: StoreWriter, block_entries: int, purge: Collection[int] = ()
) -> Idlists:
    """Rewrite the blocks that need it, and those with the serials in `purge`."""
    blocks = idlists.blocks
    sizes = np.array([block.entry.entries for block in blocks], np.int64)
    waste = np.array([_entries_in(*pair) for pair in zip(blocks, idlists.replaced, strict=True)], np.int64)
    live = sizes - waste
    chosen = {number for number, block in enumerate(blocks) if block.entry.serial in purge}
    chosen |= {number for number in range(len(blocks)) if sizes[number] > 0 and live[number] == 0}
    # Only as many as it takes, so that no one update pays for all blocks.
    for number in np.argsort(-waste / np.maximum(sizes, 1)).tolist():
        kept = [other for other in range(len(blocks)) if other not in chosen]
        if waste[kept].sum() <= _MOST_REPLACED_SHARE * (live.sum() + waste[kept].sum()):
            break
        chosen.add(number)
    small = [number for number in np.argsort(live).tolist() if live[number] < block_entries // 4]
    if len(small) > _MOST_SMALL_BLOCKS:
        merged = live[small].cumsum()
        too_large = np.flatnonzero(live[small][2:] > _MERGE_RATIO * merged[1:-1])
        chosen.update(small[: 2 + too_large[0]] if len(too_large) else small)
    if not chosen:
        return idlists

    staying = [block for number, block in enumerate(blocks) if number not in chosen]
    marks = np.concatenate([blocks[number]["replaces"] for number in chosen])
    marks = marks[np.isin(marks >> 32, [block.entry.serial for block in staying])]
    groups: list[list[int]] = [[]]
    for number in sorted(chosen, key=lambda number: blocks[number].entry.hashes):
        if groups[-1] and live[groups[-1]].sum() + live[number] > block_entries:
            groups.append([])
        groups[-1] += [number] if live[number] or len(idlists.current_places(number)) else []
    for group in groups:
        if group or len(marks):
            staying.append(_merge(idlists, group, writer, marks))
            marks = NOTHING_REPLACED
    return Idlists(staying, idlists.item_ids, idlists.decimals)


def _entries_in(block: Block, mask: np.ndarray) -> int:
    start, places = block["rows"][::2], np.flatnonzero(mask)
    return int((start[places + 1] - start[places]).sum())


def _merge(idlists: Idlists, numbers: list[int], writer: StoreWriter, marks: np.ndarray) -> Block:
    places = [idlists.current_places(number) for number in numbers]
    blocks = [idlists.blocks[number] for number in numbers]
    ids = [block.customers(some) for block, some in zip(blocks, places, strict=True)]
    hashes = [block["id_hashes"][some] for block, some in zip(blocks, places, strict=True)]
    order = np.argsort(np.concatenate([np.empty(0, np.uint64), *hashes]))
    wanted = np.split(np.argsort(order), np.cumsum([len(some) for some in places], dtype=np.int64))
    customers = pa.concat_arrays([pa.nulls(0, pa.large_string()), *ids]).take(to_arrow(order))
    copies = [Copies(*found) for found in zip(numbers, wanted, places, strict=False)]
    histories = idlists.read(customers, copies)
    content = histories, idlists.item_ids, idlists.decimals, marks
    supplies = idlists.supplies(histories, copies)
    block = write_block(writer.blocks_folder, writer.next_serial(), *content, supplies=supplies)
    writer.sync_soon(block.path)
    return block
