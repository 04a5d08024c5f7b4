"""Columns as text, a whole column at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model import notation
from parspade.model.arrays import offsets_of, text_array, text_buffers, texts_of, to_arrow, to_numpy
from parspade.queries.patterns.spelling import Patterns

Text: TypeAlias = pa.LargeStringArray

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Style:
    """How a format writes a pattern: its labels, and what follows an item, an event and the last event."""

    labels: Callable[[Text], Text]
    after_item: str
    after_event: str
    after_pattern: str


def notation_labels(labels: Text) -> Text:
    return rewrite(labels, notation.NEEDS_QUOTES, notation.quote)


NOTATION = Style(notation_labels, notation.ITEM_SEPARATOR, notation.EVENT_SEPARATOR, "")


def spell_out(patterns: Patterns, style: Style) -> Text:
    """Each item becomes its label and what follows it. A pattern's text is a run of those."""
    vocabulary = patterns.vocabulary
    if style not in vocabulary.tokens:
        labels = style.labels(vocabulary.labels)
        endings = (style.after_event, style.after_item, style.after_pattern)
        vocabulary.tokens[style] = pa.concat_arrays([concatenate(labels, ending) for ending in endings])
    token = patterns.item + patterns.joined * np.int32(len(vocabulary))
    token[patterns.start[1:] - 1] += 2 * len(vocabulary)
    tokens = pc.take(vocabulary.tokens[style], to_arrow(token), boundscheck=False)
    data, starts = text_buffers(tokens)
    return text_array(data, starts.take(patterns.start))


def concatenate(*parts: Text | str) -> Text:
    *values, nothing = (texts_of([part])[0] if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*values, nothing)


def join_lists(column: pa.ListArray, write: Callable[[pa.Array], Text], separator: str) -> Text:
    starts = to_arrow(offsets_of(to_numpy(column.value_lengths())))
    return pc.binary_join(
        pa.LargeListArray.from_arrays(starts, write(column.flatten())), texts_of([separator])[0]
    )


def rewrite(texts: Text, expression: str, function: Callable[[str], str]) -> Text:
    """Apply a Python function to the texts that match, which are few."""
    matches = pc.match_substring_regex(texts, expression)
    if not matches.true_count:
        return texts
    return pc.replace_with_mask(texts, matches, texts_of([*map(function, texts.filter(matches).to_pylist())]))


def without_control_codes(texts: Text) -> Text:
    return rewrite(texts, notation.CONTROL, lambda text: notation.escape(text, notation.CONTROL))


def plain(column: pa.Array) -> Text:
    """Numbers in their shortest exact form, times in ISO form, and text as it is."""
    if pa.types.is_floating(column.type):
        # Few are distinct, and formatting one costs more than finding it.
        distinct = column.dictionary_encode()
        texts = distinct.dictionary.cast(pa.large_string())
        return pc.replace_substring_regex(texts, r"^(-?\d+)$", r"\1.0").take(distinct.indices)
    texts = column.cast(pa.large_string())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(texts, r"\.0+(Z|$)", r"\1")
    return texts


def fixed(values: np.ndarray, decimals: int) -> Text:
    whole, fraction = np.divmod(np.rint(values * 10**decimals).astype(np.int64), 10**decimals)
    return concatenate(plain(to_arrow(whole)), ".", pc.utf8_lpad(plain(to_arrow(fraction)), decimals, "0"))


def durations(seconds: pa.Array) -> Text:
    """Seconds, each in the largest unit that it fills."""
    values, sizes = to_numpy(seconds), np.array(list(_UNITS.values()))
    unit = sizes[1:].searchsorted(values, "right")
    rounded = np.where(values < 1, values, (values / sizes[unit]).round(1))
    return concatenate(to_arrow(rounded).cast(pa.large_string()), texts_of(list(_UNITS)).take(to_arrow(unit)))
