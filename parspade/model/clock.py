"""What a store's times mean. A time is an int64 tick: its value times 10**decimals."""

import re
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pyarrow as pa

from parspade.errors import UsageError

NUMBER, LOCAL, ZONED = "number", "local", "zoned"
KIND_NAMES = {
    NUMBER: "plain numbers",
    LOCAL: "dates or timestamps without a UTC offset",
    ZONED: "timestamps with a UTC offset",
}
MAX_TICK = 2**62 - 1  # either side of zero, so that the difference of two ticks fits an int64

_UNIT_SECONDS = {
    name: seconds
    for names, seconds in {
        "ns nanosecond nanoseconds": Fraction(1, 10**9),
        "us µs microsecond microseconds": Fraction(1, 10**6),
        "ms millisecond milliseconds": Fraction(1, 1000),
        "s sec secs second seconds": Fraction(1),
        "m min mins minute minutes": Fraction(60),
        "h hr hrs hour hours": Fraction(3600),
        "d day days": Fraction(86400),
        "w week weeks": Fraction(7 * 86400),
    }.items()
    for name in names.split()
}
_AMOUNT = r"(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,2})?"
_TERM = re.compile(rf"({_AMOUNT}) *([A-Za-zµ]+)[ ,]*")
_TIMEDELTA_TAIL = re.compile(r"([0-9]+):([0-9]{2}):([0-9]{2}(?:\.[0-9]+)?)$")


def parse_span(text: str, option: str) -> tuple[Fraction, bool]:
    """The size of `5` or `1h30m`, and whether it has a unit. With a unit, the size is in seconds."""
    spelled = _TIMEDELTA_TAIL.sub(r"\1h\2m\3s", text.strip())
    if re.fullmatch(_AMOUNT, spelled):
        return Fraction(spelled), False
    terms = _TERM.findall(spelled)
    # A capital M is a month to many, and months have no fixed length.
    known = all(unit.lower() in _UNIT_SECONDS and unit != "M" for _, unit in terms)
    if not terms or not known or _TERM.sub("", spelled):
        raise UsageError(
            f"{option} {text!r} is not a length of time. Give a number (5) or, for timestamps, "
            "a number with one of the units ns, us, ms, s, m, h, d, w (30m, 7d)."
        )
    return sum((Fraction(amount) * _UNIT_SECONDS[unit.lower()] for amount, unit in terms), Fraction()), True


def parse_months(text: str) -> int | None:
    """The months in `3mo` or `1y`. They have no fixed length, so only buckets take them."""
    found = re.fullmatch(r"([0-9]{1,4}) *(?:(mo|months?)|y|yrs?|years?)", text.strip(), re.IGNORECASE)
    return int(found[1]) * (1 if found[2] else 12) if found else None


def parse_bucket(text: str) -> object:
    """A value that is equal for equal buckets."""
    months = parse_months(text)
    try:
        size, unit = (months, "months") if months is not None else parse_span(text, "--time-bucket")
    except UsageError as error:
        raise UsageError(f"{error} For months and years, give mo and y (3mo, 1y).") from None
    if not size:
        raise UsageError("--time-bucket must be more than zero.")
    return size, unit


@dataclass(frozen=True)
class Clock:
    """A timestamp's value is seconds since 1970: in UTC if zoned, on the wall clock if local."""

    kind: str = NUMBER
    decimals: int = 0
    date_order: str | None = None  # how 01/02/2024 is read, once some input has settled it

    @property
    def is_timestamp(self) -> bool:
        return self.kind != NUMBER

    def duration(self, text: str, option: str) -> Fraction:
        """The ticks in a length of time that the user typed."""
        text = str(text).strip()
        size, has_unit = parse_span(text, option)
        if has_unit and not self.is_timestamp:
            raise UsageError(
                f"{option} {text} has a unit, but the times are plain numbers. Give a bare number or, "
                "if they count seconds since 1970, mine with --time-format unix."
            )
        if size and self.is_timestamp and not has_unit:
            raise UsageError(
                f"The times are timestamps, so {option} {text} needs a unit: "
                f"{text}s, {text}m, {text}h or {text}d."
            )
        return size * 10**self.decimals

    def to_arrow(self, ticks: np.ndarray) -> pa.Array:
        """Times to show: int64, float64 or timestamps."""
        values = np.ascontiguousarray(ticks, np.int64)
        if self.is_timestamp:
            thousands = -(-self.decimals // 3)
            arrow_type = pa.timestamp(
                ("s", "ms", "us", "ns")[thousands], "UTC" if self.kind == ZONED else None
            )
            values = values * 10 ** (3 * thousands - self.decimals)
        elif self.decimals:
            arrow_type, values = pa.float64(), self.spans(values)
        else:
            arrow_type = pa.int64()
        return pa.Array.from_buffers(arrow_type, len(values), [None, pa.py_buffer(values)])

    def spans(self, ticks: np.ndarray) -> np.ndarray:
        """Differences of ticks as float64: seconds for timestamps, else in the log's own unit."""
        return np.asarray(ticks, np.float64) / 10.0**self.decimals
