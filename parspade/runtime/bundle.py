"""Named numeric arrays in one Arrow IPC file: a single row, with a list column for each array."""

import fcntl
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from parspade.model.arrays import offsets_of, to_arrow, to_numpy

_PART_BYTES, _PARTS_AT_ONCE = 16 << 20, 120  # a call takes under 2 GiB


def write_bundle(path: Path, arrays: dict[str, np.ndarray]) -> None:
    columns = []
    for array in arrays.values():
        values, offsets = to_arrow(array), pa.py_buffer(offsets_of(np.array([len(array)])))
        columns.append(
            pa.Array.from_buffers(pa.large_list(values.type), 1, [None, offsets], children=[values])
        )
    with naming_in_errors(path), path.open("wb", buffering=0) as file:
        write_parts(file.fileno(), file_parts(pa.RecordBatch.from_arrays(columns, names=list(arrays))), 0)


class _Recorder(io.RawIOBase):
    def __init__(self) -> None:
        self.parts: list[memoryview] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.parts.append(memoryview(data).cast("B"))
        return len(data)


def file_parts(batch: pa.RecordBatch) -> list[memoryview]:
    """The bytes of an IPC file, with the columns where they lie."""
    with pa.ipc.new_file(recorder := _Recorder(), batch.schema) as writer:
        writer.write_batch(batch)
    return recorder.parts


def write_parts(descriptor: int, parts: list[memoryview], offset: int) -> None:
    """In one call. Linux then caches the file in huge pages, which makes scattered reads of it quicker."""
    parts = [part[at : at + _PART_BYTES] for part in parts for at in range(0, len(part), _PART_BYTES)]
    while parts:
        written = os.pwritev(descriptor, parts[:_PARTS_AT_ONCE], offset)
        offset += written
        while parts and written >= len(parts[0]):
            written -= len(parts.pop(0))
        parts[:1] = [part[written:] for part in parts[:1]]


@contextmanager
def naming_in_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"can't be written ({error.strerror or error})", str(path)) from error


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        # On macOS that leaves the data in the drive's own cache. Not all of its file systems can do more.
        if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
            with suppress(OSError):
                fcntl.fcntl(descriptor, full_sync)
    finally:
        os.close(descriptor)


def start_flushing(descriptor: int, offset: int, size: int) -> None:
    """On Linux this advice starts the disk on dirty pages, which stay cached. A later sync waits less."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(descriptor, offset, size, os.POSIX_FADV_DONTNEED)


def map_file(path: Path) -> pa.Buffer:
    """The file's bytes. The mapping holds no file descriptor, and outlives the file's name."""
    with pa.memory_map(os.fsencode(path)) as file:
        return file.read_buffer()


def read_bundle(content: pa.Buffer) -> dict[str, np.ndarray]:
    batch = pa.ipc.open_file(content).get_batch(0)
    return {name: to_numpy(batch.column(name).values) for name in batch.schema.names}


def write_sealed(folder: Path, name: str, arrays: dict[str, np.ndarray]) -> Path:
    """Write a bundle whose file name ends in its checksum."""
    draft = folder / f"{os.urandom(8).hex()}.draft"
    write_bundle(draft, arrays)
    return draft.replace(sealed_path(folder, name, xxhash.xxh3_64_intdigest(map_file(draft))))


def read_sealed(path: Path) -> dict[str, np.ndarray] | None:
    """None if the file is missing or torn."""
    if path.exists() and xxhash.xxh3_64_intdigest(content := map_file(path)) == seal_of(path):
        return read_bundle(content)
    return None


def sealed_path(folder: Path, name: str, seal: int) -> Path:
    return folder / f"{name}-{seal:016x}.arrow"


def seal_of(path: Path) -> int:
    return int(path.stem[-16:], 16)
