"""Finished tasks on disk: their nodes leave memory, and a mine that is started again continues from them."""

import time
from functools import cached_property
from pathlib import Path

import numpy as np
import xxhash

from parspade.model.arrays import offsets_of
from parspade.model.layouts import NODE_FIELDS
from parspade.model.tree import Tree
from parspade.runtime.bundle import map_file, read_bundle, read_sealed, seal_of, sealed_path, write_sealed
from parspade.search.merge import Finding, Growth
from parspade.search.worker import NODES_NAME

_UNSAVED_NODES = 2_000_000, 8_000_000  # at most so many: the first with little memory, the second with plenty
# A long run saves less often, so that it doesn't end up with more files than it can map.
_SHARE_AT_RISK = 0.005


def _prefix_of(tree: Tree) -> str:
    state = xxhash.xxh3_64(b"%d" % tree.min_count)
    for column in tree.columns.values():
        state.update(column.data)
    return f"part-{state.hexdigest()}"


def saved_for(folder: Path, tree: Tree) -> list[Path]:
    """The files that grow this tree, in order. It is hashed only if there are any, as it may be large."""
    files = sorted(folder.glob("part-*.arrow"))
    prefix = _prefix_of(tree) if files else ""
    return [path for path in files if path.name.startswith(prefix)]


class Journal:
    """Each file lists some tasks in order, with the nodes of those that wrote no file of their own.

    Its name says which tree it grows, its place in the order, and its checksum. Nothing is synced: a file
    that a crash tore fails its checksum, and the run resumes from before it.
    """

    def __init__(self, folder: Path, growth: Growth, pause: float, memory: int) -> None:
        self._most_unsaved = np.clip(memory // (32 * NODE_FIELDS), *_UNSAVED_NODES)
        self._folder, self._growth, self._pause = folder, growth, pause
        self._files = self._saved_tasks = 0
        self._saved_size = growth.size
        self._began = self._saved_at = time.monotonic()

    def replay(self) -> bool:
        """Add the tasks that an earlier run saved for the same tree, and say whether there were any."""
        files = saved_for(self._folder, self._growth.tree)
        for path in files:
            arrays = read_sealed(path) if path.name.startswith(f"{self._next_name()}-") else None
            tasks = self._tasks_in(arrays) if arrays else []
            if not tasks or not all(
                read_sealed(task.nodes) for task in tasks if isinstance(task.nodes, Path)
            ):
                break
            for task in tasks:
                self._growth.extend(task)
            self._mark_saved()
        for path in files[self._files :]:
            path.unlink()
        return self._files > 0

    def save_if_due(self) -> None:
        growth, now = self._growth, time.monotonic()
        pause = max(self._pause, _SHARE_AT_RISK * (now - self._began))
        if growth.size - self._saved_size < self._most_unsaved and now - self._saved_at < pause:
            return
        tasks = growth.found[self._saved_tasks :]
        checksums = [seal_of(task.nodes) if isinstance(task.nodes, Path) else 0 for task in tasks]
        held = [task.nodes for task in tasks if isinstance(task.nodes, np.ndarray)]
        arrays = {
            "tasks": np.ravel(
                [(task.size, task.repeated, len(task.patches), task.patterns) for task in tasks]
            ),
            "checksums": np.array(checksums, np.uint64),
            "nodes": np.concatenate([np.empty(0, np.int32), *held]),
            "patches": np.concatenate([task.patches for task in tasks]).ravel(),
        }
        growth.found[self._saved_tasks :] = self._tasks_in(
            read_bundle(map_file(write_sealed(self._folder, self._next_name(), arrays)))
        )
        self._mark_saved()

    @cached_property
    def _prefix(self) -> str:
        return _prefix_of(self._growth.tree)

    def _tasks_in(self, arrays: dict[str, np.ndarray]) -> list[Finding]:
        sizes, repeated, patch_counts, patterns = arrays["tasks"].reshape(-1, 4).T
        nodes = np.split(arrays["nodes"], NODE_FIELDS * offsets_of(sizes * (arrays["checksums"] == 0))[1:-1])
        patches = np.split(arrays["patches"].reshape(-1, NODE_FIELDS), offsets_of(patch_counts)[1:-1])
        return [
            Finding(
                sealed_path(self._folder, NODES_NAME, checksum) if checksum else nodes[i],
                int(sizes[i]),
                int(repeated[i]),
                patches[i],
                int(patterns[i]),
            )
            for i, checksum in enumerate(arrays["checksums"].tolist())
        ]

    def _next_name(self) -> str:
        return f"{self._prefix}-{self._files:09d}-{self._saved_size}"

    def _mark_saved(self) -> None:
        self._files, self._saved_tasks = self._files + 1, len(self._growth.found)
        self._saved_size, self._saved_at = self._growth.size, time.monotonic()
