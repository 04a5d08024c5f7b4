"""Sorting in place, without allocating, and searching what is sorted."""

from typing import Any

from parspade.kernels.declarations import inline, step


@inline
def first_from(values: Any, low: int, high: int, wanted: int) -> int:
    """`low + searchsorted(values[low:high], wanted)`, for a pointer."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def soon_from(values: Any, low: int, high: int, wanted: int) -> int:
    """`first_from`, for an answer that is likely to be near `low`."""
    stride = 1
    while low + stride <= high and values[low + stride - 1] < wanted:
        low, stride = low + stride, 2 * stride
    return first_from(values, low, min(high, low + stride - 1), wanted)


@step
def sort_pairs(major: Any, minor: Any, count: int) -> None:
    """Sort the pairs that two pointers lead to. Shell sort: most input is short or in order."""
    disordered = False
    for i in range(1, count):
        disordered |= (major[i] < major[i - 1]) | ((major[i] == major[i - 1]) & (minor[i] < minor[i - 1]))
    gap = 1
    while gap * 24 < count:
        gap = gap * 3 + 1
    while disordered and gap:
        for i in range(gap, count):
            high, low = major[i], minor[i]
            j = i - gap
            while j >= 0 and (major[j] > high) | ((major[j] == high) & (minor[j] > low)):
                major[j + gap], minor[j + gap] = major[j], minor[j]
                j -= gap
            major[j + gap], minor[j + gap] = high, low
        gap //= 3
