"""Applying a change to the idlists: the affected customers' new histories replace their old ones."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.indexing.buckets import Bucket, Buckets
from parspade.indexing.keeping_out import Barrier, report_kept_out
from parspade.indexing.merging import Overlaps, as_delivered, merge, stored_delivery
from parspade.indexing.naming import ChunkNames
from parspade.indexing.tails import Side, tails
from parspade.kernels.hashes import hash_labels
from parspade.kernels.index import count_supports, mark_changes
from parspade.model.arrays import joined, to_arrow
from parspade.model.fingerprints import tuple_hashes
from parspade.model.histories import Histories
from parspade.model.settings import Gaps
from parspade.reading.event_log import EventLog
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.store.block import Block, write_block
from parspade.store.idlists import Copies, Idlists
from parspade.store.supplies import Supplies
from parspade.store.writer import StoreWriter


class Change(NamedTuple):
    events: EventLog | None
    numbers: np.ndarray  # of the events' items
    forget: pa.LargeStringArray
    cutoff: int | None  # the first tick that is kept
    expires: bool  # whether the cutoff has moved, so that stored events may lie before it
    names: ChunkNames
    withdrawn: list[int]  # the batches whose stored rows go: retracted ones, and those that are read again
    overlaps: Overlaps
    barrier: Barrier
    occurrences: Gaps | None  # if those are counted, limits that all of Phase 1's patterns keep to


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
    # For the ledger.
    row_gains: Counter[int] = field(default_factory=Counter)  # by batch
    namings: list[np.ndarray] = field(default_factory=list)
    kept_out: int = 0  # rows of customers who were erased before

    def __iadd__(self, other: "Applied") -> "Applied":
        for name, value in vars(other).items():
            mine = getattr(self, name)
            if isinstance(mine, set | Counter):
                mine.update(value)
            else:
                setattr(self, name, mine + value)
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
    others = len(change.forget) + idlists.customers_from(change.withdrawn)
    others += sum(len(_expiring(idlists, change, number)) for number in range(len(idlists.blocks)))
    buckets = Buckets.for_change(idlists, change.events, change.numbers, others, run, workspace, change.names)
    folders, first_serial = (writer.blocks_folder, writer.work_folder), writer.next_serial(len(buckets))
    increment = _Increment(
        idlists, change._replace(events=None, names={}), buckets, *folders, first_serial, judge, keep_sides
    )

    def written(_: int, applied: Applied) -> None:
        for block in applied.blocks:
            writer.sync_soon(block.path)

    tasks = buckets.tasks(increment.apply)
    applied = functools.reduce(
        Applied.__iadd__, run.map("index", tasks, buckets.bytes_each, each=written, apart=workspace)
    )
    report_kept_out(applied.kept_out)
    return applied


def _expiring(idlists: Idlists, change: Change, number: int) -> np.ndarray:
    """The places of a block's histories that begin before the cutoff."""
    block = idlists.blocks[number]
    if change.expires and change.cutoff is not None:
        first_kept = -(-change.cutoff // 10 ** (idlists.decimals - block.entry.decimals))
        if block.entry.ticks[0] < first_kept:
            return np.flatnonzero((block.first_times() < first_kept) & ~idlists.replaced[number])
    return np.empty(0, np.intp)


def _event_keys(histories: Histories) -> np.ndarray:
    """Two histories that begin with the same of these, and the same items, begin alike."""
    return histories.time if histories.step is None else tuple_hashes(histories.time, histories.opens_event())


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
        """The bucket's customers that are to be forgotten, and then those that have rows to lose."""
        (first, last), forget = self.buckets.hash_range(bucket), self.change.forget
        hashes = hash_labels(forget)
        named = [forget.filter(to_arrow((hashes >= first) & (hashes <= last)))] if len(forget) else [forget]
        for number, block in enumerate(self.idlists.blocks if self.change.expires else ()):
            if block.entry.hashes[0] <= last and block.entry.hashes[1] >= first:
                places = _expiring(self.idlists, self.change, number)
                hashes = block["id_hashes"][places]
                named.append(block.customers(places[(hashes >= first) & (hashes <= last)]))
        return named + self.idlists.supplied_by(self.change.withdrawn, (first, last))

    def apply(self, number: int) -> Applied:
        idlists, named = self.idlists, self._named(number)
        applied, bucket = (
            Applied(np.zeros(len(idlists.item_ids), np.int64)),
            self.buckets.gather(number, named),
        )
        customers, forget = bucket.customers, np.zeros(len(bucket.customers), np.bool_)
        forget[bucket.others[: len(named[0])]] = True
        found = list(idlists.find(customers, bucket.hashes))
        for block, wanted, _ in found if forget.any() else ():
            if forget[wanted].any():
                applied.purge.add(idlists.blocks[block].entry.serial)
                applied.forgotten.update(customers.take(to_arrow(wanted[forget[wanted]])).to_pylist())
        current = idlists.current(found)
        old = idlists.read(customers, current)
        had = idlists.supplies(old, current)
        new, has = self._changed(bucket, old, had, forget, applied)

        changed, common, sides = self._compare(old, _event_keys(old), new, _event_keys(new))
        applied.affected = int(changed.sum())
        if not changed.all():
            keys = (supplies.set_hashes().take(supplies.codes) for supplies in (had, has))
            changed |= self._compare(old, next(keys), new, next(keys))[0]
        if not changed.any():
            return applied
        if gaps := self.change.occurrences:
            sides = tails(sides, common, gaps, len(applied.gains))
        for (side, marks), sign in zip(sides, (-1, 1), strict=True):
            start = np.arange(len(marks) + 1) if gaps else side.start  # each row counts as a customer would
            stamps = np.full(len(idlists.item_ids), -1, np.int32)
            applied.side_entries += count_supports(start, side.item, marks, sign, stamps, applied.gains)
        for side, supplies, sign in ((new, has, 1), (old, had, -1)):
            applied.customer_gain += sign * int(np.count_nonzero(np.diff(side.start)))
            applied.row_gains.update({batch: sign * rows for batch, rows in supplies.rows_by_batch().items()})
            applied.namings.append(supplies.namings(idlists.item_ids, side.item) * [[1], [sign]])
        applied.blocks.append(self._write_block(number, new, has, changed, current))
        if applied.affected:
            applied.too_large = self.judge(applied, len(self.buckets))
            if self.keep_sides or not applied.too_large:
                applied.old_sides.append(self._write_side(*sides[0]))
                applied.new_sides.append(self._write_side(*sides[1]))
        return applied

    def _changed(
        self, bucket: Bucket, old: Histories, had: Supplies, forget: np.ndarray, applied: Applied
    ) -> tuple[Histories, Supplies]:
        """The new histories of a bucket's customers."""
        change, arriving = self.change, bucket.delivery
        stored = as_delivered(stored_delivery(old, had, len(self.idlists.item_ids)), change.overlaps)
        staying, passing = stored.without(change.withdrawn), change.barrier.passing(bucket, old)
        applied.rows_removed = len(stored.runs.item) - len(staying.runs.item)
        applied.kept_out = len(arriving.runs.item) - len(passing.runs.item)
        new, has = merge(bucket.customers, [staying, passing], change.overlaps)
        if change.cutoff is None and not forget.any():
            return new, has
        applied.forgotten.update(
            bucket.customers.filter(to_arrow(forget & (np.diff(new.start) > 0))).to_pylist()
        )
        kept = ~forget[new.owners()]
        if change.cutoff is not None:
            kept &= new.time >= change.cutoff
        applied.rows_removed += len(kept) - int(np.count_nonzero(kept))
        return (new, has) if kept.all() else (new.where(kept), has.take(kept))

    def _compare(
        self, old: Histories, old_keys: np.ndarray, new: Histories, new_keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, list[Side]]:
        """The customers whose items or keys differ, each one's rows before that, and both sides."""
        old_marks, new_marks = np.empty(len(old.item), np.uint8), np.empty(len(new.item), np.uint8)
        common = np.empty(len(old.customers), np.int64)
        sides = old.start, old_keys, old.item, old_marks, new.start, new_keys, new.item, new_marks
        mark_changes(*sides, np.full(len(self.idlists.item_ids), -1, np.int32), common)
        changed = common < np.maximum(np.diff(old.start), np.diff(new.start))
        return changed, common, [(old, old_marks), (new, new_marks)]

    def _write_block(
        self, bucket: int, new: Histories, has: Supplies, changed: np.ndarray, current: list[Copies]
    ) -> Block:
        idlists = self.idlists
        replaces = [
            places[changed[wanted]].astype(np.int64) + (idlists.blocks[number].entry.serial << 32)
            for number, wanted, places in current
        ]
        if not changed.all():
            new, has = new.where(rows := changed[new.owners()]), has.take(rows)
        content = new.without_empty(), idlists.item_ids, idlists.decimals, joined(replaces, np.int64)
        return write_block(self.blocks_folder, self.first_serial + bucket, *content, supplies=has)

    def _write_side(self, side: Histories, marks: np.ndarray) -> Block:
        item_ids, decimals = self.idlists.item_ids, self.idlists.decimals
        return write_block(self.work_folder, 0, side.without_empty(), item_ids, decimals, indexed=marks)
