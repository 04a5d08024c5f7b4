"""The input format of cSPADE: one event a line, as `sid eid size items`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import InputError
from parspade.model.arrays import text_array, to_arrow, to_numpy
from parspade.reading.columns import cells
from parspade.reading.faults import BadValueError, refuse
from parspade.reading.parsers.excerpts import Excerpt, Piece, Table, text_pieces
from parspade.reading.parsers.text_file import TextFile

HEADER = ("customer", "time", "item")


def looks_like_cspade(lines: list[list[bytes]]) -> bool:
    """By its first line or, in case that one is at fault, by most of them."""
    fitting = [
        len(words) > 3 and words[1].lstrip(b"-").isdigit() and words[2] == b"%d" % (len(words) - 3)
        for words in lines
    ]
    return fitting[0] or 2 * sum(fitting) > len(fitting)


def read_cspade(text: TextFile) -> Table:
    def pieces(_: list[int], share: float) -> Iterator[Piece]:
        return text_pieces(text.spans(share), lambda offset, data, size: _parse(text, offset, data[:size]))

    return Table(HEADER, pieces, text.splittable)


def _parse(text: TextFile, offset: int, data: bytes) -> Iterator[Excerpt]:
    text.decode(data, offset)
    size = len(data)
    lines = _lines(data)

    def locate(row: int) -> str:
        first, again = text.reread(offset, size)
        return f"line {first + np.flatnonzero(_are_events(_lines(again)))[row]}"

    events = lines.filter(to_arrow(_are_events(lines)))
    words = pc.ascii_split_whitespace(events)
    try:
        problem = "is not a line of cSPADE input: a customer, a time, a count, and that many items."
        counts = to_numpy(pc.list_value_length(words), np.int32) - 3
        refuse(counts < 0, events, problem)
        starts = to_numpy(words.offsets, np.int32)[:-1]
        customers, times, stated = (words.values.take(to_arrow(starts + at)) for at in range(3))
        refuse(~cells.flags(pc.equal(stated, to_arrow(counts).cast(stated.type))), events, problem)
    except BadValueError as error:
        raise InputError(f"{text.name}, {locate(error.row)}: {error}") from None
    if len(events):
        yield Excerpt([customers, times, pc.list_slice(words, 3)], locate)


def _lines(data: bytes) -> pa.Array:
    whole = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    block = text_array(whole, np.array([0, len(whole)], np.int64))
    return pc.ascii_trim_whitespace(pc.split_pattern(block, "\n").values)


def _are_events(lines: pa.Array) -> np.ndarray:
    return cells.flags(pc.match_substring_regex(lines, "^[^#%]")) & ~cells.matches(
        lines, r"(?i)sid\s+eid\s+size\s+items?"
    )
