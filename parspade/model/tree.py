"""The nodes of a lattice: frequent patterns and the stored part of the border, as columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from parspade.model.arrays import look_up
from parspade.model.layouts import CLOSED, COLUMNS, OPEN

ROOT = -1
_PIECE = 1 << 18


@dataclass(frozen=True)
class Tree:
    """A node is its parent's pattern with one item put in front.

    Nodes are sorted by (parent, same_event, item). So they come level by level, the members of a
    class are adjacent, and node `i` is the one-item pattern of item `i`, frequent or not.
    A node is frequent if `support >= min_count`. The others are border nodes and have no children.

    Items are numbered in label order, except that the last `targets` items are those of
    `--ends-with`. Inside an event, the item put in front has a lower number than its parent's.
    """

    labels: pa.LargeStringArray
    parent: np.ndarray  # int32; ROOT for a one-item pattern
    item: np.ndarray  # int32 index into labels
    same_event: np.ndarray  # uint8; 1 for `item, parent...`, 0 for `item -> parent`
    support: np.ndarray  # int32
    ceiling: np.ndarray  # int32 bound on the support of the node's candidates that aren't stored; see CLOSED
    min_count: int
    targets: int = 0

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in COLUMNS}

    def with_columns(self, columns: dict[str, Any]) -> "Tree":
        return replace(self, **columns)

    def with_keys(self, keys: np.ndarray) -> "Tree":
        """The nodes of these sorted keys. Their supports only mark them as present."""
        parent, same_event, item = self.split_keys(keys)
        return replace(
            self,
            parent=parent.astype(np.int32),
            item=item.astype(np.int32),
            same_event=same_event.astype(np.uint8),
            support=np.ones(len(keys), np.int32),
            ceiling=np.zeros(len(keys), np.int32),
            min_count=1,
        )

    def only(self, kept: np.ndarray) -> "Tree":
        """The nodes of a mask that has every item, and the parent of each of its nodes."""
        columns = {name: column[kept] for name, column in self.columns.items()}
        columns["parent"] = (kept.cumsum(dtype=np.int32) - 1)[columns["parent"]]
        columns["parent"][: len(self.labels)] = ROOT
        return self.with_columns(columns)

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes of the patterns of length 1, 2, and so on."""
        levels, start = [], 0
        while start < len(self):
            stop = int(self.parent.searchsorted(np.int32(start)))
            levels.append(slice(start, stop))
            start = stop
        return levels

    @property
    def first_root(self) -> int:
        """Items before this one end no pattern. Their nodes only hold their supports."""
        return len(self.labels) - self.targets if self.targets else 0

    def frequent(self, min_count: int | None = None) -> np.ndarray:
        """A mask of the frequent nodes that end as a pattern may."""
        mask = self.support >= (min_count or self.min_count)
        mask[: self.first_root] = False
        return mask

    def frequent_levels(self) -> list[np.ndarray]:
        """The frequent nodes of length 1, 2, and so on."""
        levels = (
            np.flatnonzero(self.support[level] >= self.min_count) + level.start for level in self.levels
        )
        return [nodes for nodes in levels if len(nodes)]

    @property
    def closed(self) -> bool:
        """Whether it holds only the closed patterns and their suffixes."""
        return bool(self.ceiling[: len(self.labels)].min(initial=0) <= CLOSED)

    def patterns(self, min_count: int | None = None) -> np.ndarray:
        """A mask of the nodes that are patterns of the result."""
        mask = self.frequent(min_count)
        if self.closed:
            mask &= self.ceiling == CLOSED
        return mask

    def count_patterns(self) -> int:
        return int(np.count_nonzero(self.patterns())) if self.closed else self.count_frequent(self.first_root)

    def count_frequent(self, first: int = 0) -> int:
        """Piece by piece, as a mask of a large tree would cost more than the count."""
        pieces = (self.support[at : at + _PIECE] for at in range(first, len(self), _PIECE))
        return sum(int(np.count_nonzero(piece >= self.min_count)) for piece in pieces)

    @cached_property
    def keys(self) -> np.ndarray:
        return self.key(self.parent, self.same_event, self.item)

    def find(self, parent: np.ndarray, same_event: np.ndarray, item: np.ndarray) -> np.ndarray:
        """The nodes of some nodes, or -1."""
        return look_up(self.keys, self.key(parent, same_event, item))

    def key(self, parent: np.ndarray, same_event: np.ndarray, item: np.ndarray) -> np.ndarray:
        """A number that sorts as the nodes do."""
        items = len(self.labels)
        return parent * np.int64(2 * items) + (same_event * np.int64(items) + item)

    def split_keys(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The parent, same_event and item that `key` put together."""
        items = max(len(self.labels), 1)
        parent, rest = np.divmod(keys, 2 * items)
        return parent, *np.divmod(rest, items)


def seed_tree(labels: pa.LargeStringArray, support: np.ndarray, min_count: int, targets: int = 0) -> Tree:
    """The items alone, with nothing counted."""
    count = len(labels)
    return Tree(
        labels=labels,
        parent=np.full(count, ROOT, np.int32),
        item=np.arange(count, dtype=np.int32),
        same_event=np.zeros(count, np.uint8),
        support=support.astype(np.int32),
        ceiling=np.full(count, OPEN, np.int32),
        min_count=min_count,
        targets=targets,
    )


def reseeded(tree: Tree, min_count: int) -> Tree:
    return seed_tree(tree.labels, tree.support[: len(tree.labels)], min_count, tree.targets)


def counterparts(tree: Tree, other: Tree) -> np.ndarray:
    """For each node, the node of `other` that has the same pattern, or -1. They number items alike."""
    found = np.arange(len(tree))
    for level in tree.levels[1:]:
        parents = found[tree.parent[level]]
        found[level] = np.where(
            parents >= 0, other.find(parents, tree.same_event[level], tree.item[level]), -1
        )
    return found


def still_patterns(tree: Tree, other: Tree) -> np.ndarray:
    """A mask of the nodes that are patterns of `other`."""
    return np.append(other.patterns(), False)[counterparts(tree, other)]
