"""Applying a change to the idlists: the affected customers' new histories replace their old ones."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.indexing.buckets import Buckets, runs_of, sort_rows
from parspade.kernels.hashes import hash_labels
from parspade.kernels.index import count_supports, mark_changes
from parspade.model.arrays import to_arrow
from parspade.model.histories import Histories
from parspade.reading.event_log import EventLog
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.store.block import Block, write_block
from parspade.store.idlists import Copies, Idlists
from parspade.store.writer import StoreWriter


class Change(NamedTuple):
    events: EventLog | None
    numbers: np.ndarray  # of the events' items
    forget: pa.LargeStringArray
    cutoff: int | None  # the first tick that is kept
    expires: bool  # whether the cutoff has moved, so that stored events may lie before it


@dataclass
class Applied:
    """What one bucket of the affected customers, or all of them, gave."""

    gains: np.ndarray  # in each item's support
    blocks: list[Block] = field(default_factory=list)  # for the store
    # For Phase 1, indexed under only the items whose classes can change: the paper's D' and D''.
    new_sides: list[Block] = field(default_factory=list)
    old_sides: list[Block] = field(default_factory=list)
    side_entries: int = 0  # idlist entries of both sides
    too_large: int = 0  # buckets by which mining afresh seems quicker
    rows_removed: int = 0
    affected: int = 0
    customer_gain: int = 0
    forgotten: set[str] = field(default_factory=set)
    purge: set[int] = field(default_factory=set)  # serials of the blocks that have a forgotten customer

    def __iadd__(self, other: "Applied") -> "Applied":
        for name, value in vars(other).items():
            mine = getattr(self, name)
            setattr(self, name, mine | value if isinstance(mine, set) else mine + value)
        return self


Judge = Callable[[Applied, int], bool]  # given what one bucket gave, and the number of buckets


def apply_change(
    idlists: Idlists,
    change: Change,
    writer: StoreWriter,
    run: Run,
    workspace: Workspace,
    judge: Judge,
    keep_sides: bool,
) -> Applied:
    """Write the new histories and, unless the change is too large for that, Phase 1's sides.

    Each bucket is a random sample of the change, and `judge` says from one whether it is too large.
    """
    events, blocks = change.events, idlists.blocks
    customers = len(change.forget) + sum(
        len(_expiring(idlists, change, number)) for number in range(len(blocks))
    )
    customers += sum(chunk.customers for chunk in events.chunks) if events else 0
    stored = sum(block.entry.entries for block in blocks)
    per_customer = stored / max(1, sum(block.entry.customers for block in blocks))
    # Old and new histories are in memory together.
    rows = max(customers, (events.rows if events else 0) + 2 * min(stored, int(per_customer * customers)))
    buckets = Buckets(events, change.numbers, rows, workspace, run.tuning.block_entries)
    folders, first_serial = (writer.blocks_folder, writer.work_folder), writer.next_serial(len(buckets))
    increment = _Increment(
        idlists, change._replace(events=None), buckets, *folders, first_serial, judge, keep_sides
    )

    def written(_: int, applied: Applied) -> None:
        for block in applied.blocks:
            writer.sync_soon(block.path)

    tasks = [functools.partial(increment.apply, bucket) for bucket in range(len(buckets))]
    return functools.reduce(Applied.__iadd__, run.map("index", tasks, buckets.bytes_each, each=written))


def _expiring(idlists: Idlists, change: Change, number: int) -> np.ndarray:
    """The places of a block's histories that begin before the cutoff."""
    block = idlists.blocks[number]
    if change.expires and change.cutoff is not None:
        first_kept = -(-change.cutoff // 10 ** (idlists.decimals - block.entry.decimals))
        if block.entry.ticks[0] < first_kept:
            return np.flatnonzero((block.first_times() < first_kept) & ~idlists.replaced[number])
    return np.empty(0, np.intp)


class _Increment(NamedTuple):
    idlists: Idlists
    change: Change
    buckets: Buckets
    blocks_folder: Path
    work_folder: Path
    first_serial: int
    judge: Judge
    keep_sides: bool

    def _named(self, bucket: int) -> list[pa.LargeStringArray]:
        """The bucket's customers that are to be forgotten, and then those that have events to expire."""
        (first, last), forget = self.buckets.hash_range(bucket), self.change.forget
        hashes = hash_labels(forget)
        named = [forget.filter(to_arrow((hashes >= first) & (hashes <= last)))] if len(forget) else [forget]
        for number, block in enumerate(self.idlists.blocks if self.change.expires else ()):
            if block.entry.hashes[0] <= last and block.entry.hashes[1] >= first:
                places = _expiring(self.idlists, self.change, number)
                hashes = block["id_hashes"][places]
                named.append(block.customers(places[(hashes >= first) & (hashes <= last)]))
        return named

    def apply(self, bucket: int) -> Applied:
        idlists, change, named = self.idlists, self.change, self._named(bucket)
        applied, current = Applied(np.zeros(len(idlists.item_ids), np.int64)), []
        customers, hashes, runs, others = self.buckets.gather(bucket, named)
        forget = np.zeros(len(customers), np.bool_)
        forget[others[: len(named[0])]] = True
        for number, wanted, places in idlists.find(customers, hashes):
            if forget[wanted].any():
                applied.purge.add(idlists.blocks[number].entry.serial)
                applied.forgotten.update(
                    customers[index].as_py() for index in wanted[forget[wanted]].tolist()
                )
            live = ~idlists.replaced[number][places]
            current.append(Copies(number, wanted[live], places[live]))
        old = idlists.read(customers, current)
        new = sort_rows(customers, [runs_of(old, np.arange(len(idlists.item_ids), dtype=np.int32)), *runs])
        rows_with_old = len(new.item)
        if change.cutoff is not None:
            new = new.where(new.time >= change.cutoff)
        if forget.any():
            new = new.where(~forget[new.owners()])
        applied.rows_removed = rows_with_old - len(new.item)

        old_marks, new_marks = np.empty(len(old.item), np.uint8), np.empty(len(new.item), np.uint8)
        changed, stamps = np.empty(len(customers), np.bool_), np.full(len(idlists.item_ids), -1, np.int32)
        mark_changes(*old[1:], old_marks, *new[1:], new_marks, stamps, changed.view(np.uint8))
        applied.affected = int(changed.sum())
        if applied.affected == 0:
            return applied
        for side, marks, sign in ((new, new_marks, 1), (old, old_marks, -1)):
            stamps[:] = -1
            applied.side_entries += count_supports(side.start, side.item, marks, sign, stamps, applied.gains)
            applied.customer_gain += sign * int(np.count_nonzero(np.diff(side.start)))

        replaces = [
            places[changed[wanted]].astype(np.int64) + (idlists.blocks[number].entry.serial << 32)
            for number, wanted, places in current
        ]
        stored = new if changed.all() else new.where(changed[new.owners()])
        replaced = np.concatenate([np.empty(0, np.int64), *replaces])
        content = stored.without_empty(), idlists.item_ids, idlists.decimals, replaced
        applied.blocks.append(write_block(self.blocks_folder, self.first_serial + bucket, *content))
        applied.too_large = self.judge(applied, len(self.buckets))
        if self.keep_sides or not applied.too_large:
            applied.new_sides.append(self._write_side(new, new_marks))
            applied.old_sides.append(self._write_side(old, old_marks))
        return applied

    def _write_side(self, side: Histories, marks: np.ndarray) -> Block:
        item_ids, decimals = self.idlists.item_ids, self.idlists.decimals
        return write_block(self.work_folder, 0, side.without_empty(), item_ids, decimals, indexed=marks)
