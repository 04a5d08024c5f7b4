"""Streaming a result into a binary file as a table, CSV, JSON Lines, SPMF or Parquet."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import UsageError
from parspade.model import notation
from parspade.model.arrays import texts_of
from parspade.queries.formats import rendering
from parspade.queries.formats.rendering import (
    Part,
    Spelling,
    Style,
    Text,
    concatenate,
    fields_of,
    flattened,
    join_lists,
    or_else,
    plain,
    rewrite,
    separated,
)
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.results import PAGE_ITEMS, Page, Result, to_record_batch
from parspade.signatures import public

# Endings that promise what no format here gives.
_FOREIGN_ENDINGS = ("arrow", "bz2", "feather", "gz", "html", "json", "tsv", "xls", "xlsx", "xz", "zip", "zst")
_SPMF_TAGS = {
    **{"support": "SUP", "customers": "SUP", "confidence": "CONF", "lift": "LIFT"},
    **{"cohort": "COHORT", "difference": "DIFF", "p": "P", "p_adjusted": "PADJ"},
    **{"expected": "EXP", "score": "SCORE"},
}
_SPMF_NEEDS_QUOTES = rf'^-[12]$|^==>$|^[#@=+]|^-\D|[ "]|{notation.CONTROL}'


def format_for(path: Path, formats: tuple[str, ...]) -> str:
    """The one of `formats` that a file's ending names, or else the first."""
    ending = path.suffix[1:].lower()
    if ending in _FOREIGN_ENDINGS:
        raise UsageError(f"Can't write {path} as .{ending}. End its name with .csv, .jsonl or .parquet.")
    return ending if ending in formats else formats[0]


@public
def write(result: Result, file: BinaryIO, format: str, limit: int | None = None) -> None:
    if format == "parquet":
        return _write_parquet(result.batches(limit=limit), file)
    if format == "table":
        from parspade.queries.formats.aligned import table_lines

        lines = table_lines(result, limit)
    elif format == "csv":
        lines = _csv(result.runs(limit))
    elif format == "jsonl":
        lines = ([*_json_object(page), "\n"] for page in result.runs(limit))
    elif format == "spmf":
        lines = _spmf_match(result) if result.noun == "customers" else map(_spmf, result.runs(limit))
    else:
        raise UsageError(f"--format must be table, csv, jsonl, spmf or parquet, not {format!r}.")
    for parts in lines:
        # An unbuffered file may take only a part.
        data = rendering.assemble(parts).data
        while len(data):
            data = data[file.write(data) :]


def _write_parquet(batches: Iterator[Page], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    # Labels go in as numbers, which saves hashing them. The stored schema has readers give them as text.
    first = next(batches)
    texts, numbered = (to_record_batch(first, numbered=each) for each in (False, True))
    ranged = [name for name, column in first.items() if not isinstance(column, Patterns)]
    # Only pages of version 1 compress the nesting of a pattern.
    options = {"write_statistics": ranged, "data_page_version": "1.0", "write_batch_size": PAGE_ITEMS}
    with pq.ParquetWriter(file, numbered.schema, store_schema=False, **options) as writer:
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(texts.schema.serialize())})
        writer.write_batch(numbered)
        for page in batches:
            writer.write_batch(to_record_batch(page, numbered=True))


def _csv_labels(labels: Text) -> Text:
    return pc.replace_substring(rendering.notation_labels(labels), '"', '""')


def _json_labels(labels: Text) -> Text:
    return concatenate('"', rewrite(labels, notation.NEEDS_ESCAPE, notation.escape), '"')


def _spmf_labels(labels: Text) -> Text:
    return rewrite(labels, _SPMF_NEEDS_QUOTES, notation.quote)


_CSV = Style(_csv_labels, notation.ITEM_SEPARATOR, notation.EVENT_SEPARATOR, "")
_JSON = Style(_json_labels, ", ", "], [", "")
_SPMF = Style(_spmf_labels, " ", " -1 ", " -1")


def _csv(pages: Iterator[Page]) -> Iterator[list[Part]]:
    for number, page in enumerate(pages):
        columns = flattened(page)
        if number == 0:
            names = rewrite(rendering.without_control_codes(texts_of(list(columns))), r"[^\w.]", _csv_quoted)
            yield [texts_of([",".join(names.to_pylist())]), "\n"]
        yield [*separated(map(_csv_cell, columns.values()), ","), "\n"]


def _csv_quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _csv_cell(column: pa.Array | Patterns) -> list[Part]:
    if isinstance(column, Patterns):
        return ['"', Spelling(column, _CSV), '"']
    if pa.types.is_list(column.type):
        values = join_lists(column, plain, notation.EVENT_SEPARATOR)
    elif pa.types.is_string(column.type):
        values = rendering.without_control_codes(plain(column))
    else:
        return [or_else(plain(column), "")]
    # An apostrophe makes a spreadsheet take the cell as text. A negative number is harmless as it is.
    values = rewrite(values, r"^[=+\-@]", lambda cell: cell if re.fullmatch(r"-[\d.]+", cell) else "'" + cell)
    return ['"', pc.replace_substring(values, '"', '""'), '"']


def _json_object(page: Page) -> list[Part]:
    members = ([notation.quote(name), ": ", *_json_value(column)] for name, column in page.items())
    return ["{", *separated(members, ", "), "}"]


def _json_value(column: pa.Array | Patterns) -> list[Part]:
    if isinstance(column, Patterns):
        return ["[[", Spelling(column, _JSON), "]]"]
    if pa.types.is_struct(column.type):
        return _json_object(fields_of(column))
    if pa.types.is_list(column.type):
        return ["[", join_lists(column, lambda values: concatenate(*_json_value(values)), ", "), "]"]
    if pa.types.is_timestamp(column.type):
        return ['"', pc.replace_substring(plain(column), " ", "T"), '"']
    if pa.types.is_string(column.type) or pa.types.is_temporal(column.type):
        return [_json_labels(plain(column))]
    return [or_else(plain(column), "null")]


def _spmf(page: Page) -> list[Part]:
    if "times" in page or "from" in page or ("median" in page and "pattern" not in page):
        lacking = "times" if "times" in page else "--timing"
        raise UsageError(f"The spmf format has no place for {lacking}. Choose another --format.")
    sides = ["pattern"] if "pattern" in page else ["antecedent", "consequent"]
    parts = separated(([Spelling(page[side], _SPMF)] for side in sides), " ==> ")
    if "occurrences" in page:
        page = page | {"customers": page["occurrences"]}
    for name, tag in _SPMF_TAGS.items():
        if isinstance(column := page.get(name), pa.Array) and not column.null_count:
            parts += [f" #{tag}: ", _spmf_labels(plain(column)) if name == "cohort" else plain(column)]
    return [*parts, "\n"]


def _spmf_match(result: Any) -> Iterator[list[Part]]:
    customers = result.table()["customer"].combine_chunks()
    yield [Spelling(result.patterns, _SPMF), f" #SUP: {len(customers)} #SID:"]
    yield [" ", _spmf_labels(plain(customers))]
    yield [texts_of(["\n"])]
