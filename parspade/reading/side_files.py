"""The tables that options name: customer ids to forget, a taxonomy, and cohorts."""

import csv
from contextlib import suppress
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import InputError, UsageError
from parspade.model.arrays import lists, offsets_of, texts_of, to_arrow, to_numpy
from parspade.model.labels import OUTER_SPACE, clean_labels, spell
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


def read_parquet(path: Path) -> pa.Table:
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            return pq.ParquetFile(file).read()
    except pa.ArrowInvalid as error:
        raise InputError(f"Can't read {path}: {error}") from None


class Columns(dict[str, Any]):
    """By name."""


def two_columns(given: Any, option: str, first: str, second: str) -> tuple[str, pa.Array, pa.Array, bool]:
    """Like `read_columns`, of any file or frame, and with a name for messages in front."""
    source = option
    if isinstance(given, str | PathLike):
        source, path = str(given), Path(given).expanduser()
        if path.suffix.lower() != ".parquet":
            return source, *read_columns(path, first, second)
        given = read_parquet(path)
    if hasattr(given, "iloc"):  # pandas, whose index holds the first if no column does
        named = dict(given.items()) if given.ndim == 2 else {second: given}
        if len(named) == 1 or (first in given.index.names and first not in named):
            if given.index.name is None and type(given.index).__name__ == "RangeIndex":
                raise InputError(f"{option} has only row numbers. Give it the {first}s as a named index.")
            named = {first: given.index} | named
    elif hasattr(given, "__arrow_c_stream__") and hasattr(given, "columns"):
        table = pa.table(given)
        named = {name: table[name].combine_chunks() for name in table.column_names}
    elif isinstance(given, Columns):
        named = given
    else:
        raise UsageError(f"--{option} must be a path, or a frame of {first} and {second}.")
    named = {str(name).casefold(): column for name, column in named.items()}
    names = [first, second] if {first, second} <= named.keys() else list(named)
    if len(names) != 2:
        raise InputError(f"{source} needs just two columns, or two named {first!r} and {second!r}.")
    return source, _texts(named[names[0]]), _texts(named[names[1]]), False


def _texts(values: Any) -> pa.LargeStringArray:
    """Values as the input reader spells them. A missing one is empty."""
    column = values
    with suppress(pa.ArrowException, OverflowError):  # values of several types
        column = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    kind = column.type if isinstance(column, pa.Array) else pa.null()
    if kind not in (pa.string(), pa.large_string()) and not pa.types.is_integer(kind):
        values = column.to_pylist() if isinstance(column, pa.Array) else column
        column = texts_of(["" if value is None or value != value else spell(value) for value in values])
    return clean_column(pc.coalesce(column.cast(pa.large_string()), texts_of([""])[0]))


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
