"""Many patterns, spelled out item by item in flat arrays."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from parspade.model.arrays import ascending, descending, lists, offsets_of, owners, ranges, to_arrow, to_numpy
from parspade.model.tree import Tree
from parspade.queries.patterns.vocabulary import Vocabulary


@dataclass(frozen=True)
class Patterns:
    """Pattern `p` is `item[start[p]:start[p + 1]]`. No pattern is empty."""

    vocabulary: Vocabulary
    start: np.ndarray  # int64
    item: np.ndarray  # int32; UNKNOWN for a label that the vocabulary lacks
    joined: np.ndarray  # bool; the next item is in the same event

    @classmethod
    def from_arrow(cls, patterns: pa.Array, vocabulary: Vocabulary) -> "Patterns":
        """Read a list<list<string>> array that has no empty lists."""
        events = patterns.flatten()
        event_start = offsets_of(to_numpy(events.value_lengths()))
        first_event = offsets_of(to_numpy(patterns.value_lengths()))
        joined = np.ones(event_start[-1], bool)
        joined[event_start[1:] - 1] = False
        return cls(vocabulary, event_start[first_event], vocabulary.numbers(events.flatten()), joined)

    def __len__(self) -> int:
        return len(self.start) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.start)

    def events(self) -> tuple[np.ndarray, np.ndarray]:
        """The offsets of patterns into events, and of events into items."""
        opens = np.ones(len(self.item) + 1, bool)
        np.logical_not(self.joined, out=opens[1:])
        return opens.cumsum(dtype=np.int32).take(self.start) - 1, np.flatnonzero(opens)

    def take(self, numbers: np.ndarray) -> "Patterns":
        lengths = self.lengths[numbers]
        places = ranges(self.start[numbers], lengths)
        return Patterns(self.vocabulary, offsets_of(lengths), self.item[places], self.joined[places])

    def part(self, rows: slice) -> "Patterns":
        start = self.start[rows.start : rows.stop + 1]
        items = slice(start[0], start[-1])
        return Patterns(self.vocabulary, start - start[0], self.item[items], self.joined[items])

    def followed_by(self, other: "Patterns") -> "Patterns":
        start = np.concatenate([self.start, other.start[1:] + self.start[-1]])
        return Patterns(
            self.vocabulary, start, np.append(self.item, other.item), np.append(self.joined, other.joined)
        )

    def translate(self, vocabulary: Vocabulary) -> "Patterns":
        numbers = vocabulary.numbers(self.vocabulary.labels)
        return replace(self, vocabulary=vocabulary, item=numbers[self.item])

    def in_tree_order(self) -> "Patterns":
        """With each event's items sorted by number."""
        return self._sort_events(self.item)

    def in_label_order(self) -> "Patterns":
        return self._sort_events(self.vocabulary.rank[self.item])

    def to_arrow(self, numbered: bool = False) -> pa.ListArray:
        """If `numbered`, the items are a dictionary array, with only the labels that these patterns have."""
        (first_event, event_start), labels = self.events(), self.vocabulary.short_labels
        if not numbered:
            return lists(first_event, lists(event_start, labels.take(to_arrow(self.item))))
        used = np.bincount(self.item, minlength=len(labels)) > 0
        numbers = to_arrow((used.cumsum(dtype=np.int32) - 1).take(self.item))
        items = pa.DictionaryArray.from_arrays(numbers, labels.filter(to_arrow(used)), safe=False)
        return lists(first_event, lists(event_start, items))

    def _sort_events(self, keys: np.ndarray) -> "Patterns":
        if not (self.joined[:-1] & (keys[:-1] > keys[1:])).any():
            return self
        event = owners(np.diff(self.events()[1]))
        return replace(self, item=self.item[ascending(keys, event)])


def lengths_of(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    starts = np.array([level.start for level in tree.levels], nodes.dtype)
    if len(starts) > 32 or len(nodes) < 2048:
        return starts.searchsorted(nodes, "right")
    # The same, without branches that the processor would guess wrong.
    lengths = np.zeros(len(nodes), np.uint8)
    for start in starts[starts <= nodes.max()]:
        lengths += (nodes >= start).view(np.uint8)
    return lengths.astype(np.int64)


def spell(tree: Tree, vocabulary: Vocabulary, nodes: np.ndarray) -> Patterns:
    """The patterns of these nodes, read by walking from each to the root."""
    lengths = lengths_of(tree, nodes)
    start = offsets_of(lengths)
    item, joined = np.empty(start[-1], np.int32), np.empty(start[-1], bool)
    # In this order, the patterns still being read are always the first ones.
    longest_first = descending(lengths)
    reached, places = nodes.take(longest_first), start.take(longest_first)
    same_event = tree.same_event.view(bool)
    for unfinished in len(nodes) - np.bincount(lengths).cumsum()[:-1]:
        reached, places = reached[:unfinished].astype(np.intp, copy=False), places[:unfinished]
        item[places], joined[places] = tree.item.take(reached), same_event.take(reached)
        reached = tree.parent.take(reached)
        places += 1
    patterns = Patterns(vocabulary, start, item, joined)
    return patterns.in_label_order() if tree.targets else patterns
