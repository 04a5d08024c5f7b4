"""Tests and intervals for many 2 x 2 tables at once."""

from statistics import NormalDist

import numpy as np

_Z = NormalDist().inv_cdf(0.975)
_TIE = 1e-7  # probabilities this close are equal, but for rounding
_NEGLIGIBLE = 1e-14
_TERMS_AT_ONCE = 16


def log_factorials(total: int) -> np.ndarray:
    """Of 0 up to the number of all customers. The wider sum keeps rounding errors from piling up."""
    return np.log(np.arange(total + 1).clip(1)).cumsum(dtype=np.longdouble).astype(np.float64)


def fisher_log_p(inside: np.ndarray, support: np.ndarray, size: int, log_factorial: np.ndarray) -> np.ndarray:
    """The log of `scipy.stats.fisher_exact`'s two-sided p, if a cohort of `size` has `inside` of `support`.

    That function takes one table at a time, and longer for it than a search takes for a hundred patterns.
    Its p also rounds to 0 for the strongest patterns, which must still be ranked.
    """
    total = len(log_factorial) - 1
    tables, table = np.unique(support.astype(np.int64) << 32 | inside, return_inverse=True)
    support, inside = np.divmod(tables, 1 << 32)
    # From here on, `inside` counts in whichever of the cohort and the rest has less than its share.
    over = inside * total > support * size
    inside, sizes = np.where(over, support - inside, inside), np.where(over, total - size, size)
    rest = total - sizes
    margins = log_factorial[support] + log_factorial[total - support] - log_factorial[total]
    margins += log_factorial[size] + log_factorial[total - size]

    def log_chance(count: np.ndarray) -> np.ndarray:
        others = support - count
        return margins - sum(log_factorial[cell] for cell in (count, others, sizes - count, rest - others))

    # Find where the other tail begins: the first count past the mode that is no likelier than the one seen.
    seen, most = log_chance(inside), np.minimum(support, sizes)
    low, high = np.maximum((support + 1) * (sizes + 1) // (total + 2), inside + 1), most + 1
    while (searching := low < high).any():
        middle = np.minimum((low + high) // 2, most)
        likelier = log_chance(middle) > seen + _TIE
        low, high = (
            np.where(searching & likelier, middle + 1, low),
            np.where(searching & ~likelier, middle, high),
        )
    far = np.minimum(low, most)
    weight = np.exp(np.where(low <= most, log_chance(far) - seen, -np.inf))
    far = np.where(low <= most, far, most)
    tails = _tail(inside, support, sizes, rest) + weight * _tail(support - far, support, rest, sizes)
    return np.minimum(seen + np.log(tails), 0)[table]


def _tail(count: np.ndarray, support: np.ndarray, size: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """The hypergeometric chance of `count` or fewer, over that of `count`."""
    sums, going = np.ones(len(count)), np.arange(len(count))
    cells = np.array([count, rest - support + count, size - count + 1, support - count + 1], np.float64)
    term = np.ones(len(count))
    while len(going):
        total = np.zeros(len(going))
        for _ in range(_TERMS_AT_ONCE):
            term *= cells[0] * cells[1] / (cells[2] * cells[3])
            total += term
            cells[:2] -= 1
            cells[2:] += 1
        sums[going] += total
        matters = term > _NEGLIGIBLE
        going, term, cells = going[matters], term[matters], np.ascontiguousarray(cells[:, matters])
    return sums


def holm(p: np.ndarray) -> np.ndarray:
    """Adjust ascending p-values, so that they bound the chance of any false finding."""
    return np.minimum(np.maximum.accumulate(p * np.arange(len(p), 0, -1)), 1)


def newcombe(
    count: np.ndarray, size: np.ndarray, other_count: np.ndarray, other_size: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A 95% interval for the difference of two rates, from their Wilson intervals."""

    def margins(count: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rate, centre = count / size, (count + _Z**2 / 2) / (size + _Z**2)
        half = _Z * np.sqrt(count * (1 - rate) + _Z**2 / 4) / (size + _Z**2)
        return rate - centre + half, centre + half - rate

    (below, above), (other_below, other_above) = margins(count, size), margins(other_count, other_size)
    difference = count / size - other_count / other_size
    return difference - np.hypot(below, other_above), difference + np.hypot(above, other_below)
