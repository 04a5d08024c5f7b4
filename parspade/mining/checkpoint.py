"""The idlists of an unfinished mine, kept so that the same command need not read its input again."""

import os
from pathlib import Path

import xxhash

from parspade.errors import StoreError
from parspade.runtime.run import Run
from parspade.store.idlists import Idlists
from parspade.store.lattice_draft import write_lattice
from parspade.store.lattice_file import read_lattice
from parspade.store.ledger import Ledger
from parspade.store.manifest import FORMAT_VERSION
from parspade.store.snapshot import Snapshot
from parspade.store.writer import StoreWriter
from parspade.version import VERSION


def fingerprint(files: list[Path], *settings: object) -> str:
    """Changes with any file or context. Unlike a modification time, a change time can't be set back."""
    states = [
        (os.path.abspath(file), s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns)
        for file in files
        for s in [file.stat()]
    ]
    return xxhash.xxh3_128_hexdigest(
        repr((VERSION, FORMAT_VERSION, states, settings)).encode(errors="surrogateescape")
    )


def save_start(writer: StoreWriter, name: str, start: Snapshot, run: Run) -> None:
    write_lattice(writer.work_folder / f"start-{name}.arrow", start.tree, start.catalog, start.manifest, run)
    writer.keep_unfinished = True


def load_start(writer: StoreWriter, name: str) -> Snapshot | None:
    """The state that an earlier run with this fingerprint saved, if all of it is intact."""
    try:
        tree, catalog, manifest = read_lattice(writer.work_folder / f"start-{name}.arrow")
        idlists = Idlists.open(writer.blocks_folder, manifest.blocks, catalog.ids, manifest.clock.decimals)
        idlists.check()
        if manifest.ledger is None:
            return None
        Ledger.read(writer.blocks_folder, manifest)
    except (StoreError, FileNotFoundError):
        return None
    for file in manifest.files:
        writer.sync_soon(writer.blocks_folder / file)
    return Snapshot(tree, catalog, manifest, opened_idlists=idlists)
