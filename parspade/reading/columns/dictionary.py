"""Numbering the distinct labels of a column as excerpts of it arrive."""

import numpy as np
import pyarrow as pa

from parspade.kernels.read import assign_codes, make_keys, place_keys
from parspade.model.arrays import text_array, text_buffers, to_arrow
from parspade.model.layouts import FREE
from parspade.runtime.workspace import Workspace

_NO_BYTES, _NO_SPANS = np.empty(0, np.uint8), np.empty(0, np.int64)
_NO_SLOTS, _NO_OFFSETS = np.empty(0, np.int32), np.zeros(1, np.int64)
_NO_LABELS = text_array(b"", _NO_OFFSETS)
_FIRST_CAPACITY = 1 << 11
_SMALL_CAPACITY = 1 << 15


class Dictionary:
    """Distinct labels as they were spelled or, unless `spelled`, distinct integers."""

    def __init__(self, workspace: Workspace, purpose: str, spelled: bool = True) -> None:
        self._workspace = workspace
        self._purpose = purpose
        self._spelled = spelled
        self._count = 0
        self._slots = _NO_SLOTS
        self._keys = _NO_SPANS
        self._text = _NO_BYTES
        self._offsets = _NO_OFFSETS

    def __len__(self) -> int:
        return self._count

    def encode_integers(self, values: np.ndarray, codes: np.ndarray) -> None:
        self._encode(values, _NO_BYTES, _NO_SPANS, _NO_SPANS, codes)

    def encode_texts(self, texts: pa.Array, codes: np.ndarray) -> None:
        data, offsets = text_buffers(texts)
        self.encode_spans(data, offsets[:-1], offsets[1:], codes)

    def encode_spans(
        self, data: np.ndarray, starts: np.ndarray, stops: np.ndarray, codes: np.ndarray
    ) -> None:
        """Write the code of each `data[start:stop]`. The spans are in order and don't overlap."""
        keys = np.empty(len(starts), np.int64)
        make_keys(data, starts, stops, keys)
        self._encode(keys, data, starts, stops, codes)

    def close(self) -> pa.LargeStringArray:
        """The labels in the order of their codes. This frees the rest, so nothing more can be encoded."""
        keys, text, offsets = self._keys[: self._count], self._text, self._offsets[: self._count + 1]
        del self._slots, self._keys, self._text, self._offsets
        if not self._count:
            return _NO_LABELS
        if self._spelled:
            # Room is reserved by the size of the input, and a view would keep all of it.
            return text_array(text[: offsets[-1]].copy(), offsets)
        return to_arrow(keys).cast(pa.large_string())

    def _encode(
        self, keys: np.ndarray, data: np.ndarray, starts: np.ndarray, stops: np.ndarray, codes: np.ndarray
    ) -> None:
        if len(starts):
            self._reserve_text(int(stops[-1] - starts[0]))
        row = 0
        while row < len(keys):
            if self._count == len(self._keys):
                self._grow()
            table = (self._slots, self._shift, self._keys, self._text, self._offsets, self._count)
            row, self._count = assign_codes(keys, self._spelled, data, starts, stops, *table, row, codes)
            del table

    @property
    def _shift(self) -> int:
        return 65 - len(self._slots).bit_length()

    def _reserve_text(self, size: int) -> None:
        used = int(self._offsets[self._count])
        if used + size > len(self._text):
            self._require(used)
            self._text = _extended(self._text[:used], 2 * (used + size))

    def _grow(self) -> None:
        small = self._count < _SMALL_CAPACITY
        capacity = max(_FIRST_CAPACITY, self._count * (4 if small else 2))
        del self._slots
        # A table that fits the cache anyway is kept emptier, which makes collisions rare.
        self._slots = np.empty(capacity * (8 if small else 2), np.int32)
        self._require(int(self._offsets[self._count]) if self._spelled else 0)
        self._slots.fill(FREE)
        if self._count:
            place_keys(self._keys, self._shift, self._slots)
        self._keys = _extended(self._keys, capacity)
        if self._spelled:
            self._offsets = _extended(self._offsets, capacity + 1)

    def _require(self, text_bytes: int) -> None:
        if self._count >= _SMALL_CAPACITY:
            self._workspace.require(self._slots.nbytes + 16 * self._count + text_bytes, self._purpose)


def _extended(values: np.ndarray, length: int) -> np.ndarray:
    longer = np.empty(length, values.dtype)
    longer[: len(values)] = values
    return longer
