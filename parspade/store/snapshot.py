"""One committed state of a store. It keeps answering for that state while updates go on."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from parspade.errors import DamagedStoreError, StoreError
from parspade.model.tree import Tree
from parspade.store.lattice_file import LATTICE_NAME, Catalog, read_generation, read_lattice
from parspade.store.manifest import Manifest

if TYPE_CHECKING:
    from parspade.store.idlists import Idlists

IDLISTS_NAME = "idlists"


class StaleSnapshot(StoreError):
    """An update has removed blocks that this state needs. Open the store again."""


@dataclass
class Snapshot:
    tree: Tree
    catalog: Catalog
    manifest: Manifest
    path: Path | None = None  # as the user gave it; None for a lattice that is kept nowhere
    file: Path | None = None  # absolute
    opened_idlists: "Idlists | None" = None

    @property
    def item_names(self) -> pa.LargeStringArray | None:
        return self.catalog.names

    @property
    def folder(self) -> Path | None:
        """The store's folder, unless the lattice file is on its own."""
        in_store = self.file and self.file.name == LATTICE_NAME and (self.file.parent / IDLISTS_NAME).is_dir()
        return self.file.parent if self.file and in_store else None

    @property
    def has_idlists(self) -> bool:
        return self.opened_idlists is not None or self.folder is not None

    def is_current(self) -> bool:
        return self.file is None or read_generation(self.file) == self.manifest.generation

    def idlists(self, purpose: str) -> "Idlists":
        if self.opened_idlists is None:
            from parspade.store.idlists import Idlists

            if self.folder is None:
                raise StoreError(
                    f"{purpose} needs the store's {IDLISTS_NAME} folder, but {self.path} is only the "
                    "lattice file. Give the whole store."
                )
            try:
                entries, decimals = self.manifest.blocks, self.manifest.clock.decimals
                self.opened_idlists = Idlists.open(
                    self.folder / IDLISTS_NAME, entries, self.catalog.ids, decimals
                )
            except DamagedStoreError:
                if self.is_current():
                    raise
                raise StaleSnapshot(f"{self.path} was updated meanwhile. Open it again.") from None
        return self.opened_idlists

    def describe(self) -> dict[str, Any]:
        tree, manifest = self.tree, self.manifest
        frequent = tree.frequent()
        return {
            "customers": manifest.customers,
            "items": int((tree.support[: len(tree.labels)] > 0).sum()),
            "min_support": str(manifest.threshold),
            "min_count": tree.min_count,
            "patterns": manifest.patterns,
            "longest_pattern": sum(bool(frequent[level].any()) for level in tree.levels),
            "border_stored": int((tree.support < tree.min_count).sum()),
            "constraints": asdict(manifest.constraints),
            "times": manifest.clock.kind,
            "expired_before": manifest.expired_before,
            "input_options": manifest.input_options.as_dict(),
            "updates": manifest.updates,
            "blocks": len(manifest.blocks),
            "idlist_bytes": sum(block.size for block in manifest.blocks),
            "has_idlists": self.has_idlists,
            "created": manifest.created,
            "updated": manifest.updated,
            "written_by": manifest.written_by,
            "format_version": manifest.format_version,
        }


def lattice_path(store: str | os.PathLike[str]) -> Path:
    given = Path(store).expanduser()
    file = given / LATTICE_NAME if given.is_dir() else given
    if not file.is_file():
        reason = f"it has no {LATTICE_NAME}" if given.is_dir() else "there is no such folder or file"
        raise StoreError(f"{given} is not a store: {reason}.")
    return file


def open_snapshot(store: str | os.PathLike[str]) -> Snapshot:
    file = lattice_path(store)
    return Snapshot(*read_lattice(file), Path(store), file.absolute())
