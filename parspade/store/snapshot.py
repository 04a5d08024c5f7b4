"""One committed state of a store. It keeps answering for that state while updates go on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from parspade.errors import DamagedStoreError, StoreError
from parspade.model.tree import Tree
from parspade.store.lattice_file import LATTICE_NAME, Catalog, read_generation, read_lattice
from parspade.store.manifest import Manifest
from parspade.store.sharing import GONE, is_shared

if TYPE_CHECKING:
    from parspade.store.idlists import Idlists
    from parspade.store.ledger import Ledger

IDLISTS_NAME = "idlists"
_BYTES_PER_NODE, _BYTES_PER_ROW = 500, 100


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

    def __getstate__(self) -> dict[str, Any]:
        """A store's blocks are opened again. Those of a lattice that is kept nowhere go along."""
        opened = self.opened_idlists if self.file is None else None
        return vars(self) | {"opened_idlists": opened and opened.detached()}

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

    @property
    def query_bytes(self) -> int:
        """A generous guess at the arrays of any query that only passes over its nodes and histories."""
        return _BYTES_PER_NODE * len(self.tree) + _BYTES_PER_ROW * sum(
            block.entries for block in self.manifest.blocks
        )

    def is_current(self) -> bool:
        return self.file is None or read_generation(self.file) == self.manifest.generation

    def idlists(self, purpose: str) -> "Idlists":
        if self.opened_idlists is None:
            from parspade.store.idlists import Idlists

            entries, decimals = self.manifest.blocks, self.manifest.clock.decimals
            with self._reading(purpose) as folder:
                self.opened_idlists = Idlists.open(folder, entries, self.catalog.ids, decimals)
        elif self.file and is_shared(self.file.parent) and not self.is_current():
            # Another machine may delete these blocks at any moment, and then their mappings are deadly.
            raise self._stale()
        return self.opened_idlists

    def ledger(self, purpose: str) -> "Ledger":
        """For a store of format 1, the one that its first update starts from."""
        from parspade.store.item_names import ItemNames
        from parspade.store.ledger import Ledger

        with self._reading(purpose) as folder:
            if self.manifest.ledger:
                return Ledger.read(folder, self.manifest)
        return Ledger.of_format_1(self.manifest, ItemNames.inherited(self.catalog.ids, self.catalog.names))

    def whole_manifest(self, purpose: str) -> Manifest:
        """With the store's --where among its input options, which the lattice file leaves out."""
        manifest = self.manifest
        if self.file is None or not (manifest.has_where or (manifest.format_version == 2 and self.folder)):
            return manifest
        options = replace(manifest.input_options, where=self.ledger(purpose).where)
        return replace(manifest, input_options=options, has_where=False)

    @contextmanager
    def _reading(self, purpose: str) -> Iterator[Path]:
        if self.folder is None:
            raise StoreError(
                f"{purpose} needs the store's {IDLISTS_NAME} folder, but {self.path} is only the "
                "lattice file. Give the whole store."
            )
        try:
            yield self.folder / IDLISTS_NAME
        except (DamagedStoreError, OSError) as error:
            if not self.is_current():
                raise self._stale() from None
            if isinstance(error, OSError) and error.errno in GONE:
                raise DamagedStoreError(f"{error.filename} is missing from the store.") from None
            raise

    def _stale(self) -> StaleSnapshot:
        return StaleSnapshot(f"{self.path} was updated meanwhile. Open it again.")

    def batches(self) -> list[dict[str, Any]]:
        """Those that count, oldest first. Format 1 didn't count rows by batch."""
        return [
            {
                "number": record.number,
                "name": record.name or None,
                "path": record.path or None,
                "bytes": record.size if record.key or record.size else None,
                "rows": None if record.inherited else record.rows,
                "applied": record.applied,
            }
            for record in self.ledger("--batches").batches
            if not record.retracted
        ]

    def describe(self) -> dict[str, Any]:
        tree, manifest = self.tree, self.manifest
        by_level = (tree.support[max(level.start, tree.first_root) : level.stop] for level in tree.levels)
        where = manifest.input_options.where
        with suppress(StaleSnapshot):
            where = self.whole_manifest("info").input_options.where if self.folder else where
        return {
            "customers": manifest.customers,
            "items": int((tree.support[: len(tree.labels)] > 0).sum()),
            "min_support": str(manifest.threshold),
            "min_count": tree.min_count,
            "patterns": manifest.patterns,
            "longest_pattern": sum(int(each.max(initial=0)) >= tree.min_count for each in by_level),
            "border_stored": len(tree) - tree.count_frequent(),
            "constraints": asdict(manifest.constraints),
            "times": manifest.clock.kind,
            "expired_before": manifest.expired_before,
            "input_options": manifest.input_options.as_dict() | ({"where": where} if where else {}),
            "updates": manifest.updates,
            "blocks": len(manifest.blocks),
            "idlist_bytes": sum(block.size for block in manifest.blocks),
            "has_idlists": self.has_idlists,
            "created": manifest.created,
            "updated": manifest.updated,
            "written_by": manifest.written_by,
            "format_version": manifest.format_version,
        }


def is_store(name: str | os.PathLike[str]) -> bool:
    """Or a lattice file on its own."""
    path = Path(os.path.expanduser(name))
    is_lattice = path.suffix == ".arrow" and os.path.isfile(path) and read_generation(path)
    return bool(name and (is_lattice or os.path.isfile(path / LATTICE_NAME)))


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
