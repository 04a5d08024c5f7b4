"""Steps on raw columns, which may have nulls and any type. Like parspade.model.arrays, they avoid pandas."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model.arrays import offsets_of, optional_texts_of, text_array, to_arrow, to_numpy
from parspade.model.labels import NO_BREAK_SPACE, OUTER_SPACE, spell

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def flags(array: pa.BooleanArray) -> np.ndarray:
    """A mask in which null is false."""
    if array.null_count:
        array = pc.and_kleene(array, array.is_valid())
    return to_numpy(array.cast(pa.uint8()), np.bool_)


def has_value(array: pa.Array) -> np.ndarray:
    """A mask of what is neither null nor NaN."""
    if not (array.null_count and is_text(array)):
        return ~flags(array.is_null(nan_is_null=True))
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(np.bool_)


def from_texts(texts: Sequence[str | None]) -> pa.LargeStringArray:
    """A string array in which empty text is null."""
    return optional_texts_of([text or None for text in texts])


def is_text(array: pa.Array) -> bool:
    return pa.types.is_string(array.type) or pa.types.is_large_string(array.type)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, _LIST_TYPES) and not pa.types.is_map(kind)


def lengths(lists: pa.Array) -> np.ndarray:
    """A null counts as an empty list."""
    return to_numpy(pc.list_value_length(lists).cast(pa.int64())) * flags(lists.is_valid())


def lists_of(sizes: np.ndarray, values: pa.Array) -> pa.LargeListArray:
    return pa.LargeListArray.from_arrays(to_arrow(offsets_of(sizes)), values)


def is_blank(texts: pa.Array) -> np.ndarray:
    return ~flags(pc.binary_length(trimmed(texts)).cast(pa.bool_()))


def holds(texts: pa.Array, part: str) -> np.ndarray:
    return flags(pc.match_substring(texts, part))


def tidied(texts: pa.Array, are_ids: bool = False) -> pa.Array:
    """`clean_labels` for a column."""
    texts = pc.utf8_normalize(trimmed(texts), "NFC")
    return texts if are_ids else pc.replace_substring_regex(texts, NO_BREAK_SPACE, " ")


def trimmed(texts: pa.Array) -> pa.Array:
    return pc.utf8_trim(texts, OUTER_SPACE)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def among(texts: pa.Array, wanted: Sequence[str]) -> np.ndarray:
    return flags(pc.is_in(texts, from_texts(wanted), skip_nulls=True))


def flattened(collections: Sequence[Any]) -> list[Any]:
    flat: list[Any] = []
    deque(
        map(flat.extend, collections), 0
    )  # a loop in C, and unlike `chain`, it makes no iterator for a list
    return flat


def from_objects(values: Sequence[Any]) -> pa.Array:
    """Python values as integers if all are, or else as text. If some are collections, as lists of those."""
    kinds = set(map(type, values))
    if any(issubclass(kind, dict) for kind in kinds):
        return pa.nulls(len(values), pa.struct([("object", pa.null())]))  # to be refused by its type
    if any(listed := [issubclass(kind, COLLECTIONS) for kind in kinds]):
        if not all(listed):
            values = [value if isinstance(value, COLLECTIONS) else [value] for value in values]
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        return lists_of(sizes, from_objects(flattened(values)))
    if kinds == {int}:
        with suppress(OverflowError):
            return to_arrow(np.fromiter(values, np.int64, len(values)))
    if kinds == {str}:
        # One call encodes them all, unless one has the mark that parts them.
        whole = "\0".join(values).encode(errors="backslashreplace")
        texts = pc.split_pattern(text_array(whole, np.array([0, len(whole)], np.int64)), "\0").values
        if len(texts) == len(values):
            return texts
    spelled = (None if value is None else spell(value) for value in values)
    return from_texts(
        [
            None if text == "NaN" and text is not value else text
            for text, value in zip(spelled, values, strict=True)
        ]
    )
