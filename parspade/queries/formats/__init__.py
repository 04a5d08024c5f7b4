"""Streaming a result into a binary file as a table, CSV, JSON Lines, SPMF or Parquet."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import UsageError
from parspade.model import notation
from parspade.model.arrays import text_buffers, texts_of, to_numpy
from parspade.queries.customers.listing import MatchResult
from parspade.queries.formats import rendering
from parspade.queries.formats.rendering import Style, Text, concatenate, join_lists, plain, rewrite, spell_out
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.results import Page, Result, to_record_batch

# Endings that promise what no format here gives.
_FOREIGN_ENDINGS = ("arrow", "bz2", "feather", "gz", "html", "json", "tsv", "xls", "xlsx", "xz", "zip", "zst")
_WIDEST_PADDING = 60
_SPMF_NEEDS_QUOTES = rf'^-[12]$|^==>$|^[#@=+]|^-\D|[ "]|{notation.CONTROL}'


def format_for(path: Path, formats: tuple[str, ...]) -> str:
    """The one of `formats` that a file's ending names, or else the first."""
    ending = path.suffix[1:].lower()
    if ending in _FOREIGN_ENDINGS:
        raise UsageError(f"Can't write {path} as .{ending}. End its name with .csv, .jsonl or .parquet.")
    return ending if ending in formats else formats[0]


def write(result: Result, file: BinaryIO, format: str, limit: int | None = None) -> None:
    batches = result.batches(limit=limit)
    if format == "parquet":
        return _write_parquet(batches, file)
    if format == "table":
        lines = _table(batches, result.timestamps)
    elif format == "csv":
        lines = _csv(batches)
    elif format == "jsonl":
        lines = map(_jsonl, batches)
    elif format == "spmf":
        lines = _spmf_match(result) if isinstance(result, MatchResult) else map(_spmf, batches)
    else:
        raise UsageError(f"--format must be table, csv, jsonl, spmf or parquet, not {format!r}.")
    for some in lines:
        # An unbuffered file may take only a part.
        data = text_buffers(some)[0].data
        while len(data):
            data = data[file.write(data) :]


def _write_parquet(batches: Iterator[Page], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    first = to_record_batch(next(batches))
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_batch(first)
        for page in batches:
            writer.write_batch(to_record_batch(page))


def _csv_labels(labels: Text) -> Text:
    return pc.replace_substring(rendering.notation_labels(labels), '"', '""')


def _json_labels(labels: Text) -> Text:
    return concatenate('"', rewrite(labels, notation.NEEDS_ESCAPE, notation.escape), '"')


def _spmf_labels(labels: Text) -> Text:
    return rewrite(labels, _SPMF_NEEDS_QUOTES, notation.quote)


_CSV = Style(_csv_labels, notation.ITEM_SEPARATOR, notation.EVENT_SEPARATOR, "")
_JSON = Style(_json_labels, ", ", "], [", "")
_SPMF = Style(_spmf_labels, " ", " -1 ", " -1")


def _csv(batches: Iterator[Page]) -> Iterator[Text]:
    for number, page in enumerate(batches):
        if number == 0:
            yield texts_of([",".join(page) + "\n"])
        yield _lines([_csv_cell(column) for column in page.values()], "", ",", "\n")


def _csv_cell(column: pa.Array | Patterns) -> list[Text | str]:
    if isinstance(column, Patterns):
        return ['"', spell_out(column, _CSV), '"']
    if pa.types.is_list(column.type):
        values = join_lists(column, plain, notation.EVENT_SEPARATOR)
    elif pa.types.is_string(column.type):
        values = rendering.without_control_codes(plain(column))
    else:
        return [plain(column)]
    # An apostrophe makes a spreadsheet take the cell as text. A negative number is harmless as it is.
    values = rewrite(values, r"^[=+\-@]", lambda cell: cell if re.fullmatch(r"-[\d.]+", cell) else "'" + cell)
    return ['"', pc.replace_substring(values, '"', '""'), '"']


def _jsonl(page: Page) -> Text:
    return _lines([[f'"{name}": ', *_json_value(column)] for name, column in page.items()], "{", ", ", "}\n")


def _json_value(column: pa.Array | Patterns) -> list[Text | str]:
    if isinstance(column, Patterns):
        return ["[[", spell_out(column, _JSON), "]]"]
    if pa.types.is_list(column.type):
        return ["[", join_lists(column, lambda values: concatenate(*_json_value(values)), ", "), "]"]
    if pa.types.is_timestamp(column.type):
        return ['"', pc.replace_substring(plain(column), " ", "T"), '"']
    if pa.types.is_string(column.type) or pa.types.is_temporal(column.type):
        return [_json_labels(plain(column))]
    return [plain(column)]


def _spmf(page: Page) -> Text:
    if "median" in page:
        raise UsageError("The spmf format has no place for --timing. Choose another --format.")
    if "pattern" in page:
        parts = [spell_out(page["pattern"], _SPMF)]
    else:
        parts = [spell_out(page["antecedent"], _SPMF), " ==> ", spell_out(page["consequent"], _SPMF)]
    for name, tag in (("support", " #SUP: "), ("confidence", " #CONF: "), ("lift", " #LIFT: ")):
        if name in page:
            parts += [tag, plain(page[name])]
    return concatenate(*parts, "\n")


def _spmf_match(result: MatchResult) -> Iterator[Text]:
    events = (" ".join(_spmf_labels(texts_of(event)).to_pylist()) for event in result.pattern)
    yield texts_of([f"{' -1 '.join(events)} -1 #SUP: {len(result)} #SID:"])
    yield concatenate(" ", _spmf_labels(plain(result.columns["customer"])))
    yield texts_of(["\n"])


def _table(batches: Iterator[Page], timestamps: bool) -> Iterator[Text]:
    """Aligned columns. Their widths are settled by the first rows, and grow if later ones need it."""
    widths: dict[str, int] = {}
    for page in batches:
        cells = _table_cells(page, timestamps)
        if not len(next(iter(cells.values()))):
            continue
        if not widths:
            cells = {name: pa.concat_arrays([texts_of([name]), column]) for name, column in cells.items()}
        padded = []
        for number, (name, column) in enumerate(cells.items(), 1):
            numeric = name in page and _is_number(page[name])
            if numeric or number < len(cells):
                width = min(pc.max(pc.utf8_length(column)).as_py(), _WIDEST_PADDING)
                widths[name] = max(widths.get(name, 0), width)
                column = (pc.utf8_lpad if numeric else pc.utf8_rpad)(column, widths[name])
            padded.append([column])
        yield _lines(padded, "", "  ", "\n")


def _table_cells(page: Page, timestamps: bool) -> dict[str, Text]:
    def duration(values: pa.Array) -> Text:
        return rendering.durations(values) if timestamps else values.cast(pa.large_string())

    cells, patterns = {}, {}
    for name, column in page.items():
        write = duration if name in ("q1", "median", "q3") else plain
        if isinstance(column, Patterns):
            patterns[name] = spell_out(column, rendering.NOTATION)
        elif pa.types.is_list(column.type):
            cells[name] = join_lists(column, write, notation.EVENT_SEPARATOR)
        elif name == "frequency":
            cells[name] = concatenate(rendering.fixed(to_numpy(column) * 100, 2), "%")
        elif name in ("confidence", "lift"):
            cells[name] = rendering.fixed(to_numpy(column), 3)
        else:
            cells[name] = (
                write(column) if _is_number(column) else rendering.without_control_codes(plain(column))
            )
    for name, suffix in (("rule", ""), ("names", "_names")):
        if f"antecedent{suffix}" in patterns:
            sides = patterns.pop(f"antecedent{suffix}"), " => ", patterns.pop(f"consequent{suffix}")
            patterns[name] = concatenate(*sides)
    # Patterns vary most in width, so they go last.
    return cells | patterns


def _is_number(column: pa.Array | Patterns) -> bool:
    return isinstance(column, pa.IntegerArray | pa.FloatingPointArray)


def _lines(cells: list[list[Text | str]], opening: str, separator: str, closing: str) -> Text:
    parts: list[Text | str] = [opening]
    for number, cell in enumerate(cells, 1):
        for part in (*cell, separator if number < len(cells) else closing):
            if isinstance(part, str) and isinstance(parts[-1], str):
                parts[-1] += part
            else:
                parts.append(part)
    return concatenate(*parts)
