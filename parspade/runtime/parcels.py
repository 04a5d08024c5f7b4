"""Named arrays that tasks pass on: in memory, or in a file, which then travels in their place."""

import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from parspade.runtime.bundle import map_file, read_bundle, write_sealed

Layout = dict[str, tuple[str, int, int]]  # each array's type, length and offset in its file's bytes
_PADDING = np.zeros(8, np.uint8)
# Many parcels may share a file, and a process can have only so many mappings.
_mapped: weakref.WeakValueDictionary[Path, np.ndarray] = weakref.WeakValueDictionary()


class Parcel:
    def __init__(
        self, arrays: dict[str, np.ndarray] | None, path: Path | None = None, layout: Layout | None = None
    ) -> None:
        self._arrays, self.path, self._layout = arrays, path, layout or {}

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        if (arrays := self._arrays) is None:
            assert self.path is not None
            if (content := _mapped.get(self.path)) is None:
                content = _mapped[self.path] = read_bundle(map_file(self.path))["bytes"]
            arrays = self._arrays = {
                name: np.frombuffer(content, *place) for name, place in self._layout.items()
            }
        return arrays

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Parcel, (None if self.path else self._arrays, self.path, self._layout)

    @staticmethod
    def save(parcels: Sequence["Parcel"], folder: Path, name: str) -> None:
        """Move them to one file."""
        parts, offset = [_PADDING[:0]], 0
        for parcel in parcels:
            for key, array in parcel.arrays.items():
                parcel._layout[key] = array.dtype.str, len(array), offset
                parts += [np.ascontiguousarray(array).view(np.uint8), _PADDING[: -array.nbytes % 8]]
                offset += array.nbytes + len(parts[-1])
        path = write_sealed(folder, name, {"bytes": np.concatenate(parts)})
        for parcel in parcels:
            parcel.path, parcel._arrays = path, None
