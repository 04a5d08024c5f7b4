"""What makes a pattern frequent: the threshold and the constraints. Both belong to a store."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from parspade.errors import UsageError
from parspade.model.keywords import whole_number

if TYPE_CHECKING:
    from parspade.model.clock import Clock

DEFAULT_MAX_PATTERNS = 50_000_000
NO_GAP_LIMIT = 2**63 - 1
NEVER_REACHED = 2**31 - 1  # supports are int32

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Threshold:
    """A minimum support: a count of customers, or a share of them."""

    count: int | None = None
    share: Decimal | None = None

    @classmethod
    def parse(cls, value: "str | float | Threshold") -> "Threshold":
        """Read `250` as a count, and `0.25%`, `0.0025` or `1.0` as a share."""
        if isinstance(value, Threshold):
            return value
        text = str(value).strip()
        number = text.removesuffix("%").rstrip()
        if len(number) < 100 and _NUMBER.fullmatch(number):
            if text.isdigit() and int(text) > 0:
                return cls(count=int(text))
            share = Decimal(number).scaleb(-2 if text.endswith("%") else 0)
            if 0 < share <= 1:
                return cls(share=share)
        raise UsageError(
            f"{text!r} is not a minimum support. Give a count of customers (250), "
            "a percentage up to 100% (0.25%) or a fraction up to 1.0 (0.0025)."
        )

    def min_count(self, customers: int) -> int:
        if self.share is not None:
            return max(1, math.ceil(Fraction(self.share) * customers))
        assert self.count is not None
        return min(self.count, NEVER_REACHED)

    def __str__(self) -> str:
        return str(self.count) if self.share is None else f"{self.share.scaleb(2).normalize():f}%"


class Gaps(NamedTuple):
    """Inclusive time limits in a clock's ticks or, if `by_position`, in events."""

    min_gap: int = 0  # events may share a time under --ties ordered
    max_gap: int = NO_GAP_LIMIT
    max_window: int = NO_GAP_LIMIT
    by_position: bool = False


@dataclass(frozen=True)
class Constraints:
    """Limits on the patterns of a store. Gaps are kept as typed, since a tick's size can change."""

    max_length: int | None = None
    max_events: int | None = None
    max_event_size: int | None = None
    ends_with: tuple[str, ...] = ()
    min_gap: str | None = None
    max_gap: str | None = None
    max_window: str | None = None
    gap_unit: str = "time"
    closed: bool = False
    occurrences: bool = False  # a support counts those that don't overlap, and not customers

    def __post_init__(self) -> None:
        for name in ("max_length", "max_events", "max_event_size"):
            object.__setattr__(self, name, whole_number(name, getattr(self, name)))
        if self.gap_unit not in ("time", "events"):
            raise UsageError(f"--gap-unit must be 'time' or 'events', not {self.gap_unit!r}.")
        if self.closed and self.limits:
            raise UsageError(
                f"mine --closed can't be combined with {self.limits[0]}. Mine with {self.limits[0]} alone, "
                "and then ask for `query --closed`."
            )
        if self.occurrences and self.max_window is None and self.max_gap is None:
            raise UsageError(
                "--occurrences needs --max-window or --max-gap, such as --max-window 5m. With neither, "
                "any items of a long stream follow each other in any order."
            )

    def require_count(self, threshold: Threshold | None) -> None:
        if self.occurrences and threshold and threshold.share is not None:
            raise UsageError(
                f"--min-support {threshold} is a share of the customers, which --occurrences doesn't count. "
                "Give a number of occurrences, such as --min-support 50."
            )

    @property
    def limits(self) -> list[str]:
        """The options given that limit a pattern's shape or its occurrences."""
        given = (name for name, value in vars(self).items() if value not in (None, ()))
        others = ("gap_unit", "closed", "occurrences")
        return ["--" + name.replace("_", "-") for name in given if name not in others]

    @property
    def owner(self) -> str:
        """What messages call a customer."""
        return "stream" if self.occurrences else "customer"

    @property
    def timed(self) -> bool:
        return (self.min_gap, self.max_gap, self.max_window) != (None, None, None)

    @property
    def units(self) -> tuple[str, ...]:
        """The kernels that a search needs besides the walk's own."""
        if self.closed:
            return ("closure", "cover")
        return ("stream",) if self.occurrences else ("timed",) if self.timed else ()

    @property
    def by_siblings(self) -> bool:
        """Whether a candidate needs a frequent sibling. Under a maximum gap, every item is one everywhere."""
        return self.max_gap is None

    def gaps(self, clock: "Clock") -> Gaps:
        by_position = self.gap_unit == "events"

        def ticks(text: str | None, option: str) -> Fraction:
            if text is None:
                return Fraction(0 if option == "--min-gap" else NO_GAP_LIMIT)
            if not by_position:
                return min(clock.duration(text, option), Fraction(NO_GAP_LIMIT))
            if not (text.isascii() and text.isdigit()):
                raise UsageError(f"With --gap-unit events, {option} is a whole number, not {text!r}.")
            return Fraction(min(int(text), NO_GAP_LIMIT))

        least, most = ticks(self.min_gap, "--min-gap"), ticks(self.max_gap, "--max-gap")
        if least > most:
            raise UsageError(f"--min-gap {self.min_gap} is larger than --max-gap {self.max_gap}.")
        window = ticks(self.max_window, "--max-window")
        return Gaps(math.ceil(least), math.floor(most), math.floor(window), by_position)
