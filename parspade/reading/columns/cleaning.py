"""The labels of one column: numbered as they were spelled while reading, and cleaned once at the end."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.kernels.read import survey_labels
from parspade.model.arrays import text_array, text_buffers, to_arrow, to_numpy
from parspade.model.labels import WHOLE_NUMBER_WITH_POINT, spell
from parspade.model.layouts import NUMERIC, POINTED, SHORT_WORD, UNTIDY
from parspade.reading.columns import cells
from parspade.reading.columns.dictionary import Dictionary
from parspade.reading.faults import refuse
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

MISSING, IGNORED = -1, -2  # in place of a code
MISSING_WORDS = ("na", "nan", "null", "none", "n/a", "#n/a", "<na>", "\\n")
_CELL_ERRORS = ("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")


@dataclass
class CleanLabels:
    labels: pa.LargeStringArray
    codes: dict[Dictionary, np.ndarray]  # for each raw code, an index into `labels` or MISSING
    has_text: bool  # some label isn't a number, so NA is a label too
    largest_number: int
    are_whole: bool  # all are whole numbers


class LabelColumn:
    def __init__(self, workspace: Workspace, noun: str, are_ids: bool = False) -> None:
        self._workspace = workspace
        self._noun = noun
        self._are_ids = are_ids
        self._renamings: dict[Dictionary, dict[str, str]] = {}
        self._texts = self.new_dictionary({})
        self._integers = self.new_dictionary({}, spelled=False)

    def new_dictionary(self, renaming: dict[str, str], spelled: bool = True) -> Dictionary:
        """A dictionary for one input. `renaming` may be filled until `clean` is called."""
        dictionary = Dictionary(self._workspace, f"the distinct {self._noun}", spelled)
        self._renamings[dictionary] = renaming
        return dictionary

    def encode(self, column: pa.Array, codes: np.ndarray) -> Dictionary:
        """Write the codes of a column, and return the dictionary that they refer to."""
        kind = column.type
        if pa.types.is_dictionary(kind):
            distinct = np.empty(len(column.dictionary), np.int32)
            dictionary = self.encode(column.dictionary, distinct)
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
        self._texts.encode_texts(column, codes)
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

    def clean(self, has_text: bool = False) -> CleanLabels:
        """Merge the spellings of each label. `has_text` says that earlier data had labels that are text."""
        used = [dictionary for dictionary in self._renamings if len(dictionary)]
        parts = [_renamed(dictionary.close(), self._renamings[dictionary]) for dictionary in used]
        labels = parts[0] if len(parts) == 1 else pa.concat_arrays([cells.from_texts([]), *parts])
        ends = np.cumsum([len(part) for part in parts])
        del parts
        traits, largest = _survey(labels)
        codes = np.arange(len(labels), dtype=np.int32)
        tidy = self._tidied(labels, int(np.bitwise_or.reduce(traits)))
        if len(used) > 1 or any(self._renamings.values()) or not (tidy is labels or tidy.equals(labels)):
            del labels
            merged = Dictionary(self._workspace, f"the distinct {self._noun}")
            merged.encode_texts(tidy, codes)
            labels = merged.close()
            traits, largest = _survey(labels)
        del tidy
        if self._are_ids and (traits & POINTED).any():
            _warn_of_rounded_ids(labels)
        if (traits & UNTIDY).any():
            _warn_of_lookalikes(labels, labels.filter(to_arrow((traits & UNTIDY) > 0)), self._noun)
        missing, has_text = _find_missing(labels, traits, has_text)
        if missing.any():
            codes = np.where(missing, MISSING, np.cumsum(~missing, dtype=np.int32) - 1)[codes]
            labels = labels.filter(to_arrow(~missing))
        codes_of = dict(zip(used, np.split(codes, ends[:-1]), strict=False))
        return CleanLabels(labels, codes_of, has_text, largest, not (has_text or (traits & POINTED).any()))

    def _tidied(self, labels: pa.LargeStringArray, traits: int) -> pa.LargeStringArray:
        if traits & UNTIDY:
            labels = pc.utf8_normalize(cells.trimmed(labels), "NFC")
        if self._are_ids and traits & (UNTIDY | POINTED):
            labels = pc.replace_substring_regex(labels, WHOLE_NUMBER_WITH_POINT, r"\1")
        return labels


def _survey(labels: pa.LargeStringArray) -> tuple[np.ndarray, int]:
    traits = np.empty(len(labels), np.uint8)
    return traits, survey_labels(*text_buffers(labels), traits)


def _find_missing(labels: pa.LargeStringArray, traits: np.ndarray, has_text: bool) -> tuple[np.ndarray, bool]:
    """Empty labels are missing. So are words like NA, if all the other labels are numbers."""
    empty, doubtful = np.zeros((2, len(labels)), np.bool_)
    short = np.flatnonzero(traits & SHORT_WORD)
    if len(short):
        words = labels.take(to_arrow(short))
        empty[short] = np.diff(text_buffers(words)[1]) == 0
        doubtful[short] = cells.among(pc.ascii_lower(words), MISSING_WORDS)
    texts = ((traits & NUMERIC) == 0) & ~empty & ~doubtful
    if 0 < np.count_nonzero(texts) <= len(_CELL_ERRORS):
        doubtful[texts] = cells.among(pc.ascii_lower(labels.filter(to_arrow(texts))), _CELL_ERRORS)
    has_text = has_text or bool((texts & ~doubtful).any())
    return empty if has_text else empty | doubtful, has_text


def _warn_of_rounded_ids(labels: pa.LargeStringArray) -> None:
    rounded = cells.matches(labels, r"[0-9]\.[0-9]+[eE]\+[0-9]+")
    if rounded.any():
        log.warning(
            "Customer ids such as %s look rounded by a spreadsheet. Distinct customers may have merged.",
            labels[int(rounded.argmax())].as_py(),
        )


def _warn_of_lookalikes(labels: pa.LargeStringArray, unusual: pa.Array, noun: str) -> None:
    """Labels are text, so no-break spaces and full-width digits tell them apart, though no reader could."""
    plain = pc.utf8_normalize(unusual, "NFKC")
    changed = pc.not_equal(plain, unusual)
    plain, unusual = plain.filter(changed), unusual.filter(changed)
    twins = labels.filter(pc.is_in(labels, plain)) if len(plain) else plain
    if len(twins):
        other = unusual.filter(pc.equal(plain, twins[0]))[0]
        log.warning("The %s %a and %a look alike, but count as two.", noun, twins[0].as_py(), other.as_py())


def _spelled(column: pa.Array) -> pa.Array:
    distinct = pc.dictionary_encode(column if pa.types.is_decimal(column.type) else column.cast(pa.string()))
    values = distinct.dictionary.to_pylist()
    texts = [spell(float(value) if isinstance(value, str) else value) for value in values]
    return cells.from_texts([None if text == "NaN" else text for text in texts]).take(distinct.indices)


def _renamed(labels: pa.LargeStringArray, renaming: dict[str, str]) -> pa.LargeStringArray:
    if not renaming:
        return labels
    return cells.from_texts([renaming.get(label, label) for label in labels.to_pylist()])
