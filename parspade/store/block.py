"""A block: the whole histories of some customers, by customer and by item, in one immutable file."""

import secrets
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from parspade.errors import DamagedStoreError, LimitError
from parspade.kernels.hashes import hash_labels
from parspade.kernels.index import encode_histories, index_histories
from parspade.model.arrays import offsets_of, ranges, text_array, text_buffers, to_arrow
from parspade.model.batch_record import UNKNOWN_BATCH
from parspade.model.fingerprints import mixed
from parspade.model.histories import Histories
from parspade.model.layouts import ENTRY_PADDING, MAX_HISTORIES
from parspade.runtime.bundle import map_file, read_bundle, sync, write_bundle
from parspade.runtime.tasks import is_remote
from parspade.store.manifest import BlockEntry
from parspade.store.sharing import GONE
from parspade.store.supplies import BATCH_SHIFT, Supplies

MAX_ENTRIES = 2**31 - 1 - 2 * ENTRY_PADDING
MAX_ITEM_IDS = 2**26 - 64  # a cell has 28 bits for four times as many
NOTHING_REPLACED = np.empty(0, np.int64)

ARRAYS = {
    "rows": np.uint32,
    "entries": np.int32,
    "event_start": np.int32,
    "times": np.int64,
    "time_checks": np.uint32,
    "began": np.int64,
    "items": np.int32,
    "idlist_start": np.int64,
    "idlist_checks": np.uint32,
    "idlists": np.uint32,
    "id_hashes": np.uint64,
    "id_start": np.int64,
    "id_bytes": np.uint8,
    "replaces": np.int64,
    "set_start": np.int64,
    "suppliers": np.int64,
    "supplies": np.uint8,
    "supply_checks": np.int64,
}
_DIRECTORY = ("items", "idlist_start", "idlist_checks", "replaces", "set_start", "suppliers")
_SAMPLED_ENTRIES = 8192
_STRETCH_BYTES = 256  # of `supplies`, for each check


class Block:
    """The mapped file. Its directory is checked on opening, and every other part when it is read."""

    def __init__(self, path: Path, entry: BlockEntry, content: pa.Buffer, trusted: bool) -> None:
        self.path, self.entry, self.content = path, entry, content
        self.trusted = trusted  # checked as a whole, or just written

    @classmethod
    def open(cls, path: Path, entry: BlockEntry, trusted: bool = False) -> "Block":
        try:
            block = cls(path, entry, map_file(path), trusted)
        except OSError as error:
            if error.errno not in GONE:
                raise
            raise DamagedStoreError(f"{path} is missing from the store.") from None
        if block.content.size != entry.size:
            raise block.damaged(f"it has {block.content.size} bytes, not {entry.size}")
        if _hash(*(block[name] for name in _DIRECTORY)) != entry.directory_checksum:
            raise block.damaged()
        return block

    def __reduce__(self) -> tuple[object, ...]:
        return Block.open, (self.path, self.entry, self.trusted)

    def __getitem__(self, name: str) -> np.ndarray:
        offset, length = self.entry.layout.get(name, (0, 0))  # format 1 has no suppliers
        return np.frombuffer(self.content, ARRAYS[name], length, offset)

    def address(self, name: str) -> int:
        return self.content.address + self.entry.layout[name][0]

    def damaged(self, reason: str = "its content doesn't match its checksum") -> DamagedStoreError:
        return DamagedStoreError(f"{self.path} is damaged: {reason}.")

    def check(self) -> None:
        if _hash(self.content) != self.entry.checksum:
            raise self.damaged()
        self.trusted = True

    def first_times(self) -> np.ndarray:
        if _hash(self["began"]) != self.entry.began_checksum:
            raise self.damaged()
        return self["began"]

    def supplier_sets(self) -> Supplies:
        """Without any rows."""
        if not len(self["suppliers"]):
            return Supplies.single(np.array([UNKNOWN_BATCH << BATCH_SHIFT]), np.empty(0, np.int32))
        return Supplies(np.empty(0, np.int32), self["set_start"], self["suppliers"])

    def entry_numbers(self, places: np.ndarray) -> np.ndarray:
        """Of histories that were read, and so checked."""
        start = self["rows"][::2]
        first = start[places].astype(np.int64)
        return ranges(first - ENTRY_PADDING, start[places + 1] - first)

    def supply_codes(self, entries: np.ndarray | slice) -> np.ndarray:
        """The sets of suppliers of some entries, in a block that has several sets."""
        width = self.entry.supplier_bytes
        if not self.trusted:
            touched = np.zeros(len(self["supply_checks"]), np.bool_)
            touched[entries if isinstance(entries, slice) else entries // (_STRETCH_BYTES // width)] = True
            stretches = self["supplies"].reshape(-1, _STRETCH_BYTES)[touched]
            if not np.array_equal(_stretch_checks(stretches), self["supply_checks"][touched]):
                raise self.damaged()
        return self["supplies"].view(f"<u{width}")[: self.entry.entries][entries]

    def customers_from(self, batches: Collection[int]) -> int:
        """An estimate, from the runs of such rows among the first entries."""
        sets = self.supplier_sets().sets_with(batches)
        if sets.all() or not sets.any():
            return self.entry.customers * bool(sets.any())
        sample = sets.take(self.supply_codes(np.arange(min(_SAMPLED_ENTRIES, self.entry.entries))))
        runs = np.count_nonzero(sample[1:] > sample[:-1]) * self.entry.entries // len(sample)
        return min(self.entry.customers, max(int(runs), int(sample.mean() * self.entry.customers)))

    def places_from(self, batches: Collection[int], first_hash: int, last_hash: int) -> np.ndarray:
        """The histories in a range of hashes that have a row from one of the batches."""
        lowest, highest = self.entry.hashes
        if (
            lowest > last_hash
            or highest < first_hash
            or not (sets := self.supplier_sets().sets_with(batches)).any()
        ):
            return np.empty(0, np.intp)
        if not self.trusted:
            self.check()
        hashes = self["id_hashes"]
        first, stop = (
            hashes.searchsorted(np.uint64(first_hash)),
            hashes.searchsorted(np.uint64(last_hash), "right"),
        )
        if sets.all() or first == stop:
            return np.arange(first, stop)
        start = self["rows"][::2][first : stop + 1].astype(np.int64) - ENTRY_PADDING
        supplied = sets.take(self.supply_codes(slice(start[0], start[-1])))
        return first + np.flatnonzero(np.logical_or.reduceat(supplied, start[:-1] - start[0]))

    def customers(self, places: np.ndarray) -> pa.LargeStringArray:
        """The ids of some histories. An id and its stored hash check each other."""
        start, data = self["id_start"], self["id_bytes"]
        first, stop = start[places], start[places + 1]
        if not ((first >= 0) & (first <= stop) & (stop <= len(data))).all():
            raise self.damaged()
        ids = text_array(data, start).take(to_arrow(places))
        if not self.trusted and not np.array_equal(hash_labels(ids), self["id_hashes"][places]):
            raise self.damaged()
        return ids


class DetachedBlock(Block):
    """One whose file may be gone."""

    @classmethod
    def holding(cls, path: Path, entry: BlockEntry, data: bytes) -> "Block":
        content = pa.allocate_buffer(len(data))  # aligned, as a mapping is
        memoryview(content).cast("B")[:] = data
        return cls(path, entry, content, trusted=False)

    def __reduce__(self) -> tuple[object, ...]:
        return DetachedBlock.holding, (self.path, self.entry, self.content.to_pybytes())


def write_block(
    folder: Path,
    serial: int,
    histories: Histories,
    item_ids: np.ndarray,
    decimals: int,
    replaces: np.ndarray = NOTHING_REPLACED,
    indexed: np.ndarray | None = None,
    supplies: Supplies | None = None,
) -> Block:
    """Write histories whose customers are in hash order.

    `replaces` lists outdated histories of older blocks, as `serial << 32 | place`. With `indexed`, only
    the rows that it flags enter the idlists. Only the blocks of a store need `supplies`.
    """
    supplier_bytes, arrays = _encode_supplies(supplies)
    arrays |= _encode(histories, item_ids, indexed)
    arrays["id_hashes"], arrays["replaces"] = hash_labels(histories.customers), replaces
    arrays["id_bytes"], arrays["id_start"] = text_buffers(histories.customers)
    path = folder / f"{serial:06d}-{secrets.token_hex(4)}.arrow"
    write_bundle(path, {name: arrays[name] for name in ARRAYS})
    if supplies and is_remote():  # the commit can't flush another machine's cache
        sync(path)
    content = map_file(path)
    hashes, times = arrays["id_hashes"], arrays["times"]
    entry = BlockEntry(
        name=path.name,
        serial=serial,
        size=content.size,
        checksum=_hash(content),
        directory_checksum=_hash(*(arrays[name] for name in _DIRECTORY)),
        customers=len(histories.customers),
        entries=len(histories.item),
        decimals=decimals,
        ticks=(int(arrays["began"].min()), int(times.max())) if len(times) else (0, 0),
        began_checksum=_hash(arrays["began"]),
        hashes=(int(hashes[0]), int(hashes[-1])) if len(hashes) else (1, 0),
        layout={
            name: (array.ctypes.data - content.address if len(array) else 0, len(array))
            for name, array in read_bundle(content).items()
        },
        supplier_bytes=supplier_bytes,
        stepped=histories.step is not None,
    )
    return Block(path, entry, content, trusted=True)


def _encode(histories: Histories, item_ids: np.ndarray, indexed: np.ndarray | None) -> dict[str, np.ndarray]:
    customers, size = len(histories.customers), len(histories.item)
    id_count = int(item_ids.max(initial=-1)) + 1
    assert customers <= MAX_HISTORIES
    if size > MAX_ENTRIES or id_count > MAX_ITEM_IDS:
        raise LimitError(f"A store takes up to {MAX_ENTRIES:,} rows per customer and {MAX_ITEM_IDS:,} items.")
    starts, time_checks = np.empty(2 * customers + 2, np.uint32), np.empty(customers, np.uint32)
    entries, times = np.empty(size + 2 * ENTRY_PADDING, np.int32), np.empty(size + 1, np.int64)
    entries[:ENTRY_PADDING] = entries[-ENTRY_PADDING:] = 0
    event_start, last_history = np.empty(customers + 1, np.int32), np.full(id_count, -1, np.int32)
    start, outputs = histories.start, (starts, time_checks, entries, times, event_start)
    opens = np.empty(0, np.uint8) if histories.step is None else histories.opens_event().view(np.uint8)
    encode_histories(start, histories.time, histories.item, opens, item_ids, last_history, *outputs)

    ends, checks = np.zeros(id_count, np.int64), np.empty(id_count, np.uint32)
    idlists, flags = np.empty(size, np.uint32), np.empty(0, np.uint8) if indexed is None else indexed
    index_histories(start, entries[ENTRY_PADDING:-ENTRY_PADDING], flags, ends, idlists, checks)
    sizes = np.diff(ends, prepend=0)
    present = np.flatnonzero(sizes).astype(np.int32)
    return {
        "rows": starts,
        "entries": entries,
        "event_start": event_start,
        "times": times[: event_start[-1]],
        "time_checks": time_checks,
        "began": times[event_start[:-1]],
        "items": present,
        "idlist_start": offsets_of(sizes[present]),
        "idlist_checks": checks[present],
        "idlists": idlists[: sizes.sum()],
    }


def _encode_supplies(supplies: Supplies | None) -> tuple[int, dict[str, np.ndarray]]:
    nothing = np.empty(0, np.int64)
    codes, start, suppliers = supplies.tidy() if supplies else (nothing, nothing, nothing)
    width = np.min_scalar_type(len(start) - 2).itemsize if len(start) > 2 else 0
    stretches = np.zeros((-(-width * len(codes) // _STRETCH_BYTES), _STRETCH_BYTES), np.uint8)
    if width:
        stretches.ravel().view(f"<u{width}")[: len(codes)] = codes
    arrays = {"set_start": start, "suppliers": suppliers, "supplies": stretches.ravel()}
    return width, arrays | {"supply_checks": _stretch_checks(stretches)}


def _stretch_checks(stretches: np.ndarray) -> np.ndarray:
    """Any change of one word alters its stretch's check."""
    return mixed(stretches.view(np.int64)) @ np.arange(1, _STRETCH_BYTES // 4, 2)


def _hash(*parts: np.ndarray | pa.Buffer) -> str:
    state = xxhash.xxh3_64()
    for part in parts:
        state.update(part)  # type: ignore[arg-type]
    return state.hexdigest()
