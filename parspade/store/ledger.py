"""The ledger: what a store knows of its inputs that must not travel with the lattice file."""

import json
import secrets
from collections import Counter
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from parspade.errors import DamagedStoreError
from parspade.model.arrays import text_array, text_buffers
from parspade.model.batch_record import BatchRecord, InputMemory
from parspade.model.instants import time_of
from parspade.runtime.bundle import read_bundle, write_bundle
from parspade.store.erasures import ERASURE, Erasures
from parspade.store.item_names import NO_NAMES, ItemNames
from parspade.store.manifest import BlockEntry, LedgerEntry, Manifest
from parspade.store.migration import ledger_of_format_2


@dataclass(frozen=True)
class Ledger:
    memory: InputMemory = field(default_factory=lambda: InputMemory(secrets.token_hex(16)))
    batches: list[BatchRecord] = field(default_factory=list)  # batch n is at n - 1
    erasure_table: np.ndarray = field(default_factory=lambda: np.empty(0, ERASURE))
    names: ItemNames = NO_NAMES
    where: list[str] = field(default_factory=list)
    latest: str | None = None  # the latest time that the store has ever held

    @property
    def erasures(self) -> Erasures:
        return Erasures(self.memory.salt, self.erasure_table)

    def counted(self, row_gains: Counter[int], namings: list[np.ndarray], used_ids: np.ndarray) -> "Ledger":
        """With the rows that each batch gained, and those that each name did."""
        batches = [
            replace(each, rows=each.rows + gain) if (gain := row_gains.get(each.number)) else each
            for each in self.batches
        ]
        return replace(self, batches=batches, names=self.names.counted(namings, used_ids))

    def having_held(self, blocks: list[BlockEntry]) -> "Ledger":
        times = [time_of(block.ticks[1], block.decimals) for block in blocks if block.entries]
        return replace(self, latest=max(filter(None, [self.latest, *times]), key=Decimal, default=None))

    def without_names_of_empty_batches(self) -> "Ledger":
        """After an erasure, such a name may be the customer's."""
        batches = [
            each if each.rows or each.inherited else replace(each, name="", path="") for each in self.batches
        ]
        return replace(self, batches=batches)

    def write(self, folder: Path) -> LedgerEntry:
        notes = vars(self.memory) | {"where": self.where, "latest": self.latest, "batches": self.batches}
        text = json.dumps(notes, separators=(",", ":"), default=BatchRecord.as_dict)
        arrays: dict[str, np.ndarray] = {
            "notes": np.frombuffer(text.encode(), np.uint8),
            "erasures": self.erasure_table.view(np.int64),
            "name_keys": self.names.keys,
            "name_counts": self.names.counts,
        }
        arrays["name_bytes"], arrays["name_start"] = text_buffers(self.names.texts)
        write_bundle(path := folder / f"ledger-{secrets.token_hex(4)}.arrow", arrays)
        return LedgerEntry(path.name, xxhash.xxh3_64_hexdigest(path.read_bytes()))

    @classmethod
    def read(cls, folder: Path, manifest: Manifest) -> "Ledger":
        assert manifest.ledger
        path = folder / manifest.ledger.name
        content = path.read_bytes()
        if xxhash.xxh3_64_hexdigest(content) != manifest.ledger.checksum:
            raise DamagedStoreError(f"{path} is damaged: its content doesn't match its checksum.")
        arrays = read_bundle(pa.py_buffer(content))
        notes, erasures = json.loads(arrays["notes"].tobytes()), arrays["erasures"]
        if manifest.format_version == 2:
            notes, erasures = ledger_of_format_2(notes, erasures, manifest)
        batches, former = (
            [BatchRecord(**each) for each in notes.pop(name)] for name in ("batches", "former")
        )
        where, latest = notes.pop("where"), notes.pop("latest")
        texts = text_array(arrays["name_bytes"], arrays["name_start"])
        names = ItemNames(arrays["name_keys"], texts, arrays["name_counts"])
        ledger = cls(
            InputMemory(former=former, **notes), batches, erasures.view(ERASURE), names, where, latest
        )
        return ledger.having_held(manifest.blocks)

    @classmethod
    def of_format_1(cls, manifest: Manifest, names: ItemNames) -> "Ledger":
        """It had none, so this is the one that its first update starts from."""
        ledger = cls(names=names, where=manifest.input_options.where).having_held(manifest.blocks)
        ledger.memory.inherited_digests = manifest.batches
        ledger.memory.inherited_numbers = 0 if manifest.input_options.has_ids else manifest.last_number
        return ledger


def may_have_erasures(path: Path) -> bool:
    """A look at a ledger that needs no lattice file, which may be large or damaged."""
    try:
        return bool(len(read_bundle(pa.py_buffer(path.read_bytes()))["erasures"]))
    except (pa.ArrowException, OSError, KeyError):
        return True
