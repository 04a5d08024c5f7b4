"""Plain lines: one customer each, with spaces or arrows between the steps."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import InputError
from parspade.model.arrays import text_array, to_arrow
from parspade.reading.columns import cells
from parspade.reading.columns.list_text import ARROWS, SPACES, TEXTBOOK
from parspade.reading.columns.roles import Columns, Heading
from parspade.reading.faults import shown
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers.excerpts import Excerpt, Piece, Table, text_pieces
from parspade.reading.parsers.text_file import TextFile

_ARROW = re.compile(r"\s(?:[-=]?>|→)\s|^[^\s<]+(?:>|→)\S+\s*$", re.MULTILINE)


def read_lines(text: TextFile, options: InputOptions) -> tuple[Table, Columns]:
    is_textbook = bool(re.fullmatch(TEXTBOOK.encode(), text.first_lines(1)[-1].strip()))
    if is_textbook and not options.item_separator:
        _require_commas(text)
    if options.delimiter:
        separator = SPACES if options.delimiter == " " else re.escape(options.delimiter)
    else:
        separator = ARROWS if _ARROW.search(text.head[: 1 << 16].decode(errors="replace")) else SPACES

    def pieces(_: list[int], share: float) -> Iterator[Piece]:
        return text_pieces(
            text.spans(share), partial(_parse, text, (options.item_separator or ",") * is_textbook)
        )

    columns = Columns(("line",), (), (), (0,), is_sequence=True, step_separator=separator)
    return Table(Heading(columns.header), pieces, text.splittable), columns


def _require_commas(text: TextFile) -> None:
    sets = re.findall(r"\{\s*(.*?)\s*\}", text.head[: 1 << 16].decode(errors="replace"))
    if not any("," in each for each in sets) and (mark := re.search(r"[;|]|\s", "".join(sets))):
        raise InputError(
            f"{text.name}: Its sets have no commas. If {mark[0]!r} parts their items, give --item-separator "
            f"{mark[0]!r}. If each has one item, give --item-separator ,"
        )


def _parse(text: TextFile, in_sets: str, offset: int, data: bytes, size: int) -> Iterator[Excerpt]:
    """`in_sets` is what parts the items of a textbook's sets. For other lines it is empty."""
    lines, locate = chosen_lines(text, offset, data[:size], lambda lines: ~cells.is_blank(lines))
    if in_sets and (others := ~cells.matches(lines, TEXTBOOK)).any():
        row = int(others.argmax())
        raise InputError(
            f"{text.name}, {locate(row)}: {shown(lines[row])} is not a sequence like <{{a, b}}{{c}}>."
        )
    if in_sets not in ("", ","):
        lines = pc.replace_substring(
            pc.replace_substring_regex(lines, r"\s*([<{}>])\s*", r"\1"), in_sets, ","
        )
    if len(lines):
        yield Excerpt([lines], locate)


def chosen_lines(
    text: TextFile, offset: int, data: bytes, choose: Callable[[pa.Array], np.ndarray]
) -> tuple[pa.Array, Callable[[int], str]]:
    """Some lines of a block, trimmed, and the place of each."""
    text.decode(data, offset)
    size, lines = len(data), _lines(data)

    def locate(row: int) -> str:
        first, again = text.reread(offset, size)
        return f"line {first + np.flatnonzero(choose(_lines(again)))[row]}"

    return lines.filter(to_arrow(choose(lines))), locate


def _lines(data: bytes) -> pa.Array:
    whole = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    block = text_array(whole, np.array([0, len(whole)], np.int64))
    return pc.ascii_trim_whitespace(pc.split_pattern(block, "\n").values)
