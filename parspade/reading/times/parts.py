"""A time that is spread over several columns."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from parspade.reading.columns import cells

# Spreadsheets pad a date with midnight, and a time of day with the first day of their calendar.
_PADDING = r" 00:00:00(?:\.0+)?$|^(?:1899-12-3[01]|1903-12-31|1904-01-01) "
_DATE = r"(\w+[-/. ]\w+[-/. ]\w+)"
_SPELLINGS = (
    (r"^(\d{4}) (\d\d?)$", r"\1-\2"),
    (rf"^{_DATE} (\d\d?) (\d\d?) (\d\d?(?:\.\d+)?)$", r"\1 \2:\3:\4"),
    (rf"^{_DATE} (\d\d?) (\d\d?)$", r"\1 \2:\3"),
    (r":(\d)\b", r":0\1"),
)


def joined_times(columns: Sequence[pa.Array], has_pattern: bool) -> pa.Array:
    """A date and a time of day, or a year, a month and so on, as one text with spaces between."""
    parts = []
    for column in columns:
        distinct = pc.dictionary_encode(column.cast(pa.large_string()))
        texts = pc.replace_substring_regex(cells.trimmed(distinct.dictionary), _PADDING, "")
        parts.append(pc.replace_substring_regex(texts, r"^(\d+)\.0$", r"\1").take(distinct.indices))
    joined = pc.binary_join_element_wise(*parts, cells.from_texts([" "])[0])
    if has_pattern or (len(columns) == 2 and not cells.matches(joined[:1], _SPELLINGS[0][0])[0]):
        return joined
    distinct = pc.dictionary_encode(joined)
    texts = distinct.dictionary
    for pattern, replacement in _SPELLINGS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts.take(distinct.indices)
