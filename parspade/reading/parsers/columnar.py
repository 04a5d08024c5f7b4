"""Parquet files, Arrow files and data frames."""

import io
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import InputError
from parspade.model.arrays import chunks, to_numpy
from parspade.model.clock import MAX_TICK
from parspade.reading.columns import cells
from parspade.reading.columns.evidence import SAMPLE_ROWS
from parspade.reading.columns.roles import Heading
from parspade.reading.files import File
from parspade.reading.parsers.excerpts import (
    EXCERPT_BYTES,
    EXCERPT_ROWS,
    Excerpt,
    Piece,
    Table,
    bytes_of,
    excerpts_of,
    numbered,
    one_array,
    shifted,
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

_LZ4_MAGIC, _ZSTD_MAGIC, _MOST_BUFFER_BYTES = 0x184D2204, 0xFD2FB528, 1 << 40
_SHARED_GROUP_ROWS = 8 * EXCERPT_ROWS
_SAMPLE_OBJECTS = 100
_TEXT_ROWS, _SHORT_TEXT_BYTES = 1 << 15, 100


def read_parquet(file: File, named: list[str]) -> Table:
    import pyarrow.parquet as pq

    with file.reporting_damage("Parquet file"):
        metadata = pq.read_metadata(pa.OSFile(os.fsencode(file.path)))
        routes = _routes(metadata.schema.to_arrow_schema(), named)

    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        chosen, first_row = [routes[at] for at in wanted], 1
        for groups in chunks(np.array(sizes, np.int64), math.ceil(share * sum(sizes))):
            # Only threads can share the footer, which is large where the row groups are many.
            load = partial(
                _load_groups, file, _Footer(metadata), range(len(sizes))[groups], chosen, first_row
            )
            if sum(sizes[groups]) > max(_SHARED_GROUP_ROWS, 2 * share * sum(sizes)):
                # One thread decodes a huge group, and the others take its excerpts.
                yield from (partial(iter, [excerpt]) for excerpt in load())
            else:
                yield load
            first_row += sum(sizes[groups])

    def first_rows() -> list[pa.Array]:
        excerpts = _load_groups(file, _Footer(metadata), range(len(sizes)), routes, 1, SAMPLE_ROWS)
        return next((list(excerpt.columns) for excerpt in excerpts), [])

    return Table(_heading(routes, first_rows), pieces, max(sizes, default=0) <= _SHARED_GROUP_ROWS)


class _Footer(NamedTuple):
    metadata: Any

    def __reduce__(self) -> tuple[type, tuple[None]]:
        return _Footer, (None,)


def _load_groups(
    file: File, footer: _Footer, groups: range, routes: list[Route], first_row: int, rows: int = EXCERPT_ROWS
) -> Iterator[Excerpt]:
    import pyarrow.parquet as pq

    with file.reporting_damage("Parquet file"), pa.OSFile(os.fsencode(file.path)) as stream:

        def batches(unit: str, names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
            reader = pq.ParquetFile(
                stream,
                metadata=metadata,
                buffer_size=1 << 20,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit=unit,
            )
            return reader.iter_batches(rows, list(groups), names, use_threads=False)

        metadata = footer.metadata or pq.read_metadata(stream)
        names = list(dict.fromkeys(route[1] for route in routes))
        # Spark's INT96 times wrap around outside 1677-2262 if they are read as nanoseconds.
        legacy = [
            each.path for each in metadata.schema if each.physical_type == "INT96" and each.path in names
        ]
        unsized = _unsized(metadata, names)
        at_once = min(rows, _TEXT_ROWS) if unsized else rows
        if unsized and not _seem_short(metadata, groups, unsized):
            first = next(batches("us", unsized, _SAMPLE_OBJECTS), None)
            width = bytes_of(first) // first.num_rows if first else 0
            at_once = min(at_once, 1 + EXCERPT_BYTES // 4 // (1 + width))
        finer = batches("ns", legacy, at_once) if legacy else None

        def picked_from(batch: pa.RecordBatch) -> pa.RecordBatch:
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            if finer:
                nanoseconds = next(finer)
                columns |= {name: _finest(columns[name], nanoseconds[name]) for name in legacy}
            return pa.RecordBatch.from_arrays(
                [picked(columns[route[1]], route[2:]) for route in routes], dotted(routes)
            )

        for table in _joined(map(picked_from, batches("us", names, at_once)), rows):
            yield Excerpt([*map(one_array, table.columns)], numbered("row", first_row))
            first_row += table.num_rows


def _unsized(metadata: Any, names: list[str]) -> list[str]:
    """Text and lists. A file doesn't say what they take once decoded, so few rows are decoded at once."""
    fields = (each for each in metadata.schema.to_arrow_schema() if each.name in names)
    return [
        each.name
        for each in fields
        if not (pa.types.is_primitive(each.type) or pa.types.is_dictionary(each.type))
    ]


def _seem_short(metadata: Any, groups: range, names: list[str]) -> bool:
    """By the least and greatest values of the first group, which saves decoding a sample."""
    columns = (
        metadata.row_group(group).column(at) for group in groups[:1] for at in range(metadata.num_columns)
    )
    known = [each.statistics for each in columns if each.path_in_schema in names]
    return len(known) == len(names) and all(
        each and each.has_min_max and len(str(each.min_raw) + str(each.max_raw)) < _SHORT_TEXT_BYTES
        for each in known
    )


def _finest(microseconds: pa.Array, nanoseconds: pa.Array) -> pa.Array:
    values = to_numpy(microseconds.drop_null(), np.int64)
    return nanoseconds if np.abs(values).max(initial=0) < MAX_TICK // 1000 else microseconds


def _routes(schema: pa.Schema, named: list[str]) -> list[Route]:
    """Each begins with its column's place, as names may repeat."""
    return [
        (at, *route)
        for at, field in enumerate(schema)
        for route in routes_of_type(field.type, (field.name,), named)
    ]


def _heading(routes: list[Route], first_rows: Callable[[], list[pa.Array]]) -> Heading:
    def values(column: pa.Array) -> list[Any]:
        column = one_array(column)
        if cells.is_list(column.type):
            column = pc.list_slice(
                cells.lists_of(cells.lengths(column), column.flatten()), 0, _SAMPLE_OBJECTS
            )
            flat, ends = values(column.flatten()), np.cumsum(cells.lengths(column)).tolist()
            return [flat[start:end] for start, end in pairwise([0, *ends])]
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp(column.type.unit))  # spelling a zone needs its database
        try:  # as text, since not all times have a Python value
            return column.cast(pa.large_string()).to_pylist()
        except (pa.ArrowException, UnicodeError):
            return [None] * len(column)

    names = [route[1:] for route in routes]
    sample = cache(lambda: [values(column[:SAMPLE_ROWS]) for column in first_rows()])
    return Heading(dotted(names), sample, minor=inner_places(names))


def _stream_table(
    schema: pa.Schema,
    batches: Iterator[pa.RecordBatch],
    reporting: Callable[[], AbstractContextManager[None]],
    named: list[str],
    check: bool,
) -> Table:
    routes = _routes(schema, named)
    seen: list[pa.RecordBatch] = []

    def columns(batch: pa.RecordBatch, chosen: list[Route]) -> list[pa.Array]:
        for at in {route[0] for route in chosen} if check else ():
            batch.column(at).validate(full=True)  # kernels trust offsets
        return [picked(batch.column(route[0]), route[2:]) for route in chosen]

    def first_rows() -> list[pa.Array]:
        with reporting():
            seen.extend(islice((batch for batch in batches if batch.num_rows), 1))
            return columns(seen[0], routes) if seen else []

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        chosen, names = [routes[at] for at in wanted], list(map(str, wanted))
        with reporting():
            yield from _regrouped(
                pa.RecordBatch.from_arrays(columns(batch, chosen), names) for batch in chain(seen, batches)
            )

    return Table(_heading(routes, first_rows), pieces)


class _Guarded(io.RawIOBase):
    """Arrow reads a batch with one call, so that is where its size can be known."""

    def __init__(self, source: pa.NativeFile, require: Callable[[int], None]) -> None:
        self._source, self._require = source, require

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._source.seek(offset, whence)

    def read(self, size: int = -1) -> Any:
        self._require(size := min(size, self._source.size() - self._source.tell()))
        data = self._source.read_buffer(size)
        self._require(size + _unpacked_size(data))
        return data


def _unpacked_size(batch: pa.Buffer) -> int:
    """A compressed buffer begins on a word with its unpacked size, and an LZ4 or Zstandard frame follows."""
    words = np.frombuffer(batch, "<u8", batch.size // 8)
    low, high = words[1:].view("<u4").reshape(-1, 2).T
    sizes = words[:-1][((low == _LZ4_MAGIC) | (low == _ZSTD_MAGIC)) & (high > 0)]
    return int(sizes[sizes < _MOST_BUFFER_BYTES].sum())


def read_arrow(file: File, named: list[str], require: Callable[[int], None]) -> Table:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    with file.reporting_damage("Arrow file"):
        source = pa.OSFile(os.fsencode(file.path))  # a mapped file that shrinks kills the process
        if source.read_at(6, 0) == b"ARROW1":
            reader = pa.ipc.open_file(_Guarded(source, require), options=options)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            source.seek(0)
            reader = batches = pa.ipc.open_stream(_Guarded(source, require), options=options)

    return _stream_table(
        reader.schema, iter(batches), partial(file.reporting_damage, "Arrow file"), named, check=True
    )


def read_frame(frame: Any, name: str, named: list[str]) -> Table:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _read_pandas(frame)

    @contextmanager
    def reporting() -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"{name} can't be read: {error}") from error

    if hasattr(type(frame), "collect_batches"):  # Polars' LazyFrame
        return _lazy_table(
            pa.table(frame.clear().collect()).schema,
            lambda names, rows: pa.RecordBatchReader.from_stream(
                frame.head(rows).collect() if rows else frame.select(names).collect_batches()
            ),
            reporting,
            named,
        )
    if hasattr(type(frame), "scanner"):  # pyarrow's Dataset
        return _lazy_table(
            frame.schema,
            lambda names, rows: (
                frame.head(rows).combine_chunks().to_batches() if rows else frame.to_batches(columns=names)
            ),
            reporting,
            named,
        )
    try:
        reader = pa.RecordBatchReader.from_stream(
            frame.to_reader() if hasattr(type(frame), "projected_schema") else frame
        )
    except pa.ArrowException as error:
        raise InputError(f"{name} is not a table with columns: {error}") from error
    return _stream_table(reader.schema, iter(reader), reporting, named, check=False)


def _lazy_table(
    schema: pa.Schema,
    scan: Callable[[list[str], int | None], Iterable[pa.RecordBatch]],
    reporting: Callable[[], AbstractContextManager[None]],
    named: list[str],
) -> Table:
    """`scan` gives some columns, or else the first rows of all, so unused columns aren't loaded."""
    routes = _routes(schema, named)

    def batches(chosen: list[Route], rows: int | None) -> Iterator[pa.RecordBatch]:
        with reporting():
            for batch in scan(list(dict.fromkeys(route[1] for route in chosen)), rows):
                arrays = [picked(batch.column(route[1]), route[2:]) for route in chosen]
                yield pa.RecordBatch.from_arrays(arrays, dotted(chosen))

    heading = _heading(routes, lambda: next((each.columns for each in batches(routes, SAMPLE_ROWS)), []))
    return Table(heading, lambda wanted, _: _regrouped(batches([routes[at] for at in wanted], None)))


def _read_pandas(frame: Any, rows: int | None = _SAMPLE_OBJECTS) -> Table:
    """Column by column, since pandas' own stream fails on any column of mixed types, even an unused one.

    The fields of objects are those in the first `rows`.
    """
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    width, routes = len(frame.columns), []
    for at, name in enumerate([*frame.columns, *levels]):
        has_objects = at < width and frame.dtypes.iloc[at].kind in "OV"
        values = list(frame.iloc[:_SAMPLE_OBJECTS, at]) if has_objects else []
        inner = routes_of_values(values) and routes_of_values(frame.iloc[:rows, at])
        routes += [(at, name, *route) for route in inner or [()]]

    def column(route: Route, stop: int | None = None) -> pa.Array:
        at = route[0]
        series = frame.iloc[:stop, at] if at < width else frame.index.get_level_values(route[1])[:stop]
        if route[2:]:
            return cells.from_objects([plucked(value, route[2:]) for value in series])
        return _from_series(series)

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        table = pa.Table.from_arrays([column(routes[at]) for at in wanted], list(map(str, wanted)))
        yield from _regrouped(table.to_batches())

    heading = _heading(routes, lambda: [column(route, SAMPLE_ROWS) for route in routes])
    return Table(
        heading, pieces, widened=partial(_read_pandas, frame, None) if rows and heading.minor else None
    )


def _from_series(series: Any) -> pa.Array:
    # Arrow would give Python datetimes with and without offsets one zone, and cut them to dates after a date.
    is_temporal = series.dtype == object and any(hasattr(each, "isoformat") for each in series.dropna()[:1])
    if not is_temporal:
        try:
            converted = pa.array(series, from_pandas=True)
            if not isinstance(converted.type, pa.BaseExtensionType):
                return converted
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
            pass
    return cells.from_objects(
        [None if missing else value for value, missing in zip(series, series.isna(), strict=True)]
    )


def _regrouped(batches: Iterable[pa.RecordBatch]) -> Iterator[Piece]:
    """Pieces of one excerpt each, with tiny batches joined and large ones cut."""
    first_row = 1
    for table in _joined(batches, EXCERPT_ROWS // 8):
        for excerpt in excerpts_of(table, shifted(numbered("row", first_row))):
            yield partial(iter, [excerpt])
        first_row += table.num_rows


def _joined(batches: Iterable[pa.RecordBatch], enough_rows: int) -> Iterator[pa.Table]:
    pending, rows, size = [], 0, 0
    for batch in batches:
        pending.append(batch)
        rows, size = rows + batch.num_rows, size + bytes_of(batch)
        if rows >= enough_rows or size >= EXCERPT_BYTES // 2:
            yield pa.Table.from_batches(pending)
            pending, rows, size = [], 0, 0
    if rows:
        yield pa.Table.from_batches(pending)
