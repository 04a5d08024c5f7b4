"""The cores, memory and scratch folder that one run may use."""

import copy
import math
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from parspade.errors import LimitError
from parspade.model.arrays import chunks
from parspade.runtime.allocator import Allocator, uncounted
from parspade.runtime.bundle import map_file, read_bundle, write_bundle
from parspade.runtime.parcels import Parcel
from parspade.runtime.scratch import lasting, scratch_bytes

_ALWAYS_PRIVATE_BYTES = 1 << 20
_PACKED_BYTES = 4 << 20


class Workspace:
    """Hands out large arrays: private while they fit in `memory`, mapped scratch files after that."""

    def __init__(
        self,
        scratch: Path,
        memory: int,
        threads: int = 1,
        scratch_in_memory: bool = False,
        shared: Path | None = None,
    ) -> None:
        self.scratch = scratch
        self.memory = memory  # bytes for data, after the interpreters' own needs
        self.threads = threads
        self.scratch_in_memory = scratch_in_memory
        self.shared = shared  # where parcels go if other processes, or a later run, must find them
        self.processes = 1  # of this machine, that have a copy of it
        self._packed: list[Parcel] | None = None
        self._held = 0
        self._lock = threading.RLock()
        self._allocator: Allocator | None = None

    def array(self, length: int, dtype: type | str | np.dtype) -> np.ndarray:
        """An uninitialised array. Half of the memory is left for the caller's temporaries."""
        size = length * np.dtype(dtype).itemsize
        if size < _ALWAYS_PRIVATE_BYTES:
            return np.empty(length, dtype)
        with self._lock:
            if self._held + size <= self.memory // 2:
                private = uncounted(np.empty, length, dtype)
                self._hold(size)
                weakref.finalize(private, self._hold, -size)
                return private
        if self.scratch_in_memory:
            raise self._nowhere_to_spill(self._held + size)
        return scratch_bytes(self.scratch, size).view(dtype)

    @contextmanager
    def spilling(self, size: float = math.inf) -> Iterator[None]:
        """Keep a step within its third of the memory, if its arrays may take `size` bytes and that is more.

        Every array that numpy makes meanwhile then counts, temporary ones too, and goes to a scratch file
        if it doesn't fit. A generous `size` costs little, as arrays that do fit stay private.
        """
        if size <= self.memory // 3:
            yield
            return
        with self._lock:
            scratch = None if self.scratch_in_memory else lasting(self.scratch)
            self._allocator = self._allocator or Allocator.lent(
                self, scratch, self.memory // 3 // self.processes
            )
        state = self._allocator.state
        try:
            with self._allocator.active():
                yield
        except MemoryError as error:
            if not state["wanted"]:
                raise
            if self.scratch_in_memory:
                raise self._nowhere_to_spill(int(state["held"] + state["wanted"]) * 3 // 2) from error
            raise LimitError(
                f"The job needs a further {(state['wanted'] >> 20) + 1} MB of scratch files, and "
                f"{self.scratch} can't take them. Raise --memory-limit, or give --scratch more room."
            ) from error

    def parcel(self, name: str, arrays: dict[str, np.ndarray]) -> Parcel:
        """Keep arrays for later tasks."""
        parcel = Parcel(arrays)
        if self._packed is not None:
            self._packed.append(parcel)
            return parcel
        if self.shared:
            Parcel.save([parcel], self.shared, name)
            return parcel
        with self._lock:
            # They stay while tasks take another third, and the allocator keeps some of what those free.
            if self._held + (size := parcel.size) <= self.memory // (2 if self.scratch_in_memory else 3):
                self._hold(size)
                weakref.finalize(parcel, self._hold, -size)
                return parcel
        if self.scratch_in_memory:
            raise self._nowhere_to_spill(self._held + size)
        # A mapping outlives its file's name, so not even a killed run leaves the data behind.
        with tempfile.NamedTemporaryFile(dir=lasting(self.scratch)) as file:
            write_bundle(Path(file.name), arrays)
            return Parcel(read_bundle(map_file(Path(file.name))))

    @contextmanager
    def packing(self, name: str) -> Iterator["Workspace"]:
        """A workspace for a few small parcels, which share a file if they need one."""
        if not (folder := self.shared):
            yield self
            return
        own = copy.copy(self)
        own._packed = []
        yield own
        Parcel.save(own._packed, folder, name)

    def share(self, name: str, parcels: Iterable[Parcel]) -> None:
        """Save those that were made before any other process needed them."""
        unsaved = [parcel for parcel in parcels if not parcel.path and self.shared]
        for some in chunks(np.array([parcel.size for parcel in unsaved], np.int64), _PACKED_BYTES):
            Parcel.save(unsaved[some], self.shared or self.scratch, name)

    def __reduce__(self) -> tuple[object, ...]:
        arguments = self.shared or self.scratch, self.memory, self.processes, False, self.shared
        return Workspace, arguments, {"processes": self.processes}

    def require(self, size: int, purpose: str) -> None:
        """Refuse a job whose `size` bytes for `purpose` can't be moved to disk and don't fit."""
        if size > self.memory // 2:
            raise LimitError(
                f"The job needs {size >> 20} MB of memory for {purpose}. "
                f"Raise --memory-limit by at least {(2 * size - self.memory >> 20) + 1} MB."
            )

    def count_file(self, size: int) -> None:
        """Count a temporary file in the scratch folder, where that folder is memory."""
        if self.scratch_in_memory:
            self._hold(size)
            if self._held > self.memory // 2:
                raise self._nowhere_to_spill(self._held)

    def _nowhere_to_spill(self, size: int) -> LimitError:
        return LimitError(
            f"The job needs over {size * 2 >> 20} MB for its data, and the scratch folder "
            f"{self.scratch} is in memory too. Raise --memory-limit, or give --scratch a folder on disk."
        )

    def _hold(self, size: int) -> None:
        with self._lock:
            self._held += size
