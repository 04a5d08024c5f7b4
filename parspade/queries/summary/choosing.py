"""Choosing patterns one after another, each on what the earlier ones leave."""

import heapq
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from parspade.kernels.summarize.layout import EVIDENCE, EXPECTED, GAPS
from parspade.queries.summary.growing import Candidate, Grower
from parspade.queries.summary.remainder import Pattern, Remainder

_WAVE = 16  # the most seeds that grow at once. Results would change with it, so it can't follow the cores.

Queue = list[tuple[float, Pattern]]  # a heap of seeds, by their negated evidence as last known


class Row(NamedTuple):
    pattern: Pattern
    occurrences: int
    expected: float
    customers: int
    gap: int
    median: float  # ticks
    score: float


class Choice:
    """`taken` has every pattern whose occurrences were taken out, in order. `listed` lacks the fragments."""

    def __init__(self, log: Remainder, wanted: int, keep_events: bool) -> None:
        self.taken: list[Row] = []
        self.listed: list[Row] = []
        self.events: dict[Row, np.ndarray] = {}  # of each occurrence and step
        self._log, self._grower, self._keep_events = log, Grower(log), keep_events
        surveyed_for = None
        # Taking events out brings others together, so pairs may be new. They are sought when the old run out.
        while len(self.listed) < wanted and surveyed_for != self.listed:
            surveyed_for = self.listed.copy()
            for row in self._rows(self._grower.seeds()):
                self.taken.append(row)
                if not any(_within(row.pattern, other.pattern) for other in self.listed):
                    weaker = [old for old in self.listed if old.score < row.score]
                    fragments = [old for old in weaker if _within(old.pattern, row.pattern)]
                    self.listed = [old for old in self.listed if old not in fragments] + [row]
                log.run.show("summary", len(self.listed) / wanted)
                if len(self.listed) == wanted:
                    break
        self.listed.sort(key=lambda row: -row.score)

    def _rows(self, queue: Queue) -> Iterator[Row]:
        size = 2
        while queue:
            least = max(self._grower.least_evidence, -queue[0][0] / 2)
            seeds = _next_wave(queue, size, least)
            tasks = [partial(self._grower.grow, seed, least) for _, seed in seeds]
            grown = self._log.map("grow", tasks, self._grower.bytes_each)
            overtaken = 0
            for (priority, seed), best in sorted(
                zip(seeds, grown, strict=True), key=lambda each: -each[1].score
            ):
                if best.pattern == seed and (evidence := best.figures[EVIDENCE]) < least:
                    if evidence >= self._grower.least_evidence:
                        heapq.heappush(queue, (-evidence, seed))
                elif best.score > 0:
                    heapq.heappush(queue, (priority, seed))  # it may be part of other patterns too
                    if row := self._take(best):
                        yield row
                    overtaken += row is None
            size = max(2, size // 2) if overtaken > 1 else min(_WAVE, 2 * size)

    def _take(self, best: Candidate) -> Row | None:
        """Unless those taken since it grew have explained much of it."""
        log, pattern = self._log, best.pattern
        lists = list(map(log.events_with, pattern))
        room = min(min(map(len, lists)), log.events // len(pattern)) + 1
        figures, found = log.count(pattern, lists, log.events, best.level, room)
        if (score := self._grower.score(pattern, figures[best.level])) < 0.9 * best.score:
            return None
        customers, median = log.take(pattern, found)
        row = Row(
            pattern, len(found), figures[best.level, EXPECTED], customers, GAPS[best.level], median, score
        )
        if self._keep_events:
            self.events[row] = found
        return row


def _next_wave(queue: Queue, size: int, least: float) -> Queue:
    """The best seeds that share no item. Those that do would often grow into the same pattern."""
    wave: Queue = []
    passed: Queue = []
    used: set[tuple[int, ...]] = set()
    while queue and len(wave) < size and len(passed) < 4 * size and -queue[0][0] >= least:
        entry = heapq.heappop(queue)
        if used.isdisjoint(entry[1]):
            wave.append(entry)
            used.update(entry[1])
        else:
            passed.append(entry)
    for entry in passed:
        heapq.heappush(queue, entry)
    return wave


def _within(part: Pattern, whole: Pattern) -> bool:
    steps = iter(whole)
    return all(any(set(step).issubset(other) for other in steps) for step in part)
