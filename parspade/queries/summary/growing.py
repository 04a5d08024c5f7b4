"""Finding promising pairs, and growing one of them into a pattern."""

import heapq
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from parspade.kernels import summarize as kernels
from parspade.kernels.summarize.layout import EVIDENCE, EXPECTED, GAPS, NOTE, OCCURRENCES
from parspade.model.arrays import chunks
from parspade.queries.summary.remainder import Pattern, Remainder
from parspade.runtime.tasks import give_up_if_cancelled

_LUCKY_SEEDS, _EVIDENCE_RANGE = 200, (2.5, 6.0)  # of the pairs that are worth growing
MOST_ITEMS = 24  # in a pattern
_FOLLOWERS, _SEEDS = 8, 4096  # the most pairs that are kept: of one first item, and in all
_ENOUGH_EVIDENCE = 1000  # a pair with more grows on a part of the log that has about so much
_SURVEYED = 2048  # occurrences
_TRIES = 3  # additions of each kind, before a pattern is taken for complete
_NEARLY_ALL, _DIP = 0.9, 0.6


class Candidate(NamedTuple):
    pattern: Pattern
    level: int  # of its best gap
    figures: np.ndarray
    score: float


class Grower:
    def __init__(self, log: Remainder) -> None:
        self.log, self.bytes_each = log, NOTE.itemsize * log.items
        items = max(1, int(np.count_nonzero(log.arrays["list_size"])))
        self._item_cost = np.log(2 * items)
        # With few items, any pair is common by chance. But pairs are few, so weak ones can be tried.
        self.least_evidence = float(np.clip(np.log(items**2 / _LUCKY_SEEDS), *_EVIDENCE_RANGE))

    def score(self, pattern: Pattern, figures: np.ndarray) -> float:
        """The evidence, less an allowance for all the patterns and gaps that might have been lucky."""
        return float(figures[EVIDENCE] - sum(map(len, pattern)) * self._item_cost - np.log(20 * len(GAPS)))

    def seeds(self) -> list[tuple[float, Pattern]]:
        """Pairs with their guessed evidence, negated and ascending."""
        self.log.run.show("counting pairs")
        work = self.log.arrays["list_size"] + 16
        parts = chunks(work, min(int(work.sum()) // (4 * self.log.run.width) + 50_000, 1 << 20))
        tasks = [partial(self._pairs, part) for part in parts]
        found = self.log.map("counting pairs", tasks, self.bytes_each)
        rows = _strongest(np.concatenate([np.empty((0, 3)), *found])).tolist()
        gains: dict[Pattern, float] = {((int(x),), (int(y),)): gain for gain, y, x in rows}
        return sorted((-gain, pair) for pair, gain in gains.items())

    def _pairs(self, items: slice) -> np.ndarray:
        """Rows of evidence, second item and first item."""
        notes, lists = np.zeros(self.log.items + 2, NOTE), self.log.arrays["lists"][:, None]
        best = np.full((items.stop - items.start, _FOLLOWERS, 2), self.least_evidence)
        kernels.survey_pairs(self.log.address, lists, items.start, notes.ctypes.data, best)
        kept = best[..., 0] > self.least_evidence
        return _strongest(np.column_stack((best[kept], items.start + kept.nonzero()[0])))

    def grow(self, seed: Pattern, least: float) -> Candidate:
        """Add items while the score rises. A pair with less evidence than `least` stays as it is."""
        log, events_with = self.log, cache(self.log.events_with)

        def judge(pattern: Pattern, end: int, base: Candidate | None = None) -> Candidate:
            figures, _ = log.count(pattern, list(map(events_with, pattern)), end)
            if base:  # or a tight pattern would give up occurrences for a loose tail
                wider = figures[base.level + 1 :]
                wider[_excess(wider.T) < _NEARLY_ALL * _excess(base.figures), EVIDENCE] = 0
            level = int(figures[:, EVIDENCE].argmax())
            return Candidate(pattern, level, figures[level], self.score(pattern, figures[level]))

        def occurrences(some: Candidate, end: int, room: float) -> np.ndarray:
            return log.count(some.pattern, list(map(events_with, some.pattern)), end, some.level, int(room))[
                1
            ]

        pair = best = judge(seed, end := log.events)
        if pair.figures[EVIDENCE] < least:
            return pair
        if (share := _ENOUGH_EVIDENCE / pair.figures[EVIDENCE]) < 0.5:
            end = occurrences(pair, end, share * pair.figures[OCCURRENCES] + 1)[-1, -1] + 1
            best = judge(seed, end)
        notes, base = np.zeros(log.items + 2, NOTE), best
        for length in range(2, MOST_ITEMS):
            give_up_if_cancelled()
            # Two patterns that share a part each score less than it at first. So one step may go down.
            fallback = base._replace(score=_DIP * best.score) if base is best else None
            for pattern in self._additions(base, occurrences(base, end, _SURVEYED), length, notes):
                if _improves(new := judge(pattern, end, base), best):
                    base = best = new
                    break
                fallback = fallback and max(fallback, new, key=lambda each: each.score)
            else:
                if not fallback or fallback.pattern == base.pattern:
                    break
                base = fallback
        if best.pattern == seed or end == log.events:
            return pair if best.pattern == seed else best
        whole = judge(best.pattern, log.events)
        return whole if _improves(whole, pair) else pair

    def _additions(self, base: Candidate, found: np.ndarray, length: int, notes: np.ndarray) -> list[Pattern]:
        """The patterns of one more item that are worth counting, the most promising first."""
        least, gap, tries = base.figures[EVIDENCE] / 2, GAPS[base.level], []
        best = np.full((2, length + _TRIES, 2), least)  # the pattern's own items will be among them
        kernels.survey_pattern(self.log.address, found, gap, base.figures, length, notes.ctypes.data, best)
        for kind in best.tolist():
            added = [(gain, _with(base.pattern, int(key))) for gain, key in kind if gain > least]
            # An item that chatters is `x -> x`, and has no other length.
            added = [(gain, new) for gain, new in added if len(new) == 2 or len(set(new)) > 1]
            tries += heapq.nlargest(_TRIES, ((gain, new) for gain, new in added if new != base.pattern))
        return list(dict.fromkeys(new for _, new in sorted(tries, reverse=True)))


def _strongest(pairs: np.ndarray) -> np.ndarray:
    return pairs[pairs[:, 0].argsort(kind="stable")[-_SEEDS:]]


def _excess(figures: np.ndarray) -> np.ndarray:
    return figures[OCCURRENCES] - figures[EXPECTED]


def _with(pattern: Pattern, key: int) -> Pattern:
    (step, inside), item = divmod(key >> 32, 2), key & 0xFFFFFFFF
    new = tuple(sorted({item, *pattern[step]})) if inside else (item,)
    return (*pattern[:step], new, *pattern[step + inside :])


def _improves(new: Candidate, old: Candidate) -> bool:
    """An item that nearly always comes with a step joins it, though it may add no evidence."""
    kept = new.figures[OCCURRENCES] >= _NEARLY_ALL * old.figures[OCCURRENCES]
    strong = new.figures[EVIDENCE] >= _NEARLY_ALL**2 * old.figures[EVIDENCE] and new.score > 0
    return new.score > old.score or (len(new.pattern) == len(old.pattern) and kept and strong)
