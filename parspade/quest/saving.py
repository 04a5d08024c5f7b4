"""Writing batches of a synthetic database as CSV, Parquet or SPMF."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from parspade.errors import UsageError
from parspade.quest.database import SCHEMA

Write = Callable[[pa.RecordBatch], None]

_ENDINGS = (".csv", ".csv.gz", ".parquet", ".spmf", ".spmf.gz")
_ROW_GROUP_ROWS = 1 << 20
_SPMF_SEPARATORS = pa.array([" ", " -1 ", " -1 -2\n"])


def format_of(path: Path) -> str:
    for ending in _ENDINGS:
        if path.name.lower().endswith(ending):
            return ending.split(".")[1]
    raise UsageError(f"Can't tell which format to write to {path}. End its name in {', '.join(_ENDINGS)}.")


@contextmanager
def writer(path: Path) -> Iterator[Write]:
    """A function that appends batches of whole customers to `path`."""
    with ExitStack() as stack:
        file: BufferedIOBase = stack.enter_context(path.open("wb"))
        if path.suffix.lower() == ".gz":
            # With no name or time in the header, the same seed gives the same bytes.
            file = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0))
        yield stack.enter_context(_WRITERS[format_of(path)](file))


@contextmanager
def _csv(file: BufferedIOBase) -> Iterator[Write]:
    options = pyarrow.csv.WriteOptions(quoting_header="none", batch_size=1 << 14)
    with pyarrow.csv.CSVWriter(file, SCHEMA, write_options=options) as table:
        yield table.write_batch


@contextmanager
def _parquet(file: BufferedIOBase) -> Iterator[Write]:
    # An increment comes in small batches, which would each make a row group.
    waiting = SCHEMA.empty_table()

    def write(batch: pa.RecordBatch) -> None:
        nonlocal waiting
        waiting = pa.concat_tables([waiting, pa.table(batch)])
        while len(waiting) >= _ROW_GROUP_ROWS:
            table.write_table(waiting[:_ROW_GROUP_ROWS])
            waiting = waiting[_ROW_GROUP_ROWS:]

    with pyarrow.parquet.ParquetWriter(file, SCHEMA) as table:
        yield write
        table.write_table(waiting)


@contextmanager
def _spmf(file: BufferedIOBase) -> Iterator[Write]:
    def write(batch: pa.RecordBatch) -> None:
        if len(batch):
            ends_customer = np.diff(batch["customer"], append=0) != 0
            ends_event = np.diff(batch["time"], append=0) != 0
            separators = _SPMF_SEPARATORS.take(np.where(ends_customer, 2, ends_event))
            words = pc.binary_join_element_wise(batch["item"].cast(pa.string()), separators, "")
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(words)], words), "")
            file.write(text[0].as_buffer())

    yield write


_WRITERS = {"csv": _csv, "parquet": _parquet, "spmf": _spmf}
