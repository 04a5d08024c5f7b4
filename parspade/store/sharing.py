"""Stores on file systems that several machines share."""

import errno
from functools import lru_cache
from pathlib import Path

from parspade.runtime.resources import file_system_of

GONE = (errno.ENOENT, errno.ESTALE)
_SHARED = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "fuse.", "panfs", "wekafs", "afs", "9p")


@lru_cache
def is_shared(folder: Path) -> bool:
    """There, reading a mapped file that another machine has deleted kills the reader."""
    return file_system_of(folder).startswith(_SHARED)
