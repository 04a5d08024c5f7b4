"""Bringing the times of all chunks to one kind, one style and one scale."""

import logging
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import TypeVar

import numpy as np

from parspade.errors import InputError
from parspade.model.clock import KIND_NAMES, MAX_TICK, NUMBER, Clock
from parspade.reading.chunks import Chunk, Witness
from parspade.reading.faults import shown
from parspade.reading.times.calendar_text import DATE_ORDERS, ONLY_STYLE
from parspade.reading.times.decimals import Ticks
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

Value = TypeVar("Value")

SURE_DECIMALS = 9
_ROOM_TO_GROW = 1000
_CODED_DATES = {"excel": (Fraction(29221), 54789), "%Y%m%d": (Fraction(19800101), 20500101)}  # 1980 to 2050


def settle_style(chunks: Sequence[Chunk], store: Clock | None) -> tuple[Clock, str]:
    """The one style that suits all chunks that need one. The clock's decimals aren't final."""
    clock = store or Clock(chunks[0].kind if chunks else NUMBER)
    for chunk in chunks:
        if chunk.kind != clock.kind:
            others = "the store has" if store else f"{cite(chunks[0].witness)} is among"
            raise InputError(
                f"{cite(chunk.witness)} is among {KIND_NAMES[chunk.kind]}, but {others} "
                f"{KIND_NAMES[clock.kind]}. All times must be of one kind."
            )
    undecided = [chunk for chunk in chunks if ONLY_STYLE not in chunk.decimals]
    if not undecided:
        return clock, ONLY_STYLE
    narrowest, suitable = undecided[0], list(undecided[0].decimals)
    for chunk in undecided:
        remaining = [name for name in suitable if name in chunk.decimals]
        if not remaining:
            raise InputError(
                f"{cite(chunk.witness)} is {' or '.join(chunk.decimals)}, but {cite(narrowest.witness)} is "
                f"{' or '.join(suitable)}. One --time-format must suit all times."
            )
        if remaining != suitable:
            narrowest, suitable = chunk, remaining
    for chunk in undecided:
        if not all(chunk.by_style[suitable[0]].same_as(chunk.by_style[name]) for name in suitable[1:]):
            choices = " or ".join(f"--time-format {name}" for name in suitable)
            raise InputError(f"{cite(chunk.witness)} can be read in more than one way. Give {choices}.")
    if len(suitable) == 1 and suitable[0] in DATE_ORDERS and clock.date_order is None:
        log.info("Dates are read %s.", suitable[0])
        clock = Clock(clock.kind, clock.decimals, suitable[0])
    return clock, suitable[0]


def chosen(by_style: dict[str, Value], style: str) -> Value:
    return by_style[ONLY_STYLE if ONLY_STYLE in by_style else style]


def warn_of_coded_dates(chunks: Sequence[Chunk], style: str, column: str) -> None:
    """Numbers that stand for dates sort rightly, but gaps and later files would go wrong."""
    name = column.lower()
    if not chunks or chunks[0].kind != NUMBER or not ("date" in name or "stamp" in name):
        return
    for time_format, (low, high) in _CODED_DATES.items():
        if all(low <= chosen(chunk.magnitudes, style) < high for chunk in chunks) and all(
            chosen(chunk.by_style, style).compare(low).min() >= 0 for chunk in chunks
        ):
            log.warning(
                "The times in %r, such as %s, are read as plain numbers. If they are dates, give "
                "--time-format %s.",
                column,
                chunks[0].witness.value,
                time_format,
            )


def cite(witness: Witness) -> str:
    return f"{witness.place()}: {shown(witness.value)}"


def settle_scale(chunks: Sequence[Chunk], style: str, clock: Clock, workspace: Workspace) -> Clock:
    """The clock with the fewest decimals that hold the chunks' times and the store's."""
    decimals = max([clock.decimals, *(chosen(chunk.decimals, style) for chunk in chunks)])
    if not decimals:
        return clock
    largest = max(chunks, key=lambda chunk: chosen(chunk.magnitudes, style), default=None)
    magnitude = chosen(largest.magnitudes, style) if largest else Fraction()
    finest = _finest_scale(magnitude, decimals)
    if finest < (min(decimals, SURE_DECIMALS) if clock.is_timestamp else clock.decimals):
        assert largest is not None
        raise InputError(
            f"Times as large as {Decimal(magnitude.numerator) / magnitude.denominator} "
            f"(near {cite(largest.witness)}) can't be held beside times with {decimals} decimals. "
            "Round the times, or mine with --time-bucket."
        )
    # Digits this far down are the noise of binary floats. Later, larger times need the room more.
    roomy = max(_finest_scale(magnitude * _ROOM_TO_GROW, decimals), SURE_DECIMALS, clock.decimals)
    if clock.is_timestamp:
        finest = min(finest, SURE_DECIMALS)
    scales = (
        scale
        for scale in (min(roomy, finest), finest)
        if scale == decimals or not _merges(chunks, style, scale, workspace)
    )
    scale = next(scales, None)
    if scale is None:
        raise InputError(
            f"Some times of one customer differ only after {finest} decimals, and no more can be held. "
            "Round the times, or mine with --time-bucket."
        )
    if scale < decimals:
        log.info("Times are rounded to %d decimals, which keeps each customer's times apart.", scale)
    return Clock(clock.kind, scale, clock.date_order)


def _finest_scale(magnitude: Fraction, decimals: int) -> int:
    return next(
        (places for places in range(min(decimals, 300), 0, -1) if magnitude * 10**places <= MAX_TICK), 0
    )


def _merges(chunks: Sequence[Chunk], style: str, scale: int, workspace: Workspace) -> bool:
    """Whether rounding leaves fewer events, counted by 64-bit hashes of (customer, time)."""
    hashes, counts = workspace.array(sum(chunk.size for chunk in chunks), np.uint64), []
    for rounded in (False, True):
        start = 0
        for chunk in chunks:
            rows = chunk.rows()
            ticks = chosen(rows.by_style, style)
            times = ticks.rescaled(scale).view(np.uint64) if rounded else _fingerprints(ticks)
            hashes[start : start + len(times)] = times + rows.hashes(start)[rows.customer]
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
