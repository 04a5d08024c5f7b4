"""Finding the files of a source."""

import glob
import io
import logging
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, NamedTuple

from parspade.errors import InputError
from parspade.model.wording import keep_as_typed
from parspade.reading.files import SUFFIX_FORMATS, File, suffix_of
from parspade.reading.folders import Place, partition_of, refuse_lake_table, stale_files, walk
from parspade.reading.urls import Url, ask_states, is_url, without_secrets
from parspade.runtime.scratch import temporary_folder

log = logging.getLogger(__name__)

_MOST_NAMED = 20


class Folder(NamedTuple):
    """One that was given as an input, or the part of one that wildcards picked."""

    name: str
    location: str
    files: list[File]
    has_success_mark: bool  # Spark and Hadoop leave _SUCCESS in a table that they have written
    wildcards: Sequence[str] = ()  # for each level below it

    def holds(self, location: str) -> bool:
        top = self.location.rstrip("/") + "/"
        if not location.startswith(top):
            return False
        levels = location.removeprefix(top).split("/")
        return len(levels) >= len(self.wildcards) and all(map(fnmatchcase, levels, self.wildcards))


def has_gone(location: str) -> bool:
    """Whether nothing is there any more. Of a URL, only its folder's listing can tell."""
    return not (is_url(location) or os.path.lexists(location))


def location_of(name: object) -> str:
    """What a store knows a path or a URL by."""
    if isinstance(name, Url):
        return str(name)
    return without_secrets(text) if is_url(text := str(name)) else os.path.abspath(os.path.expanduser(text))


class FileFinder:
    """Keeps copies of downloads, and of what can be read only once, until `cleanup` is closed."""

    def __init__(self, scratch: Path, cleanup: ExitStack, is_increment: bool) -> None:
        self._is_increment = is_increment
        self._scratch = scratch
        self._cleanup = cleanup
        self._plain_folders: set[str] = set()  # known not to be lake tables
        self._stale: dict[str, set[str]] = {}  # by folder
        self.folders: list[Folder] = []

    def find(self, source: str | os.PathLike[str]) -> list[File]:
        name = os.fspath(source)
        if name == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("'-' reads standard input, but nothing is piped to it.")
            return [File("standard input", self._copy(sys.stdin.buffer))]
        return self._find(
            Url.parse(name) if is_url(name) else Path(os.path.expanduser(name)),
            without_secrets(name),
        )

    def _find(self, path: Place, name: str, is_named: bool = True) -> list[File]:
        if name and path.is_dir():
            return self._in_folder(path, name)
        if name and path.is_file():
            if path.name.startswith("part-") and path.name in self._stale_in(path.parent):
                log.warning("Left out %s, which its folder's _committed_ files don't count.", name)
                return []
            return [replace(_file_in(location_of(path.parent), path, name), is_named=is_named)]
        if name and isinstance(path, Path) and path.exists():
            with path.open("rb") as pipe:
                return [File(name, self._copy(pipe))]
        # Python, cmd.exe and a quoted argument leave wildcards unexpanded.
        found: Sequence[Place] = ()
        if is_named and set(name) & set("*?"):
            found = path.matches() if isinstance(path, Url) else list(map(Path, sorted(glob.glob(str(path)))))
        if not found:
            raise InputError(f"{name}: No such file or folder.")
        keep_as_typed(found)
        files = [file for each in found for file in self._find(each, str(each), False)]
        top, wildcards = path, list[str]()
        while set(str(top)) & set("*" if isinstance(top, Url) else "*?["):
            top, wildcards = top.parent, [top.name, *wildcards]
        is_marked = any(each.name.startswith("_SUCCESS") for each in top.iterdir())
        # First, as a folder that matched has the last word on its own files.
        self.folders.insert(0, Folder(name, location_of(top), files, is_marked, wildcards))
        return files

    def _in_folder(self, path: Place, name: str) -> list[File]:
        self._refuse_lake_tables_above(path)
        entries = list(walk(path))
        keep_as_typed(each for each, _ in entries)
        marks = [each for each, _ in entries if each.name.startswith("_SUCCESS")]
        if others := [
            str(each)
            for each, may_be_log in entries
            if not may_be_log and not each.name.startswith("_SUCCESS")
        ]:
            more = f" and {len(others) - _MOST_NAMED:,} more" * (len(others) > _MOST_NAMED)
            log.warning("Left out %s%s, as no event logs.", ", ".join(others[:_MOST_NAMED]), more)
        home = location_of(path)
        files = [_file_in(home, each) for each, may_be_log in entries if may_be_log]
        if not files and not self._is_increment:
            raise InputError(f"{path} is a folder with no event logs in it.")
        if not files:
            log.warning("%s is a folder with no event logs in it.", path)
        if isinstance(path, Url):
            ask_states([file.url for file in files if file.url])
        self.folders.append(Folder(name, home, files, bool(marks)))
        return files

    def _stale_in(self, folder: Place) -> set[str]:
        if str(folder) not in self._stale:
            paths: list[Place] = []
            with suppress(OSError):
                paths = list(folder.iterdir())
            self._stale[str(folder)] = stale_files(paths)
        return self._stale[str(folder)]

    def identify(self, file: File) -> None:
        """Fill in what the first bytes say. A packed binary file is unpacked, as its reader must seek."""
        if file.url and not file.stamp:
            with file.url.download() as stream:
                file.path = self._copy(stream)
        with file.reporting_damage():
            while file.look_inside():
                with file.open() as stream:
                    file.path, file.compression = self._copy(stream), None
        if file.binary_format == "parquet":
            self._refuse_lake_tables_above(file.url or Path(file.location or file.path))

    def _refuse_lake_tables_above(self, path: Place) -> None:
        for folder in (path.resolve() if isinstance(path, Path) else path).parents:
            if str(folder) not in self._plain_folders:
                refuse_lake_table(folder)
                self._plain_folders.add(str(folder))

    def _copy(self, stream: IO[bytes]) -> Path:
        folder = self._cleanup.enter_context(temporary_folder(self._scratch))
        path = Path(folder, "copy")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy, 128 * io.DEFAULT_BUFFER_SIZE)
        return path


def regular_files(source: object) -> list[Path] | None:
    """The files that a source names. None for a frame, a pipe or anything else that can't be told again."""
    files = []
    for name in source if isinstance(source, list | tuple) else [source]:
        if not isinstance(name, str | os.PathLike) or name in ("", "-"):
            return None
        path = Path(os.path.expanduser(name))
        if os.path.isdir(path):
            files += [each for each, may_be_log in walk(path) if may_be_log and isinstance(each, Path)]
        elif os.path.isfile(path):
            files.append(path)
        else:
            return None
    return files


def _file_in(home: str, path: Place, given_name: str | None = None) -> File:
    """`home` is the location of the folder that was given, or else of the file's own."""
    location = location_of(path)
    outer, inner = partition_of(home), partition_of(os.path.dirname(location).removeprefix(home))
    return File(
        given_name or str(path),
        Path(path.name) if isinstance(path, Url) else path,
        partition=outer | inner,
        outer_columns=frozenset(outer.keys() - inner.keys()),
        optional=not given_name and suffix_of(path.name) not in (*SUFFIX_FORMATS, ".txt", ".dat", ".log", ""),
        location=location,
        url=path if isinstance(path, Url) else None,
        is_named=bool(given_name),
    )
