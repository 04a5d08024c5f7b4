"""One excerpt of a time column, of any type, as exact numbers."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import UsageError
from parspade.kernels.read import parse_decimals
from parspade.model.arrays import text_buffers, to_arrow, to_numpy
from parspade.model.clock import KIND_NAMES, LOCAL, MAX_TICK, NUMBER, ZONED, Clock, parse_months
from parspade.model.layouts import NOT_A_NUMBER, TOO_LONG
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import MISSING_WORDS
from parspade.reading.faults import BadValueError, refuse
from parspade.reading.times.calendar_text import (
    DATE_ORDERS,
    ONLY_STYLE,
    format_regex,
    read_dates,
    read_iso,
    written_offsets,
)
from parspade.reading.times.decimals import Ticks

_UNIT_DECIMALS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_UNIX_DECIMALS = {"unix": 0, "%s": 0} | {f"unix-{unit}": places for unit, places in _UNIT_DECIMALS.items()}
# The decimal mark, and the marks that may then group thousands.
NUMBER_STYLES = {
    "decimal-point": (r"\.", r"[,' \x{a0}\x{202f}\x{2019}]"),
    "decimal-comma": (",", r"[.' \x{a0}\x{202f}\x{2019}]"),
}
_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
# As typesetters and accountants write it.
_NEGATIVE = r"^(?:\x{2212}(.+)|\((.+)\)|(.+)-)$"
_EXCEL_1970 = 25569
_FARTHEST_SECOND = 10**11
_TOO_LONG = "has more digits than can be held exactly (18 always can). Round it, or use a larger unit."


@dataclass(frozen=True, eq=False, repr=False)
class Times:
    """A *style* is a way to read text that allows several: an order of a date's parts, or a decimal mark."""

    kind: str
    by_style: dict[str, Ticks]  # of the rows present, in each --time-format that suits them all
    present: np.ndarray | None = None  # None if all rows are
    witness: int = 0  # a row that tells the styles apart, or rules the others out


class TimeParser:
    def __init__(
        self, time_format: str | None = None, date_order: str | None = None, bucket: str | None = None
    ) -> None:
        self._months = parse_months(bucket or "")
        self._order = time_format if time_format in DATE_ORDERS else date_order
        self._styles = [time_format] if time_format in NUMBER_STYLES else list(NUMBER_STYLES)
        self._unix_decimals = _UNIX_DECIMALS.get(time_format or "")
        self._is_excel = time_format == "excel"
        self._pattern: str | None = None
        if time_format and time_format not in (*DATE_ORDERS, *NUMBER_STYLES, *_UNIX_DECIMALS, "excel"):
            format_regex(time_format)
            self._pattern = time_format

    def parse(self, column: pa.Array, name: str) -> Times:
        """Read a column without nulls. Text that repeats its `name` is a second header, and is missing."""
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if self._months and not (self._pattern or self._is_excel) and self._unix_decimals is None:
            column = _whole_dates(column, self._months)
        times = self._parse_typed(column)
        if times is None and not self._pattern and _is_numeric(column.type):
            # A number's type leaves no doubt about its decimal mark.
            times = TimeParser().parse(column.cast(pa.large_string()), name)
            times = replace(times, by_style=dict(zip([ONLY_STYLE], times.by_style.values(), strict=False)))
        elif times is None:
            texts = column if cells.is_text(column) else column.cast(pa.large_string())
            times = self._parse_plain(texts) or self._parse_distinct(texts, name)
        if times.kind == NUMBER and self._unix_decimals is not None:
            by_style = {key: self._from_unix(ticks, times, column) for key, ticks in times.by_style.items()}
            return replace(times, kind=ZONED, by_style=by_style)
        if times.kind == NUMBER and self._is_excel:
            by_style = {key: _from_excel(ticks, times, column) for key, ticks in times.by_style.items()}
            return replace(times, kind=LOCAL, by_style=by_style)
        return times

    @property
    def has_pattern(self) -> bool:
        return self._pattern is not None

    def with_thousands(self, times: Times, column: pa.Array) -> Times:
        """Add the style in which 1.200 is 1200, if it suits a column of text that was read as decimals."""
        if times.kind != NUMBER or len(self._styles) < 2 or len(times.by_style) != 1:
            return times
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if not cells.is_text(column) or "decimal-comma" in times.by_style:
            return times
        text, offsets = text_buffers(column)
        is_point = text == ord(".")
        if not is_point.any():
            return times
        row = int(offsets.searchsorted(is_point.argmax(), "right")) - 1
        if not _in_style(_signed(cells.trimmed(column[row : row + 1])), "decimal-comma")[0]:
            return times
        texts = cells.trimmed(column if times.present is None else column.filter(to_arrow(times.present)))
        if not _in_style(_signed(texts), "decimal-comma").all():
            return times
        return replace(times, by_style=self._parse_styled_numbers(texts).by_style, witness=row)

    def own_offsets(self, column: pa.Array) -> np.ndarray | None:
        """The seconds ahead of UTC that zoned times are written with. None if they are numbers."""
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        return written_offsets(column, self._pattern) if cells.is_text(column) else None

    def instants(self, text: str, kind: str, option: str) -> dict[str, Decimal]:
        """A typed time, to compare with times of `kind`, in each style. Without an offset, it is in UTC."""
        if kind == NUMBER and _PLAIN_NUMBER.fullmatch(text):
            return {ONLY_STYLE: Decimal(text)}
        try:
            times = self.parse(cells.from_texts([text or " "]), "")
        except BadValueError:
            times = Times(kind, {})
        if not times.by_style or (times.kind != kind and (times.kind, kind) != (LOCAL, ZONED)):
            example = "5" if kind == NUMBER else "2024-01-31 or 2024-01-31T09:30:00"
            raise UsageError(
                f"{option}: {text!r} can't be compared with {KIND_NAMES[kind]}. "
                f"Write it as the log does, or like {example}."
            )
        return {
            name: Decimal(int(ticks.values[0])).scaleb(-ticks.most_decimals)
            for name, ticks in times.by_style.items()
        }

    def _from_unix(self, ticks: Ticks, times: Times, column: pa.Array) -> Ticks:
        assert self._unix_decimals is not None
        seconds = Ticks(ticks.values, ticks.decimals + self._unix_decimals).simplest()
        if seconds.magnitude() > _FARTHEST_SECOND:
            problem = "is thousands of years from 1970. Try --time-format unix-ms, unix-us or unix-ns."
            _refuse_largest(seconds, times, column, problem)
        return seconds

    def _parse_typed(self, column: pa.Array) -> Times | None:
        kind, decimals = NUMBER, 0
        if pa.types.is_date(column.type):
            column = column.cast(pa.timestamp("s"), safe=False)
        if pa.types.is_timestamp(column.type):
            kind, decimals = ZONED if column.type.tz else LOCAL, _UNIT_DECIMALS[column.type.unit]
            values = to_numpy(column, np.int64)
        elif pa.types.is_duration(column.type):
            values, decimals = to_numpy(column, np.int64), _UNIT_DECIMALS[column.type.unit]
        elif self._pattern:
            return None
        elif pa.types.is_integer(column.type) and column.type != pa.uint64():
            values = to_numpy(column.cast(pa.int64()))
        elif pa.types.is_floating(column.type):
            floats = to_numpy(column.cast(pa.float64()), np.float64)
            if not ((floats == np.rint(floats)) & (np.abs(floats) <= MAX_TICK)).all():
                return None  # Arrow spells each as the shortest decimal that reads back the same
            values = floats.astype(np.int64)
        else:
            return None
        ticks = Ticks(values, decimals).simplest()
        if not ticks.fits(ticks.most_decimals):
            refuse((ticks.values > MAX_TICK) | (ticks.values < -MAX_TICK), column, _TOO_LONG)
        return Times(kind, {ONLY_STYLE: ticks})

    def _parse_plain(self, texts: pa.Array) -> Times | None:
        """The fast ways, for an excerpt that is all bare numbers or all ISO timestamps."""
        if self._pattern:
            return None
        if iso := read_iso(texts):
            return Times(iso[0], {ONLY_STYLE: iso[1]})
        values, decimals = _parse_numbers(texts)
        most = int(decimals.argmax())
        if decimals.min() < 0 or "decimal-point" not in self._styles:
            return None
        style = "decimal-point" if decimals[most] else ONLY_STYLE
        return Times(NUMBER, {style: Ticks(values, decimals).simplest()}, witness=most)

    def _parse_distinct(self, texts: pa.Array, name: str) -> Times:
        encoded = pc.dictionary_encode(texts)
        codes = to_numpy(encoded.indices, np.int32)
        distinct = cells.trimmed(encoded.dictionary)
        missing = cells.among(pc.utf8_lower(distinct), (*MISSING_WORDS, "nat", name.lower()))
        missing |= np.diff(text_buffers(distinct)[1]) == 0
        present = ~missing[codes] if missing.any() else None
        if missing.all():
            return Times(NUMBER, {}, present)
        distinct = distinct.filter(to_arrow(~missing))
        codes = np.where(missing, -1, np.cumsum(~missing) - 1)[codes]
        try:
            times = self._parse_plain(distinct) or self._parse_unusual(distinct)
        except BadValueError as error:
            row, problem = int((codes == error.row).argmax()), "differs in precision from other dates here. "
            sizes = set(np.diff(text_buffers(distinct)[1]).tolist())
            if not self._pattern and len(sizes) > 1 and cells.matches(distinct, r"\d{4}(?:-\d\d){0,2}").all():
                problem += f"To go by what they all have, give --time-bucket {'1y' if 4 in sizes else '1mo'}."
                raise BadValueError(row, distinct[error.row].as_py(), problem) from None
            error.row = row
            raise
        rows = codes if present is None else codes[present]
        by_style = {key: ticks.take(rows) for key, ticks in times.by_style.items()}
        return Times(times.kind, by_style, present, int((codes == times.witness).argmax()))

    def _parse_unusual(self, texts: pa.Array) -> Times:
        if self._pattern:
            # A store's format must not stand in the way of a later file with ISO times.
            iso = read_iso(texts)
            if iso and not cells.matches(texts, f"(?i){format_regex(self._pattern)}").any():
                return Times(iso[0], {ONLY_STYLE: iso[1]})
        elif any(_in_style(_signed(texts[:1]), style)[0] for style in NUMBER_STYLES):
            return self._parse_styled_numbers(texts)
        kind, by_style, witness = read_dates(texts, self._pattern, self._order)
        return Times(kind, by_style, witness=witness)

    def _parse_styled_numbers(self, texts: pa.Array) -> Times:
        signed = _signed(texts)
        unfit = {style: ~_in_style(signed, style) for style in self._styles}
        by_style = {}
        for style in (style for style in unfit if not unfit[style].any()):
            mark, grouping = NUMBER_STYLES[style]
            plain = pc.replace_substring_regex(pc.replace_substring_regex(signed, grouping, ""), mark, ".")
            values, decimals = _parse_numbers(plain)
            refuse(decimals == TOO_LONG, texts, _TOO_LONG)
            refuse(decimals == NOT_A_NUMBER, texts, "is not a number.")
            by_style[style] = Ticks(values, decimals).simplest()
        if not by_style:
            longest = max(unfit.values(), key=lambda rows: int(rows.argmax()))
            refuse(longest, texts, "is not a number like the others in its column.")
        return Times(NUMBER, by_style, witness=int(cells.matches(texts, ".*[.,].*").argmax()))


def read_instant(value: object, clock: Clock, time_format: str | None, option: str) -> Decimal:
    """The one value of a time that the user typed for a store."""
    text = str(value).strip()
    by_style = TimeParser(time_format, clock.date_order).instants(text, clock.kind, option)
    first, *others = set(by_style.values())
    if others:
        raise UsageError(f"{option} {text} could be {' or '.join(by_style)}. Write it like 2024-01-31.")
    return first


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _whole_dates(column: pa.Array, months: int) -> pa.Array:
    """Periods of months have no use for a date's day, nor those of years for its month."""
    if not (cells.is_text(column) or pa.types.is_integer(column.type)):
        return column
    texts = cells.trimmed(column.cast(pa.large_string()))
    if np.diff(text_buffers(texts)[1]).min(initial=8) >= 8:
        return column
    if months % 12 == 0:
        texts = pc.replace_substring_regex(texts, r"^\d{4}$", r"\0-01")
    return pc.replace_substring_regex(texts, r"^\d{4}-\d\d?$", r"\0-01")


def _from_excel(days: Ticks, times: Times, column: pa.Array) -> Ticks:
    """To the nearest second, since a fraction of a day is seldom exact."""
    if days.magnitude() * 86400 > _FARTHEST_SECOND:
        _refuse_largest(days, times, column, "is too large for a spreadsheet's date.")
    seconds = (days.values / 10.0**days.decimals - _EXCEL_1970) * 86400
    return Ticks(np.rint(seconds).astype(np.int64))


def _refuse_largest(ticks: Ticks, times: Times, column: pa.Array, problem: str) -> None:
    sizes = np.zeros(len(column))
    sizes[slice(None) if times.present is None else times.present] = np.abs(
        ticks.values / 10.0**ticks.decimals
    )
    refuse(sizes == sizes.max(), column, problem)


def _signed(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _NEGATIVE, r"-\1\2\3")


def _in_style(texts: pa.Array, style: str) -> np.ndarray:
    mark, grouping = NUMBER_STYLES[style]
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+)"
    return cells.matches(texts, rf"[-+]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?")


def _parse_numbers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    values, decimals = np.empty(len(texts), np.int64), np.empty(len(texts), np.int16)
    parse_decimals(*text_buffers(texts), values, decimals)
    return values, decimals
