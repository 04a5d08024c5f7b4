"""Whether a cohort's excess of a pattern remains within strata of the customers (Mantel and Haenszel).

Customers are numbered cohort by cohort, and a pattern's *holders* are those who contain it, ascending.
"""

import math

import numpy as np
from numba import float64, int32, int64

from parspade.kernels.declarations import inline, kernel, reads, step, writes

_LOW_BITS, _MOST_IN_A_BYTE = 0x0101010101010101, 255


@inline
def _surplus(inside: int, support: int, size: int, total: int) -> tuple[float, float]:
    """How many more than its share a cohort of `size` has, in one stratum, and the variance of that."""
    share = size / max(total, 1)
    return inside - support * share, support * share * (1 - share) * (total - support) / max(total - 1, 1)


@inline
def _deviations(surplus: float, variance: float) -> float:
    return surplus / math.sqrt(variance) if variance > 0 else 0.0


@kernel(reads(int64), reads(int64), reads(int64), reads(int64), writes(float64))
def measure_excess(
    inside: np.ndarray, support: np.ndarray, size: np.ndarray, total: np.ndarray, excess: np.ndarray
) -> None:
    """By how many standard deviations each cohort has more than its share, without strata."""
    for row in range(len(excess)):
        excess[row] = _deviations(*_surplus(inside[row], support[row], size[row], total[row]))


@step
def _within(
    holders: np.ndarray, cohort: int, cell: np.ndarray, sizes: np.ndarray, tallies: np.ndarray
) -> float:
    """The excess within strata. A customer's cell is a flat index into `sizes[stratum, cohort]`."""
    cohorts, surplus, variance = sizes.shape[1], 0.0, 0.0
    for holder in holders:
        tallies[np.uint64(cell[np.uint32(holder)])] += 1
    for stratum in range(len(sizes)):
        inside, support, total = tallies[stratum * cohorts + cohort], 0, 0
        for each in range(cohorts):
            support, total = (
                support + tallies[np.uint64(stratum * cohorts + each)],
                total + sizes[stratum, each],
            )
            tallies[np.uint64(stratum * cohorts + each)] = 0
        if support:
            more, spread = _surplus(inside, support, sizes[stratum, cohort], total)
            surplus, variance = surplus + more, variance + spread
    return _deviations(surplus, variance)


@kernel(
    reads(int64), reads(int32), reads(int64), reads(int64), reads(int64, 2), writes(int64), writes(float64)
)
def measure_within(
    start: np.ndarray,
    holders: np.ndarray,
    cohorts: np.ndarray,
    cell: np.ndarray,
    sizes: np.ndarray,
    tallies: np.ndarray,
    excess: np.ndarray,
) -> None:
    """`_within`, for many patterns."""
    for row in range(len(excess)):
        excess[row] = _within(holders[start[row] : start[row + 1]], cohorts[row], cell, sizes, tallies)


@step
def _tally_bits(words: np.ndarray, holders: np.ndarray, some: np.ndarray, counts: np.ndarray) -> None:
    """Add to `counts[n]` how many of the holders have bit `n`. Eight bits are summed at once, in bytes."""
    for first in range(0, len(holders), _MOST_IN_A_BYTE):
        count = np.uint64(min(_MOST_IN_A_BYTE, len(holders) - first))
        for place in range(count):
            some[place] = words[np.uint32(holders[np.uint64(first) + place])]
        for shift in range(8):
            sums = 0
            for place in range(count):
                sums += some[place] >> shift & _LOW_BITS
            for byte in range(8):
                counts[8 * byte + shift] += sums >> 8 * byte & 255


@kernel(
    *(reads(int32), int64, int64, reads(float64), reads(int64), reads(int64, 2), reads(int64, 2)),
    *(reads(int64), reads(int64, 2), writes(int64), writes(int64)),
)
def is_echo(
    holders: np.ndarray,
    cohort: int,
    sign: int,
    needed: np.ndarray,
    cohort_start: np.ndarray,
    words: np.ndarray,
    kept_sizes: np.ndarray,
    cell: np.ndarray,
    sizes: np.ndarray,
    tallies: np.ndarray,
    scratch: np.ndarray,
) -> bool:
    """Whether the excess falls short of `needed[0]` within the strata, or given any one kept pattern.

    Bit `k % 64` of `words[k // 64, customer]` says that the customer has kept pattern `k`, and
    `kept_sizes[k]` counts those by cohort.
    """
    inside, outside, some = scratch[:64], scratch[64:128], scratch[128:]
    low, high, size = 0, 0, cohort_start[cohort + 1] - cohort_start[cohort]
    for holder in holders:
        low, high = low + (holder < cohort_start[cohort]), high + (holder < cohort_start[cohort + 1])
    for kept in range(len(kept_sizes)):
        bit, having = kept % 64, 0
        if bit == 0:
            scratch[:128] = 0
            _tally_bits(words[kept // 64], holders[:low], some, outside)
            _tally_bits(words[kept // 64], holders[low:high], some, inside)
            _tally_bits(words[kept // 64], holders[high:], some, outside)
        for each in range(kept_sizes.shape[1]):
            having += kept_sizes[kept, each]
        both, part = inside[bit] + outside[bit], kept_sizes[kept, cohort]
        among = _surplus(inside[bit], both, part, having)
        rest = _surplus(high - low - inside[bit], len(holders) - both, size - part, len(cell) - having)
        if sign * _deviations(among[0] + rest[0], among[1] + rest[1]) < needed[0]:
            return True
    return sign * _within(holders, cohort, cell, sizes, tallies) < needed[0]


@kernel(
    reads(int32),
    int64,
    writes(int64),
    writes(int64),
    int64,
    int64,
    writes(int64),
    writes(int64, 2),
    writes(int64),
)
def keep_pattern(
    holders: np.ndarray,
    bit: int,
    words: np.ndarray,
    kept_size: np.ndarray,
    lengths: int,
    strata: int,
    cell: np.ndarray,
    sizes: np.ndarray,
    moved_to: np.ndarray,
) -> int:
    """Give the holders a bit. Those still in the first `lengths` strata, who had none, move to new ones.

    Returns the number of strata.
    """
    cohorts = sizes.shape[1]
    moved_to[:lengths] = 0
    for holder in holders:
        stratum, cohort = divmod(cell[holder], cohorts)
        words[holder] |= 1 << bit
        kept_size[cohort] += 1
        if stratum < lengths:
            if moved_to[stratum] == 0:
                moved_to[stratum], strata = strata, strata + 1
            sizes[stratum, cohort] -= 1
            sizes[moved_to[stratum], cohort] += 1
            cell[holder] = moved_to[stratum] * cohorts + cohort
    return strata
