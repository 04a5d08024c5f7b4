"""Columns as text, a whole column at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model import notation
from parspade.model.arrays import offsets_of, text_array, text_buffers, texts_of, to_arrow, to_numpy
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.patterns.vocabulary import Vocabulary
from parspade.queries.results import NodePatterns, Page

Text: TypeAlias = pa.LargeStringArray

_DECIMALS = {"ms": 3, "us": 6, "ns": 9}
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


class Spelling(NamedTuple):
    """Patterns that are yet to be written, as a part of a line."""

    patterns: Patterns
    style: Style


Part: TypeAlias = Text | str | Spelling


def _tokens(vocabulary: Vocabulary, style: Style) -> Text:
    """Each label with what follows an event, then each with what follows an item, then a pattern."""
    if style not in vocabulary.tokens:
        labels = style.labels(vocabulary.labels)
        endings = (style.after_event, style.after_item, style.after_pattern)
        vocabulary.tokens[style] = pa.concat_arrays([concatenate(labels, ending) for ending in endings])
    return vocabulary.tokens[style]


def spell_out(patterns: Patterns, style: Style) -> Text:
    """Each item becomes a token, and a pattern's text is its tokens in a row."""
    vocabulary = patterns.vocabulary
    token = patterns.item + patterns.joined * np.int32(len(vocabulary))
    token[patterns.start[1:] - 1] += 2 * len(vocabulary)
    data, starts = text_buffers(pc.take(_tokens(vocabulary, style), to_arrow(token), boundscheck=False))
    return text_array(data, starts.take(patterns.start))


def assemble(parts: Sequence[Part]) -> np.ndarray:
    """The bytes of the lines that these parts make."""
    spellings = [part for part in parts if isinstance(part, Spelling)]
    if not spellings or not isinstance(runs := spellings[0].patterns, NodePatterns):
        return text_buffers(concatenate(*parts))[0]
    from parspade.queries.formats.bulk import lines_of

    fillers: list[list[Part]] = [[]]
    for part in parts:
        fillers.append([]) if isinstance(part, Spelling) else fillers[-1].append(part)
    blank = text_array(b"", np.zeros(len(runs.run_start), np.int64))
    tokens = [_tokens(patterns.vocabulary, style) for patterns, style in spellings]
    return lines_of(runs, runs.run_start, tokens, [concatenate(blank, *filler) for filler in fillers])


def concatenate(*parts: Part) -> Text:
    merged: list[Text | str] = []
    for part in parts:
        if isinstance(part, str) and merged and isinstance(merged[-1], str):
            merged[-1] += part
        else:
            merged.append(spell_out(*part) if isinstance(part, Spelling) else part)
    *values, nothing = (texts_of([part])[0] if isinstance(part, str) else part for part in (*merged, ""))
    return pc.binary_join_element_wise(*values, nothing)


def separated(cells: Iterable[list[Part]], separator: str) -> list[Part]:
    return [part for cell in cells for part in (separator, *cell)][1:]


def fields_of(column: pa.StructArray) -> Page:
    return dict(zip(column.type.names, column.flatten(), strict=True))


def flattened(page: Page) -> Page:
    """With a column `name.field` for each field of a struct, as Arrow's `Table.flatten` has."""
    columns: Page = {}
    for name, column in page.items():
        if isinstance(column, pa.StructArray):
            columns |= {f"{name}.{field}": values for field, values in fields_of(column).items()}
        else:
            columns[name] = column
    return columns


def or_else(texts: Text, missing: str) -> Text:
    return pc.coalesce(texts, texts_of([missing])[0]) if texts.null_count else texts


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
    if pa.types.is_timestamp(column.type) and column.type.unit in _DECIMALS:
        return pc.replace_substring(texts, "." + "0" * _DECIMALS[column.type.unit], "")
    return texts


def fixed(values: np.ndarray, decimals: int) -> Text:
    whole, fraction = np.divmod(np.rint(values * 10**decimals).astype(np.int64), 10**decimals)
    return concatenate(plain(to_arrow(whole)), ".", pc.utf8_lpad(plain(to_arrow(fraction)), decimals, "0"))


def formatted(column: pa.Array, specification: str) -> Text:
    """Python's `format` of each distinct value."""
    distinct = column.dictionary_encode()
    return texts_of([format(value, specification) for value in distinct.dictionary.to_pylist()]).take(
        distinct.indices
    )


def durations(seconds: pa.Array) -> Text:
    """Seconds, each in the largest unit that it fills."""
    values, sizes = to_numpy(seconds), np.array(list(_UNITS.values()))
    unit = sizes[1:].searchsorted(values, "right")
    rounded = np.where(values < 1, values, (values / sizes[unit]).round(1))
    texts = concatenate(
        to_arrow(rounded).cast(pa.large_string()), texts_of(list(_UNITS)).take(to_arrow(unit))
    )
    return pc.if_else(seconds.is_valid(), texts, pa.nulls(len(texts), texts.type))
