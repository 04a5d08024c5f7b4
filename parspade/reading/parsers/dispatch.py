"""Handing a file, frame or list to the parser for its format."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parspade.errors import InputError, UsageError
from parspade.model.arrays import to_arrow
from parspade.reading.columns import cells
from parspade.reading.columns.conditions import conditions_of, stored_conditions
from parspade.reading.columns.encoder import Encoder
from parspade.reading.columns.roles import NUMBERED_COLUMNS, ColumnChooser, Columns, NoColumnsError
from parspade.reading.files import File
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers.cspade import read_cspade
from parspade.reading.parsers.delimited import read_delimited
from parspade.reading.parsers.excerpts import Piece, Table
from parspade.reading.parsers.lines import read_lines
from parspade.reading.parsers.sequences import read_lists, spmf_readers
from parspade.reading.parsers.sniffing import text_format
from parspade.reading.parsers.text_file import NotTextError, TextFile

log = logging.getLogger(__name__)


_COLUMN_OPTIONS = ("customer", "time", "item", "item_name", "sequence")


class Feed(NamedTuple):
    """Gives the rows of one piece to an encoder."""

    run: Callable[[Encoder], None]
    portable: bool = False


class Dispatcher:
    def __init__(self, options: InputOptions, is_increment: bool) -> None:
        self._options, self._is_increment, self._conditions = options, is_increment, conditions_of(options)
        self._chooser = ColumnChooser(options, self._conditions)
        self.said: set[str] = set()  # the topics of notices

    def feeds(self, content: File | list[Any] | Any, name: str, share: float) -> Iterator[Feed]:
        """In the order of the rows. Each has about `share` of them."""
        if isinstance(content, File):
            with content.unchanged(), _unless_no_log(content):
                for feed in self._file_feeds(content, share):
                    yield Feed(partial(_run_on_file, content, feed.run), feed.portable)
        elif not isinstance(content, list):
            from parspade.reading.parsers.columnar import read_frame

            yield from self._table_feeds(read_frame(content, name), name, share)
        elif isinstance(content[0], dict) or hasattr(content[0], "_asdict"):
            from parspade.reading.parsers.json_lines import read_records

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
            text = TextFile(file, self._options, self.said)
            if not text.head or text.head.isspace():
                if not (self._is_increment or file.partition.keys() - file.outer_columns or file.optional):
                    raise InputError(f"{file.name} is empty.")
                return
            kind = kind or text_format(text, file, self._options, self._chooser)
        if kind == "spmf":
            self._check_column_options(file.name)
            yield from (Feed(read, text.splittable) for read in spmf_readers(text, share))
        elif kind in ("cspade", "lines"):
            self._check_column_options(file.name, has_time_text=kind == "cspade")
            options = self._options
            table, columns = (
                read_lines(text, options) if kind == "lines" else read_cspade(text, options.delimiter)
            )
            for piece in table.pieces(columns.needed, share):
                yield Feed(partial(_encode, [piece], columns, file.name, {}), table.portable)
        else:
            tables = self._tables(kind, text) if file.binary_format is None else self._binary_tables(file)
            for table in tables:
                yield from self._table_feeds(table, file.name, share, file)

    def _tables(self, kind: str | None, text: TextFile) -> list[Table]:
        # The rarer formats' parsers are imported as they are needed, to keep the start quick.
        if kind == "xes":
            from parspade.reading.parsers.xes import read_xes

            return [read_xes(text)]
        if kind == "jsonl":
            from parspade.reading.parsers.json_lines import read_json

            return [read_json(text)]
        if kind not in ("csv", "tsv"):
            raise InputError(f"{text.name} is not a whole, readable {kind} file: it begins as text.")
        return [read_delimited(text, self._options, self._chooser)]

    def _binary_tables(self, file: File) -> list[Table]:
        if file.binary_format == "xlsx":
            from parspade.reading.parsers.workbooks import read_workbook

            return read_workbook(file, self._chooser)
        from parspade.reading.parsers.columnar import read_arrow, read_parquet

        return [read_parquet(file) if file.binary_format == "parquet" else read_arrow(file)]

    def _check_column_options(self, name: str, has_time_text: bool = False) -> None:
        options = self._options
        given = [role for role in _COLUMN_OPTIONS if getattr(options, role) is not None]
        if options.weight:
            raise UsageError(f"{name} has no columns, so --weight can't apply to it.")
        if set(self._conditions) - set(stored_conditions(options)):
            raise UsageError(f"{name} has no columns, so --where can't apply to it.")
        if not has_time_text and options.time_format not in (None, options.remembered.time_format):
            given.append("time_format")
        if given:
            log.warning("%s has no columns, so --%s doesn't apply to it.", name, given[0].replace("_", "-"))

    def _table_feeds(self, table: Table, name: str, share: float, file: File | None = None) -> Iterator[Feed]:
        if not (table.heading.names or table.widened):
            return
        try:
            columns, constants = self._choose(table, name, file)
            widens = not columns.is_sure
        except NoColumnsError:
            if not (widens := table.widened is not None):
                raise
        if widens and table.widened:
            yield from self._table_feeds(table.widened(), name, share, file)
            return
        stored = [at for at in columns.needed if at not in constants]
        if not stored:
            raise InputError(f"{name}: None of the chosen columns is in the file itself.")
        yield Feed(lambda encoder: encoder.extract.columns.append(columns))
        if columns.customer is not None and not columns.time:
            # A customer's later rows continue the earlier ones, so one encoder must see them all.
            yield Feed(partial(_encode, table.pieces(stored, 1), columns, name, constants))
        else:
            for piece in table.pieces(stored, share):
                yield Feed(partial(_encode, [piece], columns, name, constants), table.portable)

    def _choose(self, table: Table, name: str, file: File | None) -> tuple[Columns, dict[int, str | None]]:
        """Also gives the chosen columns that come from the names of folders."""
        heading, partition = table.heading, file.partition if file else {}
        numbers = [str(at + 1) for at in range(len(heading.names))]
        if self._chooser.lacks_header(heading.names) and all(map(str.isdigit, heading.names)):
            heading = replace(
                heading, names=numbers, defaults=NUMBERED_COLUMNS
            )  # as pandas numbers them from 0
        added = dict(enumerate((each for each in partition if each not in heading.names), len(heading.names)))
        outer = [at for at, column in added.items() if file and column in file.outer_columns]
        heading = replace(heading, names=[*heading.names, *added.values()], minor={*heading.minor, *outer})
        columns = self._chooser.choose(heading, name)
        return columns, {at: partition[column] for at, column in added.items() if at in columns.needed}


@contextmanager
def _unless_no_log(file: File) -> Iterator[None]:
    try:
        yield
    except (NoColumnsError, NotTextError) as error:
        if not file.optional:
            raise
        log.warning("Left out %s, as no event log. %s", file.name, error)


def _run_on_file(file: File, run: Callable[[Encoder], None], encoder: Encoder) -> None:
    with file.unchanged():
        run(encoder)


def _encode(
    pieces: Iterable[Piece], columns: Columns, name: str, constants: dict[int, str | None], encoder: Encoder
) -> None:
    for excerpt in (excerpt for piece in pieces for excerpt in piece()):
        if constants:
            first = to_arrow(np.zeros(len(excerpt.columns[0]), np.int32))
            repeated = [cells.from_texts([value]).take(first) for value in constants.values()]
            excerpt = excerpt._replace(columns=[*excerpt.columns, *repeated])
        encoder.encode(excerpt, columns, name)
