"""Handing each input of a source to the reader for its format."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from parspade.errors import InputError, UsageError
from parspade.model.arrays import to_arrow
from parspade.model.clock import Clock
from parspade.reading.chunks import Input
from parspade.reading.columns import cells
from parspade.reading.columns.conditions import Condition
from parspade.reading.columns.encoder import Encoder
from parspade.reading.columns.roles import ColumnChooser, Columns
from parspade.reading.files import File, FileFinder
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers import cspade
from parspade.reading.parsers.columnar import read_arrow, read_frame, read_parquet
from parspade.reading.parsers.delimited import read_delimited
from parspade.reading.parsers.excerpts import Excerpt, Piece, Table
from parspade.reading.parsers.json_lines import read_json, read_records
from parspade.reading.parsers.sequences import SpmfReader, looks_like_spmf, read_lists
from parspade.reading.parsers.text_file import TextFile
from parspade.reading.parsers.workbooks import read_workbook
from parspade.reading.threads import Task, run_tasks
from parspade.reading.times.any_column import TimeParser
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

_BYTES_PER_THREAD = 96 << 20  # of the workspace's memory, most of which is for other things


class SourceReader:
    def __init__(
        self, options: InputOptions, workspace: Workspace, clock: Clock | None, cleanup: ExitStack
    ) -> None:
        self.conditions = [Condition.parse(text) for text in options.where if text.strip()]
        parser = TimeParser(options.time_format, clock.date_order if clock else None)
        self.encoder = Encoder(workspace, parser, self.conditions)
        self.inputs: list[Input] = []
        self.columns: list[Columns] = []  # one for each different choice
        self.spmf_readers: list[SpmfReader] = []
        self.remembered_tests = options.remembered.where
        self._options = options
        self._workspace = workspace
        self._is_increment = clock is not None
        self._chooser = ColumnChooser(options, self.conditions)
        self._finder = FileFinder(workspace.scratch, cleanup)

    def read(self, source: Any) -> None:
        threads = min(self._workspace.threads, max(1, self._workspace.memory // _BYTES_PER_THREAD))
        run_tasks(self._tasks(source), threads)
        for reader in self.spmf_readers:
            reader.finish()
        if self.encoder.slabs.total_bytes > _BYTES_PER_THREAD:
            pa.default_memory_pool().release_unused()

    def _tasks(self, source: Any) -> Iterator[Task]:
        if _is_single(source):
            source = [source]
        elif isinstance(source, bytes | dict) or hasattr(source, "read") or not isinstance(source, Iterable):
            raise UsageError(
                f"{type(source).__name__} is not a source of events. Give a path, a list of paths, "
                "a data frame, or a list of sequences such as [[['a', 'b'], ['c']], ...]."
            )
        parts = list(source)
        if not all(map(_is_single, parts)):
            yield from self._list_tasks(parts)
            return
        # All paths are looked up first, so that a typing error in the last doesn't wait for the others.
        found = [each for part in parts for each in (self._finder.find(part) if _is_path(part) else [part])]
        for each in found:
            if isinstance(each, File):
                yield from self._file_tasks(each)
            else:
                frame = self._add_input("The data frame")
                yield from self._table_tasks(read_frame(each, frame.name), frame)

    def _add_input(self, name: str) -> Input:
        self.inputs.append(Input(name))
        return self.inputs[-1]

    def _list_tasks(self, values: list[Any]) -> Iterator[Task]:
        source = self._add_input("The list")
        if hasattr(values[0], "_asdict"):
            values = [each._asdict() if hasattr(each, "_asdict") else each for each in values]
        if isinstance(values[0], dict):
            yield from self._table_tasks(read_records(values, source.name), source)
        else:
            self._check_column_options(source)
            read_lists(values, source, self.encoder.items)

    def _file_tasks(self, file: File) -> Iterator[Task]:
        source = self._add_input(file.name)
        self._finder.identify(file)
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
            self._check_column_options(source)
            self.spmf_readers.append(SpmfReader(text, source, self.encoder.items, self.encoder.slabs))
            yield from self.spmf_readers[-1].tasks()
        elif kind == "cspade":
            self._check_column_options(source, has_time_text=True)
            columns = Columns(0, (1,), 2, None, (), cspade.HEADER)
            for piece in cspade.read_cspade(text).pieces(columns.needed):
                yield partial(self._encode, piece, columns, source, {})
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
                yield from self._table_tasks(table, source, file.partition)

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

    def _check_column_options(self, source: Input, has_time_text: bool = False) -> None:
        options = self._options
        given = [
            name for name in ("customer", "time", "item", "item_name") if getattr(options, name) is not None
        ]
        if self.conditions and list(options.where) != self.remembered_tests:
            raise UsageError(f"{source.name} has no columns, so --where can't apply to it.")
        if not has_time_text and options.time_format not in (None, options.remembered.time_format):
            given.append("time_format")
        if given:
            log.warning(
                "%s has no columns, so --%s doesn't apply to it.", source.name, given[0].replace("_", "-")
            )

    def _table_tasks(
        self, table: Table, source: Input, partition: dict[str, str | None] | None = None
    ) -> Iterator[Task]:
        if not table.header:
            return
        constants = {name: value for name, value in (partition or {}).items() if name not in table.header}
        columns = self._chooser.choose([*table.header, *constants], source.name)
        self._announce(columns, source)
        added = {
            at: value
            for at, value in enumerate(constants.values(), len(table.header))
            if at in columns.needed
        }
        stored = [at for at in columns.needed if at not in added]
        if not stored:
            raise InputError(f"{source.name}: None of the chosen columns is in the file itself.")
        for piece in table.pieces(stored):
            yield partial(self._encode, piece, columns, source, added)

    def _announce(self, columns: Columns, source: Input) -> None:
        if any(columns.names == earlier.names for earlier in self.columns):
            return
        chosen = ", ".join(f"{role} = {name}" for role, name in columns.names.items())
        if self.columns:
            log.warning("%s has other columns than the input before it: %s.", source.name, chosen)
        else:
            log.info("Columns: %s.", chosen)
        for role, name in columns.replaced.items():
            used = columns.names[role]
            log.warning("%s lacks the store's %s column %r, so %r is used.", source.name, role, name, used)
        self.columns.append(columns)

    def _encode(
        self, piece: Piece, columns: Columns, source: Input, constants: dict[int, str | None]
    ) -> None:
        for excerpt in piece:
            if constants:
                first = to_arrow(np.zeros(len(excerpt.columns[0]), np.int32))
                repeated: list[pa.Array] = [
                    cells.from_texts([value]).take(first) for value in constants.values()
                ]
                excerpt = Excerpt([*excerpt.columns, *repeated], excerpt.locate)
            self.encoder.encode(excerpt, columns, source)


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_single(source: object) -> bool:
    """A pandas Series streams to Arrow too, but is a list of sequences."""
    return _is_path(source) or (hasattr(source, "__arrow_c_stream__") and getattr(source, "ndim", 2) != 1)
