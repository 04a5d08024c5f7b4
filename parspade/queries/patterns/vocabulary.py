"""A tree's items: from labels to numbers, and from numbers to text."""

import bisect
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model.arrays import text_buffers, texts_of, to_arrow, to_numpy
from parspade.model.labels import NO_BREAK_SPACE, clean_labels

UNKNOWN = -1


class Vocabulary:
    def __init__(
        self, labels: pa.LargeStringArray, targets: int = 0, names: pa.LargeStringArray | None = None
    ) -> None:
        self.labels = labels
        self.targets = targets
        self.names = names
        # The labels as each output format writes them, filled in by `text.py`.
        self.tokens: dict[object, pa.LargeStringArray] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def number(self, label: str) -> int:
        split = len(self) - self.targets
        for start, stop in ((0, split), (split, len(self))):
            place = bisect.bisect_left(self.labels, label, start, stop, key=lambda found: found.as_py())
            if place < stop and self.labels[place].as_py() == label:
                return place
        return self._old_spellings.get(label, UNKNOWN) if " " in label else UNKNOWN

    @cached_property
    def _old_spellings(self) -> dict[str, int]:
        """A store that began in format 1 may have labels with no-break spaces, which are now spaces."""
        numbers = pc.indices_nonzero(pc.match_substring_regex(self.labels, NO_BREAK_SPACE))
        labels = clean_labels(self.labels.take(numbers).to_pylist())
        return dict(zip(labels, numbers.to_pylist(), strict=True))

    def known(self, labels: Iterable[str]) -> list[int]:
        return [number for number in map(self.number, labels) if number != UNKNOWN]

    def numbers(self, labels: pa.Array) -> np.ndarray:
        found = pc.index_in(labels.cast(pa.large_string()), value_set=self.labels)
        if found.null_count and self._old_spellings:
            old = pc.index_in(labels.cast(pa.large_string()), value_set=texts_of(list(self._old_spellings)))
            found = pc.coalesce(
                found, to_arrow(np.array([*self._old_spellings.values()], np.int32)).take(old)
            )
        return to_numpy(pc.coalesce(found, to_arrow(np.array([UNKNOWN], np.int32))[0]))

    @cached_property
    def rank(self) -> np.ndarray:
        """Each item's place in label order."""
        if not self.targets:
            return np.arange(len(self))
        return np.argsort(to_numpy(pc.sort_indices(self.labels)))

    @cached_property
    def label_bytes(self) -> np.ndarray:
        return np.diff(text_buffers(self.labels)[1])

    @cached_property
    def longest_label(self) -> int:
        return int(self.label_bytes.max(initial=0))

    @cached_property
    def short_labels(self) -> pa.StringArray:
        # labels.cast(pa.string()), but a process's first cast takes longer than a small query.
        data, starts = text_buffers(self.labels)
        return pa.StringArray.from_buffers(
            len(self), pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(data)
        )

    @cached_property
    def readable(self) -> "Vocabulary":
        """The same items under their `--item-name`, where they have one. It serves for display only."""
        return Vocabulary(pc.coalesce(self.names, self.labels))
