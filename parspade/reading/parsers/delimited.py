"""CSV and its kin. Arrow parses regular blocks; Python's csv module takes the rest, and finds bad lines."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from parspade.errors import InputError
from parspade.kernels.read import last_row_end
from parspade.reading.columns import cells
from parspade.reading.columns.evidence import SAMPLE_ROWS
from parspade.reading.columns.roles import ColumnChooser
from parspade.reading.faults import shown
from parspade.reading.parsers.excerpts import (
    HEADER_SEARCH_ROWS,
    Excerpt,
    Piece,
    Table,
    excerpts_of,
    header_rank,
    heading_of,
    shifted,
    text_pieces,
)
from parspade.reading.parsers.text_file import (
    HEAD_BYTES,
    LONGEST_ROW,
    BadBytesError,
    TextFile,
    count_lines,
    last_line_end,
)

_DELIMITERS = ",\t;| "
_FIRST_ROWS, _SAMPLE_BYTES = 20, 1 << 19
_STAND_IN = "\x1f"  # for a delimiter of several bytes, which neither parser takes


class Layout(NamedTuple):
    header: list[str]
    is_numbered: bool
    delimiter: str
    spelled: bytes  # the delimiter, if it has a stand-in
    start: int  # of the data
    fewest: int = 0  # fields in a row
    width: int = 0  # and how many they seem to have

    def table(self, text: TextFile) -> Table:
        rows = partial(self.rows, text.head, len(text.head) < HEAD_BYTES, SAMPLE_ROWS)
        heading = heading_of(self.header, rows, self.is_numbered)
        return Table(heading, _Reader(text, self).pieces, text.splittable)

    def rows(self, head: bytes, is_whole: bool, count: int, size: int = _SAMPLE_BYTES) -> list[list[str]]:
        data = head[self.start : self.start + size]
        data = data if is_whole and len(data) < size else data[: last_line_end(data) or None]
        data = _standard_quotes(_one_byte(data, self.spelled), self.delimiter)
        rows = (row for _, row in split_rows(data.decode(errors="replace"), self.delimiter))
        return list(islice((row for row in rows if "".join(row).strip()), count))


def find_layout(text: TextFile, chooser: ColumnChooser) -> Layout:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
    known = chooser.reading.delimiter or ""
    spelled = known.encode() if len(known.encode()) > 1 else b""
    delimiters = (_STAND_IN if spelled else known) + _DELIMITERS * (not chooser.options.delimiter)
    as_written = text.first_lines(HEADER_SEARCH_ROWS)
    lines = [_one_byte(line, spelled) for line in as_written]
    header, delimiter, data_line = _find_header(lines, delimiters, chooser)
    if numbered := chooser.lacks_header(header):
        delimiter, data_line = _find_delimiter(lines, delimiters), 0
    start = sum(map(len, as_written[:data_line]))
    layout = Layout(header, numbered, delimiter, spelled * (delimiter == _STAND_IN), start)
    rows = layout.rows(text.head, True, _FIRST_ROWS, len(text.head) + 1 if numbered else 1 << 16)
    # The rows of a wide table may stop at their last step.
    first_step, is_wide, _ = (chooser.reading.sequence or "").partition("..")
    if numbered:
        header = [str(at + 1) for at in range(max(map(len, rows if is_wide else rows[:1]), default=0))]
    elif _has_row_names(header, rows, lines[data_line - 1]):
        header = ["", *header]
    # Rows may end with delimiters that the header lacks, or the other way round.
    named = max((at + 1 for at, name in enumerate(header) if name.strip()), default=0)
    fewest = header.index(first_step) + 1 if is_wide and first_step in header else named
    return layout._replace(header=header, fewest=fewest, width=max(len(rows[0] if rows else header), named))


def _one_byte(data: bytes, spelled: bytes, keeps_offsets: bool = False) -> bytes:
    return (
        data.replace(spelled, _STAND_IN.encode() * (len(spelled) if keeps_offsets else 1))
        if spelled
        else data
    )


def _has_row_names(header: list[str], rows: list[list[str]], written: bytes) -> bool:
    """R's write.table leaves their column out of the header. It quotes names, or else they count the rows."""
    names = [row[0] for row in rows]
    width = len(header) - (not header[-1].strip()) if header else 0  # lines may end with a delimiter
    if not any(row[width:] and row[width].strip() for row in rows):
        return False
    if any(len(row) != len(header) + 1 for row in rows):
        return False
    if written.startswith(b'"'):
        return len(set(names)) == len(names)
    return len(names) > 1 and names == [str(number + 1) for number in range(len(names))]


def _find_delimiter(lines: list[bytes], delimiters: str) -> str:
    """Without a header, it is the one that splits the first lines alike."""
    sample = b"".join(lines).decode(errors="replace")

    def rank(delimiter: str) -> tuple[int, bool, bool, int]:
        widths = [len(row) for _, row in islice(split_rows(sample, delimiter), _FIRST_ROWS)] or [0]
        return min(widths[0], 3), len(set(widths)) == 1, delimiter != " ", widths[0]

    return max(delimiters, key=rank)


def _find_header(lines: list[bytes], delimiters: str, chooser: ColumnChooser) -> tuple[list[str], str, int]:
    """The header, its delimiter and the line after it. Titles and notes may come first."""
    texts = [line.decode(errors="replace") for line in lines]
    best, best_rank = (texts[:1], delimiters[0], 1), (-1, 0)
    # Spaces come last, since a title is words between spaces.
    for group in (delimiters.rstrip(" "), " " * delimiters.endswith(" ")):
        for start, line in enumerate(texts):
            for delimiter in (each for each in group if each in line):
                rows = csv.reader(texts[start:], delimiter=delimiter, skipinitialspace=True)
                fields = next(rows)
                rank = header_rank(fields, chooser)
                if delimiter == " " and best_rank[1] == 3 and rank[0] < 3:
                    continue
                if rank > best_rank:
                    best, best_rank = (fields, delimiter, start + rows.line_num), rank
            if best_rank[0] == 3:
                return best
    if best_rank[0] == 2 and best[1] != " ":
        return best
    return _regular_header(texts, delimiters.rstrip(" "), chooser) or best


def _regular_header(
    texts: list[str], delimiters: str, chooser: ColumnChooser
) -> tuple[list[str], str, int] | None:
    """Where names say too little: the first row, if the next ones are as wide. It may have one column."""
    for least in (2, 1):
        for delimiter in delimiters:
            (line, first), *below = list(islice(split_rows("".join(texts), delimiter), _FIRST_ROWS)) or [
                (0, [])
            ]
            if sum(bool(name.strip()) for name in first) < least:
                continue
            alike = 2 * sum(len(row) == len(first) for _, row in below) >= len(below)
            if (alike and (least > 1 or (len(first) == 1 and first[0].isidentifier()))) or chooser.likeness(
                first
            ) == 3:
                return first, delimiter, line + 1
    return None


def _standard_quotes(data: bytes, delimiter: str) -> bytes:
    """Spark's \\" as "", in the lines that make sense only that way. Offsets stay as they are."""
    if b"\\" not in data or b'\\"' not in data:
        return data
    mark = re.escape(delimiter).encode()

    def row_of(quoted: bytes) -> re.Pattern[bytes]:
        field = rb'(?: *+"(?:%b)*+" *+|[^"%b]*+)' % (quoted, mark)
        return re.compile(rb"%b(?:%b%b)*" % (field, mark, field))

    standard, escaped = row_of(rb'[^"]|""'), row_of(rb'[^"\\]|\\.')

    def mended(line: bytes) -> bytes:
        row = line.rstrip(b"\r\n")
        if b'\\"' not in row or standard.fullmatch(row) or not escaped.fullmatch(row):
            return line
        return re.sub(rb"\\.", lambda found: b'""' if found[0] == b'\\"' else found[0], line)

    return b"".join(map(mended, data.splitlines(keepends=True)))


def split_rows(text: str, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row that isn't an empty line, after the number of lines before it."""
    rows = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 0
    for fields in rows:
        if fields:
            yield line, fields
        line = rows.line_num


def _has_padded_quote(column: pa.ChunkedArray) -> bool:
    """Arrow keeps the quotes of a field that starts with a space."""
    if not any(b'"' in bytes(chunk.buffers()[2] or b"") for chunk in column.chunks):
        return False
    padded = column.filter(pc.starts_with(column, " "))
    return bool(len(padded) and pc.any(pc.starts_with(pc.ascii_ltrim(padded, " "), '"')).as_py())


class _Reader:
    def __init__(self, text: TextFile, layout: Layout) -> None:
        self._text, self._layout = text, layout
        self._delimiter, self._spelled, self.header = layout.delimiter, layout.spelled, layout.header

    def pieces(self, wanted: list[int], share: float) -> Iterator[Piece]:
        spans = self._text.spans(share, self._layout.start, self._row_end)
        return text_pieces(spans, partial(self._parse, wanted=wanted))

    def _row_end(self, data: bytes) -> int:
        if b'"' not in data:
            return last_line_end(data)
        data = _standard_quotes(_one_byte(data, self._spelled, keeps_offsets=True), self._delimiter)
        end, stray_quote = last_row_end(np.frombuffer(data, np.uint8), ord(self._delimiter))
        if stray_quote >= 0:
            value = data[stray_quote : stray_quote + 100].splitlines()[0].decode(errors="replace")
            raise BadBytesError(
                stray_quote, f"The quote in {shown(value)} is not closed at the end of its field."
            )
        return end

    def _parse(self, offset: int, data: bytes, size: int, wanted: list[int]) -> Iterator[Excerpt]:
        locate = partial(self._locate, offset, size)
        if self._spelled:
            size = len(data := _one_byte(data[:size], self._spelled))
        data = _standard_quotes(data, self._delimiter)
        table = self._parse_regular(data, size, wanted)
        if table is None:
            table = self._parse_irregular(offset, data[:size], wanted)
        if self._spelled:  # inside quotes, it was text
            columns = [pc.replace_substring(each, _STAND_IN, self._spelled) for each in table.columns]
            table = pa.Table.from_arrays(columns, table.column_names)
        del data
        yield from excerpts_of(table, shifted(locate))

    def _parse_regular(self, data: bytes, size: int, wanted: list[int]) -> pa.Table | None:
        if self._delimiter == " " and b"  " in data:
            return None
        first = data[: max(data.find(b"\n"), 0)].strip(b"\r")
        width = (
            first.count(self._delimiter.encode()) + 1 if first and b'"' not in first else self._layout.width
        )
        names = [str(at) for at in range(max(width, self._layout.fewest, wanted[-1] + 1))]
        unnamed = names[len(self.header) :]
        included = [names[at] for at in wanted] + unnamed
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(data).slice(0, size)),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=size + 1, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(included, pa.large_string()),
                    include_columns=included,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if any(table[name].null_count < table.num_rows for name in unnamed):
            return None
        if b'"' in data and any(map(_has_padded_quote, table.columns)):
            return None
        return table.select(range(len(wanted))) if unnamed else table

    def _parse_irregular(self, offset: int, data: bytes, wanted: list[int]) -> pa.Table:
        columns: list[list[str]] = [[] for _ in wanted]
        for line, fields in split_rows(self._text.decode(data, offset), self._delimiter):
            if not self._is_whole(fields):
                if not "".join(fields).strip():
                    fields = []
                else:
                    raise InputError(
                        f"{self._text.name}, line {self._text.reread(offset)[0] + line}: "
                        f"{shown((self._spelled.decode() or self._delimiter).join(fields))} has "
                        f"{len(fields)} field{'s' * (len(fields) > 1)}, but the header has "
                        f"{len(self.header)}."
                    )
            if fields:
                for column, at in zip(columns, wanted, strict=True):
                    column.append(fields[at] if at < len(fields) else "")
        return pa.Table.from_arrays(list(map(cells.from_texts, columns)), list(map(str, wanted)))

    def _is_whole(self, fields: list[str]) -> bool:
        return len(fields) >= self._layout.fewest and not "".join(fields[len(self.header) :]).strip()

    def _locate(self, offset: int, size: int, row: int) -> str:
        first, data = self._text.reread(offset, size)
        data = _standard_quotes(_one_byte(data, self._spelled), self._delimiter)
        rows = split_rows(data.decode(errors="replace"), self._delimiter)
        lines = (line for line, fields in rows if self._is_whole(fields))
        return f"line {first + next(islice(lines, row, None), count_lines(data))}"
