"""Sorting in place, without allocating."""

from parspade.kernels.common.pointers import int32s, int64s
from parspade.kernels.declarations import step


@step
def sort_pairs(majors: int, minors: int, count: int) -> None:
    """Sort (int64, int32) pairs held at two addresses. Shell sort: most input is short or in order."""
    major, minor = int64s(majors), int32s(minors)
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
