"""Which files of a folder are input, and the columns that folders' names give them."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from parspade.errors import InputError
from parspade.reading.urls import Url

# Notes, pictures and programs, and copies or unfinished downloads of what may be a log.
_NO_LOGS = (
    ".md .rst .pdf .doc .docx .pptx .html .png .jpg .jpeg .gif .svg .py .pyc .ipynb .r .sh .sql .yaml .yml "
    ".toml .ini .crc .md5 .sha256 .lock .bak .old .orig .swp .tmp .temp .part .partial .filepart .crdownload "
    ".inprogress ._copying_"
)
_NO_LOG_SUFFIXES = frozenset(_NO_LOGS.split())
_LAKE_FOLDERS = {
    "_delta_log": ("a Delta", "deltalake.DeltaTable({!r}).to_pyarrow_table()"),
    ".hoodie": ("a Hudi", "spark.read.format('hudi').load({!r}).toArrow()"),
    "metadata": ("an Iceberg", "catalog.load_table(NAME).scan().to_arrow_batch_reader()"),
}
Place = Path | Url

_MARKER = re.compile(r"_(committed|started)_(\w+)")


def walk(folder: Place) -> Iterator[tuple[Place, bool]]:
    """What a user sees in a folder and below it, in order, and whether each may be a log."""
    try:
        # Unlike a path, an entry knows what it is without asking the file system again.
        entries: list[Any] = list(os.scandir(folder) if isinstance(folder, Path) else folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {os.strerror(error.errno or 0)}.") from error
    paths = {entry.name: folder / entry.name if isinstance(folder, Path) else entry for entry in entries}
    if paths.keys() & _LAKE_FOLDERS:
        refuse_lake_table(folder)
    if paths.keys() >= {"lattice.arrow", "idlists"}:  # a store, whose Arrow files are no logs
        yield folder, False
        return
    stale = stale_files(list(paths.values())) if any(map(_MARKER.fullmatch, paths)) else ()
    for entry in sorted(entries, key=lambda each: each.name):
        path = paths[name := entry.name]
        if name in stale or (name.startswith((".", "~$", "_committed_", "_started_")) and "=" not in name):
            continue
        aside = name.startswith("_") and "=" not in name
        if not (aside or entry.is_symlink()) and entry.is_dir():
            yield from walk(path)
        else:
            aside |= name.upper().startswith(("README", "LICENSE")) or name.endswith("~")
            is_file = (path if entry.is_symlink() else entry).is_file()
            yield path, is_file and not aside and path.suffix.lower() not in _NO_LOG_SUFFIXES


def stale_files(paths: Sequence[Place]) -> set[str]:
    """Those of a folder that Databricks has overwritten or never committed. It deletes them days later."""
    markers = {path: found for path in paths if (found := _MARKER.fullmatch(path.name))}
    added, removed = set[str](), set[str]()
    for path in (path for path, found in markers.items() if found[1] == "committed"):
        try:
            changes = json.loads(path.read_bytes())
            added.update(changes.get("added", ()))
            removed.update(changes.get("removed", ()))
        except (OSError, ValueError, TypeError, AttributeError):
            raise InputError(
                f"{path} doesn't say which files were committed. Run again once it is complete."
            ) from None
    # A file is named for its transaction, whose markers are cleared away once it is long past.
    recent = {found[2] for found in markers.values()}
    unlisted = {path.name for path in paths if markers and path.name.startswith("part-")} - added
    return removed | {
        name for name in unlisted if not (own := re.search(r"-tid-(\d+)-", name)) or own[1] in recent
    }


def partition_of(folder: str) -> dict[str, str | None]:
    pairs = (map(unquote, part.split("=", 1)) for part in folder.split("/") if "=" in part)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def refuse_lake_table(folder: Place) -> None:
    """These keep old and deleted rows in their Parquet files."""
    for name, (kind, stream) in _LAKE_FOLDERS.items():
        try:
            inner = folder / name
            is_table = inner.is_dir() and (
                name != "metadata" or any(".metadata.json" in each.name for each in inner.iterdir())
            )
        except (OSError, InputError):  # a folder above the input may be closed to its reader
            continue
        if is_table:
            raise InputError(
                f"{folder} is {kind} table, whose files also hold deleted rows. Pass the table's own Arrow "
                f"stream from Python, as in parspade.mine({stream.format(str(folder))}, ...), or export its "
                "current rows."
            )
