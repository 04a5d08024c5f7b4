"""JSON Lines. Arrow parses blocks in which each key has one type; Python's json module takes the rest."""

import json
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.json

from parspade.errors import InputError
from parspade.reading.columns import cells
from parspade.reading.faults import shown
from parspade.reading.parsers.excerpts import (
    Excerpt,
    Piece,
    Table,
    excerpts_of,
    numbered,
    shifted,
    text_pieces,
)
from parspade.reading.parsers.text_file import TextFile

_SAMPLE_LINES = 100
# Decimals, since floats would merge long numbers. Left to itself, Arrow would also drop UTC offsets.
_TYPES = {str: pa.large_string(), int: pa.int64(), Decimal: pa.decimal128(38, 19), bool: pa.bool_()}
_loads = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None, strict=False).decode


def read_json(text: TextFile) -> Table:
    if text.head.lstrip().startswith(b"["):
        return _read_array(text)
    lines = text.first_lines(_SAMPLE_LINES)
    whole_lines = lines if len(lines) == 1 or lines[-1].endswith((b"\n", b"\r")) else lines[:-1]
    try:
        sample = list(_records(text, 0, b"".join(whole_lines)))
    except InputError:
        if len(whole_lines) > 1 or len(text.head) < 1 << 20:
            raise
        raise InputError(f"{text.name}, line 1: The line is too long to be one event.") from None
    header = _keys(sample)

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        keys = [header[at] for at in wanted]
        schema = pa.schema((key, _arrow_type([record.get(key) for record in sample])) for key in keys)
        return text_pieces(
            text.spans(share), lambda offset, data, size: _parse(text, offset, data[:size], schema)
        )

    return Table(header, pieces, text.splittable)


def _read_array(text: TextFile) -> Table:
    """One JSON array of objects, which has to be read whole."""
    content = text.decode(b"".join(data[:size] for _, data, size in text.blocks()), 0)
    try:
        records = _loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{text.name}, line {getattr(error, 'lineno', 1)}: This is neither JSON Lines nor an array "
            f"of objects ({getattr(error, 'msg', error)})."
        ) from None
    return read_records(records, text.name)


def read_records(records: list[Any], source: str) -> Table:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(
                f"{source}, record {number}: {shown(record)} is not an object with named fields."
            )
    header = _keys(records)

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        table = _table(records, [header[at] for at in wanted])
        yield partial(excerpts_of, table, shifted(numbered("record", 1)))

    return Table(list(map(str, header)), pieces)


def _keys(records: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _arrow_type(values: list[Any]) -> pa.DataType:
    kinds = {type(value) for value in values}
    if list in kinds:
        return pa.list_(_arrow_type([each for value in values if isinstance(value, list) for each in value]))
    return next((_TYPES[kind] for kind in (str, Decimal, int, bool) if kind in kinds), pa.large_string())


def _parse(text: TextFile, offset: int, data: bytes, schema: pa.Schema) -> Iterator[Excerpt]:
    size = len(data)
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=size + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)  # Arrow's JSON parser doesn't check UTF-8
    except pa.ArrowInvalid:
        table = _table(list(_records(text, offset, data)), schema.names)
    yield from excerpts_of(table, shifted(partial(_locate, text, offset, size)))


def _records(text: TextFile, offset: int, data: bytes) -> Iterator[dict[str, Any]]:
    for line in data.splitlines(keepends=True):
        content = text.decode(line, offset).strip().strip("\ufeff\x1a")
        if content:
            try:
                record = _loads(content)
            except (ValueError, RecursionError) as error:
                problem = f"{shown(content)} is not one whole JSON object ({getattr(error, 'msg', error)})."
                raise text.error(offset, problem) from None
            if not isinstance(record, dict):
                raise text.error(offset, f"{shown(content)} is not a JSON object.")
            yield record
        offset += len(line)


def _table(records: list[dict[str, Any]], keys: list[str]) -> pa.Table:
    columns = [cells.from_objects([record.get(key) for record in records]) for key in keys]
    return pa.Table.from_arrays(columns, list(map(str, keys)))


def _locate(text: TextFile, offset: int, size: int, row: int) -> str:
    first, data = text.reread(offset, size)
    lines = [number for number, line in enumerate(data.splitlines(), first) if line.strip()]
    return f"line {lines[min(row, len(lines) - 1)]}"
