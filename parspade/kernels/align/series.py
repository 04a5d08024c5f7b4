"""Laying one batch's steps of a customer and a time over those of earlier batches. Steps are hashes here."""

import numpy as np
from numba import int64, uint8

from parspade.kernels.declarations import kernel, reads, step, writes


@step
def _overlap(hashes: np.ndarray, line: np.ndarray, size: int, first: int, count: int) -> int:
    """The most steps that end the line and begin the series."""
    for length in range(min(size, count), 0, -1):
        same = 0
        while same < length and hashes[line[size - length + same]] == hashes[first + same]:
            same += 1
        if same == length:
            return length
    return 0


@step
def _match(hashes: np.ndarray, line: np.ndarray, size: int, first: int, count: int, match: np.ndarray) -> int:
    """Look for the steps of the shorter in the longer, in order. `match` gets places in the line."""
    found = cursor = 0
    for short in range(min(size, count)):
        for long in range(cursor, max(size, count)):
            place, own = (long, short) if count <= size else (short, long)
            if hashes[line[place]] == hashes[first + own]:
                match[own], cursor, found = place, long + 1, found + 1
                break
    return found


@kernel(reads(int64), reads(int64), reads(uint8), reads(int64), *[writes(int64)] * 5)
def align_series(
    tie_start: np.ndarray,
    series_start: np.ndarray,
    repeats: np.ndarray,
    hashes: np.ndarray,
    line: np.ndarray,
    next_line: np.ndarray,
    match: np.ndarray,
    same_as: np.ndarray,
    rank: np.ndarray,
) -> None:
    """Rank the steps of each tie. A repeated step has the rank of the one that it repeats.

    Every series keeps its order, so that it can be told again from the suppliers of the merged steps.
    """
    for tie in range(len(tie_start) - 1):
        size, base = 0, series_start[tie_start[tie]]
        for series in range(tie_start[tie], tie_start[tie + 1]):
            first, count = series_start[series], series_start[series + 1] - series_start[series]
            for own in range(count):
                match[own] = -1
            if repeats[series]:
                overlap = _overlap(hashes, line, size, first, count)
                if overlap == min(size, count) or overlap >= _match(hashes, line, size, first, count, match):
                    for own in range(count):
                        match[own] = size - overlap + own if own < overlap else -1
            # Before each matched step go the line's unmatched ones, and then those of the series.
            total = taken = waiting = 0
            for own in range(count + 1):
                if own == count or match[own] >= 0:
                    stop = size if own == count else match[own]
                    for place in range(taken, stop):
                        next_line[total], total = line[place], total + 1
                    for new in range(first + waiting, first + own):
                        next_line[total], same_as[new], total = new, new, total + 1
                    if own < count:
                        same_as[first + own] = line[stop]
                    taken, waiting = stop, own + 1
            for place in range(total):
                line[place] = next_line[place]
            size = total
        for place in range(size):
            rank[line[place]] = base + place
        for own in range(base, series_start[tie_start[tie + 1]]):
            rank[own] = rank[same_as[own]]
