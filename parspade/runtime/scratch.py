"""Temporary folders and files, made so that they also go away on NFS.

There, a file that is deleted while it is mapped lingers under a hidden name until it is unmapped, and its
folder can't be removed. A result may map its files for as long as it lives. So no file is deleted inside a
temporary folder: it is first moved up to where the folder was made.
"""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

_PREFIX, _SUFFIX = ".parspade-", ".tmp"
_ZEROS_AT_ONCE = 1 << 20


@contextmanager
def temporary_folder(parent: str | os.PathLike[str]) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(_SUFFIX, _PREFIX, os.fspath(parent))).absolute()
    try:
        yield folder
    finally:
        remove_folder(folder)


def lasting(folder: Path) -> Path:
    """The folder, or the nearest above it that is in no temporary one."""
    ours = [each for each in (folder, *folder.parents) if each.match(f"{_PREFIX}*{_SUFFIX}")]
    return ours[-1].parent if ours else folder


def discard(file: Path) -> None:
    """Delete a file that may still be mapped."""
    with suppress(FileNotFoundError):
        if (place := lasting(file.parent)) != file.parent:
            file = file.rename(place / f"{_PREFIX}{os.urandom(8).hex()}")
        file.unlink()


def clear_away(files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):
            discard(file)


def remove_folder(folder: Path) -> None:
    clear_away(Path(place, name) for place, _, names in os.walk(folder) for name in names)
    shutil.rmtree(folder, ignore_errors=True)


def scratch_bytes(folder: Path, size: int) -> "np.ndarray":
    """Zeros in a mapped file without a name. Unlike with `mmap`, it doesn't count as an open file."""
    import ctypes

    import numpy as np
    import pyarrow as pa

    with tempfile.TemporaryFile(dir=lasting(folder)) as file:
        # Claim the space now: on a full disk, writing to a sparse mapping is a SIGBUS.
        try:
            os.posix_fallocate(file.fileno(), 0, size)
        except (AttributeError, OSError) as error:  # macOS lacks it, and musl does where the file system does
            if isinstance(error, OSError) and error.errno != errno.EOPNOTSUPP:
                raise
            for start in range(0, size, _ZEROS_AT_ONCE):
                file.write(bytes(min(_ZEROS_AT_ONCE, size - start)))
            file.flush()
        with pa.memory_map(f"/dev/fd/{file.fileno()}", "r+") as mapping:
            content = mapping.read_buffer()
    writable: Any = (ctypes.c_uint8 * size).from_address(content.address)  # Arrow's views are read-only
    writable.content = content
    return np.frombuffer(writable, np.uint8)
