"""Handing a file, frame or list to the parser for its format."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parspade.errors import InputError, UsageError
from parspade.model.arrays import to_arrow
from parspade.model.reading import STREAM_COLUMN, STREAM_ID
from parspade.reading.columns import cells
from parspade.reading.columns.conditions import stored_conditions
from parspade.reading.columns.encoder import Encoder
from parspade.reading.columns.roles import ColumnChooser, Columns, ColumnsError, Heading, NoColumnsError
from parspade.reading.files import File
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers.cspade import read_cspade
from parspade.reading.parsers.delimited import Layout, find_layout
from parspade.reading.parsers.excerpts import Piece, Table
from parspade.reading.parsers.lines import read_lines
from parspade.reading.parsers.sequences import read_lists, spmf_readers
from parspade.reading.parsers.sniffing import refuse_foreign, text_format
from parspade.reading.parsers.text_file import NotTextError, TextFile
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

_COLUMN_OPTIONS = ("customer", "time", "item", "item_name", "sequence")
_JSON_FACTOR = 5  # for each byte of a file that is read whole, the memory to ask for


class Feed(NamedTuple):
    """Gives the rows of one piece to an encoder."""

    run: Callable[[Encoder], None]
    portable: bool = False


Feeds = Callable[[float], Iterable[Feed]]  # given the share of the rows that each should have


class Dispatcher:
    def __init__(self, options: InputOptions, is_increment: bool, workspace: Workspace | None = None) -> None:
        self._workspace = workspace
        self._options, self._is_increment, self.chooser = options, is_increment, ColumnChooser(options)
        self.said: set[str] = set()  # the topics of notices
        self._layouts: dict[bytes, Layout] = {}  # by header line, which the files of a folder often share
        self._opened: dict[int, list[Table | Feeds]] = {}  # by `first_table`, for `feeds` to go on with

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_opened": {}, "_layouts": {}}

    def first_table(self, content: File | list[Any] | Any, is_last: bool) -> Table | None:
        """The first that has rows, if the input has one with columns to choose from."""
        parts = [each.with_names() if isinstance(each, Table) else each for each in self._open(content)]
        tables = (each for each in parts if isinstance(each, Table))
        table = next((each for each in tables if any(map(len, each.heading.sample()))), None)
        if table or is_last or not isinstance(content, File):
            self._opened[id(content)] = parts
        return table

    def feeds(self, content: File | list[Any] | Any, share: float) -> Iterator[Feed]:
        """In the order of the rows. Each has about `share` of them."""
        file = content if isinstance(content, File) else None
        with _guarding(file):
            for part in self._opened.pop(id(content), None) or self._open(content):
                for feed in (
                    self.table_feeds(part, content, share) if isinstance(part, Table) else part(share)
                ):
                    yield Feed(partial(_run_on_file, file, feed.run), feed.portable) if file else feed

    def _open(self, content: File | list[Any] | Any) -> list[Table | Feeds]:
        # The rarer formats' parsers are imported as they are needed, to keep the start quick.
        if isinstance(content, File):
            return self._open_binary(content) if content.binary_format else self._open_text(content)
        name = name_of(content)
        if not isinstance(content, list):
            from parspade.reading.parsers.columnar import read_frame

            return [read_frame(content, name, self.chooser.mentioned)]
        if isinstance(content[0], dict) or hasattr(content[0], "_asdict"):
            from parspade.reading.parsers.json_lines import read_records

            return [
                read_records([each._asdict() if hasattr(each, "_asdict") else each for each in content], name)
            ]
        return [self._without_columns(name, lambda _: [Feed(partial(read_lists, content, name))])]

    def _open_binary(self, file: File) -> list[Table | Feeds]:
        if (given := self._options.input_format) not in (None, file.binary_format):
            raise InputError(f"{file.name} is in the {file.binary_format} format, not {given}.")
        if file.binary_format == "xlsx":
            from parspade.reading.parsers.workbooks import bytes_to_read, read_workbook

            self._require(file, bytes_to_read(file))
            return [*read_workbook(file, self.chooser)]
        from parspade.reading.parsers.columnar import read_arrow, read_parquet

        if file.binary_format == "parquet":
            return [read_parquet(file, self.chooser.mentioned)]
        return [read_arrow(file, self.chooser.mentioned, partial(self._require, file))]

    def _require(self, file: File, size: int) -> None:
        if self._workspace:
            self._workspace.require(
                size, f"{file.name}, which unlike CSV or Parquet can't be read in small parts"
            )

    def _open_text(self, file: File) -> list[Table | Feeds]:
        options, reading, name = self._options, self.chooser.reading, file.name
        text = TextFile(
            file, options, self.said, None if reading.input_format or reading.delimiter else refuse_foreign
        )
        if not text.head or text.head.isspace():
            if self._is_increment or file.partition.keys() - file.outer_columns or file.optional:
                return []
            raise InputError(f"{name} is empty.")
        first_line = text.first_lines(1)[0]
        text.workspace = self._workspace
        if layout := self._layouts.get(first_line):
            return [layout.table(text)]
        kind = options.input_format or text_format(text, file, self.chooser)
        if kind == "spmf":
            text.row_factor //= 2  # an item has more bytes there
            return [
                self._without_columns(
                    name, lambda share: (Feed(read, text.splittable) for read in spmf_readers(text, share))
                )
            ]
        if kind in ("cspade", "lines"):
            table, columns = (
                read_lines(text, options) if kind == "lines" else read_cspade(text, options.delimiter)
            )
            return [self._without_columns(name, partial(_feeds, table, columns, name, {}), kind == "cspade")]
        if kind == "xes":
            from parspade.reading.parsers.xes import read_xes

            return [read_xes(text, self.chooser.mentioned)]
        if kind == "jsonl":
            from parspade.reading.parsers.json_lines import read_json

            return [read_json(text, lambda: self._require(file, _JSON_FACTOR * file.text_size))]
        if kind not in ("csv", "tsv"):
            raise InputError(f"{name} is not a whole, readable {kind} file: it begins as text.")
        layout = find_layout(text, self.chooser)
        if layout.start == len(first_line) and self.chooser.likeness(layout.header) == 3 and layout.header[0]:
            self._layouts[first_line] = layout
        return [layout.table(text)]

    def _without_columns(self, name: str, feeds: Feeds, has_time_text: bool = False) -> Feeds:
        options = self._options
        if self.chooser.reading.customer == STREAM_COLUMN:
            raise UsageError(f"{name} has customers of its own, and --no-customer is for a table with none.")
        if options.weight:
            raise UsageError(f"{name} has no columns, so --weight can't apply to it.")
        if set(self.chooser.conditions) - set(stored_conditions(options)):
            raise UsageError(f"{name} has no columns, so --where can't apply to it.")
        given = [role for role in _COLUMN_OPTIONS if getattr(options, role) is not None]
        if not has_time_text and options.time_format not in (None, options.remembered.time_format):
            given.append("time_format")
        if given and name not in self.said:
            self.said.add(name)
            log.warning("%s has no columns, so --%s doesn't apply to it.", name, given[0].replace("_", "-"))
        return feeds

    def table_feeds(self, table: Table, content: Any, share: float) -> Iterable[Feed]:
        if not (table := table.with_names()).heading.names:
            return ()
        table, heading, columns = self.choose(table, content)
        constants = {at: value for at, value in heading.constants.items() if at in columns.needed}
        return _feeds(table, columns, name_of(content), constants, share)

    def choose(self, table: Table, content: Any) -> tuple[Table, Heading, Columns]:
        """The heading has the columns that come from the names of folders after the table's own."""
        heading, file = table.heading, content if isinstance(content, File) else None
        if all(map(str.isdigit, heading.names)) and self.chooser.lacks_header(heading.names):
            numbers = [str(at + 1) for at in range(len(heading.names))]  # pandas numbers them from 0
            heading = replace(heading, names=numbers, is_numbered=True)
        constants = file.partition if file else {}
        if self.chooser.reading.customer == STREAM_COLUMN:
            constants = constants | {STREAM_COLUMN: STREAM_ID}
        if constants:
            added = dict(
                enumerate((each for each in constants if each not in heading.names), len(heading.names))
            )
            outer = file.outer_columns if file else ()
            heading = replace(
                heading,
                names=[*heading.names, *added.values()],
                minor={*heading.minor, *(at for at, name in added.items() if name in outer)},
                constants={at: constants[name] for at, name in added.items()},
            )
        try:
            columns = self.chooser.choose(heading, name_of(content))
            if columns.is_sure or not table.widened:
                return table, heading, columns
        except ColumnsError:
            if not table.widened:
                raise
        return self.choose(table.widened(), content)


def name_of(content: File | list[Any] | Any) -> str:
    if isinstance(content, File):
        return content.name
    return "The list" if isinstance(content, list) else "The data frame"


@contextmanager
def _guarding(file: File | None) -> Iterator[None]:
    """A file must not change. One that was only found in a folder may turn out to be no log."""
    try:
        with file.unchanged() if file else nullcontext():
            yield
    except (NoColumnsError, NotTextError) as error:
        if not (file and file.optional):
            raise
        log.warning("Left out %s, as no event log. %s", file.name, error)


def _run_on_file(file: File, run: Callable[[Encoder], None], encoder: Encoder) -> None:
    with file.unchanged():
        run(encoder)


def _feeds(
    table: Table, columns: Columns, name: str, constants: dict[int, str | None], share: float
) -> Iterator[Feed]:
    stored = [at for at in columns.needed if at not in constants]
    if not stored:
        raise InputError(f"{name}: None of the chosen columns is in the file itself.")
    if columns.customer and not columns.time:
        # A customer's later rows continue the earlier ones, so one encoder must see them all.
        yield Feed(partial(_encode, table.pieces(stored, 1), columns, name, constants))
    else:
        for piece in table.pieces(stored, share):
            yield Feed(partial(_encode, [piece], columns, name, constants), table.portable)


def _encode(
    pieces: Iterable[Piece], columns: Columns, name: str, constants: dict[int, str | None], encoder: Encoder
) -> None:
    for excerpt in (excerpt for piece in pieces for excerpt in piece()):
        if constants:
            first = to_arrow(np.zeros(len(excerpt.columns[0]), np.int32))
            repeated = [cells.from_texts([value]).take(first) for value in constants.values()]
            excerpt = excerpt._replace(columns=[*excerpt.columns, *repeated])
        encoder.encode(excerpt, columns, name)
