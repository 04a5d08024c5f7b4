"""Finding the files of a source, and opening them whatever their compression."""

import glob
import io
import logging
import lzma
import os
import shutil
import sys
import tempfile
import time
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
from isal import igzip, isal_zlib

from parspade.errors import InputError
from parspade.model.fingerprints import Digester
from parspade.model.input_formats import INPUT_FORMATS
from parspade.reading.folders import Place, partition_of, refuse_lake_table, stale_files, walk
from parspade.reading.urls import Url, ask_states, is_url, without_secrets

log = logging.getLogger(__name__)

_END_BYTES, _MAGIC_BYTES = 4096, 10
_MOST_NAMED = 20
SUFFIX_FORMATS = {suffix: name for name, format in INPUT_FORMATS.items() for suffix in format.suffixes}
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"1AY&SY": "bz2",  # after "BZh" and a digit
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # pzstd begins with a frame to skip
    b"\x04\x22\x4d\x18": "lz4",
    b"\xfd7zXZ\0": "xz",
    b"PK\3\4": "zip",
}
_BINARY_FORMATS = {magic: name for name, format in INPUT_FORMATS.items() for magic in format.magic}
# A file that is written again within one tick of its file system's clock keeps its times.
_FINE_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * 10**9
_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    lzma.LZMAError,
    zlib.error,
    isal_zlib.error,
    zipfile.BadZipFile,
    pa.ArrowException,
)


@dataclass
class File:
    name: str  # as messages give it
    path: Path
    partition: dict[str, str | None] = field(default_factory=dict)  # from folders named column=value
    outer_columns: frozenset[str] = frozenset()  # those of them that come from the given path itself
    optional: bool = False  # it was in a folder, and its name doesn't say that it is a log
    compression: str | None = None
    binary_format: str | None = None
    size: int = 0  # when it was found; what is appended later waits for the next run
    in_order: bool = False  # it turned out that it can't be read in parts
    stamp: tuple[int, int, int] | None = None  # its size, time and the checksum of its ends, when found
    location: str = ""  # the name that a store knows it by: its URL or absolute path. A pipe has none.
    url: Url | None = None  # it has a `path` once it is identified, which downloads it
    is_named: bool = True  # by itself, rather than found in a folder or by a wildcard
    unpacked: tuple[int, bytes] | None = None  # a packed file's size and hashes, once all of it was read

    def state(self) -> tuple[object, ...] | None:
        """Values that change with its content and need no reading. None if they can't be trusted yet."""
        if self.url:
            return self.url.state()
        status = self.path.stat()
        changed = max(status.st_ctime_ns, status.st_mtime_ns)
        if time.time_ns() - changed <= (_FINE_TICK_NS if changed % 10**9 else _COARSE_TICK_NS):
            return None
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino

    @property
    def text_size(self) -> int:
        """A guess at its size as plain text."""
        return self.size * (4 if self.compression or self.binary_format else 1)

    def changed(self) -> InputError:
        return InputError(f"{self.name} changed while it was read. Run again once it is complete.")

    def take_stamp(self) -> None:
        status = self.path.stat()
        self.size, self.stamp = (
            status.st_size,
            (status.st_size, status.st_mtime_ns, self._ends(status.st_size)),
        )

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuse what was read meanwhile, or failed to be, if the file changed. Plain text may grow."""
        try:
            yield
        except InputError:
            self._check_stamp()
            raise
        self._check_stamp()

    def _check_stamp(self) -> None:
        if self.stamp is None:
            return
        size, modified, ends = self.stamp
        try:
            status = self.path.stat()
            may_grow = not (self.compression or self.binary_format)
            if (status.st_size, status.st_mtime_ns) == (size, modified) or (
                may_grow and status.st_size > size and self._ends(size) == ends
            ):
                return
        except FileNotFoundError:
            pass
        raise self.changed() from None

    def _ends(self, size: int) -> int:
        with self.path.open("rb") as stream:
            head = stream.read(min(size, _END_BYTES))
            stream.seek(size - len(head))
            return zlib.crc32(head + stream.read(len(head)))

    def blocks(self, size: int) -> Iterator[bytes]:
        """Its unpacked bytes, without what was appended since it was found."""
        with self.reporting_damage(), self.open() as stream:
            if self.compression or self.stamp is None:
                digester = Digester()  # spares a store a second unpacking
                while block := stream.read(size):
                    digester.update(block)
                    yield block
                    if len(block) < size:
                        break
                self.unpacked = digester.size, digester.hashes()
            else:
                yield from self.exactly(stream, self.size, size)

    def exactly(self, stream: IO[bytes], count: int, size: int) -> Iterator[bytes]:
        """The next `count` bytes, in blocks of `size`."""
        for left in range(count, 0, -size):
            block = stream.read(min(left, size))
            if len(block) < min(left, size):
                raise self.changed()
            yield block

    def names(self, wanted: Collection[str]) -> dict[str, str | None]:
        """Those that are wanted of the columns @file, @stem and @folder. Packing doesn't change them."""
        path = Path(self.location)
        name = _unpacked_name(self.location)
        names = {"@file": name, "@stem": Path(name).stem, "@folder": path.parent.name}
        if not self.location and (asked := names.keys() & wanted):
            raise InputError(f"{self.name} has no name for {min(asked)} to go by. Give the file itself.")
        return {column: value for column, value in names.items() if column in wanted}

    @property
    def format_by_name(self) -> str | None:
        return SUFFIX_FORMATS.get(_suffix(self.name))

    def open(self) -> IO[bytes]:
        if self.compression == "gzip":
            return igzip.open(self.path)  # much quicker than zlib, which Arrow uses
        if self.compression == "xz":
            return lzma.open(self.path)
        if self.compression == "zip":
            with zipfile.ZipFile(self.path) as archive:
                return archive.open(_members(archive)[0])
        if self.compression:
            return pa.input_stream(self.path, compression=self.compression)
        return self.path.open("rb")

    @contextmanager
    def reporting_damage(self, what: str = "file") -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except NotImplementedError as error:  # as for Deflate64, which Windows uses for files over 2 GB
            raise InputError(
                f"{self.name} is packed in a way that can't be read here ({error}). Unpack it first."
            ) from None
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno:
                raise InputError(f"{self.name}: {os.strerror(error.errno)}.") from error
            raise InputError(f"{self.name} is not a whole, readable {what}: {error}") from error


class Folder(NamedTuple):
    """One that was given as an input."""

    name: str
    location: str
    files: list[File]
    has_success_mark: bool  # Spark and Hadoop leave _SUCCESS in a table that they have written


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
            without_secrets(name) if is_url(name) else name,
        )

    def _find(self, path: Place, name: str, is_named: bool = True) -> list[File]:
        if name and path.is_dir():
            return self._in_folder(path, name)
        if name and path.is_file():
            if path.name.startswith("part-") and path.name in self._stale_in(path.parent):
                log.warning("Left out %s, which its folder's _committed_ files don't count.", name)
                return []
            return [replace(_file_in(path.parent, path, name), is_named=is_named)]
        if name and isinstance(path, Path) and path.exists():
            with path.open("rb") as pipe:
                return [File(name, self._copy(pipe))]
        # Python, cmd.exe and a quoted argument leave wildcards unexpanded.
        found: Sequence[Place] = ()
        if is_named and set(name) & set("*?"):
            found = path.matches() if isinstance(path, Url) else list(map(Path, sorted(glob.glob(str(path)))))
        if not found:
            raise InputError(f"{name}: No such file or folder.")
        return [file for each in found for file in self._find(each, str(each), False)]

    def _in_folder(self, path: Place, name: str) -> list[File]:
        self._refuse_lake_tables_above(path)
        entries = list(walk(path))
        marks = [each for each, _ in entries if each.name.startswith("_SUCCESS")]
        if others := [
            str(each)
            for each, may_be_log in entries
            if not may_be_log and not each.name.startswith("_SUCCESS")
        ]:
            more = f" and {len(others) - _MOST_NAMED:,} more" * (len(others) > _MOST_NAMED)
            log.warning("Left out %s%s, as no event logs.", ", ".join(others[:_MOST_NAMED]), more)
        files = [_file_in(path, each) for each, may_be_log in entries if may_be_log]
        if not files and not self._is_increment:
            raise InputError(f"{path} is a folder with no event logs in it.")
        if not files:
            log.warning("%s is a folder with no event logs in it.", path)
        if isinstance(path, Url):
            ask_states([file.url for file in files if file.url])
        self.folders.append(Folder(name, location_of(path), files, bool(marks)))
        return files

    def _stale_in(self, folder: Place) -> set[str]:
        if str(folder) not in self._stale:
            paths: list[Place] = []
            with suppress(OSError):
                paths = list(folder.iterdir())
            self._stale[str(folder)] = stale_files(paths)
        return self._stale[str(folder)]

    def identify(self, file: File) -> None:
        """Fill in what the first bytes say. A compressed binary file is unpacked, as its reader must seek."""
        if file.url and not file.stamp:
            with file.url.download() as stream:
                file.path = self._copy(stream)
        with file.reporting_damage():
            file.path, magic = file.path.absolute(), _magic(file)
            file.take_stamp()
            file.compression = _by_prefix(magic[4:] if magic.startswith(b"BZh") else magic, _COMPRESSIONS)
            if file.compression == "zip":
                with zipfile.ZipFile(file.path) as archive:
                    members = _members(archive)
                    if {"[Content_Types].xml", "mimetype"} & {member.filename for member in members}:
                        file.compression, file.binary_format = None, "xlsx"
                        return
                if len(members) != 1 or members[0].flag_bits & 1:
                    raise InputError(f"{file.name} doesn't hold just one file, unencrypted. Unpack it first.")
            if file.compression:
                magic = _magic(file)
            file.binary_format = _by_prefix(magic, _BINARY_FORMATS)
            if file.binary_format == "parquet":
                self._refuse_lake_tables_above(file.url or file.path)
            if file.compression and (file.binary_format or _by_prefix(magic, _COMPRESSIONS)):
                with file.open() as stream:
                    file.path, file.compression = self._copy(stream), None
                self.identify(file)

    def _refuse_lake_tables_above(self, path: Place) -> None:
        for folder in (path.resolve() if isinstance(path, Path) else path).parents:
            if str(folder) not in self._plain_folders:
                refuse_lake_table(folder)
                self._plain_folders.add(str(folder))

    def _copy(self, stream: IO[bytes]) -> Path:
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="input-", dir=self._scratch))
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
        files += (
            [Path(str(each)) for each, may_be_log in walk(path) if may_be_log]
            if os.path.isdir(path)
            else [path]
        )
    return files if all(map(os.path.isfile, files)) else None


def _magic(file: File) -> bytes:
    if file.compression == "gzip":  # a stream would unpack far more
        with file.path.open("rb", buffering=0) as packed:
            start = zlib.decompressobj(wbits=31).decompress(packed.read(1 << 10), _MAGIC_BYTES)
        if len(start) == _MAGIC_BYTES:
            return start
    with file.open() as stream:
        return stream.read(_MAGIC_BYTES)


def _by_prefix(magic: bytes, names: dict[bytes, str]) -> str | None:
    return next((name for prefix, name in names.items() if magic.startswith(prefix)), None)


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [
        each for each in archive.infolist() if not each.is_dir() and not each.filename.startswith("__MACOSX")
    ]


def _unpacked_name(path: str) -> str:
    stem, suffix = os.path.splitext(name := os.path.basename(path))
    return stem if suffix.lower() in _COMPRESSED_SUFFIXES else name


def _suffix(path: str) -> str:
    return os.path.splitext(_unpacked_name(path))[1].lower()


def _file_in(folder: Place, path: Place, given_name: str | None = None) -> File:
    home, location = location_of(folder), location_of(path)
    outer, inner = partition_of(home), partition_of(os.path.dirname(location).removeprefix(home))
    return File(
        given_name or str(path),
        Path(path.name) if isinstance(path, Url) else path,
        partition=outer | inner,
        outer_columns=frozenset(outer.keys() - inner.keys()),
        optional=not given_name and _suffix(path.name) not in (*SUFFIX_FORMATS, ".txt", ".dat", ".log", ""),
        location=location,
        url=path if isinstance(path, Url) else None,
        is_named=bool(given_name),
    )
