"""Sorting in place, without allocating."""

from typing import Any

from parspade.kernels.declarations import step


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
