"""Cutting customers into buckets of a block's size, by the hashes of their ids, and sorting their rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.indexing.naming import ChunkNames
from parspade.kernels.hashes import hash_labels
from parspade.kernels.index import scatter_runs, sort_histories
from parspade.model.arrays import joined, offsets_of, ranges, text_array, to_arrow
from parspade.model.histories import Histories
from parspade.reading.chunks import PREFIX_BITS
from parspade.reading.columns.dictionary import Dictionary
from parspade.reading.event_log import EventLog
from parspade.runtime.bundle import Parcel
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.store.idlists import Idlists
from parspade.store.supplies import BATCH_SHIFT, Supplies

BYTES_PER_ROW = 40  # while a bucket is sorted and encoded
_BYTES_PER_STEP = 160  # likewise, under --ties ordered


class Runs(NamedTuple):
    """The rows `start[run]:start[run + 1]` are those of `customer[run]`, in any order."""

    customer: np.ndarray  # int32
    start: np.ndarray  # int32
    time: np.ndarray
    item: np.ndarray  # int32 indexes into `numbers`
    numbers: np.ndarray  # int32


class Delivery(NamedTuple):
    """Some of a bucket's rows. `supplies` and `step` have just the rows that the runs cover."""

    runs: Runs
    supplies: Supplies
    batch: int
    step: np.ndarray | None  # under --ties ordered, it rises with each step of a customer


class Bucket(NamedTuple):
    customers: pa.LargeStringArray  # in hash order
    hashes: np.ndarray
    deliveries: list[Delivery]  # from each chunk that has some of them, in the order read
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
    ) -> None:
        """`numbers` are those of the log's items. The histories will have about `rows` rows in all."""
        chunks, codes = (events.chunks, events.item_codes) if events else ([], [])
        row_bytes = _BYTES_PER_STEP if events and events.remembered.ties == "ordered" else BYTES_PER_ROW
        size = min(block_entries, workspace.memory // 6 // row_bytes)
        count = min(max(1, -(-rows // size)), 1 << PREFIX_BITS)
        count += count % 2 * (count > 1)  # so that two cores get even shares, whatever -j is
        self.bytes_each, self._workspace = row_bytes * rows // count, workspace
        self._prefixes = (np.arange(count + 1) << PREFIX_BITS) // count
        self._chunks = [(chunk.parcel, f"time {next(iter(chunk.decimals))}") for chunk in chunks]
        self._first_items = offsets_of(np.array([len(each) for each in codes], np.int64))
        all_numbers = np.append(numbers, [0, 0]).astype(np.int32)[
            joined(codes, np.int32)
        ]  # no row has a code below 0
        arrays, self._batches = {"numbers": all_numbers}, events.chunk_batches if events else []
        if names:
            listed = [names.get(place, (_NO_NAMES, _NO_NAMES)) for place in range(len(chunks))]
            arrays["pair_start"] = offsets_of(np.array([len(pairs) for pairs, _ in listed]))
            arrays["pairs"], arrays["names"] = map(np.concatenate, zip(*listed, strict=True))
        self._numbers: Parcel = workspace.parcel("items", arrays)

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
        return cls(events, numbers, max(customers, rows), workspace, run.tuning.block_entries, names)

    def __len__(self) -> int:
        return len(self._prefixes) - 1

    def hash_range(self, bucket: int) -> tuple[int, int]:
        """Its first and last hash."""
        first, stop = (int(prefix) << 64 - PREFIX_BITS for prefix in self._prefixes[bucket : bucket + 2])
        return first, stop - 1

    def gather(self, bucket: int, others: Sequence[pa.LargeStringArray] = ()) -> Bucket:
        """The bucket's rows. `others` are further ids in its range, which need not have any."""
        ids, found, origins = list(others), [], []
        lowest, highest = np.uint16(self._prefixes[bucket]), np.uint16(self._prefixes[bucket + 1] - 1)
        for number, (parcel, time) in enumerate(self._chunks):
            arrays = parcel.arrays
            first, stop = (
                arrays["prefix"].searchsorted(lowest),
                arrays["prefix"].searchsorted(highest, "right"),
            )
            if first < stop:
                ids.append(
                    text_array(arrays["id_bytes"], arrays["id_start"][first : stop + 1].astype(np.int64))
                )
                numbers = self._numbers["numbers"][self._first_items[number] : self._first_items[number + 1]]
                start = arrays["start"][first : stop + 1]
                found.append((start, arrays[time], arrays["item"], numbers))
                origins.append(self._origin(number, arrays, slice(int(start[0]), int(start[-1]))))
        dictionary, spelled = (
            Dictionary(self._workspace, "the ids of one block"),
            pa.concat_arrays([_NO_IDS, *ids]),
        )
        dictionary.encode_texts(spelled, codes := np.empty(len(spelled), np.int32))
        hashes = hash_labels(customers := dictionary.close())
        order, place = hashes.argsort(), np.empty(len(hashes), np.int32)
        place[order] = np.arange(len(order))
        given = sum(map(len, others))
        codes, *parts = np.split(
            place.take(codes),
            given + offsets_of(np.array([len(each[0]) - 1 for each in found], np.int64))[:-1],
        )
        deliveries = [
            Delivery(Runs(customer, *rest), *origin)
            for customer, rest, origin in zip(parts, found, origins, strict=True)
        ]
        return Bucket(customers.take(to_arrow(order)), hashes.take(order), deliveries, codes)

    def _origin(
        self, chunk: int, arrays: dict[str, np.ndarray], rows: slice
    ) -> tuple[Supplies, int, np.ndarray | None]:
        batch, known = self._batches[chunk], self._numbers.arrays
        step = arrays["step"][rows].cumsum() if "step" in arrays else None
        if "name" not in arrays or "pairs" not in known:
            return Supplies.of_batch(batch, rows.stop - rows.start), batch, step
        own = slice(*known["pair_start"][chunk : chunk + 2])
        pairs = known["pairs"][own].searchsorted(
            arrays["item"][rows].astype(np.int64) << 32 | arrays["name"][rows]
        )
        names = known["names"][own].take(pairs)
        used = np.bincount(names) > 0
        codes = (used.cumsum(dtype=np.int32) - 1).take(names)
        return Supplies.single(batch << BATCH_SHIFT | np.flatnonzero(used), codes), batch, step


_NO_NAMES = np.empty(0, np.int64)
_NO_IDS = text_array(b"", np.zeros(1, np.int64))


def runs_of(histories: Histories, numbers: np.ndarray) -> Runs:
    customer = np.arange(len(histories.customers), dtype=np.int32)
    return Runs(customer, histories.start.astype(np.int32), histories.time, histories.item, numbers)


def sort_rows(customers: pa.LargeStringArray, runs: Sequence[Runs]) -> Histories:
    """The histories that some runs make."""
    customer = joined([each.customer for each in runs], np.int32)
    sizes = joined([each.start[1:] - each.start[:-1] for each in runs], np.int32)
    start = offsets_of(np.bincount(customer, sizes, len(customers)).astype(np.int64))
    cursors, time, item = start[:-1].copy(), np.empty(start[-1], np.int64), np.empty(start[-1], np.int32)
    for each in runs:
        scatter_runs(*each, cursors, time, item)
    sort_histories(start, time, item)
    return Histories(customers, start, time[: start[-1]], item[: start[-1]])


def relabelled(histories: Histories, sources: np.ndarray, targets: np.ndarray) -> Histories:
    """Each item becomes the targets that it is paired with, which may be none or several."""
    if histories.step is not None:
        opens = histories.opens_event()
        moved = relabelled(histories._replace(time=opens.cumsum() - 1, step=None), sources, targets)
        return moved._replace(time=histories.time[opens][moved.time], step=moved.time.astype(np.int32))
    counts = np.bincount(sources, minlength=histories.item.max(initial=0) + 1)
    if not (counts == 1).all():
        copies = counts[histories.item]
        pairs = ranges(offsets_of(counts)[histories.item], copies).astype(np.int32)
        histories = Histories(
            histories.customers, offsets_of(copies)[histories.start], histories.time.repeat(copies), pairs
        )
    return sort_rows(
        histories.customers, [runs_of(histories, targets[sources.argsort(kind="stable")].astype(np.int32))]
    )
