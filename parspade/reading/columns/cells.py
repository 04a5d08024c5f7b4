"""Steps on raw columns, which may have nulls and any type. Like parspade.model.arrays, they avoid pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model.arrays import offsets_of, optional_texts_of, to_arrow, to_numpy
from parspade.model.labels import NO_BREAK_SPACE, OUTER_SPACE, spell

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def flags(array: pa.BooleanArray) -> np.ndarray:
    """A mask in which null is false."""
    if array.null_count:
        array = pc.and_kleene(array, array.is_valid())
    return to_numpy(array.cast(pa.uint8()), np.bool_)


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


def from_objects(values: Sequence[Any]) -> pa.Array:
    """Python values of mixed types as text or, if some are collections, as lists of text."""
    kinds = set(map(type, values))
    if any(issubclass(kind, dict) for kind in kinds):
        return pa.nulls(len(values), pa.struct([("object", pa.null())]))  # to be refused by its type
    if any(issubclass(kind, COLLECTIONS) for kind in kinds):
        lists = [value if isinstance(value, COLLECTIONS) else [value] for value in values]
        sizes = np.fromiter(map(len, lists), np.int64, len(lists))
        return lists_of(sizes, from_objects([each for value in lists for each in value]))
    if kinds <= {str}:
        return from_texts(values)
    texts = (None if value is None else spell(value) for value in values)
    return from_texts(
        [
            None if text == "NaN" and text is not value else text
            for text, value in zip(texts, values, strict=True)
        ]
    )
