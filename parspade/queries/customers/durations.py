"""How long each step of a pattern takes, over its customers' first occurrences."""

from typing import NamedTuple

import numpy as np

from parspade.model.arrays import offsets_of, ranges
from parspade.queries.customers.matcher import Matcher
from parspade.queries.patterns.spelling import Patterns


class Durations(NamedTuple):
    """A step leads from one event to the next. Pattern `p` has steps `start[p]:start[p + 1]`."""

    start: np.ndarray
    customers: np.ndarray
    quartiles: dict[str, np.ndarray]  # NaN for a step without customers


def time_steps(matcher: Matcher, patterns: Patterns) -> Durations:
    events = np.diff(patterns.events()[0])
    start = offsets_of(events - 1)
    steps, ticks = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for found in matcher.occurrences(patterns):
        sizes = events[found.pattern]
        steps.append(ranges(start[found.pattern], sizes - 1))
        ticks.append(np.diff(found.times)[ranges(offsets_of(sizes)[:-1], sizes - 1)])
    durations = matcher.clock.spans(np.concatenate(ticks))
    return Durations(start, *quartiles_by_step(np.concatenate(steps), durations, start[-1]))


def quartiles_by_step(
    step: np.ndarray, durations: np.ndarray, steps: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """How many durations each step has, and their quartiles."""
    durations = durations[np.lexsort((durations, step))]
    customers = np.bincount(step, minlength=steps)
    seen = customers > 0
    first = offsets_of(customers)[:-1][seen]

    def quantile(share: float) -> np.ndarray:
        # np.quantile of each step's durations.
        place = (customers[seen] - 1) * share
        below, above = (durations[first + rounded(place).astype(np.int64)] for rounded in (np.floor, np.ceil))
        values = np.full(len(customers), np.nan)
        values[seen] = below + (above - below) * (place % 1)
        return values

    return customers, {"q1": quantile(0.25), "median": quantile(0.5), "q3": quantile(0.75)}
