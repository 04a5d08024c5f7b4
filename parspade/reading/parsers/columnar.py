"""Parquet files, Arrow files and data frames."""

import math
import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from parspade.errors import InputError
from parspade.model.arrays import chunks
from parspade.reading.columns import cells
from parspade.reading.files import File
from parspade.reading.parsers.excerpts import (
    EXCERPT_ROWS,
    Excerpt,
    Piece,
    Table,
    excerpts_of,
    numbered,
    shifted,
)

_SHARED_GROUP_ROWS = 8 * EXCERPT_ROWS


def read_parquet(file: File) -> Table:
    import pyarrow.parquet as pq

    with file.reporting_damage("Parquet file"):
        metadata = pq.read_metadata(pa.OSFile(os.fsencode(file.path)))
        header = metadata.schema.to_arrow_schema().names

    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        names, first_row = [header[at] for at in wanted], 1
        for groups in chunks(np.array(sizes, np.int64), math.ceil(share * sum(sizes))):
            # Only threads can share the footer, which is large where the row groups are many.
            load = partial(_load_groups, file, _Footer(metadata), range(len(sizes))[groups], names, first_row)
            if sum(sizes[groups]) > max(_SHARED_GROUP_ROWS, 2 * share * sum(sizes)):
                # One thread decodes a huge group, and the others take its excerpts.
                yield from (partial(iter, [excerpt]) for excerpt in load())
            else:
                yield load
            first_row += sum(sizes[groups])

    return Table(header, pieces, max(sizes, default=0) <= _SHARED_GROUP_ROWS)


class _Footer(NamedTuple):
    metadata: Any

    def __reduce__(self) -> tuple[type, tuple[None]]:
        return _Footer, (None,)


def _load_groups(
    file: File, footer: _Footer, groups: range, names: list[str], first_row: int
) -> Iterator[Excerpt]:
    import pyarrow.parquet as pq

    with file.reporting_damage("Parquet file"), pa.OSFile(os.fsencode(file.path)) as stream:
        reader = pq.ParquetFile(
            stream,
            metadata=footer.metadata,
            buffer_size=1 << 20,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        for batch in reader.iter_batches(EXCERPT_ROWS, list(groups), names, use_threads=False):
            yield from excerpts_of(batch.select(names), shifted(numbered("row", first_row)))
            first_row += batch.num_rows


def read_arrow(file: File) -> Table:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    with file.reporting_damage("Arrow file"):
        source = pa.OSFile(os.fsencode(file.path))  # a mapped file that shrinks kills the process
        if source.read_at(6, 0) == b"ARROW1":
            reader = pa.ipc.open_file(source, options=options)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            source.seek(0)
            reader = batches = pa.ipc.open_stream(source, options=options)

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        with file.reporting_damage("Arrow file"):
            yield from _regrouped(_validated(batch.select(wanted)) for batch in batches)

    return Table(reader.schema.names, pieces)


def read_frame(frame: Any, name: str) -> Table:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _read_pandas(frame)
    try:
        reader = pa.RecordBatchReader.from_stream(frame)
    except pa.ArrowException as error:
        raise InputError(f"{name} is not a table with columns: {error}") from error

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        try:
            yield from _regrouped(batch.select(wanted) for batch in reader)
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"{name} can't be read: {error}") from error

    return Table(reader.schema.names, pieces)


def _read_pandas(frame: Any) -> Table:
    """Column by column, since pandas' own stream fails on any column of mixed types, even an unused one."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        width = len(frame.columns)
        series = (
            frame.iloc[:, at] if at < width else frame.index.get_level_values(levels[at - width])
            for at in wanted
        )
        table = pa.Table.from_arrays(list(map(_from_series, series)), list(map(str, wanted)))
        yield from _regrouped(table.to_batches())

    return Table([str(name) for name in (*frame.columns, *levels)], pieces)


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


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Kernels trust offsets, so those from a file must be checked."""
    batch.validate(full=True)
    return batch


def _regrouped(batches: Iterable[pa.RecordBatch]) -> Iterator[Piece]:
    """Buckets of one batch each, with tiny batches joined and large ones cut."""
    pending: list[pa.RecordBatch] = []
    rows, first_row = 0, 1

    def flush() -> Iterator[Piece]:
        table = pa.Table.from_batches(pending)
        return (
            partial(iter, [excerpt]) for excerpt in excerpts_of(table, shifted(numbered("row", first_row)))
        )

    for batch in batches:
        pending.append(batch)
        rows += batch.num_rows
        if rows >= EXCERPT_ROWS // 8:
            yield from flush()
            pending, rows, first_row = [], 0, first_row + rows
    if rows:
        yield from flush()
