"""A block: the whole histories of some customers, by customer and by item, in one immutable file."""

import secrets
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from parspade.errors import DamagedStoreError, LimitError
from parspade.kernels.hashes import hash_labels
from parspade.kernels.index import encode_histories, index_histories
from parspade.model.arrays import offsets_of, text_array, text_buffers, to_arrow
from parspade.model.histories import Histories
from parspade.model.layouts import ENTRY_PADDING, MAX_HISTORIES
from parspade.runtime.bundle import map_file, read_bundle, write_bundle
from parspade.store.manifest import BlockEntry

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
}
_DIRECTORY = ("items", "idlist_start", "idlist_checks", "replaces")


class Block:
    """The mapped file. Its directory is checked on opening, and every other part when it is read."""

    def __init__(self, path: Path, entry: BlockEntry, content: pa.Buffer, trusted: bool) -> None:
        self.path, self.entry, self.content = path, entry, content
        self.trusted = trusted  # checked as a whole, or just written

    @classmethod
    def open(cls, path: Path, entry: BlockEntry, trusted: bool = False) -> "Block":
        try:
            block = cls(path, entry, map_file(path), trusted)
        except FileNotFoundError:
            raise DamagedStoreError(f"{path} is missing from the store.") from None
        if block.content.size != entry.size:
            raise block.damaged(f"it has {block.content.size} bytes, not {entry.size}")
        if _hash(*(block[name] for name in _DIRECTORY)) != entry.directory_checksum:
            raise block.damaged()
        return block

    def __reduce__(self) -> tuple[object, ...]:
        return Block.open, (self.path, self.entry, self.trusted)

    def __getitem__(self, name: str) -> np.ndarray:
        offset, length = self.entry.layout[name]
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


def write_block(
    folder: Path,
    serial: int,
    histories: Histories,
    item_ids: np.ndarray,
    decimals: int,
    replaces: np.ndarray = NOTHING_REPLACED,
    indexed: np.ndarray | None = None,
) -> Block:
    """Write histories whose customers are in hash order.

    `replaces` lists outdated histories of older blocks, as `serial << 32 | place`. With `indexed`, only
    the rows that it flags enter the idlists.
    """
    arrays = _encode(histories, item_ids, indexed)
    arrays["id_hashes"], arrays["replaces"] = hash_labels(histories.customers), replaces
    arrays["id_bytes"], arrays["id_start"] = text_buffers(histories.customers)
    path = folder / f"{serial:06d}-{secrets.token_hex(4)}.arrow"
    write_bundle(path, {name: arrays[name] for name in ARRAYS})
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
    encode_histories(start, histories.time, histories.item, item_ids, last_history, *outputs)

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


def _hash(*parts: np.ndarray | pa.Buffer) -> str:
    state = xxhash.xxh3_64()
    for part in parts:
        state.update(part)  # type: ignore[arg-type]
    return state.hexdigest()
