"""Dates and timestamps written as text."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import UsageError
from parspade.model.arrays import text_buffers, to_numpy
from parspade.model.clock import LOCAL, MAX_TICK, ZONED
from parspade.reading.columns import cells
from parspade.reading.faults import refuse
from parspade.reading.times.decimals import Ticks

# Where the year, the month and the day stand in a date such as 01/02/03.
DATE_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
ONLY_STYLE = ""

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = [name[:3] for name in _MONTH_NAMES.split()]
_MONTH = "|".join([*_MONTH_NAMES.split(), "sept", *_MONTHS])
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_ZONE = r"(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d?)(?::?(?P<zone_minute>\d\d))?)?(?: utc)?"
_SPACES = r"[\s\x{a0}\x{202f}]"
_USUAL = (
    rf"(?:{_WEEKDAY}[.,]* +)?(?P<first>\d{{1,4}}|{_MONTH})(?:st|nd|rd|th)?[-/., ]+"
    rf"(?P<middle>\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/., ]+(?P<last>\d{{4}}|\d\d?)\.?"
    r"(?:(?:[t_:]|,? +(?:at )?)(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9})0*)?)?)?"
    rf"{_SPACES}*(?:(?P<half>[ap])\.?m\.?)? *(?P<zone>{_ZONE}))?"
)
_DIRECTIVES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "b": rf"(?P<month>{_MONTH})",
    "B": rf"(?P<month>{_MONTH})",
    "d": r"(?P<day>\d\d?)",
    "e": r"(?P<day>\d\d?)",
    "H": r"(?P<hour>\d\d?)",
    "I": r"(?P<hour>\d\d?)",
    "M": r"(?P<minute>\d\d?)",
    "S": r"(?P<second>\d\d?)",
    "f": r"(?P<fraction>\d{1,9})0*",
    "p": r"(?P<half>[ap])\.?m\.?",
    "z": rf"(?P<zone>{_ZONE})",
    "Z": rf"(?P<zone>{_ZONE})",
    "a": _WEEKDAY,
    "A": _WEEKDAY,
    "%": "%",
}
_OTHER_FORMATS = ("%Y%m%dT%H%M%S%z", "%Y-%m", "%a %b %d %H:%M:%S %Y")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:]+(?:\.(\d+))?(Z|[-+][\d:]+)?)?")
_ADVICE = "Correct it, or describe the column with --time-format, such as '%d/%m/%Y %H:%M'."


def format_regex(time_format: str) -> str:
    """The regular expression for a pattern in the style of strptime."""
    pattern = time_format.strip().replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    parts = []
    for token in re.findall(r"%-?.?|\s+|.", pattern):
        if token[0] != "%":
            parts.append(f"{_SPACES}+" if token.isspace() else rf"\x{{{ord(token):x}}}")
        elif len(token) > 1 and token[-1] in _DIRECTIVES:
            parts.append(_DIRECTIVES[token[-1]])
        else:
            raise UsageError(f"--time-format doesn't know {token}. It knows %{' %'.join(_DIRECTIVES)} %F %T.")
    groups = re.findall(r"\?P<(\w+)>", "".join(parts))
    if not groups or len(set(groups)) < len(groups):
        raise UsageError(
            f"--time-format {time_format!r} is not a format. Give day-first, month-first, year-first, "
            "decimal-comma, decimal-point, unix, unix-ms, unix-us, unix-ns, excel, or a pattern that "
            "names each part once, such as '%d/%m/%Y %H:%M'."
        )
    if "%I" in pattern and "half" not in groups:
        raise UsageError("--time-format has the 12-hour %I without %p. Add %p, or use %H.")
    return "".join(parts)


def read_iso(texts: pa.Array) -> tuple[str, Ticks] | None:
    """The kind and the values of ISO timestamps, by Arrow's fast parser. None unless it takes them all."""
    first = _ISO.fullmatch(texts[0].as_py())
    if not first:
        return None
    for unit, decimals in (("s", 0), ("us", 6), ("ns", 9)):
        if len(first[1] or "") > decimals:
            continue
        if unit == "ns" and not "1830" < pc.min(texts).as_py() <= pc.max(texts).as_py() < "2110":
            return None
        try:
            stamps = texts.cast(pa.timestamp(unit, "UTC" if first[2] else None))
        except pa.ArrowInvalid:
            continue
        return ZONED if first[2] else LOCAL, Ticks(to_numpy(stamps, np.int64), decimals).simplest()
    return None


def read_dates(texts: pa.Array, pattern: str | None, order: str | None) -> tuple[str, dict[str, Ticks], int]:
    """Their kind, their values in each date order that suits them all, and a row that shows why."""
    if pattern:
        regex, problem = format_regex(pattern), f"doesn't match --time-format {pattern!r}."
    else:
        regexes = (regex for regex in (_USUAL, *map(format_regex, _OTHER_FORMATS)) if _fits(texts[:1], regex))
        regex, problem = next(regexes, _USUAL), f"is not a number, a date or a timestamp. {_ADVICE}"
    found = pc.extract_regex(texts, f"(?i)^{regex}$")
    unmatched = cells.flags(found.is_null())
    if not pattern and not unmatched[0]:
        problem = f"is not a date or a timestamp like {texts[0].as_py()!r} above it. {_ADVICE}"
    refuse(unmatched, texts, problem)
    fields = _Fields(found)
    zoned = fields.width("zone") > 0
    refuse(
        zoned != zoned[0],
        texts,
        f"has {'no' if zoned[0] else 'a'} UTC offset, unlike {texts[0].as_py()!r} above it. "
        "Give all of the times an offset, or none.",
    )
    seconds = _seconds_into_day(fields, texts)
    fraction = Ticks(fields.number("fraction") * 10 ** (9 - fields.width("fraction")), 9).simplest()
    days, witness = _read_days(fields, texts, order) if regex == _USUAL else _days_by_name(fields, texts)
    scale = 10**fraction.most_decimals
    by_style = {}
    for name, values in days.items():
        whole = values * 86400 + seconds
        refuse(np.abs(whole) >= MAX_TICK // scale, texts, "is too far from 1970 for times as fine as these.")
        by_style[name] = Ticks(whole * scale + fraction.values, fraction.decimals)
    return ZONED if zoned[0] else LOCAL, by_style, witness


def _fits(texts: pa.Array, regex: str) -> bool:
    return bool(cells.matches(texts, f"(?i){regex}").all())


class _Fields:
    """The named groups of a regular expression, for every text. A group may be absent or empty."""

    def __init__(self, found: pa.StructArray) -> None:
        self._groups = dict(zip((field.name for field in found.type), found.flatten(), strict=True))
        self._rows = len(found)

    def width(self, name: str) -> np.ndarray:
        if name not in self._groups:
            return np.zeros(self._rows, np.int64)
        return np.diff(text_buffers(self._groups[name])[1])

    def among(self, name: str, *wanted: str) -> np.ndarray:
        if name not in self._groups:
            return np.zeros(self._rows, np.bool_)
        return cells.among(self._groups[name], wanted)

    def number(self, name: str, default: int = 0) -> np.ndarray:
        """A group's number or, for the name of a month, the month's number negated."""
        values = np.full(self._rows, default, np.int64)
        if name in self._groups:
            group = self._groups[name]
            digits = pc.ascii_is_decimal(group)
            values[cells.flags(digits)] = to_numpy(group.filter(digits).cast(pa.int64()))
            words = pc.ascii_is_alpha(group)
            stems = pc.ascii_lower(pc.utf8_slice_codeunits(group.filter(words), 0, 3))
            values[cells.flags(words)] = -1 - to_numpy(
                pc.index_in(stems, cells.from_texts(_MONTHS)), np.int32
            )
        return values


def _seconds_into_day(fields: _Fields, texts: pa.Array) -> np.ndarray:
    hour, minute, second = fields.number("hour"), fields.number("minute"), fields.number("second")
    twelve_hour = fields.width("half") > 0
    zone_hour, zone_minute = fields.number("zone_hour"), fields.number("zone_minute")
    bad = (hour * 3600 + minute * 60 + second > 86400) | (minute > 59) | (second > 60)
    refuse(
        bad | (twelve_hour & (hour > 12)) | (zone_hour > 23) | (zone_minute > 59),
        texts,
        "is not a real time.",
    )
    hour = np.where(twelve_hour, hour % 12 + 12 * fields.among("half", "p", "P"), hour)
    return hour * 3600 + minute * 60 + second - _offsets(fields)


def _offsets(fields: _Fields) -> np.ndarray:
    minutes = fields.number("zone_hour") * 60 + fields.number("zone_minute")
    return np.where(fields.among("sign", "-"), -60, 60) * minutes


def written_offsets(texts: pa.Array, pattern: str | None) -> np.ndarray:
    """The UTC offsets, in seconds, of timestamps that were read as having one."""
    texts = cells.trimmed(texts)
    if pattern and _fits(texts[:1], format_regex(pattern)):
        regex = f"^{format_regex(pattern)}$"
    else:
        texts, regex = pc.utf8_slice_codeunits(texts, -11), rf"(?:^|.){_ZONE}$"
    distinct = pc.dictionary_encode(texts)
    found = pc.extract_regex(distinct.dictionary, f"(?i){regex}")
    return _offsets(_Fields(found))[to_numpy(distinct.indices, np.int32)]


def _days_by_name(fields: _Fields, texts: pa.Array) -> tuple[dict[str, np.ndarray], int]:
    year = _full_year(fields.number("year", 1970), fields.width("year"))
    days, real = _days_since_1970(year, np.abs(fields.number("month", 1)), fields.number("day", 1))
    refuse(~real, texts, "is not a real date in that --time-format.")
    return {ONLY_STYLE: days}, 0


def _read_days(fields: _Fields, texts: pa.Array, order: str | None) -> tuple[dict[str, np.ndarray], int]:
    parts = np.stack([fields.number(name) for name in ("first", "middle", "last")])
    widths = np.stack([fields.width(name) for name in ("first", "middle", "last")])
    # A leading year in full, or the name of a month, settles the order of that one date.
    year_leads = (parts[0] >= 0) & (widths[0] == 4)
    settled = {
        "year-first": year_leads | ((parts[1] < 0) & (widths[2] == 2) & (order == "year-first")),
        "month-first": parts[0] < 0,
        "day-first": parts[1] < 0,
    }
    open_rows = ~np.logical_or.reduce(list(settled.values()))
    days, real = {}, {}
    for name, (year, month, day) in DATE_ORDERS.items():
        days[name], real[name] = _days_since_1970(
            _full_year(parts[year], widths[year]), np.abs(parts[month]), parts[day]
        )
        real[name] &= ((widths[year] == 2) | (widths[year] == 4)) & (widths[day] <= 2) & (parts[year] >= 0)
    settled_days = np.select(list(settled.values()), [days[name] for name in settled])
    settled_real = np.select(list(settled.values()), [real[name] for name in settled], True)
    refuse(~(settled_real & np.logical_or.reduce(list(real.values()))), texts, "is not a real date.")
    if not open_rows.any():
        return {ONLY_STYLE: settled_days}, 0
    unreal = {name: open_rows & ~real[name] for name in ([order] if order else DATE_ORDERS)}
    suitable = [name for name in unreal if not unreal[name].any()]
    if not suitable:
        longest = max(unreal, key=lambda name: int(unreal[name].argmax()))
        reason = "the order set by --time-format or the store" if order else "the order of the dates above it"
        refuse(unreal[longest], texts, f"is not a date when read {longest}, {reason}.")
    by_style = {name: np.where(open_rows, days[name], settled_days) for name in suitable}
    if len(suitable) == 1:
        return by_style, max(int(rows.argmax()) for rows in unreal.values())
    return by_style, int((by_style[suitable[0]] != by_style[suitable[-1]]).argmax())


def _full_year(year: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Two-digit years are 1969 to 2068, as in POSIX."""
    return np.where(width == 2, year + np.where(year < 69, 2000, 1900), year)


def _days_since_1970(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Also which of the dates exist."""
    months = (year - 1970) * 12 + month - 1
    start, end = ((months + step).astype("M8[M]").astype("M8[D]").astype(np.int64) for step in (0, 1))
    return start + day - 1, (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
