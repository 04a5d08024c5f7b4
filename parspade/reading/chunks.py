"""Rows as they are held between reading them and cleaning their labels."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parspade.model.clock import NUMBER
from parspade.reading.columns.dictionary import Dictionary
from parspade.reading.times.calendar_text import ONLY_READING
from parspade.reading.times.decimals import Ticks
from parspade.runtime.workspace import Workspace

_SLAB_BYTES = 32 << 20


class Witness(NamedTuple):
    """A time that a message can point to."""

    value: str
    place: Callable[[], str]


@dataclass(eq=False)
class RawChunk:
    customer: np.ndarray  # codes in `customer_labels` or, without it, ordinals of the input's sequences
    item: np.ndarray
    readings: dict[str, Ticks]  # the times, in each --time-format that suits them
    customer_labels: Dictionary | None
    item_labels: Dictionary
    witness: Witness
    kind: str = NUMBER
    names: np.ndarray | None = None  # raw codes of items and their names, and how often they met: 3 x pairs
    name_labels: Dictionary | None = None

    @property
    def time(self) -> Ticks:
        """Once the reading is settled."""
        return self.readings[ONLY_READING]

    def keep(self, mask: np.ndarray) -> None:
        self.customer, self.item = _compacted(self.customer, mask), _compacted(self.item, mask)
        values, decimals = self.time
        decimals = decimals if isinstance(decimals, int) else _compacted(decimals, mask)
        self.readings = {ONLY_READING: Ticks(_compacted(values, mask), decimals)}


def _compacted(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    kept = values[mask]
    values[: len(kept)] = kept
    return values[: len(kept)]


@dataclass(eq=False)
class Input:
    """One file or frame. Threads only append to its lists."""

    name: str
    rows: list[RawChunk] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)  # counts of rows that lack a customer, time or item
    filtered: list[int] = field(default_factory=list)  # and of those that options leave out
    sequences: int = 0  # customers without ids


class Slabs:
    """Long-lived arrays, cut from a few large ones that the workspace may put on disk."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lock = threading.Lock()
        self._free = np.empty(0, np.uint8)
        self.total_bytes = 0

    def array(self, length: int, dtype: type) -> np.ndarray:
        size = length * np.dtype(dtype).itemsize
        padded = -(-size // 8) * 8
        with self._lock:
            if padded > len(self._free):
                slab_bytes = min(
                    4 * max(self.total_bytes, padded), _SLAB_BYTES, self._workspace.memory // 64 * 8
                )
                self._free = self._workspace.array(max(padded, slab_bytes), np.uint8)
            taken, self._free = self._free[:size], self._free[padded:]
            self.total_bytes += padded
        return taken.view(dtype)

    def copy(self, values: np.ndarray) -> np.ndarray:
        held = self.array(len(values), values.dtype.type)
        held[:] = values
        return held
