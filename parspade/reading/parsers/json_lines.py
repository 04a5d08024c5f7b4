"""JSON. Arrow parses blocks of lines in which each key has one type; Python's json module takes the rest."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.json

from parspade.errors import InputError
from parspade.reading.columns import cells
from parspade.reading.columns.evidence import SAMPLE_ROWS
from parspade.reading.columns.roles import Heading, NoColumnsError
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
from parspade.reading.parsers.nested import (
    Route,
    dotted,
    inner_places,
    picked,
    plucked,
    routes_of_type,
    routes_of_values,
)
from parspade.reading.parsers.text_file import TextFile

_SAMPLE_LINES = 100
# Decimals, since floats would merge long numbers. Left to itself, Arrow would also drop UTC offsets.
_TYPES = {str: pa.large_string(), Decimal: pa.decimal128(38, 19), int: pa.int64(), bool: pa.bool_()}
_loads = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None, strict=False).decode


def read_json(text: TextFile, before_reading_whole: Callable[[], None]) -> Table:
    lines = text.first_lines(_SAMPLE_LINES)
    first = next(line for line in lines if line.strip()).strip()
    if first.startswith(b"[") or first == b"{" or (first.startswith(b"{") and first.endswith(b"[")):
        before_reading_whole()
        return _read_document(text)
    if len(lines) > 1 and not lines[-1].endswith((b"\n", b"\r")):
        lines.pop()
    elif not lines[-1].endswith((b"\n", b"\r")):  # the first line may be longer than the head
        lines = [data[:size] for _, data, size in [next(text.blocks_again())]]
    return _table_of_lines(text, list(_records(text, 0, b"".join(lines))), widens=True)


def _table_of_lines(text: TextFile, sample: list[dict[str, Any]], widens: bool) -> Table:
    routes = routes_of_values(sample)

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        chosen = [routes[at] for at in wanted]
        parse = partial(_parse, text, pa.schema(list(_arrow_type(sample, chosen))), chosen)
        return text_pieces(text.spans(share), parse)

    def widened() -> Table:
        return _table_of_lines(text, [*sample, *_with_new_keys(text, set(routes))], widens=False)

    return Table(_heading(sample, routes), pieces, text.splittable, widened if widens else None)


def _with_new_keys(text: TextFile, known: set[Route]) -> Iterator[dict[str, Any]]:
    """A record for each key that isn't known yet. Python sees only the blocks that may have one."""
    for offset, data, size in text.blocks_again():
        try:
            routes = routes_of_type(pa.struct(_read_block(data[:size], pyarrow.json.ParseOptions()).schema))
        except pa.ArrowException:
            routes = [()]
        if not set(routes) <= known:
            for record in _records(text, offset, data[:size]):
                if new := set(routes_of_values([record])) - known:
                    known |= new
                    yield record
            known |= set(routes) - {()}


def _read_document(text: TextFile) -> Table:
    """One array of objects, or one object over many lines. It has to be read whole."""
    content = text.decode(b"".join(text.again()).rstrip(b"\x1a"), 0)
    try:
        records = _loads(content)
    except (ValueError, RecursionError) as error:
        raise NoColumnsError(
            f"{text.name}, line {getattr(error, 'lineno', 1)}: This is neither JSON Lines nor an array "
            f"of objects ({getattr(error, 'msg', error)}). For a list a line, give --input-format lines."
        ) from None
    if isinstance(records, list) and records and all(isinstance(each, list) for each in records):
        records = [{"sequence": each} for each in records]
    return read_records(records if isinstance(records, list) else [records], text.name)


def read_records(records: list[Any], source: str) -> Table:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(
                f"{source}, record {number}: {shown(record)} is not an object with named fields."
            )
    routes = routes_of_values(records[:_SAMPLE_LINES])
    known = {route[0] for route in routes}
    routes += [(key,) for key in dict.fromkeys(key for each in records for key in each) if key not in known]

    def table_of(routes: list[Route], widened: Any) -> Table:
        def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
            table = _table(records, [routes[at] for at in wanted])
            yield partial(excerpts_of, table, shifted(numbered("record", 1)))

        return Table(_heading(records, routes), pieces, widened=widened)

    return table_of(routes, lambda: table_of(routes_of_values(records), None))


def _heading(records: list[dict[str, Any]], routes: list[Route]) -> Heading:
    @cache
    def sample() -> list[list[Any]]:
        return [[plucked(record, route) for record in records[:SAMPLE_ROWS]] for route in routes]

    return Heading(dotted(routes), sample, minor=inner_places(routes))


def _arrow_type(values: list[Any], routes: list[Route]) -> pa.DataType:
    """The type of the values, with only the fields on these routes."""
    kinds = {type(value) for value in values}
    if list in kinds:
        elements = [each for value in values if isinstance(value, list) for each in value]
        return pa.list_(_arrow_type(elements, routes))
    if not any(routes):
        return next((_TYPES[kind] for kind in _TYPES if kind in kinds), pa.large_string())
    objects, fields = [value for value in values if isinstance(value, dict)], []
    for key in dict.fromkeys(route[0] for route in routes if route):
        inner = [route[1:] for route in routes if route[:1] == (key,)]
        fields.append((key, _arrow_type([each.get(key) for each in objects], inner)))
    return pa.struct(fields)


def _read_block(data: bytes, options: pyarrow.json.ParseOptions) -> pa.Table:
    whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    return pyarrow.json.read_json(pa.BufferReader(data), whole, options)


def _parse(
    text: TextFile, schema: pa.Schema, routes: list[Route], offset: int, data: bytes, size: int
) -> Iterator[Excerpt]:
    try:
        options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        table = _read_block(data[:size], options)
        table.validate(full=True)  # Arrow's JSON parser doesn't check UTF-8
        table = pa.Table.from_arrays([picked(table[route[0]], route[1:]) for route in routes], dotted(routes))
    except pa.ArrowInvalid:
        table = _table(list(_records(text, offset, data[:size])), routes)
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


def _table(records: list[dict[str, Any]], routes: list[Route]) -> pa.Table:
    columns = [[record.get(route[0]) for record in records] for route in routes]
    for at, route in enumerate(routes):
        if route[1:]:
            columns[at] = [plucked(value, route[1:]) for value in columns[at]]
    return pa.Table.from_arrays(list(map(_column, columns)), dotted(routes))


def _column(values: list[Any]) -> pa.Array:
    """Fractions keep a numeric type, since as text 1.125 might be thousands."""
    texts, kinds = cells.from_objects(values), set(map(type, values)) - {int, type(None)}
    if kinds and kinds <= {float, Decimal}:
        with suppress(pa.ArrowInvalid):
            return texts.cast(_TYPES[Decimal])
    return texts


def _locate(text: TextFile, offset: int, size: int, row: int) -> str:
    first, data = text.reread(offset, size)
    lines = [number for number, line in enumerate(data.splitlines(), first) if line.strip()]
    return f"line {lines[min(row, len(lines) - 1)]}"
