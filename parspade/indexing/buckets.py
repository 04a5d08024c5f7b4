"""Cutting customers into buckets of a block's size, by the hashes of their ids, and gathering their rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from parspade.errors import LimitError
from parspade.indexing.chunk_columns import ChunkColumn
from parspade.indexing.naming import ChunkNames
from parspade.indexing.sorting import Delivery, Runs
from parspade.kernels.hashes import hash_labels
from parspade.model.arrays import joined, offsets_of, owners, text_array, to_arrow
from parspade.reading.chunks import PREFIX_BITS
from parspade.reading.columns.dictionary import Dictionary
from parspade.reading.event_log import EventLog
from parspade.runtime.parcels import Parcel
from parspade.runtime.run import Run
from parspade.runtime.tasks import Common
from parspade.runtime.workspace import Workspace
from parspade.store.block import MAX_ENTRIES
from parspade.store.idlists import Idlists
from parspade.store.supplies import BATCH_SHIFT, Supplies

BYTES_PER_ROW = 50  # while a bucket is sorted and encoded
_BYTES_PER_STEP = 160  # likewise, under --ties ordered

Result = TypeVar("Result")


class Bucket(NamedTuple):
    customers: pa.LargeStringArray  # in hash order
    hashes: np.ndarray
    delivery: Delivery  # the log's rows, in the order read
    batches: np.ndarray  # of its runs
    others: np.ndarray  # where the further ids that were asked for are among the customers


class Buckets:
    """Small enough to go along with each task."""

    def __init__(
        self,
        events: EventLog | None,
        numbers: np.ndarray,
        rows: int,
        workspace: Workspace,
        block_entries: int,
        names: ChunkNames | None = None,
        stored: int = 0,
    ) -> None:
        """`numbers` are those of the log's items. The histories will have about `rows` rows in all.

        Any bucket may also have many of the `stored` rows.
        """
        chunks, codes = (events.chunks, events.item_codes) if events else ([], [])
        self._has_steps = events is not None and events.remembered.ties == "ordered"
        row_bytes = _BYTES_PER_STEP if self._has_steps else BYTES_PER_ROW
        size = min(block_entries, workspace.memory // 6 // row_bytes)
        count = min(max(1, -(-rows // size)), 1 << PREFIX_BITS)
        count += count % 2 * (count > 1)  # so that two cores get even shares, whatever -j is
        self.bytes_each, self._workspace = row_bytes * rows // count, workspace
        self._row_bytes, self._stored, self._threads = row_bytes, stored, workspace.threads
        self._prefixes = (np.arange(count + 1) << PREFIX_BITS) // count
        self._chunks = [(chunk.parcel, f"time {next(iter(chunk.decimals))}") for chunk in chunks]
        self._first_items = offsets_of(np.array([len(each) for each in codes], np.int64))[:-1]
        self._batches = np.array(events.chunk_batches if events else [], np.int64)
        self._columns: dict[str, ChunkColumn] = {}  # they hold addresses, so each process makes its own
        # No row has a code below 0.
        arrays = {"numbers": np.append(numbers, [0, 0]).astype(np.int32)[joined(codes, np.int32)]}
        if names:
            listed = [names.get(place) or _unnamed(len(each)) for place, each in enumerate(codes)]
            pairs, numbered = map(np.concatenate, zip(*listed, strict=True))
            chunk = owners(np.array([len(own) for own, _ in listed]))
            arrays["pairs"] = pairs + (self._first_items[chunk] << 32)
            arrays["suppliers"] = self._batches[chunk] << BATCH_SHIFT | numbered
        self._known: Parcel = workspace.parcel("items", arrays)

    def __getstate__(self) -> dict[str, object]:
        self._workspace.share("chunk", [self._known, *(parcel for parcel, _ in self._chunks)])
        return vars(self) | {"_columns": {}}

    @classmethod
    def for_change(
        cls,
        idlists: Idlists,
        events: EventLog | None,
        numbers: np.ndarray,
        others: int,
        run: Run,
        workspace: Workspace,
        names: ChunkNames | None = None,
    ) -> "Buckets":
        """Sized for the stored histories too: those of the log's customers, and of so many others."""
        customers = others + (sum(chunk.customers for chunk in events.chunks) if events else 0)
        stored = sum(block.entry.entries for block in idlists.blocks)
        per_customer = stored / max(1, sum(block.entry.customers for block in idlists.blocks))
        # Old and new histories are in memory together.
        rows = (events.rows if events else 0) + 2 * min(stored, int(per_customer * customers))
        return cls(events, numbers, max(customers, rows), workspace, run.tuning.block_entries, names, stored)

    def __len__(self) -> int:
        return len(self._prefixes) - 1

    def hash_range(self, bucket: int) -> tuple[int, int]:
        """Its first and last hash."""
        first, stop = (int(prefix) << 64 - PREFIX_BITS for prefix in self._prefixes[bucket : bucket + 2])
        return first, stop - 1

    def tasks(self, work: Callable[[int], Result]) -> list[Callable[[], Result]]:
        """`work` for each bucket. A history can't be cut, so one may be of any size."""
        common = Common(partial(self._within_limit, work))
        return [partial(common, bucket) for bucket in range(len(self))]

    def _within_limit(self, work: Callable[[int], Result], bucket: int) -> Result:
        first, stop = map(self._column("prefix").searchsorted, self._prefixes[bucket : bucket + 2])
        rows = int((self._column("start").at(stop) - self._column("start").at(first)).sum())
        if rows > MAX_ENTRIES:
            raise LimitError(f"A store takes up to {MAX_ENTRIES:,} rows per customer.")
        size = self._row_bytes * (rows + 3 * self._stored)
        with self._workspace.spilling(self._threads * size if size > 2 * self.bytes_each else 0):
            return work(bucket)

    def gather(self, bucket: int, others: Sequence[pa.LargeStringArray] = ()) -> Bucket:
        """The bucket's rows. `others` are further ids in its range, which need not have any."""
        first, stop = map(self._column("prefix").searchsorted, self._prefixes[bucket : bucket + 2])
        begin, end, id_start = self._column("id_start").offsets(first, stop, np.int64)
        ids = text_array(self._column("id_bytes").joined(begin, end, np.uint8), id_start)
        dictionary = Dictionary(self._workspace, "the ids of one block")
        spelled = pa.concat_arrays([*others, ids]) if others else ids
        dictionary.encode_texts(spelled, codes := np.empty(len(spelled), np.int32))
        hashes = hash_labels(customers := dictionary.close())
        order, place = hashes.argsort(), np.empty(len(hashes), np.int32)
        place[order] = np.arange(len(order))
        given, customer = np.split(place.take(codes), [len(spelled) - len(ids)])

        begin, end, start = self._column("start").offsets(first, stop, np.int32)
        time = self._column("time").joined(begin, end, np.int64)
        item = self._column("item").joined(begin, end, np.int32, self._first_items)
        step = self._column("step").joined(begin, end, np.int32).cumsum() if self._has_steps else None
        runs = Runs(customer, start, time, item, self._known["numbers"])
        delivery = Delivery(runs, self._supplies(begin, end, item), step)
        batches = self._batches.repeat(stop - first)
        return Bucket(customers.take(to_arrow(order)), hashes.take(order), delivery, batches, given)

    def _supplies(self, begin: np.ndarray, end: np.ndarray, item: np.ndarray) -> Supplies:
        if "pairs" not in self._known.arrays:
            batches, codes = np.unique(self._batches, return_inverse=True)
            # Unlike `repeat`, this frees the GIL.
            return Supplies.single(
                batches << BATCH_SHIFT, self._column("zeros").joined(begin, end, np.int32, codes)
            )
        name = self._column("name").joined(begin, end, np.int32)
        pairs = self._known["pairs"].searchsorted(item.astype(np.int64) << 32 | name)
        used, codes = np.flatnonzero(np.bincount(pairs)), np.empty(len(self._known["pairs"]), np.int32)
        suppliers, codes[used] = np.unique(self._known["suppliers"][used], return_inverse=True)
        return Supplies.single(suppliers, codes.take(pairs))

    def _column(self, name: str) -> ChunkColumn:
        if name not in self._columns:
            self._columns[name] = ChunkColumn(
                [parcel.arrays.get(time if name == "time" else name) for parcel, time in self._chunks]
            )
        return self._columns[name]


def _unnamed(items: int) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(items) << 32, np.zeros(items, np.int64)
