"""What the tasks of a long read gave, kept so that the same command need not read it again."""

import os
import pickle
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parspade.reading.columns.encoder import Extract
from parspade.runtime.bundle import read_sealed, write_sealed
from parspade.runtime.runner import Ticket
from parspade.runtime.scratch import discard
from parspade.runtime.tasks import packed
from parspade.runtime.workspace import Workspace


class Harvest(NamedTuple):
    """What one task gave. It may have run in another process, so what it learnt on the way comes along."""

    extracts: list[Extract]  # one for each of its batches
    unpacked: list[tuple[int, bytes] | None]  # of the files that it read whole
    said: set[str]  # the topics of notices

    def files(self) -> set[Path | None]:
        return {chunk.parcel.path for extract in self.extracts for chunk in extract.chunks}


class Receipts:
    def __init__(
        self, workspace: Workspace, folder: Path | None = None, prefix: str = "", delay: float = 0
    ) -> None:
        """With no folder, nothing is kept. `prefix` changes with the input and the options."""
        self._workspace, self._folder, self._prefix = workspace, folder, f"read-{prefix}-"
        self._due, self._shared_before = time.monotonic() + delay, workspace.shared
        found = folder.glob(f"{self._prefix}*.arrow") if folder else ()
        # They are pickles, so only this user's own are loaded.
        self._paths = {
            path.stem.rpartition("-")[0]: path
            for path in found
            if (status := path.stat()).st_uid == os.geteuid() and not status.st_mode & 0o022
        }

    def __bool__(self) -> bool:
        return bool(self._paths)

    def ticket(self, name: str) -> Ticket | None:
        """A task that gives the saved harvest, if all of it is intact."""
        path = self._paths.get(self._prefix + name)
        arrays = path and read_sealed(path)
        if arrays:
            saved = arrays["harvest"].tobytes()
            if all(map(read_sealed, pickle.loads(saved).files())):
                return Ticket(partial(pickle.loads, saved), portable=False)
        self._paths.pop(self._prefix + name, None)
        return None

    def keep(self, name: str, harvest: Harvest) -> None:
        if self._folder is None or (time.monotonic() < self._due and not self._paths):
            return
        self._workspace.shared = self._folder
        name, files = self._prefix + name, harvest.files()
        if name not in self._paths and files and all(files):
            arrays = {"harvest": np.frombuffer(packed(harvest), np.uint8)}
            self._paths[name] = path = write_sealed(self._folder, name, arrays)
            path.chmod(0o600)

    def clear(self) -> None:
        """Free the disk, once the rows are indexed."""
        for folder in {self._folder, self._workspace.shared}:
            for path in (*folder.glob("read-*.arrow"), *folder.glob("chunk-*.arrow")) if folder else ():
                discard(path)
        self._workspace.shared = self._shared_before
