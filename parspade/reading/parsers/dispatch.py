"""Handing a file, frame or list to the parser for its format."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parspade.errors import InputError, UsageError
from parspade.model.arrays import to_arrow
from parspade.reading.columns import cells
from parspade.reading.columns.conditions import conditions_of, stored_conditions
from parspade.reading.columns.encoder import Encoder
from parspade.reading.columns.roles import ColumnChooser, Columns
from parspade.reading.files import File
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers import cspade
from parspade.reading.parsers.columnar import read_arrow, read_frame, read_parquet
from parspade.reading.parsers.delimited import read_delimited
from parspade.reading.parsers.excerpts import Excerpt, Piece, Table
from parspade.reading.parsers.json_lines import read_json, read_records
from parspade.reading.parsers.sequences import looks_like_spmf, read_lists, read_spmf
from parspade.reading.parsers.text_file import TextFile
from parspade.reading.parsers.workbooks import read_workbook

log = logging.getLogger(__name__)


class Feed(NamedTuple):
    """Gives the rows of one piece to an encoder."""

    run: Callable[[Encoder], None]
    portable: bool = False


class Dispatcher:
    def __init__(self, options: InputOptions, is_increment: bool) -> None:
        self._options, self._is_increment, self._conditions = options, is_increment, conditions_of(options)
        self._chooser = ColumnChooser(options, self._conditions)

    def feeds(self, content: File | list[Any] | Any, name: str, share: float) -> Iterator[Feed]:
        """In the order of the rows. Each has about `share` of them."""
        if isinstance(content, File):
            with content.unchanged():
                for feed in self._file_feeds(content, share):
                    yield Feed(partial(_run_on_file, content, feed.run), feed.portable)
        elif not isinstance(content, list):
            yield from self._table_feeds(read_frame(content, name), name, share)
        elif isinstance(content[0], dict) or hasattr(content[0], "_asdict"):
            records = [each._asdict() if hasattr(each, "_asdict") else each for each in content]
            yield from self._table_feeds(read_records(records, name), name, share)
        else:
            self._check_column_options(name)
            yield Feed(partial(read_lists, content, name))

    def _file_feeds(self, file: File, share: float) -> Iterator[Feed]:
        given = self._options.input_format
        kind = given or file.binary_format
        if file.binary_format not in (None, kind):
            raise InputError(f"{file.name} is in the {file.binary_format} format, not {given}.")
        if file.binary_format is None:
            text = TextFile(file, self._options)
            if not text.head or text.head.isspace():
                if not self._is_increment and not file.partition:
                    raise InputError(f"{file.name} is empty.")
                return
            kind = kind or self._text_format(text, file)
        if kind == "spmf":
            self._check_column_options(file.name)
            yield from (Feed(partial(read_spmf, text, span), text.splittable) for span in text.spans(share))
        elif kind == "cspade":
            self._check_column_options(file.name, has_time_text=True)
            columns, table = Columns(0, (1,), 2, None, (), cspade.HEADER), cspade.read_cspade(text)
            for piece in table.pieces(columns.needed, share):
                yield Feed(partial(_encode, piece, columns, file.name, {}), table.portable)
        else:
            if kind == "xlsx":
                tables = read_workbook(file, self._chooser)
            elif kind in ("parquet", "arrow"):
                tables = [read_parquet(file) if kind == "parquet" else read_arrow(file)]
            else:
                tables = [
                    read_json(text) if kind == "jsonl" else read_delimited(text, self._options, self._chooser)
                ]
            for table in tables:
                yield from self._table_feeds(table, file.name, share, file.partition)

    def _text_format(self, text: TextFile, file: File) -> str:
        lines = [words for line in text.first_lines(8) if (words := line.split())]
        named = file.format_by_name
        if lines[0][0].startswith((b"{", b"[{", b"[]")) or lines[0] == [b"["]:
            return "jsonl"
        content = [words for words in lines if not words[0].startswith((b"#", b"%", b"@"))]
        if not content:
            lines = [words for line in text.first_lines(10**6) if (words := line.split())]
            content = [words for words in lines if not words[0].startswith((b"#", b"%", b"@"))][:8]
        if lines[0][0].startswith((b"@CONVERTED", b"@ITEM")) or (content and looks_like_spmf(content)):
            return "spmf"
        if named is None and content and cspade.looks_like_cspade(content):
            return "cspade"
        remembered = self._options.remembered.input_format
        if named is None and remembered in ("spmf", "cspade") and not self._has_header(lines):
            return remembered
        return named or "csv"

    def _has_header(self, lines: list[list[bytes]]) -> bool:
        return any(set(b",;|") & set(b"".join(words)) for words in lines[:1]) or any(
            self._chooser.likeness([word.decode(errors="replace") for word in words]) == 3
            for words in lines[:1]
        )

    def _check_column_options(self, name: str, has_time_text: bool = False) -> None:
        options = self._options
        given = [
            role for role in ("customer", "time", "item", "item_name") if getattr(options, role) is not None
        ]
        if set(self._conditions) - set(stored_conditions(options)):
            raise UsageError(f"{name} has no columns, so --where can't apply to it.")
        if not has_time_text and options.time_format not in (None, options.remembered.time_format):
            given.append("time_format")
        if given:
            log.warning("%s has no columns, so --%s doesn't apply to it.", name, given[0].replace("_", "-"))

    def _table_feeds(
        self, table: Table, name: str, share: float, partition: dict[str, str | None] | None = None
    ) -> Iterator[Feed]:
        if not table.header:
            return
        constants = {
            column: value for column, value in (partition or {}).items() if column not in table.header
        }
        columns = self._chooser.choose([*table.header, *constants], name)
        added = {
            at: value
            for at, value in enumerate(constants.values(), len(table.header))
            if at in columns.needed
        }
        stored = [at for at in columns.needed if at not in added]
        if not stored:
            raise InputError(f"{name}: None of the chosen columns is in the file itself.")
        yield Feed(lambda encoder: encoder.extract.columns.append(columns))
        for piece in table.pieces(stored, share):
            yield Feed(partial(_encode, piece, columns, name, added), table.portable)


def _run_on_file(file: File, run: Callable[[Encoder], None], encoder: Encoder) -> None:
    with file.unchanged():
        run(encoder)


def _encode(
    piece: Piece, columns: Columns, name: str, constants: dict[int, str | None], encoder: Encoder
) -> None:
    for excerpt in piece():
        if constants:
            first = to_arrow(np.zeros(len(excerpt.columns[0]), np.int32))
            repeated = [cells.from_texts([value]).take(first) for value in constants.values()]
            excerpt = Excerpt([*excerpt.columns, *repeated], excerpt.locate)
        encoder.encode(excerpt, columns, name)
