"""Which files of a folder are input, and the columns that folders' names give them."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from parspade.errors import InputError

# Notes, pictures and programs, and copies or unfinished downloads of what may be a log.
_NO_LOGS = (
    ".md .rst .pdf .doc .docx .pptx .html .png .jpg .jpeg .gif .svg .py .pyc .ipynb .r .sh .sql .yaml .yml "
    ".toml .ini .crc .md5 .sha256 .lock .bak .old .orig .swp .tmp .temp .part .partial .filepart .crdownload "
    ".inprogress ._copying_"
)


def walk(folder: Path) -> Iterator[tuple[Path, bool]]:
    """What a user sees in a folder and below it, in order, and whether each may be a log."""
    refuse_lake_table(folder)
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {os.strerror(error.errno or 0)}.") from error
    for path in paths:
        name = path.name
        if name.startswith((".", "~$", "_SUCCESS")) and "=" not in name:
            continue
        aside = name.startswith("_") and "=" not in name
        if path.is_dir() and not path.is_symlink() and not aside:
            yield from walk(path)
        else:
            aside |= name.upper().startswith(("README", "LICENSE")) or name.endswith("~")
            yield path, path.is_file() and not aside and path.suffix.lower() not in _NO_LOGS.split()


def partition_of(folder: Path) -> dict[str, str | None]:
    pairs = (map(unquote, part.split("=", 1)) for part in folder.parts if "=" in part)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def refuse_lake_table(folder: Path) -> None:
    """These keep old and deleted rows in their Parquet files."""
    if os.path.isdir(folder / "_delta_log"):
        kind, stream = "a Delta", f"deltalake.DeltaTable({str(folder)!r}).to_pyarrow_table()"
    elif os.path.isdir(folder / ".hoodie"):
        kind, stream = "a Hudi", f"spark.read.format('hudi').load({str(folder)!r}).toArrow()"
    elif os.path.isdir(folder / "metadata") and any(folder.glob("metadata/*.metadata.json*")):
        kind, stream = "an Iceberg", "catalog.load_table(NAME).scan().to_arrow_batch_reader()"
    else:
        return
    raise InputError(
        f"{folder} is {kind} table, whose files also hold deleted rows. Pass the table's own Arrow stream "
        f"from Python, as in parspade.mine({stream}, ...), or export its current rows."
    )
