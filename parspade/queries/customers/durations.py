"""How long each step of a pattern takes, over its customers' first occurrences."""

from typing import NamedTuple

import numpy as np

from parspade.model.arrays import offsets_of, ranges
from parspade.queries.customers.matcher import Matcher
from parspade.queries.patterns.spelling import Patterns


class Timing(NamedTuple):
    """A step leads from one event to the next. Pattern `p` has steps `start[p]:start[p + 1]`."""

    start: np.ndarray
    customers: np.ndarray
    quartiles: dict[str, np.ndarray]  # NaN for a step without customers


def time_steps(matcher: Matcher, patterns: Patterns) -> Timing:
    events = np.diff(patterns.events()[0])
    start = offsets_of(events - 1)
    steps, ticks = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for found in matcher.occurrences(patterns):
        sizes = events[found.pattern]
        steps.append(ranges(start[found.pattern], sizes - 1))
        ticks.append(np.diff(found.times)[ranges(offsets_of(sizes)[:-1], sizes - 1)])
    step, durations = np.concatenate(steps), matcher.clock.spans(np.concatenate(ticks))
    durations = durations[np.lexsort((durations, step))]
    customers = np.bincount(step, minlength=start[-1])
    seen = customers > 0
    first = offsets_of(customers)[:-1][seen]

    def quantile(share: float) -> np.ndarray:
        # np.quantile of each step's durations.
        place = (customers[seen] - 1) * share
        below, above = (durations[first + rounded(place).astype(np.int64)] for rounded in (np.floor, np.ceil))
        values = np.full(len(customers), np.nan)
        values[seen] = below + (above - below) * (place % 1)
        return values

    return Timing(start, customers, {"q1": quantile(0.25), "median": quantile(0.5), "q3": quantile(0.75)})
