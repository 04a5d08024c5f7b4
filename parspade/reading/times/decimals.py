"""Exact decimal numbers in int64 arrays."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from parspade.model.clock import MAX_TICK

_POWERS = 10 ** np.arange(19, dtype=np.int64)
_WRAPPED_POWERS = np.array([10**exponent % 2**64 for exponent in range(65)], np.uint64)


class Ticks(NamedTuple):
    """The numbers `values / 10**decimals`. `decimals` is an array only where no one scale holds them all."""

    values: np.ndarray
    decimals: int | np.ndarray = 0

    @property
    def most_decimals(self) -> int:
        return self.decimals if isinstance(self.decimals, int) else int(self.decimals.max(initial=0))

    def take(self, rows: np.ndarray) -> "Ticks":
        return Ticks(
            self.values.take(rows), self.decimals if isinstance(self.decimals, int) else self.decimals[rows]
        )

    def same_as(self, other: "Ticks") -> bool:
        return np.array_equal(self.decimals, other.decimals) and np.array_equal(self.values, other.values)

    def magnitude(self) -> Fraction:
        """The largest absolute value."""
        if isinstance(self.decimals, int):
            largest = max(int(self.values.max(initial=0)), -int(self.values.min(initial=0)))
            return Fraction(largest, 10**self.decimals)
        groups = (Ticks(self.values[self.decimals == each], int(each)) for each in np.unique(self.decimals))
        return max((group.magnitude() for group in groups), default=Fraction())

    def fits(self, decimals: int) -> bool:
        return self.magnitude() * 10**decimals <= MAX_TICK

    def simplest(self) -> "Ticks":
        """The same numbers on one scale if they fit, with the fewest decimals."""
        if not isinstance(self.decimals, int):
            most = self.most_decimals
            if self.decimals.min(initial=most) == most:
                return Ticks(self.values, most)
            return Ticks(self.wrapped(most), most) if self.fits(most) else self
        for spare in range(min(self.decimals, 18), 0, -1):
            if not (self.values[:16] % 10**spare).any():
                shorter = self.values // 10**spare
                if np.array_equal(shorter * 10**spare, self.values):
                    return Ticks(shorter, self.decimals - spare)
        return self

    def wrapped(self, decimals: int) -> np.ndarray:
        """The ticks on a scale that is at least as fine, modulo 2**64."""
        factors = _WRAPPED_POWERS[np.clip(decimals - self.decimals, 0, 64)]
        return (self.values.view(np.uint64) * factors).view(np.int64)

    def rescaled(self, decimals: int, nearest: bool = True) -> np.ndarray:
        """The ticks on a scale that they fit, rounded to the nearest or else down."""
        values = self.wrapped(decimals)
        if self.most_decimals <= decimals:
            return values
        dropped = self.decimals - decimals
        divisors = _POWERS[np.clip(dropped, 0, 18)]
        if nearest:
            return np.where(dropped > 18, 0, (values + divisors // 2) // divisors)
        return np.where(dropped > 18, values >> 63, values // divisors)

    def compare(self, number: Fraction) -> np.ndarray:
        """-1, 0 or 1 where a value is below, at or above `number`."""
        signs = np.empty(len(self.values), np.int8)
        for decimals in np.unique(self.decimals):
            rows = slice(None) if isinstance(self.decimals, int) else self.decimals == decimals
            floor, rest = divmod(number * 10 ** int(decimals), 1)
            values = self.values[rows]
            signs[rows] = (values > floor).astype(np.int8) - (values < floor + (rest > 0))
        return signs
