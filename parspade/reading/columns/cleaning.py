"""The labels of one column: numbered as they were spelled, and then each distinct one cleaned once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.kernels.read import drop_zero_fractions, survey_labels
from parspade.model.arrays import joined, text_array, text_buffers, to_arrow, to_numpy
from parspade.model.labels import NO_BREAK_SPACE, spell
from parspade.model.layouts import NUMERIC, POINTED, UNTIDY
from parspade.reading.columns import cells
from parspade.reading.columns.dictionary import Dictionary
from parspade.reading.faults import BadValueError, refuse
from parspade.runtime.workspace import Workspace

LONGEST_LABEL = 1 << 16  # in bytes
TOO_LONG = f"is too long for an item or an id, which may have {LONGEST_LABEL:,} bytes."
MISSING_WORDS = ("na", "nan", "null", "none", "n/a", "#n/a", "<na>", "\\n")
_CELL_ERRORS = ("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")
_DOUBTFUL_INITIALS = np.isin(np.arange(256), list(b"nN#<\\"))


@dataclass(frozen=True)
class LabelFacts:
    has_text: bool = False  # some label isn't a number, so NA is a label too
    has_doubtful: bool = False  # some label is a word like NA
    has_points: bool = False
    largest_number: int = 0
    notices: tuple[str, ...] = ()

    @property
    def are_whole(self) -> bool:
        return not (self.has_text or self.has_points)


class CleanLabels(NamedTuple):
    labels: pa.LargeStringArray  # distinct; one may be empty
    codes: np.ndarray  # of all the values given, in their order
    facts: LabelFacts
    has_empty: bool


class LabelColumn:
    def __init__(self, workspace: Workspace, noun: str, are_ids: bool = False) -> None:
        self._workspace, self._noun, self._are_ids = workspace, noun, are_ids
        self._texts, self._integers = self._dictionary(), self._dictionary(spelled=False)
        self._parts: list[tuple[Dictionary, np.ndarray]] = []

    def add(self, column: pa.Array) -> None:
        codes = np.empty(len(column), np.int32)
        self._parts.append((self._encode(column, codes), codes))

    def add_spans(self, data: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
        self._parts.append((self._texts, np.empty(len(starts), np.int32)))
        self._texts.encode_spans(data, starts, stops, self._parts[-1][1])

    def _dictionary(self, spelled: bool = True) -> Dictionary:
        return Dictionary(self._workspace, f"the distinct {self._noun}", spelled)

    def _encode(self, column: pa.Array, codes: np.ndarray) -> Dictionary:
        """Write the codes of a column, and return the dictionary that they refer to."""
        kind = column.type
        if pa.types.is_dictionary(kind):
            distinct = np.empty(len(column.dictionary), np.int32)
            try:
                dictionary = self._encode(column.dictionary, distinct)
            except BadValueError:
                return self._encode(column.dictionary_decode(), codes)  # finds the row, if one has that value
            distinct.take(to_numpy(column.indices.cast(pa.int32()), np.int32), out=codes, mode="clip")
            return dictionary
        if pa.types.is_floating(kind):
            column = self._without_floats(column)
        elif pa.types.is_decimal(kind):
            column = _spelled(column)
        if pa.types.is_integer(column.type) and kind != pa.uint64() and not column.null_count:
            self._integers.encode_integers(to_numpy(column.cast(pa.int64())), codes)
            return self._integers
        if not cells.is_text(column):
            column = column.cast(pa.large_string())
        if column.null_count:
            column = pc.fill_null(column, text_array(b"", np.zeros(2, np.int64)).cast(column.type)[0])
        data, offsets = text_buffers(column)
        if len(data) > LONGEST_LABEL:
            refuse(np.diff(offsets) > LONGEST_LABEL, column, TOO_LONG)
        # Where one id ends like 17850.0, most do, and cutting them here spares `clean` a merge.
        is_pointed = self._are_ids and data[-2:].tobytes() == b".0"
        self._texts.encode_spans(
            *spans_of(column, True) if is_pointed else (data, offsets[:-1], offsets[1:]), codes
        )
        return self._texts

    def _without_floats(self, column: pa.Array) -> pa.Array:
        values = to_numpy(column.cast(pa.float64()), np.float64)
        if column.null_count:
            values = np.where(cells.flags(column.is_valid()), values, np.nan)
        digits = {16: 11, 32: 24, 64: 53}[column.type.bit_width]
        refuse(
            np.abs(values) > 2**digits,
            column,
            f"is too large for a floating-point column to hold exactly, so distinct {self._noun} may have "
            "merged. Export the column as text or integers.",
        )
        return to_arrow(values.astype(np.int64)) if (values == np.rint(values)).all() else _spelled(column)

    def clean(self) -> CleanLabels:
        """Merge the spellings of each label."""
        texts, integers = self._texts.close(), self._integers.close()
        labels = (
            pa.concat_arrays([texts, integers])
            if len(texts) and len(integers)
            else texts
            if len(texts)
            else integers
        )
        parts = [
            codes + len(texts) if home is self._integers and len(texts) else codes
            for home, codes in self._parts
        ]
        codes, (traits, largest) = joined(parts, np.int32), _survey(labels)
        found = int(np.bitwise_or.reduce(traits))
        tidy = cells.tidied(labels, self._are_ids) if found & UNTIDY else labels
        data, starts, stops = spans_of(tidy, self._are_ids and bool(found & (UNTIDY | POINTED)))
        is_same = (tidy is labels or tidy.equals(labels)) and (stops - starts).sum() == len(data)
        if (len(texts) and len(integers)) or not is_same:
            merged, new_codes = self._dictionary(), np.empty(len(tidy), np.int32)
            merged.encode_spans(data, starts, stops, new_codes)
            labels, codes = merged.close(), new_codes.take(codes)
            traits, largest = _survey(labels)
            found = int(np.bitwise_or.reduce(traits))
        has_points, notices = bool(found & POINTED), []
        if self._are_ids and has_points:
            notices += _rounded_ids(labels)
        if found & UNTIDY:
            notices += _lookalikes(labels, labels.filter(to_arrow((traits & UNTIDY) > 0)), self._noun)
        words, doubtful, empty = int(np.count_nonzero(traits & NUMERIC == 0)), 0, 0
        if words:
            doubtful, empty = int(find_doubtful(labels).sum()), int(find_empty(labels).sum())
        facts = LabelFacts(words > doubtful + empty, doubtful > 0, has_points, largest, tuple(notices))
        return CleanLabels(labels, codes, facts, empty > 0)


def spans_of(labels: pa.Array, as_ids: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bytes of trimmed labels, and where each starts and stops."""
    data, offsets = text_buffers(labels)
    stops = np.empty(len(labels), np.int64) if as_ids else offsets[1:]
    if as_ids:
        drop_zero_fractions(data, offsets, stops)
    return data, offsets[:-1], stops


def spelled_as_in(stored: pa.LargeStringArray, labels: pa.LargeStringArray) -> pa.LargeStringArray:
    """Clean labels as a store has them. One that began in format 1 may have no-break spaces in its own."""
    old = stored.filter(pc.match_substring_regex(stored, NO_BREAK_SPACE))
    old = old.filter(pc.invert(pc.is_in(cells.tidied(old), stored))) if len(old) else old
    return pc.coalesce(old.take(pc.index_in(labels, cells.tidied(old))), labels) if len(old) else labels


def _survey(labels: pa.LargeStringArray) -> tuple[np.ndarray, int]:
    traits = np.empty(len(labels), np.uint8)
    return traits, survey_labels(*text_buffers(labels), traits)


def find_empty(labels: pa.LargeStringArray) -> np.ndarray:
    offsets = text_buffers(labels)[1]
    return offsets[1:] == offsets[:-1]


def find_doubtful(labels: pa.LargeStringArray) -> np.ndarray:
    """Words like NA. They stand for a missing value if all the other labels of a log are numbers."""
    text, offsets = text_buffers(labels)
    doubtful, sizes = np.zeros(len(labels), np.bool_), offsets[1:] - offsets[:-1]
    short = ((sizes > 1) & (sizes < 8)).nonzero()[0]
    short = short[_DOUBTFUL_INITIALS[text[offsets[short]]]]
    if len(short):
        doubtful[short] = cells.among(
            pc.ascii_lower(labels.take(to_arrow(short))), MISSING_WORDS + _CELL_ERRORS
        )
    return doubtful


def _rounded_ids(labels: pa.LargeStringArray) -> list[str]:
    rounded = labels.filter(to_arrow(cells.matches(labels, r"[0-9]\.[0-9]+[eE]\+[0-9]+")))
    return [
        f"Customer ids such as {label} look rounded by a spreadsheet. Distinct customers may have merged."
        for label in rounded[:1].to_pylist()
    ]


def _lookalikes(labels: pa.LargeStringArray, unusual: pa.Array, noun: str) -> list[str]:
    """Labels are text, so such things as full-width digits tell them apart, though no reader could."""
    plain = pc.utf8_normalize(unusual, "NFKC")
    changed = pc.not_equal(plain, unusual)
    plain, unusual = plain.filter(changed), unusual.filter(changed)
    twins = labels.filter(pc.is_in(labels, plain)) if len(plain) else plain
    if not len(twins):
        return []
    other = unusual.filter(pc.equal(plain, twins[0]))[0]
    return [f"The {noun} {twins[0].as_py()!a} and {other.as_py()!a} look alike, but count as two."]


def _spelled(column: pa.Array) -> pa.Array:
    distinct = pc.dictionary_encode(column if pa.types.is_decimal(column.type) else column.cast(pa.string()))
    values = distinct.dictionary.to_pylist()
    texts = [spell(float(value) if isinstance(value, str) else value) for value in values]
    return cells.from_texts([None if text == "NaN" else text for text in texts]).take(distinct.indices)
