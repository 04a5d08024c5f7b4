"""Merging the parts that tasks return into one Tree."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parspade.errors import LimitError
from parspade.kernels.arrange import place_children
from parspade.model.arrays import offsets_of, ranges
from parspade.model.layouts import (
    CEILING,
    CHILDREN,
    COLUMNS,
    FIRST_CHILD,
    JOIN_SHIFT,
    KEY,
    NODE_FIELDS,
    OPEN,
    SUPPORT,
    UNCHANGED,
)
from parspade.model.tree import ROOT, Tree
from parspade.runtime.bundle import map_file, read_bundle
from parspade.runtime.workspace import Workspace
from parspade.search.worker import Part

_NODES_PER_THREAD = 1 << 17
_CACHED_NODES = 1 << 14


class Finding(NamedTuple):
    """What one task found. Its FIRST_CHILD fields count from its own first node."""

    nodes: np.ndarray | Path
    size: int
    patches: np.ndarray  # with the patched node in the place of KEY
    patterns: int


class Growth:
    """A tree and what has been found since. New nodes are numbered on in the order that they arrive."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.size = tree, len(tree)
        self.patterns = int(np.count_nonzero(tree.frequent()))
        self.found: list[Finding] = []

    def add(self, part: Part) -> None:
        """Keep what a task found, and give the nodes that it deferred their numbers, in place."""
        numbers = part.deferred["node"]
        np.subtract(self.size - 1, numbers, out=numbers, where=numbers < 0)
        self.extend(Finding(part.nodes, part.size, part.patches, part.patterns))

    def extend(self, found: Finding) -> None:
        self.found.append(found)
        self.size += found.size
        self.patterns += found.patterns
        if self.size >= OPEN:
            raise LimitError(f"A lattice holds up to {OPEN - 1:,} nodes. Raise --min-support.")

    def patched(self) -> Tree:
        """The old nodes with their new supports and ceilings."""
        support, ceiling = self.tree.support.copy(), self.tree.ceiling.copy()
        _apply(self._patches(), support, ceiling)
        return replace(self.tree, support=support, ceiling=ceiling)

    def merged(self, workspace: Workspace) -> Tree:
        """All nodes in a Tree's order. That is breadth first, and threads share each level."""
        nodes, tree, items = self._linked_nodes(workspace), self.tree, len(self.tree.labels)
        columns = {name: workspace.array(self.size, dtype) for name, dtype in COLUMNS.items()}
        place = partial(place_children, nodes, *columns.values())
        # The first child and the number of children of each node of a level. The items are ROOT's.
        classes, start, stop = np.array([[0, items]], np.int32), ROOT, 0
        while len(classes):
            cuts = np.arange(0, len(classes), _NODES_PER_THREAD)
            targets = offsets_of(np.add.reduceat(classes[:, 1], cuts))
            below = workspace.array(2 * int(targets[-1]), np.int32).reshape(-1, 2)
            shares = [
                partial(
                    place, classes[cut : cut + _NODES_PER_THREAD], start + cut, stop + target, below[target:]
                )
                for cut, target in zip(cuts.tolist(), targets.tolist(), strict=False)
            ]
            workspace.map(lambda share: share(), shares)
            classes, start, stop = below, stop, stop + len(below)
        return tree.with_columns(columns)

    def _patches(self) -> np.ndarray:
        patches = np.concatenate(
            [np.empty((0, NODE_FIELDS), np.int32), *(each.patches for each in self.found)]
        )
        patches[:, FIRST_CHILD] += (
            self._starts().repeat([len(each.patches) for each in self.found]).astype(np.int32)
        )
        return patches

    def _starts(self) -> np.ndarray:
        return len(self.tree) + offsets_of(np.array([each.size for each in self.found], np.int64))[:-1]

    def _linked_nodes(self, workspace: Workspace) -> np.ndarray:
        """One array of all nodes, in which each node's children are adjacent and sorted."""
        tree, old, patches = self.tree, len(self.tree), self._patches()
        grown = patches[patches[:, CHILDREN] > 0]
        old_children = np.bincount(tree.parent[len(tree.labels) :], minlength=old)
        # A class with old and new members is copied to the end, and sorted there.
        mixed = grown[grown[:, KEY] < old]
        mixed = mixed[old_children[mixed[:, KEY]] > 0]
        sizes = old_children[mixed[:, KEY]] + mixed[:, CHILDREN]
        nodes = workspace.array(NODE_FIELDS * (self.size + int(sizes.sum())), np.int32).reshape(
            -1, NODE_FIELDS
        )
        old_first = len(tree.labels) + offsets_of(old_children)[:-1]
        key = np.left_shift(tree.same_event, JOIN_SHIFT, dtype=np.int32) | tree.item
        for start in range(0, old, _CACHED_NODES):
            some = slice(start, min(start + _CACHED_NODES, old))
            for field, column in enumerate((key, tree.support, tree.ceiling, old_first, old_children)):
                nodes[some, field] = column[some]

        def copy(task: tuple[int, Finding]) -> None:
            start, (found, size, _, _) = task
            source = read_bundle(map_file(found))["nodes"] if isinstance(found, Path) else found
            nodes[start : start + size] = source.reshape(-1, NODE_FIELDS)
            nodes[start : start + size, FIRST_CHILD] += start

        workspace.map(copy, list(zip(self._starts().tolist(), self.found, strict=True)))
        self.found.clear()
        _apply(patches, nodes[:, SUPPORT], nodes[:, CEILING])
        nodes[grown[:, KEY], FIRST_CHILD:] = grown[:, FIRST_CHILD:]
        nodes[mixed[:, KEY], FIRST_CHILD:] = np.column_stack([self.size + offsets_of(sizes)[:-1], sizes])
        firsts = np.column_stack([old_first[mixed[:, KEY]], mixed[:, FIRST_CHILD]]).ravel()
        members = ranges(firsts, np.column_stack([sizes - mixed[:, CHILDREN], mixed[:, CHILDREN]]).ravel())
        order = np.argsort(np.arange(len(sizes)).repeat(sizes) << 32 | nodes[members, KEY], kind="stable")
        nodes[self.size :] = nodes[members[order]]
        return nodes


def _apply(patches: np.ndarray, support: np.ndarray, ceiling: np.ndarray) -> None:
    for column, values in ((support, patches[:, SUPPORT]), (ceiling, patches[:, CEILING])):
        changed = values != UNCHANGED
        column[patches[changed, KEY]] = values[changed]
