"""Inputs whose customers have no ids: SPMF text, and nested lists."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from parspade.errors import InputError
from parspade.kernels.read import scan_sequences
from parspade.model import layouts
from parspade.model.arrays import to_numpy
from parspade.reading.chunks import Input, RawChunk, Slabs, Witness
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import LabelColumn
from parspade.reading.columns.dictionary import Dictionary
from parspade.reading.faults import shown
from parspade.reading.parsers.text_file import TextFile
from parspade.reading.threads import Task
from parspade.reading.times.calendar_text import ONLY_READING
from parspade.reading.times.decimals import Ticks

_SCAN_BYTES = 1 << 18  # so that the scan's output stays in the cache
_ITEM_NAME = re.compile(r"(?:^|(?<=[\r\n]))[ \t]*@ITEM=([^=\s]+)=([^\r\n]*)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LINE_END = re.compile(rb"[\r\n]")
_FAULTS = {
    layouts.UNFINISHED: "ends the line, but a sequence must end with -2.",
    layouts.TEXT_AFTER_END: "follows the -2 that ends the sequence. Each sequence needs its own line.",
    layouts.BAD_TIME: "is not a time, which is a whole number such as <10>.",
    layouts.MISPLACED_TIME: "is out of place: each event of a sequence begins with one <time>, or none does.",
    layouts.NEGATIVE_ITEM: "is not an item, and only -1 and -2 end events and sequences.",
}


def looks_like_spmf(lines: list[list[bytes]]) -> bool:
    return any(words[-1] == b"-2" for words in lines[:1]) or all(b"-1" in words[1:] for words in lines[:3])


class SpmfReader:
    def __init__(self, text: TextFile, source: Input, items: LabelColumn, slabs: Slabs) -> None:
        self.item_names: dict[str, str] = {}
        self._text = text
        self._source = source
        self._slabs = slabs
        self._items = items.new_dictionary(self.item_names)
        self._blocks: list[tuple[int, int, RawChunk]] = []  # offset, sequences, rows

    def tasks(self) -> Iterator[Task]:
        for offset, data, size in self._text.blocks():
            if b"@" in data or not data.isascii():
                content = self._text.decode(data[:size], offset)
                if "@ITEM=" in content:
                    self.item_names.update(pair for pair in _ITEM_NAME.findall(content) if pair[1].strip())
            yield partial(self._scan, offset, data, size)

    def finish(self) -> None:
        """Number the sequences through the file, once all tasks are done."""
        for _, sequences, rows in sorted(self._blocks, key=lambda block: block[0]):
            rows.customer += self._source.sequences
            self._source.sequences += sequences
            self._source.rows.append(rows)

    def _scan(self, offset: int, data: bytes, size: int) -> None:
        start = 0
        while start < size:
            line_end = _LINE_END.search(data, min(start + _SCAN_BYTES, size - 1))
            assert line_end is not None
            self._scan_lines(offset + start, np.frombuffer(data, np.uint8, line_end.end() - start, start))
            start = line_end.end()

    def _scan_lines(self, offset: int, lines: np.ndarray) -> None:
        most = len(lines) // 2  # an item takes at least two bytes
        starts, stops, times = np.empty((3, most), np.int64)
        customers = np.empty(most, np.int32)
        count, sequences, fault, at = scan_sequences(lines, starts, stops, customers, times)
        if fault:
            token = lines[at : at + 100].tobytes().split()[0].decode(errors="replace")
            raise self._text.error(offset + at, f"{shown(token)} {_FAULTS[fault]}")
        codes = self._slabs.array(count, np.int32)
        self._items.encode_spans(lines, starts[:count], stops[:count], codes)
        held = self._slabs.copy(customers[:count]), self._slabs.copy(times[:count]), codes
        self._blocks.append((offset, sequences, _numbered_rows(self._source, *held, labels=self._items)))


def read_lists(sequences: Iterable[Any], source: Input, items: LabelColumn) -> None:
    """An event is a collection of items, or one bare item. Its time is its position."""
    events: list[Any] = []
    lengths = []
    for number, sequence in enumerate(sequences, 1):
        if not isinstance(sequence, list | tuple | np.ndarray):
            raise InputError(f"{source.name}, sequence {number}: {shown(sequence)} is not a list of events.")
        events.extend(sequence)
        lengths.append(len(sequence))
    if set(lengths) == {3} and _are_rows(events):
        raise InputError(
            f"{source.name} looks like rows of (customer, time, item), but a list is read as sequences. "
            "Give rows as a data frame or as dicts. If they are sequences, make each event a list."
        )
    source.sequences = len(lengths)
    customers = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    times = np.arange(1, len(events) + 1, dtype=np.int64) - (np.cumsum(lengths) - lengths)[customers]
    labels = cells.from_objects(events)
    if pa.types.is_large_list(labels.type):
        sizes = np.diff(to_numpy(labels.offsets))
        customers, times, labels = customers.repeat(sizes), times.repeat(sizes), labels.values
    if not cells.is_text(labels):
        raise InputError(
            f"{source.name}: An item must be text or a number, as in [[['a', 'b'], ['c']], ...]."
        )
    if len(labels):
        codes = np.empty(len(labels), np.int32)
        source.rows.append(
            _numbered_rows(source, customers, times, codes, labels=items.encode(labels, codes))
        )


def _are_rows(cells: list[Any]) -> bool:
    """Whether triples have times in the middle, which in sequences would be items unlike the others."""
    if all(
        isinstance(cell, date | np.datetime64) or (isinstance(cell, str) and _ISO_DATE.match(cell))
        for cell in cells[1::3]
    ):
        return True
    return all(isinstance(cell, Real) for cell in cells[1::3]) and all(
        isinstance(cell, str) for cell in cells[2::3]
    )


def _numbered_rows(source: Input, *columns: np.ndarray, labels: Dictionary) -> RawChunk:
    customers, times, items = columns
    witness = Witness(str(times[0]) if len(times) else "", lambda: f"{source.name}, first event")
    return RawChunk(customers, items, {ONLY_READING: Ticks(times)}, None, labels, witness)
