"""Steps on raw columns, which may have nulls and any type. Like parspade.model.arrays, they avoid pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model.arrays import optional_texts_of, to_arrow, to_numpy
from parspade.model.labels import OUTER_SPACE, spell

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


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
        offsets = to_arrow(np.cumsum([0, *map(len, lists)], dtype=np.int64))
        return pa.LargeListArray.from_arrays(
            offsets, from_objects([each for value in lists for each in value])
        )
    if kinds <= {str}:
        return from_texts(values)
    texts = (None if value is None else spell(value) for value in values)
    return from_texts(
        [
            None if text == "NaN" and text is not value else text
            for text, value in zip(texts, values, strict=True)
        ]
    )
