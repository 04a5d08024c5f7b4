"""Times that a store keeps as decimals, so that they hold when its clock gets finer."""

from decimal import Decimal
from fractions import Fraction

from parspade.model.clock import MAX_TICK


def time_of(tick: int, decimals: int) -> str:
    return f"{Decimal(tick).scaleb(-decimals):f}"


def tick_of(time: str, decimals: int) -> int:
    """The last tick up to that time."""
    return max(-MAX_TICK, min(Fraction(time) * 10**decimals // 1, MAX_TICK))
