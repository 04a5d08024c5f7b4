"""Stores on file systems that several machines share."""

import errno
from functools import lru_cache
from pathlib import Path

GONE = (errno.ENOENT, errno.ESTALE)
_SHARED = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "fuse.", "panfs", "wekafs", "afs", "9p")


@lru_cache
def is_shared(folder: Path) -> bool:
    """There, reading a mapped file that another machine has deleted kills the reader."""
    import psutil

    resolved = folder.resolve()
    mounts = [each for each in psutil.disk_partitions(all=True) if resolved.is_relative_to(each.mountpoint)]
    mounts.sort(key=lambda mount: len(mount.mountpoint))
    return bool(mounts) and mounts[-1].fstype.startswith(_SHARED)
