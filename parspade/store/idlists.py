"""The blocks of one state of a store, read as one database."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from parspade.kernels import stream
from parspade.kernels.index import (
    count_items_in_histories,
    count_supports,
    decode_histories,
    find_histories,
    measure_histories,
)
from parspade.model.arrays import distinct, look_up, offsets_of, ranges, text_buffers, texts_of
from parspade.model.histories import Histories
from parspade.model.layouts import BLOCK, ENTRY_PADDING, STARTS_GROUP
from parspade.store.block import ARRAYS, Block, DetachedBlock
from parspade.store.manifest import BlockEntry
from parspade.store.supplies import Supplies

_ADDRESSES = [name for name in BLOCK.names or () if name in ARRAYS]
Value = TypeVar("Value")


class Copies(NamedTuple):
    """Copies of some of the wanted customers in one block."""

    block: int
    wanted: np.ndarray  # index among the wanted
    places: np.ndarray


def _addressed(make: Callable[["Idlists"], Value]) -> "cached_property[Value]":
    """Threads may make it at once. All must get the first, as kernels hold its address."""
    return cached_property(lambda self: vars(self).setdefault(f"_{make.__name__}", make(self)))


class Idlists:
    """A customer may be in several blocks. All but the latest copy are marked as replaced."""

    def __init__(self, blocks: list[Block], item_ids: np.ndarray, decimals: int) -> None:
        self.blocks, self.item_ids, self.decimals = blocks, item_ids, decimals
        self._checked = np.zeros(sum(block.entry.layout["items"][1] for block in blocks), np.uint8)
        self.stepped = any(block.entry.stepped for block in blocks)
        self.item_of_id = np.full(item_ids.max(initial=-1) + 1, -1, np.int32)
        self.item_of_id[item_ids] = np.arange(len(item_ids))

    @classmethod
    def open(cls, folder: Path, entries: list[BlockEntry], item_ids: np.ndarray, decimals: int) -> "Idlists":
        return cls([Block.open(folder / entry.name, entry) for entry in entries], item_ids, decimals)

    def __reduce__(self) -> tuple[object, ...]:
        return Idlists, (self.blocks, self.item_ids, self.decimals)

    def detached(self) -> "Idlists":
        """The same, but its pickle has the blocks' bytes and not their paths."""
        blocks = [
            DetachedBlock(block.path, block.entry, block.content, block.trusted) for block in self.blocks
        ]
        return Idlists(list(blocks), self.item_ids, self.decimals)

    @_addressed
    def replaced(self) -> list[np.ndarray]:
        """A mask of each block's histories."""
        firsts = offsets_of(np.array([block.entry.customers for block in self.blocks], np.int64))
        serials = np.array([block.entry.serial for block in self.blocks], np.int64)
        order, masks = serials.argsort(), np.zeros(firsts[-1], np.bool_)
        serials, starts = serials[order] << 32, firsts[order]
        for block in self.blocks:
            if len(marks := block["replaces"]):
                # They come in a run for each block, and some are of blocks that have gone.
                cuts = np.flatnonzero(marks[1:] >> 32 != marks[:-1] >> 32) + 1
                bounds = np.concatenate([[0], cuts, [len(marks)]])
                bases, sizes = marks[bounds[:-1]] >> 32 << 32, np.diff(bounds)
                start = look_up(serials, bases, starts)
                masks[(marks + (start - bases).repeat(sizes))[(start >= 0).repeat(sizes)]] = True
        return [masks[first:stop] for first, stop in pairwise(firsts.tolist())]

    @_addressed
    def records(self) -> np.ndarray:
        """The blocks as the kernels see them. The addresses hold while this object lives."""
        records = np.zeros(len(self.blocks), BLOCK)
        for name in _ADDRESSES:
            records[name] = [block.address(name) for block in self.blocks]
        for count, name in (("item_count", "items"), ("entry_count", "entries"), ("event_count", "times")):
            records[count] = [block.entry.layout[name][1] for block in self.blocks]
        records["checked"] = self._checked.ctypes.data + offsets_of(records["item_count"])[:-1]
        records["histories"] = [block.address("rows") for block in self.blocks]
        records["number"] = np.arange(len(records))
        records["replaced"] = [mask.ctypes.data for mask in self.replaced]
        records["time_factor"] = [10 ** (self.decimals - block.entry.decimals) for block in self.blocks]
        records["trusted"] = [block.trusted for block in self.blocks]
        return records

    def check(self) -> None:
        """Check every block as a whole, which is quicker than part by part before reading everything."""
        for block in self.blocks:
            block.check()
        self.records["trusted"] = True

    def current_places(self, number: int) -> np.ndarray:
        return np.flatnonzero(~self.replaced[number]).astype(np.int32)

    def current_customers(self) -> pa.LargeStringArray:
        """Their ids, block by block."""
        ids = (block.customers(self.current_places(number)) for number, block in enumerate(self.blocks))
        return pa.concat_arrays([texts_of([]), *ids])

    def histories(
        self, items: Sequence[int] | np.ndarray | None = None, need_all: bool = True
    ) -> Iterator[Histories]:
        """Block by block, the customers that have all, or any, of the items, or else everyone."""
        for number, block in enumerate(self.blocks):
            places = (
                self.current_places(number) if items is None else self.places_with(number, items, need_all)
            )
            if len(places):
                yield self.read(block.customers(places), [Copies(number, np.arange(len(places)), places)])

    def read(self, customers: pa.LargeStringArray, copies: list[Copies]) -> Histories:
        """The histories of these customers, from at most one copy each. Those without a copy are empty."""
        sizes = np.zeros(len(customers), np.int64)
        for number, wanted, places in copies:
            measured = np.empty(len(places), np.int64)
            if not measure_histories(self.address(number), places, measured):
                raise self.blocks[number].damaged()
            sizes[wanted] = measured
        start = offsets_of(sizes)
        time, item = np.empty(start[-1], np.int64), np.empty(start[-1], np.int32)
        for number, wanted, places in copies:
            decode_histories(self.address(number), places, start[wanted], self.item_of_id, time, item)
        if not self.stepped:
            return Histories(customers, start, time, item)
        opens = np.empty(len(time), np.bool_)
        for number, wanted, places in copies:
            block = self.blocks[number]
            entries = block["entries"][ENTRY_PADDING + block.entry_numbers(places)]
            opens[ranges(start[wanted], sizes[wanted])] = entries & STARTS_GROUP
        return Histories(customers, start, time, item, opens.cumsum(dtype=np.int32))

    def supplies(self, histories: Histories, copies: list[Copies]) -> Supplies:
        """Who supplied the rows that `read` gave for these copies."""
        start, tables = histories.start, [self.blocks[each.block].supplier_sets() for each in copies]
        firsts, sizes = offsets_of(np.array([table.sets for table in tables], np.int64)), np.diff(start)
        by_customer = np.zeros(len(sizes), np.int32)
        for (_, wanted, _), first in zip(copies, firsts, strict=False):
            by_customer[wanted] = first
        codes = by_customer.repeat(sizes)
        for number, wanted, places in copies:
            if (block := self.blocks[number]).entry.supplier_bytes:
                codes[ranges(start[wanted], sizes[wanted])] += block.supply_codes(block.entry_numbers(places))
        return Supplies.stacked(tables)._replace(codes=codes)

    def current(self, found: Iterable[Copies]) -> list[Copies]:
        """Those of the copies that aren't replaced."""
        return [
            Copies(number, wanted[live], places[live])
            for number, wanted, places in found
            if (live := ~self.replaced[number][places]).any()
        ]

    def customers_from(self, batches: Collection[int]) -> int:
        """About how many customers have a row from one of the batches."""
        blocks = self.blocks if batches else ()
        return sum(block.customers_from(batches) for block in blocks)

    def supplied_by(self, batches: Collection[int], hash_range: tuple[int, int]) -> list[pa.LargeStringArray]:
        """The customers in a range of hashes that have a row from one of the batches."""
        return [
            block.customers(places[~self.replaced[number][places]])
            for number, block in enumerate(self.blocks if batches else ())
            if len(places := block.places_from(batches, *hash_range))
        ]

    def places_with(self, number: int, items: Sequence[int] | np.ndarray, need_all: bool) -> np.ndarray:
        ids = distinct(self.item_ids[np.asarray(items, np.int64)])
        counts = np.zeros(self.blocks[number].entry.customers, np.int32)
        if not count_items_in_histories(self.address(number), ids, counts):
            raise self.blocks[number].damaged()
        return np.flatnonzero((counts >= (len(ids) if need_all else 1)) & ~self.replaced[number]).astype(
            np.int32
        )

    def find(self, customers: pa.LargeStringArray, hashes: np.ndarray) -> Iterator[Copies]:
        """Every copy, replaced or not, of customers given in hash order."""
        text, start = text_buffers(customers)
        bounds = np.array([block.entry.hashes for block in self.blocks], np.uint64).reshape(-1, 2)
        spans = zip(
            hashes.searchsorted(bounds[:, 0]), hashes.searchsorted(bounds[:, 1], "right"), strict=True
        )
        for number, (first, stop) in enumerate(spans):
            if first < stop:
                block, places = self.blocks[number], np.empty(stop - first, np.int32)
                stored = block["id_bytes"], block["id_start"], block["id_hashes"]
                if not find_histories(*stored, text, start[first : stop + 1], hashes[first:stop], places):
                    raise block.damaged()
                copies = np.flatnonzero(places >= 0)
                if len(copies):
                    yield Copies(number, first + copies, places[copies])

    def supports(self) -> np.ndarray:
        """The length of each item's idlists, replaced histories included."""
        supports = np.zeros(len(self.item_ids), np.int64)
        for block in self.blocks:
            supports[self.item_of_id[block["items"]]] += np.diff(block["idlist_start"])
        return supports

    def current_supports(self, occurrences: bool) -> np.ndarray:
        """Each item's events, or else its customers, in the current histories."""
        supports = np.zeros(len(self.item_of_id), np.int64)
        for number in range(len(self.blocks)):
            self.count_entries(number, supports, occurrences)
        return supports[self.item_ids]

    def count_entries(self, number: int, counts: np.ndarray, repeats: bool = True) -> None:
        """Add a block's to the counts by item id. This checks all of it."""
        if not self.blocks[number].trusted:
            self.blocks[number].check()
        stream.count_entries(self.address(number), self.current_places(number), repeats, counts)

    def address(self, number: int) -> int:
        """Of a block's record."""
        return self.records.ctypes.data + number * BLOCK.itemsize


def add_supports(histories: Histories, supports: np.ndarray) -> None:
    """Add to each item's support the customers that have it."""
    everything, stamps = np.ones(len(histories.item), np.uint8), np.full(len(supports), -1, np.int32)
    count_supports(histories.start, histories.item, everything, 1, stamps, supports)
