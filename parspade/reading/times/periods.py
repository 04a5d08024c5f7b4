"""`--time-bucket`: moving each time back to the start of its period."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from parspade.errors import UsageError
from parspade.model.arrays import distinct
from parspade.model.clock import MAX_TICK, NUMBER, Clock, parse_months
from parspade.reading.chunks import Witness
from parspade.reading.times.decimals import Ticks
from parspade.reading.times.reconciling import SURE_DECIMALS, cite

_HOUR, _DAY = 3600, 86400
_KNOWN_SECONDS = -62 * 10**9, 253 * 10**9  # within the years that datetime has
_WEEK, _FIRST_MONDAY = 7 * _DAY, 4 * _DAY


def zone_offsets(seconds: np.ndarray, zone: str) -> np.ndarray:
    """How far the clocks of a zone are ahead of UTC at each instant."""
    if zone == "UTC":
        return np.zeros(len(seconds), np.int64)
    if fixed := re.fullmatch(r"([-+])(\d\d):?(\d\d)", zone):
        return np.full(len(seconds), int(fixed[1] + "1") * (int(fixed[2]) * _HOUR + int(fixed[3]) * 60))
    # Not Arrow's local_timestamp, which ignores the rule for the years after a zone file's last change.
    try:
        rules = ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise UsageError(
            f"The time zone {zone!r} is not known here. Give --time-zone a name such as Europe/Paris, or UTC."
        ) from None

    def at(instants: np.ndarray) -> np.ndarray:
        known = distinct(instants := instants.clip(*_KNOWN_SECONDS))
        offsets = (datetime.fromtimestamp(each, rules).utcoffset() for each in known.tolist())
        return np.array([each.total_seconds() if each else 0 for each in offsets], np.int64)[
            known.searchsorted(instants)
        ]

    days = distinct(seconds // _DAY)
    morning, day = at(days * _DAY), days.searchsorted(seconds // _DAY)
    offsets, on_change = morning[day], (morning != at((days + 1) * _DAY))[day]
    offsets[on_change] = at(seconds[on_change])
    return offsets


def bucketed(ticks: Ticks, kind: str, bucket: str, offsets: np.ndarray | None, witness: Witness) -> Ticks:
    """Periods count from zero, and weeks from a Monday, on the clock that is `offsets` seconds ahead.

    One of over an hour keeps that clock's style, so that a day on which the offset changes is one event.
    """
    if months := parse_months(bucket):
        if kind == NUMBER:
            raise UsageError(f"--time-bucket {bucket} needs dates, but the times are plain numbers.")
        seconds = ticks.rescaled(0, nearest=False) + (0 if offsets is None else offsets)
        month = seconds.astype("M8[s]").astype("M8[M]").astype(np.int64)
        month -= (month + 1970 * 12) % months
        return Ticks(month.astype("M8[M]").astype("M8[s]").astype(np.int64))
    size = Clock(kind).duration(bucket, "--time-bucket")
    decimals = next(places for places in range(200) if (size * 10**places).denominator == 1)
    step = int(size * 10**decimals)
    if step > MAX_TICK or (kind != NUMBER and decimals > SURE_DECIMALS):
        raise UsageError(f"--time-bucket {bucket} is out of the range of times that can be held.")
    origin = _FIRST_MONDAY if kind != NUMBER and size % _WEEK == 0 else 0
    if (ticks.magnitude() + size) * 10**decimals > MAX_TICK:
        raise UsageError(f"--time-bucket {bucket} has too many digits for times such as {cite(witness)}.")
    ahead = 0 if offsets is None else offsets * 10**decimals
    starts = (ticks.rescaled(decimals, nearest=False) + ahead - origin) // step * step + origin
    return Ticks(starts - ahead if size <= _HOUR else starts, decimals).simplest()
