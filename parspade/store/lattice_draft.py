"""Writing lattice.arrow by stretches. Most of a large one goes to disk while its tree is being merged."""

import os
import secrets
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from parspade.model.tree import Tree
from parspade.runtime.bundle import map_file, naming_in_errors, start_flushing, write_parts
from parspade.runtime.run import Run
from parspade.store.lattice_file import Catalog, Stretch, checksum_places, stretches_of
from parspade.store.manifest import Manifest

_LEAST_NODES_AHEAD = 2_000_000
_MANIFEST_SLACK = 200  # for the counts, which are known last


class LatticeDraft:
    def __init__(self, path: Path) -> None:
        self.path, self.generation = path, secrets.token_hex(8)
        self._manifest_size = 0
        self._waiting: list[tuple[int, Stretch]] | None = None  # each after so many nodes
        self._written: dict[int, tuple[Stretch, bytes]] = {}  # by offset, with its digest

    def ahead(
        self, catalog: Catalog, manifest: Manifest, tree: Tree, merged: int
    ) -> list[Callable[[], object]]:
        """Tasks for the further stretches that hold only the first `merged` nodes, which must not change.

        The other arguments are a guess at the commit. If it is wrong, `finish` writes those stretches again.
        """
        if len(tree) < _LEAST_NODES_AHEAD:
            return []
        if self._waiting is None:
            manifest = replace(manifest, generation=self.generation)
            self._manifest_size = len(manifest.to_json()) + _MANIFEST_SLACK
            stretches = stretches_of(tree, catalog, manifest, self._manifest_size)
            self._waiting = [(_nodes_in(stretch, tree), stretch) for stretch in stretches]
        ready = [stretch for nodes, stretch in self._waiting if nodes <= merged]
        self._waiting = [pair for pair in self._waiting if pair[0] > merged]
        return [partial(self._write, self._file, stretch) for stretch in ready]

    def finish(self, tree: Tree, catalog: Catalog, manifest: Manifest, run: Run) -> None:
        stretches = stretches_of(tree, catalog, manifest, self._manifest_size)
        tasks = [partial(self._write, self._file, each) for each in stretches if not self._has(each)]
        run.map("write", tasks, portable=False)
        checksum = xxhash.xxh3_64_hexdigest(b"".join(self._written[each.offset][1] for each in stretches))
        with naming_in_errors(self.path), closing(self):
            size = stretches[-1].offset + stretches[-1].size
            if self.path.stat().st_size > size:  # truncating waits for the disk, even if nothing is cut
                self._file.truncate(size)
            for place in checksum_places(map_file(self.path)):
                os.pwrite(self._file.fileno(), checksum.encode(), place)

    def close(self) -> None:
        self._written.clear()
        if file := vars(self).pop("_file", None):
            file.close()

    @cached_property
    def _file(self) -> BinaryIO:
        return self.path.open("wb", buffering=0)

    def _has(self, stretch: Stretch) -> bool:
        return stretch.offset in self._written and _spans(self._written[stretch.offset][0]) == _spans(stretch)

    def _write(self, file: BinaryIO, stretch: Stretch) -> None:
        with naming_in_errors(self.path):
            write_parts(file.fileno(), stretch.parts, stretch.offset)
            start_flushing(file.fileno(), stretch.offset, stretch.size)
        self._written[stretch.offset] = stretch, stretch.digest()


def write_lattice(path: Path, tree: Tree, catalog: Catalog, manifest: Manifest, run: Run) -> None:
    with closing(LatticeDraft(path)) as draft:
        draft.finish(tree, catalog, manifest, run)


def _spans(stretch: Stretch) -> list[tuple[int, int]]:
    """Where its parts lie in memory. A stretch keeps them alive, so no others can lie there."""
    return [(np.frombuffer(part, np.uint8).ctypes.data, len(part)) for part in stretch.parts]


def _nodes_in(stretch: Stretch, tree: Tree) -> int:
    """How many nodes must be merged for it. One that isn't a piece of a column waits for the commit."""
    (address, size), *others = _spans(stretch)
    for column in () if others else tree.columns.values():
        if 0 <= (first := address - column.ctypes.data) < column.nbytes:
            return -(-(first + size) // column.itemsize)
    return len(tree) + 1
