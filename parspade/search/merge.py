"""Merging the parts that tasks return into one Tree."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parspade.errors import LimitError
from parspade.kernels.arrange import apply_patches, place_classes, take_classes
from parspade.model.arrays import chunks, offsets_of, owners
from parspade.model.layouts import (
    COLUMNS,
    KEY,
    OPEN,
)
from parspade.model.tree import ROOT, Tree
from parspade.runtime.bundle import map_file, read_bundle
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.search.worker import Part

# Smaller tasks would hold Python's lock for more of their time.
_LEAST_TASK_NODES, _MOST_TASK_NODES = 1 << 17, 1 << 20

# Given a tree and how many of its nodes are in place, tasks that write some of those to the store.
WriteAhead = Callable[[Tree, int], list[Callable[[], object]]]


class Finding(NamedTuple):
    """What one task found. Its FIRST_CHILD fields count from its own first node."""

    nodes: np.ndarray | Path
    size: int
    repeated: int
    patches: np.ndarray  # with the patched node in the place of KEY
    patterns: int


class Growth:
    """A tree and what has been found since. New nodes are numbered on in the order that they arrive."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.size, self._repeated = tree, len(tree), 0
        self.patterns = tree.count_patterns()
        self.found: list[Finding] = []

    def add(self, part: Part) -> None:
        """Keep what a task found, and give the nodes that it deferred their numbers, in place."""
        numbers = part.deferred["node"]
        np.subtract(self.size - 1, numbers, out=numbers, where=numbers < 0)
        self.extend(Finding(part.nodes, part.size, part.repeated, part.patches, part.patterns))

    def extend(self, found: Finding) -> None:
        self.found.append(found)
        self.size += found.size
        self._repeated += found.repeated
        self.patterns += found.patterns
        if self.size + self._repeated >= OPEN:
            raise LimitError(f"A lattice holds up to {OPEN - 1:,} nodes. Raise --min-support.")

    def patched(self) -> Tree:
        """The old nodes with their new supports and ceilings."""
        support, ceiling = self.tree.support.copy(), self.tree.ceiling.copy()
        for found in self.found:
            apply_patches(found.patches, support, ceiling)
        return replace(self.tree, support=support, ceiling=ceiling)

    def merged(self, run: Run, workspace: Workspace, ahead: WriteAhead | None = None) -> Tree:
        """All nodes in a Tree's order. That is breadth first, and tasks share each level."""
        tree = self.tree
        if self.size == len(tree):
            return self.patched()
        # The nodes are read where they lie, so these arrays must live to the end.
        tasks: list[Any] = [
            partial(_mapped, self.found[first : first + 32]) for first in range(0, len(self.found), 32)
        ]
        nodes = [each for some in run.map("merge", tasks, portable=False) for each in some]
        firsts = len(tree) + offsets_of(np.array([each.size for each in self.found], np.int64))[:-1]
        parts = np.column_stack([[each.ctypes.data for each in nodes], firsts])
        listed = [each.patches for each in self.found]
        patches = np.column_stack([np.concatenate(listed), owners(np.array(list(map(len, listed))))])
        patches, patched = (
            patches[patches[:, KEY].argsort()].astype(np.int32),
            np.zeros(self.size // 8 + 1, np.uint8),
        )
        np.bitwise_or.at(patched, patches[:, KEY] >> 3, (1 << (patches[:, KEY] & 7)).astype(np.uint8))
        columns = {
            name: workspace.array(self.size + self._repeated, dtype) for name, dtype in COLUMNS.items()
        }
        arrays = parts, patched, patches, *tree.columns.values(), *columns.values()

        def place(some: list[_Classes], target: int) -> list[_Classes]:
            below = np.empty((sum(each.members for each in some), 6), np.int32)
            classes = np.concatenate([each.classes for each in some])
            below, pieces, first = below[: place_classes(classes, target, *arrays, below)].copy(), [], 0
            while first < len(below):
                stop, members = take_classes(below, first, _LEAST_TASK_NODES)
                pieces.append(_Classes(below[first:stop], members))
                first = stop
            return pieces

        level = [_Classes(np.array([[ROOT, 0, len(tree.labels), 0, 0, 0]], np.int32), len(tree.labels))]
        whole, target = tree.with_columns(columns), 0
        while level:
            sizes = np.array([each.members for each in level])
            size = int(np.clip(sizes.sum() // (4 * run.width), _LEAST_TASK_NODES, _MOST_TASK_NODES))
            starts = (target + offsets_of(sizes)).tolist()
            shares = [partial(place, level[cut], starts[cut.start]) for cut in chunks(sizes, size)]
            writes = ahead(whole, target) if ahead else []
            # In turns, as writes to one file wait for each other.
            tasks = [task for pair in zip_longest(writes, shares) for task in pair if task]
            level = [each for some in run.map("merge", tasks, portable=False) if some for each in some]
            target = starts[-1]
        for column in columns.values() if ahead else ():
            column.flags.writeable = False
        self.found.clear()
        return whole


class _Classes(NamedTuple):
    """Consecutive classes of one level, as `place_classes` lists them."""

    classes: np.ndarray
    members: int


def _mapped(findings: list[Finding]) -> list[np.ndarray]:
    return [nodes_of(each.nodes) for each in findings]


def nodes_of(nodes: np.ndarray | Path) -> np.ndarray:
    return read_bundle(map_file(nodes))["nodes"] if isinstance(nodes, Path) else nodes
