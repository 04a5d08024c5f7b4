"""Steps on flat arrays, and views between numpy and Arrow that, unlike Arrow's, never import pandas."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

_MOST_RADIX_SORTED = 1 << 19


def to_arrow(values: np.ndarray) -> pa.Array:
    data = (
        np.packbits(values, bitorder="little") if values.dtype == np.bool_ else np.ascontiguousarray(values)
    )
    buffer = pa.py_buffer(data)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_numpy(array: pa.Array, dtype: type | None = None) -> np.ndarray:
    """A view of the values, as their own type or one of that width. Those of nulls are arbitrary."""
    kind, data = np.dtype(dtype or str(array.type)), array.buffers()[1] if len(array) else b""
    return np.frombuffer(data, kind, len(array), array.offset * kind.itemsize if data else 0)


def text_array(data: np.ndarray | bytes | memoryview, offsets: np.ndarray) -> pa.LargeStringArray:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def text_buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 bytes of a string array, and int64 offsets into them."""
    if not len(texts):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    _, offset_buffer, data = texts.buffers()
    width = np.dtype(np.int64 if pa.types.is_large_string(texts.type) else np.int32)
    offsets = np.frombuffer(offset_buffer, width, len(texts) + 1, texts.offset * width.itemsize)
    text = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return text, (offsets - offsets[0] if offsets[0] else offsets).astype(np.int64, copy=False)


def texts_of(texts: Sequence[str]) -> pa.LargeStringArray:
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    return text_array(b"".join(encoded), offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded))))


def optional_texts_of(texts: Sequence[str | None]) -> pa.LargeStringArray:
    present = to_arrow(np.array([text is not None for text in texts], np.bool_))
    buffers = [present.buffers()[1], *texts_of([text or "" for text in texts]).buffers()[1:]]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def joined(parts: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    """Like np.concatenate, but there may be no parts, and a lone one isn't copied."""
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def narrowest(values: np.ndarray) -> np.ndarray:
    """The same integers as uint8, uint16 or int32, if they fit."""
    lowest, highest = values.min(initial=0), values.max(initial=0)
    for kind, least, most in ((np.uint8, 0, 2**8), (np.uint16, 0, 2**16), (np.int32, -(2**31), 2**31)):
        if least <= lowest and highest < most:
            return values.astype(kind, copy=False)
    return values


def distinct(keys: np.ndarray) -> np.ndarray:
    """`np.unique`, which is several times slower when it hashes, and imports numpy.ma."""
    keys = np.sort(keys)
    return keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`range(start, start + size)` for each pair, concatenated."""
    offsets = offsets_of(sizes)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)


def owners(sizes: np.ndarray) -> np.ndarray:
    """The number of the run that each element belongs to."""
    return np.repeat(np.arange(len(sizes)), sizes)


def chunks(weights: np.ndarray, budget: int) -> Iterator[slice]:
    """Consecutive slices that weigh at most `budget`, or hold a single element."""
    bounds, start = offsets_of(weights), 0
    while start < len(weights):
        stop = max(start + 1, int(bounds.searchsorted(bounds[start] + budget, "right")) - 1)
        yield slice(start, stop)
        start = stop


def look_up(keys: np.ndarray, wanted: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """For each wanted key, its place among the sorted `keys` or the value there, or else -1."""
    if not len(keys):
        return np.full(wanted.shape, -1)
    places = keys.searchsorted(wanted)
    found = places if values is None else values.take(places, mode="clip")
    return np.where(keys.take(places, mode="clip") == wanted, found, -1)


def ascending(*keys: np.ndarray) -> np.ndarray:
    """`np.lexsort` of integers, digit by digit, which is quicker.

    numpy's stable sorts take a buffer that no workspace sees. So many keys are sorted in place instead,
    each digit with its position behind it.
    """
    size, order = len(keys[0]), None
    place_bits = size.bit_length() if size > _MOST_RADIX_SORTED else 0
    for key in keys:
        if (lowest := key.min(initial=0)) < 0:
            key = (key.astype(np.int64) - lowest).view(np.uint64)
        for shift in range(0, int(key.max(initial=1)).bit_length(), 64 - place_bits if place_bits else 16):
            digits: Any = (key >> shift if shift else key).astype(np.uint64 if place_bits else np.uint16)
            digits = digits if order is None else digits.take(order)
            if place_bits:
                digits <<= place_bits
                digits |= np.arange(size, dtype=np.uint64)
                digits.sort()
                digits &= (1 << place_bits) - 1
            moves = digits.view(np.int64) if place_bits else digits.argsort(kind="stable")
            order = moves if order is None else order.take(moves)
    assert order is not None
    return order


def descending(keys: np.ndarray) -> np.ndarray:
    return ascending(keys.max(initial=0) - keys)


def lists(starts: np.ndarray, values: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays(to_arrow(starts.astype(np.int32)), values)
