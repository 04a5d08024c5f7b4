"""An input file: opening it whatever its compression, and noticing if it changes."""

import lzma
import os
import time
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from isal import igzip, isal_zlib

from parspade.errors import InputError
from parspade.model.fingerprints import Digester
from parspade.model.input_formats import INPUT_FORMATS
from parspade.reading.urls import Url

_END_BYTES, _MAGIC_BYTES = 4096, 10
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

    def look_inside(self) -> bool:
        """Find its compression and binary format. Returns whether it must be unpacked to be read."""
        self.path, status = self.path.absolute(), self.path.stat()
        head, tail = self._ends(status.st_size)
        self.size, self.stamp = status.st_size, (status.st_size, status.st_mtime_ns, zlib.crc32(head + tail))
        magic = head[:_MAGIC_BYTES]
        self.compression = _by_prefix(magic[4:] if magic.startswith(b"BZh") else magic, _COMPRESSIONS)
        if self.compression == "zip":
            with zipfile.ZipFile(self.path) as archive:
                members = _members(archive)
            if {"[Content_Types].xml", "mimetype"} & {member.filename for member in members}:
                self.compression, self.binary_format = None, "xlsx"
                return False
            if len(members) != 1 or members[0].flag_bits & 1:
                raise InputError(f"{self.name} doesn't hold just one file, unencrypted. Unpack it first.")
        if self.compression == "gzip":  # a stream would unpack far more
            magic = zlib.decompressobj(wbits=31).decompress(head, _MAGIC_BYTES)
        if self.compression and (self.compression != "gzip" or len(magic) < _MAGIC_BYTES):
            with self.open() as stream:
                magic = stream.read(_MAGIC_BYTES)
        self.binary_format = _by_prefix(magic, _BINARY_FORMATS)
        return bool(self.compression and (self.binary_format or _by_prefix(magic, _COMPRESSIONS)))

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
                may_grow and status.st_size > size and zlib.crc32(b"".join(self._ends(size))) == ends
            ):
                return
        except FileNotFoundError:
            pass
        raise self.changed() from None

    def _ends(self, size: int) -> tuple[bytes, bytes]:
        with self.path.open("rb", buffering=0) as stream:
            head = stream.read(min(size, _END_BYTES))
            stream.seek(size - len(head))
            return head, stream.read(len(head))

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
        return SUFFIX_FORMATS.get(suffix_of(self.name))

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


def _by_prefix(magic: bytes, names: dict[bytes, str]) -> str | None:
    return next((name for prefix, name in names.items() if magic.startswith(prefix)), None)


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [
        each for each in archive.infolist() if not each.is_dir() and not each.filename.startswith("__MACOSX")
    ]


def _unpacked_name(path: str) -> str:
    stem, suffix = os.path.splitext(name := os.path.basename(path))
    return stem if suffix.lower() in _COMPRESSED_SUFFIXES else name


def packed_namesakes(location: str) -> set[str]:
    """Where the file would be in each other compression."""
    plain = location.removesuffix(os.path.basename(location)) + _unpacked_name(location)
    return {plain + suffix for suffix in _COMPRESSED_SUFFIXES} - {location}


def suffix_of(path: str) -> str:
    return os.path.splitext(_unpacked_name(path))[1].lower()
