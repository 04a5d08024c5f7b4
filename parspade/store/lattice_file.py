"""lattice.arrow: the nodes as one Arrow record batch, with the manifest and a checksum in its schema."""

import base64
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from parspade.errors import DamagedStoreError, NewerStoreError, StoreError
from parspade.model.arrays import optional_texts_of, to_arrow, to_numpy
from parspade.model.layouts import COLUMNS
from parspade.model.tree import Tree
from parspade.runtime.bundle import file_parts, map_file
from parspade.runtime.resources import temporary_parent
from parspade.runtime.scratch import scratch_bytes
from parspade.store.manifest import FORMAT_VERSION, Manifest
from parspade.store.sharing import is_shared

LATTICE_NAME = "lattice.arrow"

# JSON escapes control codes, so nothing else in the schema can hold this mark.
_CHECKSUM_MARK = b"\x01xxh3:"
_CHECKSUM_DIGITS = 16
_CHECKED_BYTES = 4 << 20  # each stretch of the file has its own hash, so that tasks can share the work
_COPIED_BYTES = 16 << 20  # a copy is safe from someone writing over the file; a mapping is quicker


@dataclass(frozen=True)
class Catalog:
    """What goes with the tree's labels. It stays encoded until needed, as plain queries don't use it."""

    encoded_ids: bytes
    encoded_names: bytes

    @classmethod
    def of(cls, ids: np.ndarray, names: pa.LargeStringArray | None) -> "Catalog":
        listed = None if names is None else names.to_pylist()
        return cls(base64.b64encode(ids.astype("<i4").tobytes()), json.dumps(listed).encode())

    @cached_property
    def ids(self) -> np.ndarray:
        """Each item's id in the blocks, which stays the same when new labels sort before it."""
        return np.frombuffer(base64.b64decode(self.encoded_ids), "<i4")

    @cached_property
    def names(self) -> pa.LargeStringArray | None:
        listed = json.loads(self.encoded_names)
        return None if listed is None else optional_texts_of(listed)


class Stretch(NamedTuple):
    offset: int
    parts: list[memoryview]

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    def digest(self) -> bytes:
        state = xxhash.xxh3_64()
        for part in self.parts:
            state.update(part)
        return state.digest()


def stretches_of(tree: Tree, catalog: Catalog, manifest: Manifest, manifest_size: int) -> list[Stretch]:
    """The file, with zeros for its checksum. Spaces pad the manifest, so that the columns stay put."""
    columns = {name: to_arrow(column) for name, column in tree.columns.items()}
    columns["item"] = pa.DictionaryArray.from_arrays(columns["item"], tree.labels, safe=False)
    metadata = {
        "parspade.format": str(FORMAT_VERSION),
        "parspade.checksum": _CHECKSUM_MARK + b"0" * _CHECKSUM_DIGITS,
        "parspade.min_count": str(tree.min_count),
        "parspade.generation": manifest.generation,
        "parspade.manifest": manifest.to_json().ljust(manifest_size),
        "parspade.item_ids": catalog.encoded_ids,
        "parspade.item_names": catalog.encoded_names,
    }
    return _cut(
        file_parts(pa.RecordBatch.from_arrays(list(columns.values()), list(columns), metadata=metadata))
    )


def _cut(parts: list[memoryview]) -> list[Stretch]:
    stretches, room = list[Stretch](), 0
    for rest in parts:
        while len(rest):
            if not room:
                stretches.append(Stretch(len(stretches) * _CHECKED_BYTES, []))
                room = _CHECKED_BYTES
            stretches[-1].parts.append(part := rest[:room])
            rest, room = rest[len(part) :], room - len(part)
    return stretches


def read_lattice(path: Path) -> tuple[Tree, Catalog, Manifest]:
    content = map_file(path)
    if content.size <= _COPIED_BYTES:
        content = pa.py_buffer(content.to_pybytes())
    elif is_shared(path.parent):  # another machine may replace it, and then its mapping is deadly
        try:
            copy = scratch_bytes(temporary_parent(), content.size)
        except OSError:  # no room there
            copy = np.empty(content.size, np.uint8)
        copy[:] = np.frombuffer(content, np.uint8)
        copy.flags.writeable = False
        content = pa.py_buffer(copy)
    try:
        reader = pa.ipc.open_file(content)
        metadata = reader.schema.metadata or {}
        version = int(metadata[b"parspade.format"])
        if version > FORMAT_VERSION:
            raise NewerStoreError(
                f"{path} has format version {version}, and this parspade reads up to {FORMAT_VERSION}. "
                "Upgrade to a newer parspade."
            )
        checksum = _checksum(content, places := checksum_places(content), version)
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        is_another_kind = isinstance(error, KeyError) or bytes(memoryview(content)[:6]) != b"ARROW1"
        if is_another_kind and path.name != LATTICE_NAME:
            raise StoreError(
                f"{path} is neither a store nor a lattice file. If it is an event log, mine it into a "
                "store first, and give that here."
            ) from None
        raise DamagedStoreError(f"{path} is damaged, truncated, or not a parspade lattice file.") from error
    if any(content[place : place + _CHECKSUM_DIGITS].to_pybytes() != checksum for place in places):
        raise DamagedStoreError(f"{path} is damaged: its content doesn't match its checksum.")

    batch, manifest = reader.get_batch(0), Manifest.from_json(metadata[b"parspade.manifest"], version)
    tree = Tree(
        labels=batch.column("item").dictionary,
        item=to_numpy(batch.column("item").indices),
        **{name: to_numpy(batch.column(name)) for name in COLUMNS if name != "item"},
        min_count=int(metadata[b"parspade.min_count"]),
        targets=len(manifest.constraints.ends_with),
    )
    return tree, Catalog(metadata[b"parspade.item_ids"], metadata[b"parspade.item_names"]), manifest


def read_generation(path: Path) -> str | None:
    """Which commit the file is from, without checking it; None if it is missing or no lattice."""
    try:
        return pa.ipc.open_file(map_file(path)).schema.metadata[b"parspade.generation"].decode()
    except (pa.ArrowException, OSError, KeyError, ValueError, TypeError):
        return None


def checksum_places(content: pa.Buffer) -> tuple[int, int]:
    """Of its two copies: the footer repeats the schema."""
    view = memoryview(content).cast("B")
    head = bytes(view[: 16 + int.from_bytes(view[12:16], "little")])
    footer_start = len(view) - 10 - int.from_bytes(view[-10:-6], "little")
    first = head.index(_CHECKSUM_MARK) + len(_CHECKSUM_MARK)
    return first, footer_start + bytes(view[footer_start:]).index(_CHECKSUM_MARK) + len(_CHECKSUM_MARK)


def _checksum(content: pa.Buffer, places: tuple[int, int], version: int) -> bytes:
    view, (first, second) = memoryview(content).cast("B"), places
    parts = [view[:first], view[first + _CHECKSUM_DIGITS : second], view[second + _CHECKSUM_DIGITS :]]
    if version == 1:
        return Stretch(0, parts).digest().hex().encode()
    zeros = memoryview(b"0" * _CHECKSUM_DIGITS)
    stretches = _cut([parts[0], zeros, parts[1], zeros, parts[2]])
    return xxhash.xxh3_64_hexdigest(b"".join(map(Stretch.digest, stretches))).encode()
