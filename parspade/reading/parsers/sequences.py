"""Inputs whose customers have no ids: SPMF text, and nested lists."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from parspade.errors import InputError
from parspade.kernels.read import scan_sequences
from parspade.model import layouts
from parspade.model.arrays import chunks, offsets_of, owners, to_numpy
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import LONGEST_LABEL, TOO_LONG
from parspade.reading.columns.encoder import Encoder
from parspade.reading.faults import BadValueError, shown
from parspade.reading.parsers.text_file import Span, TextFile

_SEQUENCES = (list, tuple, np.ndarray)
_LISTED_EVENTS = 1 << 13  # at a time, so that their objects stay in the cache from one pass to the next
_SCAN_BYTES = 1 << 18  # so that the scan's output stays in the cache
_ITEM_NAME = re.compile(r"(?:^|(?<=[\r\n]))[ \t]*@ITEM=([^=\s]+)=([^\r\n]*)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LINE_END = re.compile(rb"[\r\n]")
_SPMF_END = re.compile(rb"(?:^| )-2(?: SUtility:.*)?$")
_FIRST_SEQUENCE = re.compile(rb"(?<![^\r\n])[ \t]*[^\s#%@][^\r\n]*[\r\n]")
_VALUED = re.compile(rb"(?m)^(?![#%@])(?:.*[ \t])?\d+[(\[][-\d.]+[)\]]\s")
_FAULTS = {
    layouts.UNFINISHED: "ends the line, but a sequence must end with -2.",
    layouts.TEXT_AFTER_END: "follows the -2 that ends the sequence. Each sequence needs its own line.",
    layouts.BAD_TIME: "is not a time, which is a whole number such as <10>.",
    layouts.MISPLACED_TIME: "is out of place: each event of a sequence begins with one <time>, or none does.",
    layouts.NEGATIVE_ITEM: "is not an item, and only -1 and -2 end events and sequences.",
}


def looks_like_spmf(lines: list[list[bytes]]) -> bool:
    return bool(_SPMF_END.search(b" ".join(lines[0]))) or all(b"-1" in words[1:] for words in lines[:3])


def spmf_readers(text: TextFile, share: float) -> Iterator[Callable[[Encoder], None]]:
    """One for each piece. Where the first sequence ends with -2, one that doesn't was cut short."""
    if any(_VALUED.match(line) for line in text.first_lines(20)):
        _say_values_are_ignored(text)  # here, so that workers don't each say it
    first = _FIRST_SEQUENCE.search(text.head)
    needs_end = not first or b"-2" in first[0].split()
    return (partial(_read_spmf, text, span, needs_end) for span in text.spans(share))


def _say_values_are_ignored(text: TextFile) -> None:
    text.notice(
        "values", f"{text.name}: Items have values, which are ignored: 1(2) and 1[5] are both item 1."
    )


def _read_spmf(text: TextFile, span: Span, needs_end: bool, encoder: Encoder) -> None:
    names = encoder.extract.item_names = {}
    for offset, data, size in span():
        if b"@" in data or not data.isascii():
            content = text.decode(data[:size], offset)
            if "@ITEM=" in content:
                names.update(pair for pair in _ITEM_NAME.findall(content) if pair[1].strip())
        start = 0
        while start < size:
            line_end = _LINE_END.search(data, min(start + _SCAN_BYTES, size - 1))
            assert line_end is not None
            lines = np.frombuffer(data, np.uint8, line_end.end() - start, start)
            _scan(text, offset + start, lines, needs_end, encoder)
            start = line_end.end()


def _scan(text: TextFile, offset: int, lines: np.ndarray, needs_end: bool, encoder: Encoder) -> None:
    most = len(lines) // 2  # an item takes at least two bytes
    starts, stops, times = np.empty((3, most), np.int64)
    sequence = np.empty(most, np.int32)
    size, count, fault, at = scan_sequences(lines, needs_end, starts, stops, sequence, times)
    if fault:
        token = lines[at : at + 100].tobytes().split()[0].decode(errors="replace")
        raise text.error(offset + at, f"{shown(token)} {_FAULTS[fault]}")
    if at:
        _say_values_are_ignored(text)
    if size and (stops[:size] - starts[:size]).max() > LONGEST_LABEL:
        start = int(starts[(stops[:size] - starts[:size]).argmax()])
        raise text.error(
            offset + start,
            f"{shown(lines[start : start + 99].tobytes().decode(errors='replace'))} {TOO_LONG}",
        )
    spans = lines, starts[:size], stops[:size]
    encoder.add_sequences(
        count,
        sequence[:size],
        times[:size].copy(),
        lambda items: items.add_spans(*spans),
        text.name,
        lambda: _event_numbers(lines, starts[:size]),
    )


def _event_numbers(lines: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """How many -1s stand before each item."""
    ends = np.flatnonzero((lines[:-2] <= ord(" ")) & (lines[1:-1] == ord("-")) & (lines[2:] == ord("1")))
    return ends.searchsorted(starts)


def sequence_lengths(sequences: list[Any], source: str) -> np.ndarray:
    if not all(issubclass(kind, _SEQUENCES) for kind in set(map(type, sequences))):
        number, sequence = next(
            each for each in enumerate(sequences, 1) if not isinstance(each[1], _SEQUENCES)
        )
        raise InputError(f"{source}, sequence {number}: {shown(sequence)} is not a list of events.")
    return np.fromiter(map(len, sequences), np.int64, len(sequences))


def read_lists(sequences: list[Any], source: str, encoder: Encoder) -> None:
    lengths = sequence_lengths(sequences, source)
    if (lengths == 3).all() and _are_rows(cells.flattened(sequences)):
        raise InputError(
            f"{source} looks like rows of (customer, time, item), but a list is read as sequences. "
            "Give rows as a data frame or as dicts. If they are sequences, make each event a list."
        )
    for part in chunks(lengths, _LISTED_EVENTS):
        _add_lists(sequences[part], lengths[part], part.start, source, encoder)


def listed_rows(
    sequences: list[Any], lengths: np.ndarray, source: str
) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """Customers, times and items. An event is a collection of items, or a bare one. Its time is its place."""
    labels, customers = cells.from_objects(cells.flattened(sequences)), owners(lengths).astype(np.int32)
    times = np.arange(1, len(labels) + 1) - offsets_of(lengths)[customers]
    if pa.types.is_large_list(labels.type):
        events = owners(np.diff(to_numpy(labels.offsets)))
        customers, times, labels = customers[events], times[events], labels.values
    if pa.types.is_nested(labels.type):
        raise InputError(f"{source}: An item must be text or a number, as in [[['a', 'b'], ['c']], ...].")
    return customers, times, labels


def _add_lists(sequences: list[Any], lengths: np.ndarray, first: int, source: str, encoder: Encoder) -> None:
    customers, times, labels = listed_rows(sequences, lengths, source)
    try:
        encoder.add_sequences(len(lengths), customers, times, lambda items: items.add(labels), source)
    except BadValueError as error:
        raise InputError(f"{source}, sequence {first + customers[error.row] + 1}: {error}") from None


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
