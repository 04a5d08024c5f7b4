"""Changing a store: one writer at a time, new files first, then one rename that publishes them."""

import logging
import os
import re
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from parspade.errors import StoreError
from parspade.model.tree import Tree
from parspade.runtime.bundle import sync
from parspade.runtime.run import Run
from parspade.runtime.scratch import clear_away, discard, remove_folder
from parspade.store.commits import publishing
from parspade.store.lattice_draft import LatticeDraft
from parspade.store.lattice_file import LATTICE_NAME, Catalog, read_generation, read_lattice
from parspade.store.lock import LOCK_NAME, WriterLock
from parspade.store.manifest import FORMAT_VERSION, LedgerEntry, Manifest
from parspade.store.sharing import is_shared
from parspade.store.snapshot import IDLISTS_NAME, Snapshot, lattice_path
from parspade.version import VERSION

if TYPE_CHECKING:
    from parspade.store.ledger import Ledger

log = logging.getLogger(__name__)

WORK_NAME = "unfinished"
_OWN_NAME = re.compile(r"(\d{6,}|ledger)-[0-9a-f]{8}\.arrow")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class StoreWriter:
    """Holds the store's lock. On leaving, it removes what it wrote unless that was committed or is kept.

    A new store grows in a hidden folder beside its place, so that the place stays empty until it is whole.
    """

    def __init__(self, path: Path, may_replace: bool = True) -> None:
        self.path, self.target = path, Path(os.path.realpath(path.expanduser()))
        self._beside = self.target.parent / f".{self.target.name}.{WORK_NAME}"
        self.home = self.target if self.target.exists() else self._beside
        self.blocks_folder, self.work_folder = self.home / IDLISTS_NAME, self.home / WORK_NAME
        self.draft = LatticeDraft(self.work_folder / LATTICE_NAME)
        self.keep_unfinished = False  # for a run that can be resumed
        self._may_replace, self._begun = may_replace, False
        self._lock = WriterLock(self.home)
        self._syncer = ThreadPoolExecutor(1)
        self._syncs: list[Future[None]] = []
        self._serial = 0
        self._generation: str | None = None
        self._committed: set[str] | None = None  # the files that the lattice names; None if unknown
        self._spared: set[str] = set()

    @classmethod
    def for_mining(cls, path: Path, overwrite: bool) -> "StoreWriter":
        writer = cls(path, overwrite)
        target = writer.target
        if target.exists() and not target.is_dir():
            raise StoreError(f"{path} is a file. A store is a folder: give another name.")
        has_lattice = (target / LATTICE_NAME).exists()
        ours = (target / LOCK_NAME).exists() or (has_lattice and (target / IDLISTS_NAME).is_dir())
        if target.exists() and any(target.iterdir()) and not (ours or read_generation(target / LATTICE_NAME)):
            raise StoreError(f"{path} has other files and is not a store. Give a new or empty folder.")
        if has_lattice and not overwrite:
            raise writer._is_a_store()
        return writer

    @classmethod
    def for_updating(cls, path: Path) -> "StoreWriter":
        file = lattice_path(path)
        if file.name != LATTICE_NAME or not (file.parent / IDLISTS_NAME).is_dir():
            raise StoreError(
                f"An update needs the store's {IDLISTS_NAME} folder, and there is none beside {file}."
            )
        return cls(file.parent)

    def __enter__(self) -> Self:
        self.home.mkdir(parents=True, exist_ok=True)
        if not self._lock.acquire():
            raise StoreError(f"Another parspade is writing to {self.path}. Try again when it has ended.")
        self._generation = read_generation(self.home / LATTICE_NAME)
        self.blocks_folder.mkdir(exist_ok=True)
        # Another mine may have ended between the first look and the lock.
        if (self.target / LATTICE_NAME).exists() and not (self._may_replace and self.home == self.target):
            self.__exit__()
            raise self._is_a_store()
        return self

    def __exit__(self, *_: object) -> None:
        self._syncer.shutdown(cancel_futures=True)
        try:
            with suppress(OSError):  # the run has failed already
                self.draft.close()
            if self.keep_unfinished:
                self.draft.path.unlink(missing_ok=True)
                log.warning("The work so far is kept. Run the same command again to resume it.")
            # A run that fails before it begins, say on a cluster's address, leaves an earlier one's work.
            elif self._lock.is_held() and (self._begun or not self.work_folder.exists()):
                self.clear()
                if not (self.home / LATTICE_NAME).exists():
                    self._remove_home()
        finally:
            self._lock.release()

    def clear(self) -> None:
        """Remove what isn't part of the committed store: leftovers of any run, and replaced blocks."""
        remove_folder(self.work_folder)
        named = self._names_in_lattice()
        if named is not None and self.blocks_folder.is_dir():
            for file in self.blocks_folder.iterdir():
                if (
                    _OWN_NAME.fullmatch(file.name)
                    and file.name not in named
                    and file.name not in self._spared
                ):
                    discard(file)

    def begin(self, current: Manifest | None = None) -> None:
        """Start afresh, to replace the store or to change its `current` state."""
        if current:
            self._generation, self._committed = current.generation, current.files
            self._serial = max((block.serial for block in current.blocks), default=0)
        self._begun = True
        self.clear()
        self.work_folder.mkdir(exist_ok=True)  # on NFS it stays while a deleted file of it is mapped
        # From before the store's folder was there. No run would resume it, and it holds customers' rows.
        is_abandoned = self.home != self._beside and (self._beside / LOCK_NAME).exists()
        if is_abandoned and (lock := WriterLock(self._beside)).acquire():
            remove_folder(self._beside)
            lock.release()

    def spare_readers(self) -> None:
        """On a shared file system, leave replaced blocks to the next writer: others may be reading them."""
        if is_shared(self.target):
            self._spared = set(self._committed or ())

    def resume(self) -> None:
        """Go on with what an earlier run left."""
        self._begun = self.keep_unfinished = True

    def next_serial(self, count: int = 1) -> int:
        """The first of `count` numbers for new blocks."""
        self._serial += count
        return self._serial - count + 1

    def sync_soon(self, block: Path) -> None:
        """Start taking a block to disk, so that the commit need not wait for it."""
        self._syncs.append(self._syncer.submit(sync, block))

    def add_ledger(self, ledger: "Ledger") -> LedgerEntry:
        entry = ledger.write(self.blocks_folder)
        self.sync_soon(self.blocks_folder / entry.name)
        return entry

    def commit(self, tree: Tree, catalog: Catalog, manifest: Manifest, run: Run) -> Snapshot:
        manifest = replace(
            manifest,
            generation=self.draft.generation,
            updated=now(),
            written_by=VERSION,
            format_version=FORMAT_VERSION,
        )
        draft, file = self.draft.path, self.home / LATTICE_NAME
        self._check_alone(manifest)
        self._syncs.append(self._syncer.submit(sync, self.blocks_folder))
        self.draft.finish(tree, catalog, manifest, run)
        with run.report.waiting_for_disk():
            sync(draft)
            for syncing in self._syncs:
                syncing.result()
        self._check_alone(manifest)
        run.stop_showing()
        with publishing() if self.home == self.target else nullcontext():
            draft.replace(file)
        self._generation, self._committed = manifest.generation, manifest.files
        self.keep_unfinished = False
        sync(self.home)
        if self.home != self.target:
            try:
                with publishing():
                    self.home = self.home.rename(self.target)
            except OSError as error:
                raise StoreError(
                    f"The new store can't be moved to {self.path}: {error.strerror}. "
                    f"It is complete, in {self.home}."
                ) from error
            self.blocks_folder, self.work_folder = self.home / IDLISTS_NAME, self.home / WORK_NAME
            sync(self.home.parent)
        # Freeing the search's files takes a second for every few gigabytes.
        files, cores = list(self.work_folder.glob("*.arrow")), run.threads
        run.map(
            "write",
            [partial(clear_away, files[first::cores]) for first in range(min(cores, len(files)))],
            portable=False,
        )
        return Snapshot(tree, catalog, manifest, self.path, self.target / LATTICE_NAME)

    def _is_a_store(self) -> StoreError:
        return StoreError(
            f"{self.path} is a store already. Use --overwrite to replace it, or update to add to it."
        )

    def _check_alone(self, manifest: Manifest) -> None:
        """On NFS mounted with nolock, the lock keeps out only this machine's writers."""
        present = {file.name for file in self.blocks_folder.iterdir()}
        same_lattice = read_generation(self.home / LATTICE_NAME) == self._generation
        if not (same_lattice and present >= manifest.files and self._lock.is_held()):
            raise StoreError(
                f"Another parspade changed {self.path} meanwhile. Nothing was written: run again."
            )

    def _names_in_lattice(self) -> set[str] | None:
        """The files that the lattice on disk names. None if it can't be read: then all must stay."""
        file = self.home / LATTICE_NAME
        if not file.exists():
            return set()
        if self._committed is not None and read_generation(file) == self._generation:
            return self._committed
        try:
            return read_lattice(file)[2].files
        except StoreError:
            return None

    def _remove_home(self) -> None:
        if self.home != self.target:
            remove_folder(self.home)
        elif not any(self.blocks_folder.iterdir()):
            self.blocks_folder.rmdir()
            (self.home / LOCK_NAME).unlink(missing_ok=True)
