"""Applying a change to the idlists: the affected customers' new histories replace their old ones."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.indexing.buckets import Buckets, sort_rows
from parspade.kernels.hashes import hash_labels
from parspade.kernels.index import count_supports, mark_changes
from parspade.model.arrays import texts_of, to_numpy
from parspade.model.histories import Histories
from parspade.reading.event_log import EventLog
from parspade.runtime.workspace import Workspace
from parspade.store.block import Block, write_block
from parspade.store.idlists import Copies, Idlists
from parspade.store.writer import StoreWriter


class Change(NamedTuple):
    events: EventLog | None
    numbers: np.ndarray  # of the events' items
    forget: list[str]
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


class Increment:
    def __init__(
        self, idlists: Idlists, change: Change, writer: StoreWriter, workspace: Workspace, block_entries: int
    ) -> None:
        self._idlists, self._change, self._writer, self._workspace = idlists, change, writer, workspace
        events = change.events
        customers = events.customers if events else texts_of([])
        hashes = events.customer_hashes if events else np.empty(0, np.uint64)
        self._forget = np.zeros(len(customers), np.bool_)
        if change.forget or change.expires:
            # The increment's customers come first, so its rows' numbers stay valid.
            encoded = pa.concat_arrays(
                [customers, texts_of(change.forget), *self._expiring()]
            ).dictionary_encode()
            self._forget = np.zeros(len(encoded.dictionary), np.bool_)
            self._forget[to_numpy(encoded.indices)[len(customers) :][: len(change.forget)]] = True
            customers, hashes = encoded.dictionary, hash_labels(encoded.dictionary)
        stored = sum(block.entry.entries for block in idlists.blocks)
        per_customer = stored / max(1, sum(block.entry.customers for block in idlists.blocks))
        # Old and new histories are in memory together.
        rows = (events.rows if events else 0) + 2 * min(stored, int(per_customer * len(customers)))
        self._hashes = hashes
        self._buckets = Buckets(
            customers, hashes, events.chunks if events else [], rows, workspace, block_entries
        )

    def sample(self) -> tuple[Applied, int]:
        """Apply the first bucket, which is a random sample. Also says how many there are."""
        self._first = self._apply_bucket(0)
        return self._first[0], len(self._buckets)

    def finish(self, with_sides: bool) -> Applied:
        """Write the other new histories, and Phase 1's sides if they are wanted."""

        def apply(bucket: int) -> Applied:
            applied, sides = self._apply_bucket(bucket) if bucket else self._first
            if with_sides and sides:
                applied.new_sides, applied.old_sides = ([self._write_side(*side)] for side in sides)
            return applied

        parts = self._workspace.map(apply, range(len(self._buckets)), self._buckets.bytes_each)
        return functools.reduce(Applied.__iadd__, parts)

    def _expiring(self) -> list[pa.LargeStringArray]:
        cutoff, idlists, ids = self._change.cutoff, self._idlists, []
        for number, block in enumerate(idlists.blocks if self._change.expires and cutoff is not None else []):
            assert cutoff is not None
            first_kept = -(-cutoff // 10 ** (idlists.decimals - block.entry.decimals))
            if block.entry.ticks[0] < first_kept:
                ids.append(
                    block.customers(
                        np.flatnonzero((block.first_times() < first_kept) & ~idlists.replaced[number])
                    )
                )
        return ids

    def _apply_bucket(self, bucket: int) -> tuple[Applied, list[tuple[Histories, np.ndarray]]]:
        applied = Applied(np.zeros(len(self._idlists.item_ids), np.int64))
        idlists, change, writer = self._idlists, self._change, self._writer
        members, customers = self._buckets.members(bucket), self._buckets.customers(bucket)
        forget, current = self._forget[members], []
        for number, wanted, places in idlists.find(customers, self._hashes[members]):
            if forget[wanted].any():
                applied.purge.add(idlists.blocks[number].entry.serial)
                applied.forgotten.update(
                    customers[index].as_py() for index in wanted[forget[wanted]].tolist()
                )
            live = ~idlists.replaced[number][places]
            current.append(Copies(number, wanted[live], places[live]))
        old = idlists.read(customers, current)
        new = sort_rows(customers, self._buckets.rows(bucket), change.numbers, old)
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
            return applied, []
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
        applied.blocks.append(write_block(writer.blocks_folder, writer.next_serial(), *content))
        writer.sync_soon(applied.blocks[0].path)
        return applied, [(new, new_marks), (old, old_marks)]

    def _write_side(self, side: Histories, marks: np.ndarray) -> Block:
        idlists, folder = self._idlists, self._writer.work_folder
        return write_block(folder, 0, side.without_empty(), idlists.item_ids, idlists.decimals, indexed=marks)
