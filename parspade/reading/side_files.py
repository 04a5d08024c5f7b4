"""The tables that options name: customer ids to forget, a taxonomy, and cohorts."""

import csv
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import InputError
from parspade.model.arrays import lists, offsets_of, texts_of, to_arrow, to_numpy
from parspade.model.labels import OUTER_SPACE, clean_labels
from parspade.reading.parsers.delimited import split_rows
from parspade.reading.parsers.text_file import read_text

_HEADER_SEARCH_ROWS = 20
_SAMPLE_CHARACTERS = _ROWS_AT_ONCE = 1 << 14


def read_ids(path: Path) -> list[str]:
    ids = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        # A spreadsheet may save a line as a quoted field, and with empty fields after it.
        delimiter = next((each for each in line.rpartition('"')[2] if each in ",;\t"), ",")
        for _, (first, *others) in split_rows(line, delimiter):
            if "".join(others).strip(" ,;\t"):
                raise InputError(
                    f"{path}, line {number}: {line[:80]!r} looks like several columns. Give one id a line, "
                    "in double quotes if it has a comma, semicolon or tab."
                )
            ids.append(first)
    return ids


def read_pairs(path: Path, first: str, second: str) -> tuple[list[tuple[str, str]], bool]:
    """Like `read_columns`, as the pairs that have both cells."""
    left, right, may_have_header = read_columns(path, first, second)
    pairs = zip(left.to_pylist(), right.to_pylist(), strict=True)
    return [pair for pair in pairs if all(pair)], may_have_header


def read_columns(path: Path, first: str, second: str) -> tuple[pa.Array, pa.Array, bool]:
    """The two columns with these names or else the only two, and whether a header may lead them."""
    lines, rows = _read_rows(path)
    cells, start = clean_column(rows.values), to_numpy(rows.offsets)
    filled = offsets_of(to_numpy(pc.binary_length(cells)) > 0)
    used = np.flatnonzero(np.diff(filled[start]))
    columns, width, named = (0, 1), 2, False
    for number, row in enumerate(used[:_HEADER_SEARCH_ROWS]):
        names = [name.casefold() for name in cells[start[row] : start[row + 1]].to_pylist()]
        if first in names and second in names:
            columns, width, named = (names.index(first), names.index(second)), len(names), True
            used = used[number + 1 :]
            break
    start, stop = start[used], start[used + 1]
    for row in used[filled[stop] > filled[np.minimum(start + width, stop)]]:
        raise InputError(
            f"{path}, line {lines[row]}: The row has more than its {first} and {second}. Quote labels that "
            f"hold the delimiter, or name two of the columns {first!r} and {second!r} in a header."
        )
    start = start[start + max(columns) < stop]
    if 2 * len(start) <= len(used):
        raise InputError(f"{path} doesn't have the two columns {first} and {second}.")
    return cells.take(to_arrow(start + columns[0])), cells.take(to_arrow(start + columns[1])), not named


def clean_column(cells: pa.Array) -> pa.LargeStringArray:
    """`clean_labels` for a column of text."""
    cells = pc.utf8_trim(cells.cast(pa.large_string()), OUTER_SPACE)
    unusual = pc.invert(pc.string_is_ascii(cells))
    if not unusual.true_count:
        return cells
    return pc.replace_with_mask(cells, unusual, texts_of(clean_labels(cells.filter(unusual).to_pylist())))


def _read_rows(path: Path) -> tuple[np.ndarray, pa.ListArray]:
    """The line number and cells of each row, under the delimiter that splits most of the first ones."""
    text = read_text(path)
    sample = text[:_SAMPLE_CHARACTERS]

    def rows_split_by(delimiter: str) -> int:
        count = 0
        with suppress(csv.Error):  # another delimiter's quotes, or the sample's end
            for _, row in split_rows(sample, delimiter, True):
                count += len(row) > 1
        return count

    delimiter = max("\t;|,", key=rows_split_by)
    if '"' not in text:  # a row for each of a million customers is then split at once
        whole = pc.split_pattern(texts_of([text.replace("\r\n", "\n").replace("\r", "\n")]), "\n").values
        return np.arange(len(whole)) + 1, pc.split_pattern(whole, delimiter)
    lines, sizes, cells, rows = [], [], [], split_rows(text, delimiter, True)
    try:
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            lines.append(np.array([line + 1 for line, _ in some]))
            sizes.append(np.array([len(row) for _, row in some]))
            cells.append(texts_of([cell for _, row in some for cell in row]))
    except csv.Error:
        raise InputError(f"{path}: A quote in it is not closed at the end of its field.") from None
    return np.concatenate(lines), lists(offsets_of(np.concatenate(sizes)), pa.concat_arrays(cells))
