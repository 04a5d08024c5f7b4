"""How long each step of a pattern takes, over the occurrences that a matcher finds."""

from typing import NamedTuple

import numpy as np

from parspade.model.arrays import joined, offsets_of, ranges
from parspade.queries.customers.finder import Occurrences
from parspade.queries.customers.matcher import Matcher
from parspade.queries.patterns.spelling import Patterns


class Durations(NamedTuple):
    """A step leads from one event to the next. Pattern `p` has steps `start[p]:start[p + 1]`."""

    start: np.ndarray
    counts: np.ndarray
    quartiles: dict[str, np.ndarray]  # NaN for a step that never occurs


def time_steps(matcher: Matcher, patterns: Patterns) -> Durations:
    events = np.diff(patterns.events()[0])
    start = offsets_of(events - 1)

    def steps_of(found: Occurrences) -> tuple[np.ndarray, np.ndarray]:
        sizes = events[found.pattern]
        ticks = np.diff(found.times)[ranges(offsets_of(sizes)[:-1], sizes - 1)]
        return ranges(start[found.pattern], sizes - 1), ticks

    taken = matcher.map(patterns, steps_of)
    steps, ticks = (joined([each[column] for each in taken], np.int64) for column in range(2))
    return Durations(start, *quartiles_by_step(steps, matcher.clock.spans(ticks), start[-1]))


def quartiles_by_step(
    step: np.ndarray, durations: np.ndarray, steps: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """How many durations each step has, and their quartiles."""
    durations = durations[np.lexsort((durations, step))]
    counts = np.bincount(step, minlength=steps)
    seen = counts > 0
    first = offsets_of(counts)[:-1][seen]

    def quantile(share: float) -> np.ndarray:
        # np.quantile of each step's durations.
        place = (counts[seen] - 1) * share
        below, above = (durations[first + rounded(place).astype(np.int64)] for rounded in (np.floor, np.ceil))
        values = np.full(len(counts), np.nan)
        values[seen] = below + (above - below) * (place % 1)
        return values

    return counts, {"q1": quantile(0.25), "median": quantile(0.5), "q3": quantile(0.75)}
