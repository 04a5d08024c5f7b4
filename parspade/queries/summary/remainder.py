"""A copy of a log in which patterns are counted, and from which their occurrences are taken out."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from parspade.errors import LimitError
from parspade.kernels import summarize as kernels
from parspade.kernels.summarize.layout import ARRAYS, FIGURES, GAPS, OCCURRENCES, REMAINDER
from parspade.model.arrays import ascending, chunks, joined, offsets_of
from parspade.model.settings import Gaps
from parspade.runtime.run import Run
from parspade.store.idlists import Idlists

Pattern = tuple[tuple[int, ...], ...]  # steps of item numbers, each ascending

MOST_ENTRIES = 2**31 - 1


class Remainder:
    """Customers are in the order of their hashes and items are numbered by `rank`, in that of their labels.

    So nothing depends on how a store has arranged them.
    """

    def __init__(self, idlists: Idlists, rank: np.ndarray, gaps: Gaps, run: Run) -> None:
        self.run, self.items = run, len(idlists.item_ids)
        self.map("check", [block.check for block in idlists.blocks if not block.trusted])
        origin, event_start, entry_start = _in_hash_order(idlists)
        customers, self.events, entries = len(origin), int(event_start[-1]), int(entry_start[-1])
        if entries > MOST_ENTRIES:
            raise LimitError(f"A summary takes up to {MOST_ENTRIES:,} rows, and this log has {entries:,}.")

        timed = gaps[:3] != Gaps()[:3]
        lengths = dict.fromkeys(("owner", "time", "rank", "first_entry"), self.events + 1)
        lengths |= {"close_pairs": timed * customers * len(GAPS), "item": entries + 1, "lists": entries}
        lengths |= {"first_event": customers + 1, "origin": customers}
        self.arrays = {name: np.empty(lengths.get(name, self.items), ARRAYS[name]) for name in ARRAYS}
        addresses = (array.ctypes.data for array in self.arrays.values())
        self._record = np.array((*addresses, self.items, self.events, timed, *gaps[:4]), REMAINDER)
        self.address = self._record.ctypes.data
        self.arrays["first_event"][:], self.arrays["origin"][:] = event_start, origin
        self.arrays["first_entry"][0] = 0
        number = rank.astype(np.int32)[idlists.item_of_id]
        copy = partial(kernels.copy_histories, self.address, idlists.records.ctypes.data, number)
        parts = chunks(np.diff(entry_start), run.tuning.block_entries // 2)
        self.map("copy", [partial(copy, part.start, part.stop, entry_start[part.start]) for part in parts])
        self._list_events(min(entries // run.tuning.block_entries + 1, run.threads))

    def map(self, stage: str, tasks: Iterable[Callable[[], Any]], bytes_each: int = 1) -> list[Any]:
        """The tasks share this process's arrays."""
        return self.run.map(stage, tasks, bytes_each, portable=False)

    def _list_events(self, parts: int) -> None:
        cursors = np.zeros((parts, self.items), np.int64)
        bounds = pairwise(self.events * part // parts for part in range(parts + 1))
        tasks = [
            partial(kernels.list_events, self.address, *events, own)
            for events, own in zip(bounds, cursors, strict=True)
        ]
        self.map("list", [partial(task, False) for task in tasks])
        self.arrays["list_size"][:] = cursors.sum(axis=0)
        self.arrays["list_start"][:] = start = offsets_of(self.arrays["list_size"])[:-1]
        for own in cursors:
            own[:], start = start, start + own
        self.map("list", [partial(task, True) for task in tasks])

    def events_with(self, step: tuple[int, ...]) -> np.ndarray:
        start, size, lists = (self.arrays[name] for name in ("list_start", "list_size", "lists"))
        events, *others = sorted((lists[start[item] : start[item] + size[item]] for item in step), key=len)
        for more in others:
            events = events[more.take(more.searchsorted(events), mode="clip") == events]
        return events

    def count(
        self, pattern: Pattern, lists: list[np.ndarray], end: int, level: int = -1, room: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Figures for each gap, or for one, before event `end`. `lists` has the events of each step.

        With `room`, the count stops once it has so many occurrences, and also returns their events.
        """
        size, figures = len(pattern), np.zeros((len(GAPS), FIGURES))
        steps = np.array(
            [
                (events.ctypes.data, len(events), pattern[:number].count(pattern[number]), 0, 0, 0)
                for number, events in enumerate(lists)
            ]
        )
        found = np.empty((room, size), np.int32)
        kernels.count_pattern(self.address, steps.ctypes.data, _choices(size), end, level, figures, found)
        return figures, found[: int(figures[level, OCCURRENCES])]

    def take(self, pattern: Pattern, found: np.ndarray) -> tuple[int, float]:
        """Take occurrences out. Returns their customers, and their median ticks from first step to last."""
        for column, step in enumerate(pattern):
            for item in step:
                kernels.take_item(self.address, item, found, column)
        spans = np.empty(len(found), np.int64)
        return kernels.close_up(self.address, found, spans), float(np.median(spans, overwrite_input=True))


def _in_hash_order(idlists: Idlists) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each customer's `block << 32 | place`, and where its events and its entries will start."""
    columns: list[list[np.ndarray]] = [[], [], [], []]
    for number, block in enumerate(idlists.blocks):
        places = np.flatnonzero(~idlists.replaced[number])
        sizes = (np.diff(start)[places] for start in (block["event_start"], block["rows"][::2]))
        for column, values in zip(
            columns, (block["id_hashes"][places] >> 1, number << 32 | places, *sizes), strict=True
        ):
            column.append(values.astype(np.int64))
    hashes, origin, events, entries = (joined(column, np.int64) for column in columns)
    order = ascending(hashes)
    return origin[order], offsets_of(events[order]), offsets_of(entries[order])


@cache
def _choices(steps: int) -> np.ndarray:
    """For each gap and each n, the ways to pick from n events one for each step, within the gap."""
    table = np.zeros((len(GAPS), GAPS[-1] * (steps - 1) + 2))
    for row, gap in zip(table, GAPS, strict=True):
        by_span = np.ones(1)
        for _ in range(steps - 1):
            by_span = np.convolve(by_span, [0] + [1] * gap)
        row[1 : len(by_span) + 1] = by_span
    return table.cumsum(axis=1).cumsum(axis=1)
