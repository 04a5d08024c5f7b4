"""Spreadsheets."""

import logging
import zipfile
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from parspade.errors import InputError, import_extra
from parspade.reading.columns.evidence import SAMPLE_ROWS
from parspade.reading.columns.roles import ColumnChooser
from parspade.reading.files import File
from parspade.reading.parsers.excerpts import (
    HEADER_SEARCH_ROWS,
    Piece,
    Table,
    excerpts_of,
    header_rank,
    heading_of,
    numbered,
    shifted,
)

log = logging.getLogger(__name__)


def bytes_to_read(file: File) -> int:
    """The memory to ask for. Reading takes about three times the unpacked XML, however well that packs."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            return 2 * sum(each.file_size for each in archive.infolist())
    except zipfile.BadZipFile:
        return 10 * file.size  # .xls isn't packed, and spends few bytes on a cell


def read_workbook(file: File, chooser: ColumnChooser) -> list[Table]:
    """The visible sheets that name all three columns or, if there is none, the nearest, for its message."""
    fastexcel = import_extra("fastexcel", "xlsx")
    ranked = []
    try:
        workbook = fastexcel.read_excel(file.path.read_bytes())
        for name in workbook.sheet_names:
            # Without dtypes, a text id that follows many numeric ones becomes null.
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                ranked.append((*_find_table(name, sheet.to_arrow(), chooser), name))
    except fastexcel.FastExcelError as error:
        raise InputError(f"{file.name} is not a readable workbook: {str(error).splitlines()[0]}") from error
    best = max((rank for rank, _, _ in ranked), default=(0, 0))
    chosen = [(table, name) for rank, table, name in ranked if rank == best and best[1]]
    if len(chosen) > 1 and best[0] == 3:
        log.warning(
            "%s: reading the sheets %s as one log.", file.name, ", ".join(repr(name) for _, name in chosen)
        )
    return [table for table, _ in chosen]


def _find_table(name: str, cells: pa.RecordBatch, chooser: ColumnChooser) -> tuple[tuple[int, int], Table]:
    rows = _rows(cells.slice(0, HEADER_SEARCH_ROWS))
    ranks = [header_rank(row, chooser) for row in rows]
    filled = next((row for row in rows if any(row)), [])
    at = -1 if chooser.lacks_header(filled) else ranks.index(max(ranks))

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        yield partial(
            excerpts_of, cells.slice(at + 1).select(wanted), shifted(numbered(f"sheet {name!r}, row", at + 2))
        )

    names = [str(column + 1) for column in range(cells.num_columns)] if at < 0 else rows[at]
    heading = heading_of(names, partial(_rows, cells.slice(at + 1, SAMPLE_ROWS)), at < 0)
    return (3, 3) if at < 0 else ranks[at], Table(heading, pieces)


def _rows(cells: pa.RecordBatch) -> list[list[str]]:
    return [
        [cell or "" for cell in row]
        for row in zip(*(each.to_pylist() for each in cells.columns), strict=True)
    ]
