"""The lock that keeps a store to one writer."""

import errno
import fcntl
import logging
import os
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

LOCK_NAME = "parspade.lock"
LEASE_NAME = "parspade.lease"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL)
_BEAT_SECONDS = 0.5
_DEAD_AFTER_SECONDS = 20.0


class WriterLock:
    """flock or, where the file system has none, a lease: a file that its holder keeps changing.

    Both follow the folder when it is renamed, and neither outlasts a killed writer.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._descriptor: int | None = None
        self._lease: _Lease | None = None

    def acquire(self) -> bool:
        """False if another writer has it."""
        path = self._folder / LOCK_NAME
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        held = False
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last holder may have removed the file, or moved the folder.
            held = os.path.samestat(os.fstat(self._descriptor), path.stat())
        except (BlockingIOError, FileNotFoundError):
            pass
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            self._lease = _Lease(self._folder)
            held = self._lease.acquire()
        finally:
            if not held:
                self.release()
        return held

    def is_held(self) -> bool:
        """A writer that stood still for long has lost its lease."""
        return self._lease is None or self._lease.is_held()

    def release(self) -> None:
        if self._lease:
            self._lease.release()
        if self._descriptor is not None:
            with suppress(OSError):  # a forked child shares the descriptor, so closing may not unlock
                fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
        self._descriptor = self._lease = None


class _Lease:
    """Only changes are watched, so the machines' clocks needn't agree."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._token = os.open(folder, os.O_RDONLY), secrets.token_hex(8).encode()
        self._ended, self._beater = threading.Event(), threading.Thread(target=self._beat, daemon=True)

    def acquire(self) -> bool:
        if not self._create():
            seen, began, told = self._read(), time.monotonic(), False
            while seen is not None and (waited := time.monotonic() - began) < _DEAD_AFTER_SECONDS:
                if waited > 4 * _BEAT_SECONDS and not told:
                    told = True
                    log.info("This file system has no locks. Checking that the last writer has ended.")
                time.sleep(_BEAT_SECONDS / 2)
                if (now := self._read()) not in (seen, None):
                    return False
                seen = now
            if seen is not None:
                self._remove()
            if not self._create():
                return False
        self._beater.start()
        return True

    def is_held(self) -> bool:
        return (self._read() or b"").startswith(self._token)

    def release(self) -> None:
        self._ended.set()
        if self._beater.is_alive():
            self._beater.join()
        with suppress(OSError):
            if self.is_held():
                self._remove()
        os.close(self._folder)

    def _create(self) -> bool:
        try:
            descriptor = os.open(LEASE_NAME, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=self._folder)
        except FileExistsError:
            return False
        with open(descriptor, "wb") as file:
            file.write(self._token)
        return True

    def _read(self) -> bytes | None:
        """Opening the file afresh makes NFS ask the server."""
        try:
            with open(os.open(LEASE_NAME, os.O_RDONLY, dir_fd=self._folder), "rb") as file:
                return file.read()
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ESTALE):
                raise
            return None

    def _remove(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(LEASE_NAME, dir_fd=self._folder)

    def _beat(self) -> None:
        while not self._ended.wait(_BEAT_SECONDS):
            with suppress(OSError), open(os.open(LEASE_NAME, os.O_RDWR, dir_fd=self._folder), "r+b") as file:
                if file.read(len(self._token)) == self._token:
                    file.write(secrets.token_hex(4).encode())
