"""What the readers of tabular formats have in common."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from parspade.reading.columns.roles import ColumnChooser, Heading
from parspade.reading.parsers.text_file import Span

EXCERPT_ROWS, EXCERPT_BYTES = 1 << 18, 16 << 20
HEADER_SEARCH_ROWS = 50


class Excerpt(NamedTuple):
    columns: Sequence[pa.Array]  # those asked for
    locate: Callable[[int], str]  # a row's place, as "line 7". It outlives the excerpt, so it holds no data.
    locate_inner: Callable[[int], str] | None = None  # likewise for the elements of its lists, if it is finer


# A part of a table. Nothing is parsed until it is called, which any thread may do.
Piece = Callable[[], Iterable[Excerpt]]


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    heading: Heading
    pieces: Callable[[list[int], float], Iterator[Piece]]  # given the columns to read, and each one's share
    portable: bool = False  # pieces hold no data or open files, so other machines can run them
    widened: "Callable[[], Table] | None" = None  # with the columns that only its later rows have

    def with_names(self) -> "Table":
        return self.widened() if self.widened and not self.heading.names else self


def numbered(noun: str, first: int) -> Callable[[int], str]:
    return lambda row: f"{noun} {first + row}"


def excerpts_of(
    table: pa.Table | pa.RecordBatch, locator: Callable[[int], Callable[[int], str]]
) -> Iterator[Excerpt]:
    """Cut a table into excerpts. `locator` makes the `locate` of the excerpt that starts at a row."""
    start = 0
    while start < table.num_rows:
        part = table.slice(start, EXCERPT_ROWS)
        while part.num_rows > 1 and bytes_of(part) > EXCERPT_BYTES:
            part = part.slice(0, part.num_rows // 2)
        yield Excerpt([one_array(column) for column in part.columns], locator(start))
        start += part.num_rows


def bytes_of(table: pa.Table | pa.RecordBatch) -> int:
    """Of the rows themselves. Any part of them would bring a whole dictionary along."""
    return sum(column.nbytes for column in table.columns if not pa.types.is_dictionary(column.type))


def shifted(locate: Callable[[int], str]) -> Callable[[int], Callable[[int], str]]:
    return lambda start: partial(_shift, locate, start)


def _shift(locate: Callable[[int], str], start: int, row: int) -> str:
    """Not a closure, which would be slow to pickle with each chunk."""
    return locate(start + row)


def one_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def header_rank(fields: Sequence[str], chooser: ColumnChooser) -> tuple[int, int]:
    """Higher for a row that is more like a header: by the roles it names, then by being wide enough."""
    filled = sum(bool(field.strip()) for field in fields)
    return chooser.likeness(fields) if filled > 1 else 0, min(filled, 3)


def heading_of(
    names: Sequence[str], first_rows: Callable[[], Sequence[Sequence[str]]], is_numbered: bool
) -> Heading:
    """For a table of text."""

    columns: list[Sequence[str]] = []

    def sample() -> list[Sequence[str]]:
        if not columns:
            rows = first_rows()
            columns.extend([row[at] if at < len(row) else "" for row in rows] for at in range(len(names)))
        return columns

    return Heading(names, sample, is_numbered=is_numbered)


def text_pieces(
    spans: Iterable[Span], parse: Callable[[int, bytes, int], Iterable[Excerpt]]
) -> Iterator[Piece]:
    def piece(span: Span) -> Iterator[Excerpt]:
        for block in span():
            yield from parse(*block)

    return (partial(piece, span) for span in spans)
