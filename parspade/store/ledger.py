"""The ledger: what a store knows of its inputs that must not travel with the lattice file."""

import json
import secrets
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from parspade.errors import DamagedStoreError
from parspade.model.arrays import text_array, text_buffers
from parspade.model.batch_record import BatchRecord
from parspade.model.remembered import LABEL, Remembered
from parspade.runtime.bundle import read_bundle, write_bundle
from parspade.store.erasures import ERASURE, Erasures
from parspade.store.item_names import NO_NAMES, ItemNames
from parspade.store.manifest import LedgerEntry, Manifest


@dataclass(frozen=True)
class Ledger:
    erasures: Erasures = field(default_factory=lambda: Erasures(secrets.token_hex(16), np.empty(0, ERASURE)))
    batches: list[BatchRecord] = field(default_factory=list)  # batch n is at n - 1
    names: ItemNames = NO_NAMES
    where: list[str] = field(default_factory=list)
    inherited_digests: list[str] = field(default_factory=list)  # of the rows of format 1's inputs
    # What has ever been left out of inputs: items by --ignore-item, and words like NA among numbers.
    once_ignored: list[str] = field(default_factory=list)
    once_numeric: bool = False

    @property
    def salt(self) -> str:
        return self.erasures.salt

    @property
    def repeating(self) -> list[int]:
        return [record.number for record in self.batches if record.repeats]

    def counted(self, row_gains: Counter[int], namings: list[np.ndarray], used_ids: np.ndarray) -> "Ledger":
        """With the rows that each batch gained, and those that each name did."""
        batches = [
            replace(each, rows=each.rows + gain) if (gain := row_gains.get(each.number)) else each
            for each in self.batches
        ]
        return replace(self, batches=batches, names=self.names.counted(namings, used_ids))

    def reading_as(self, remembered: Remembered) -> "Ledger":
        return replace(
            self,
            where=remembered.where,
            once_ignored=sorted({*self.once_ignored, *remembered.ignore_item}),
            once_numeric=self.once_numeric or remembered.na_items != LABEL,
        )

    def write(self, folder: Path) -> LedgerEntry:
        notes = {name: value for name, value in vars(self).items() if name not in ("erasures", "names")}
        notes |= {"salt": self.salt, "batches": [record.as_dict() for record in self.batches]}
        arrays: dict[str, np.ndarray] = {
            "notes": np.frombuffer(json.dumps(notes, separators=(",", ":")).encode(), np.uint8),
            "erasures": self.erasures.table.view(np.int64),
            "name_keys": self.names.keys,
            "name_counts": self.names.counts,
        }
        arrays["name_bytes"], arrays["name_start"] = text_buffers(self.names.texts)
        write_bundle(path := folder / f"ledger-{secrets.token_hex(4)}.arrow", arrays)
        return LedgerEntry(path.name, xxhash.xxh3_64_hexdigest(path.read_bytes()))

    @classmethod
    def read(cls, folder: Path, manifest: Manifest) -> "Ledger":
        entry = manifest.ledger
        assert entry
        path = folder / entry.name
        content = path.read_bytes()
        if xxhash.xxh3_64_hexdigest(content) != entry.checksum:
            raise DamagedStoreError(f"{path} is damaged: its content doesn't match its checksum.")
        arrays = read_bundle(pa.py_buffer(content))
        notes, texts = (
            json.loads(arrays["notes"].tobytes()),
            text_array(arrays["name_bytes"], arrays["name_start"]),
        )
        if manifest.format_version == 2:
            notes["where"] = manifest.input_options.where + notes.pop("private_where")
        return cls(
            Erasures(notes.pop("salt"), arrays["erasures"].view(ERASURE)),
            [BatchRecord(**record) for record in notes.pop("batches")],
            ItemNames(arrays["name_keys"], texts, arrays["name_counts"]),
            **notes,
        )
