"""Files and folders in object stores, behind the few methods of a path that finding files needs."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import IO, Any
from urllib.parse import quote, unquote

import pyarrow as pa

from parspade.errors import InputError

_URL = re.compile(r"(?s)([A-Za-z][A-Za-z0-9+]+://)([^/:@]*:[^@]*@)?([^/?]*)([^?]*)(\?.*)?")
_TAG = "(?i)etag|generation|hash"  # in an object's metadata
_REQUESTS = 16


def is_url(name: str) -> bool:
    return bool(_URL.fullmatch(name))


def without_secrets(name: str) -> str:
    """A URL's keys and query go into no message and no store."""
    parts = _URL.fullmatch(name)
    return parts[1] + parts[3] + unquote(parts[4]).rstrip("/") if parts else name


def ask_states(urls: list["Url"]) -> None:
    """Side by side, as each is a wait for the server. A failure shows when its state is next asked for."""
    with ThreadPoolExecutor(_REQUESTS) as pool:
        for url in urls:
            pool.submit(url.state)


class Url:
    def __init__(self, files: Any, key: str, location: str, info: Any = None) -> None:
        """`key` is its path in the file system `files`."""
        self._files, self._key, self._location, self._info = files, key, location, info
        self._state: tuple[object, ...] = ()
        self.name, self.suffix = location.rpartition("/")[2], PurePosixPath(location).suffix

    @classmethod
    def parse(cls, url: str) -> "Url":
        from pyarrow.fs import FileSystem

        location = without_secrets(url)
        spelled = _URL.sub(
            lambda parts: "".join([*parts.groups("")[:3], quote(parts[4], "/%"), parts[5] or ""]), url
        )
        try:
            files, key = FileSystem.from_uri(spelled)
        except (pa.ArrowException, OSError, ValueError, ImportError) as error:
            reason = str(error).replace(spelled, location)
            raise InputError(f"{location} can't be opened as a URL of pyarrow.fs: {reason}") from None
        return cls(files, key.rstrip("/"), location)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Url, (None, self._key, self._location)  # workers read its copy, and get no keys

    def __str__(self) -> str:
        return self._location

    def __truediv__(self, name: str) -> "Url":
        return Url(self._files, f"{self._key}/{name}", f"{self._location}/{name}")

    @property
    def parent(self) -> "Url":
        return Url(self._files, self._key.rpartition("/")[0], self._location.rpartition("/")[0])

    @property
    def parents(self) -> list["Url"]:
        return [self.parent, *self.parent.parents] if "/" in self._key.strip("/") else []

    def is_dir(self) -> bool:
        return bool(self._kind() == "Directory")

    def is_file(self) -> bool:
        return bool(self._kind() == "File")

    def is_symlink(self) -> bool:
        return False

    def iterdir(self) -> list["Url"]:
        from pyarrow.fs import FileSelector

        with self._reporting():
            listed = self._files.get_file_info(FileSelector(self._key, allow_not_found=True))
        return [Url(self._files, each.path, f"{self._location}/{each.base_name}", each) for each in listed]

    def matches(self) -> list["Url"]:
        """What its wildcards stand for."""
        if "*" not in self._key:
            return [self]
        folders = (each for each in self.parent.matches() if each.is_dir())
        found = (each for folder in folders for each in folder.iterdir() if fnmatchcase(each.name, self.name))
        return sorted(found, key=str)

    @contextmanager
    def download(self) -> Iterator[IO[bytes]]:
        with self._reporting(), self._files.open_input_stream(self._key, compression=None) as stream:
            yield stream

    def read_bytes(self) -> bytes:
        with self.download() as stream:
            return stream.read()

    def state(self) -> tuple[object, ...]:
        """Values that change with its content. An object's times are too coarse for that without its tag."""
        if not self._state:
            with self._reporting(), self._files.open_input_file(self._key) as stream:
                tags = sorted(each for each in stream.metadata().items() if re.search(_TAG, each[0]))
                self._state = stream.size(), *(tags or [self._files.get_file_info(self._key).mtime_ns])
        return self._state

    def _kind(self) -> str:
        with self._reporting():
            self._info = self._info or self._files.get_file_info(self._key)
        return str(self._info.type.name)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self._location} can't be read: {error}") from error
