"""Bringing the times of all chunks to one kind, one reading and one scale."""

import logging
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from parspade.errors import InputError, UsageError
from parspade.model.clock import KIND_NAMES, MAX_TICK, NUMBER, ZONED, Clock, parse_span
from parspade.reading.chunks import RawChunk
from parspade.reading.faults import shown
from parspade.reading.times.calendar_text import DATE_ORDERS, ONLY_READING
from parspade.reading.times.decimals import Ticks
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

_WEEK, _FIRST_MONDAY = 7 * 86400, 4 * 86400
_SURE_DECIMALS = 9
_ROOM_TO_GROW = 1000
_CODED_DATES = {"excel": (Fraction(29221), 54789), "%Y%m%d": (Fraction(19800101), 20500101)}  # 1980 to 2050


def settle_reading(chunks: Sequence[RawChunk], store: Clock | None) -> Clock:
    """Leave each chunk with the one reading that suits them all. The clock's decimals aren't final."""
    clock = store or Clock(chunks[0].kind if chunks else NUMBER)
    for rows in chunks:
        if rows.kind != clock.kind:
            others = "the store has" if store else f"{_cite(chunks[0])} is among"
            raise InputError(
                f"{_cite(rows)} is among {KIND_NAMES[rows.kind]}, but {others} {KIND_NAMES[clock.kind]}. "
                "All times must be of one kind."
            )
    undecided = [rows for rows in chunks if ONLY_READING not in rows.readings]
    if not undecided:
        return clock
    narrowest, suitable = undecided[0], list(undecided[0].readings)
    for rows in undecided:
        remaining = [name for name in suitable if name in rows.readings]
        if not remaining:
            raise InputError(
                f"{_cite(rows)} is {' or '.join(rows.readings)}, but {_cite(narrowest)} is "
                f"{' or '.join(suitable)}. One --time-format must suit all times."
            )
        if remaining != suitable:
            narrowest, suitable = rows, remaining
    for rows in undecided:
        ticks = rows.readings[suitable[0]]
        if not all(ticks.same_as(rows.readings[name]) for name in suitable[1:]):
            choices = " or ".join(f"--time-format {name}" for name in suitable)
            raise InputError(f"{_cite(rows)} can be read in more than one way. Give {choices}.")
        rows.readings = {ONLY_READING: ticks}
    if len(suitable) == 1 and suitable[0] in DATE_ORDERS and clock.date_order is None:
        log.info("Dates are read %s.", suitable[0])
        return Clock(clock.kind, clock.decimals, suitable[0])
    return clock


def warn_of_coded_dates(chunks: Sequence[RawChunk], column: str) -> None:
    """Numbers that stand for dates sort rightly, but gaps and later files would go wrong."""
    name = column.lower()
    if not chunks or chunks[0].kind != NUMBER or not ("date" in name or "stamp" in name):
        return
    for time_format, (low, high) in _CODED_DATES.items():
        if all(rows.time.compare(low).min() >= 0 and rows.time.magnitude() < high for rows in chunks):
            log.warning(
                "The times in %r, such as %s, are read as plain numbers. If they are dates, give "
                "--time-format %s.",
                column,
                chunks[0].witness.value,
                time_format,
            )


def _cite(rows: RawChunk) -> str:
    return f"{rows.witness.place()}: {shown(rows.witness.value)}"


def apply_bucket(chunks: Sequence[RawChunk], clock: Clock, bucket: str) -> None:
    """Move each time back to the start of its period. Periods count from zero, and weeks from a Monday."""
    size = Clock(clock.kind).duration(bucket, "--time-bucket")
    decimals = next(places for places in range(200) if (size * 10**places).denominator == 1)
    step = int(size * 10**decimals)
    if step > MAX_TICK or (clock.is_timestamp and decimals > _SURE_DECIMALS):
        raise UsageError(f"--time-bucket {bucket} is out of the range of times that can be held.")
    origin = _FIRST_MONDAY if clock.is_timestamp and size % _WEEK == 0 else 0
    for rows in chunks:
        if (rows.time.magnitude() + size) * 10**decimals > MAX_TICK:
            raise UsageError(f"--time-bucket {bucket} has too many digits for times such as {_cite(rows)}.")
        starts = (rows.time.rescaled(decimals, nearest=False) - origin) // step * step + origin
        values, places = Ticks(starts, decimals).simplest()
        rows.time.values[:] = values
        rows.readings = {ONLY_READING: Ticks(rows.time.values, places)}
    if clock.kind == ZONED and parse_span(bucket, "")[0] >= 86400:
        log.info("The times have UTC offsets, so the days of --time-bucket begin at midnight UTC.")


def settle_scale(chunks: Sequence[RawChunk], clock: Clock, workspace: Workspace) -> Clock:
    """Rescale the times in place, to the fewest decimals that hold them and the store's."""
    decimals = max([clock.decimals, *(rows.time.most_decimals for rows in chunks)])
    if not decimals:
        return clock
    largest = max(chunks, key=lambda rows: rows.time.magnitude(), default=None)
    magnitude = largest.time.magnitude() if largest else Fraction()
    finest = _finest_scale(magnitude, decimals)
    if finest < (min(decimals, _SURE_DECIMALS) if clock.is_timestamp else clock.decimals):
        assert largest is not None
        raise InputError(
            f"Times as large as {Decimal(magnitude.numerator) / magnitude.denominator} "
            f"(near {_cite(largest)}) can't be held beside times with {decimals} decimals. "
            "Round the times, or mine with --time-bucket."
        )
    # Digits this far down are the noise of binary floats. Later, larger times need the room more.
    roomy = max(_finest_scale(magnitude * _ROOM_TO_GROW, decimals), _SURE_DECIMALS, clock.decimals)
    if clock.is_timestamp:
        finest = min(finest, _SURE_DECIMALS)
    scales = (
        scale
        for scale in (min(roomy, finest), finest)
        if scale == decimals or not _merges(chunks, scale, workspace)
    )
    scale = next(scales, None)
    if scale is None:
        raise InputError(
            f"Some times of one customer differ only after {finest} decimals, and no more can be held. "
            "Round the times, or mine with --time-bucket."
        )
    if scale < decimals:
        log.info("Times are rounded to %d decimals, which keeps each customer's times apart.", scale)
    for rows in chunks:
        if not isinstance(rows.time.decimals, int) or rows.time.decimals != scale:
            rows.time.values[:] = rows.time.rescaled(scale)
            rows.readings = {ONLY_READING: Ticks(rows.time.values, scale)}
    return Clock(clock.kind, scale, clock.date_order)


def _finest_scale(magnitude: Fraction, decimals: int) -> int:
    return next(
        (places for places in range(min(decimals, 300), 0, -1) if magnitude * 10**places <= MAX_TICK), 0
    )


def _merges(chunks: Sequence[RawChunk], scale: int, workspace: Workspace) -> bool:
    """Whether rounding leaves fewer events, counted by 64-bit hashes of (customer, time)."""
    hashes = workspace.array(sum(len(rows.customer) for rows in chunks), np.uint64)
    counts = []
    for rounded in (False, True):
        start = 0
        for rows in chunks:
            times = rows.time.rescaled(scale).view(np.uint64) if rounded else _fingerprints(rows.time)
            hashes[start : start + len(times)] = times + rows.customer.astype(np.uint64) * 0x9E3779B97F4A7C15
            start += len(times)
        hashes.sort()
        blocks = (hashes[at : at + (1 << 20) + 1] for at in range(0, len(hashes), 1 << 20))
        counts.append(sum(np.count_nonzero(block[1:] != block[:-1]) for block in blocks))
    return bool(counts[1] < counts[0])


def _fingerprints(ticks: Ticks) -> np.ndarray:
    """A number for each value that doesn't depend on its scale."""
    values = ticks.values.copy()
    decimals = np.broadcast_to(ticks.decimals, values.shape).astype(np.int64)
    for digits in (16, 8, 4, 2, 1):
        spare = (values % 10**digits == 0) & (decimals >= digits)
        values[spare] //= 10**digits
        decimals[spare] -= digits
    return values.view(np.uint64) + np.where(values, decimals, 0).view(np.uint64) * 0xBF58476D1CE4E5B9
