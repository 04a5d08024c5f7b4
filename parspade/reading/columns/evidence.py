"""What a table's first rows say about its columns. They never choose one: they only dispute a guess."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import MISSING_WORDS
from parspade.reading.columns.list_text import ARROWS, is_list_text, unpacked
from parspade.reading.columns.usual_names import (
    LOOSE,
    UNKNOWN,
    USUAL,
    names_a_clock,
    names_an_amount,
    names_an_end,
    names_an_id,
    rank_of,
)
from parspade.reading.faults import BadValueError, shown
from parspade.reading.times.any_column import TimeParser

SAMPLE_ROWS = 1000
_DAY = 86400
_TIME_OF_DAY = re.compile(r"(?i)(?:1899-12-3[01] )?(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:[ap]m)?")
_DATE = re.compile(
    r"(?i)\d[-/.]\d\d?[-/.]\d|\d{4}-\d\d$|\b[a-z]{3,9}\.?[-/ ]\d.*\d\d|\d{8}T\d|\d[-/ ][a-z]{3}"
)
_SINCE_1970 = re.compile(r"[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?")  # seconds or finer units, from 2001 on
_NUMBER = re.compile(r"[-+(]?[\d.,' ]*\d(?:[eE][-+]?\d+)?[-)]?")
_TRUTHS = {"true", "false", "yes", "no"}


class Values:
    """The first values of one column. A missing one is empty."""

    def __init__(self, name: str, values: Sequence[Any], time_format: str | None = None) -> None:
        self.name, self.values, self._pattern = (
            name,
            values,
            time_format if "%" in (time_format or "") else None,
        )

    @cached_property
    def texts(self) -> list[str]:
        texts = [
            value if isinstance(value, str) else "" if value is None else str(value) for value in self.values
        ]
        tidy = {text: text[:1000].strip() for text in set(texts)}
        tidy = {
            text: each
            for text, each in tidy.items()
            if each.lower() not in MISSING_WORDS and each != self.name
        }
        return [tidy.get(text, "") for text in texts]

    @cached_property
    def distinct(self) -> list[str]:
        return [text for text in dict.fromkeys(self.texts) if text]

    @cached_property
    def has_lists(self) -> bool:
        filled = [
            each for each in self.values[:20] if each is not None and (not isinstance(each, str) or each)
        ]
        lists = [isinstance(each, cells.COLLECTIONS) or is_list_text(str(each)) for each in filled]
        return 2 * sum(lists) > len(lists)

    @property
    def has_sequences(self) -> bool:
        """Whether some of its lists have a second step, and they aren't all one list of tags."""
        with suppress(BadValueError):
            lists = unpacked(cells.from_objects(self.values), usual=ARROWS)
            is_long = cells.is_list(lists.type) and cells.lengths(lists).max(initial=0) > 1
            return bool(is_long) and (len(self.distinct) > 1 or len(self.values) == 1)
        return True  # reading it will say what is wrong

    @property
    def is_flag(self) -> bool:
        return bool(self.distinct) and {text.lower() for text in self.distinct} <= _TRUTHS

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == sum(map(bool, self.texts))

    @property
    def is_dull(self) -> bool:
        """Whether it has one value, or only says yes or no."""
        return len(self.distinct) < 2 or self.is_flag or set(self.distinct) == {"0", "1"}

    @cached_property
    def has_labels(self) -> bool:
        """Whether it could name customers or items, by its values."""
        if names_an_amount(self.name) or self.is_dull:
            return False
        is_measured = self.kind == "number" and any(
            re.search(r"[.,]\d*[1-9]", each) for each in self.distinct
        )
        return not (is_measured or self.kind in ("date", "time of day"))

    @cached_property
    def _times(self) -> tuple[str | None, dict[str, float]]:
        texts = self.distinct
        if texts and all(clocks := list(map(_TIME_OF_DAY.fullmatch, texts))):
            seconds = [
                int(each[1]) * 3600 + int(each[2]) * 60 + float(each[3] or 0) for each in clocks if each
            ]
            return "time of day", dict(zip(texts, seconds, strict=True))
        if texts and (self._pattern or _NUMBER.fullmatch(texts[0]) or _DATE.search(texts[0])):
            with suppress(BadValueError):
                times = TimeParser(self._pattern).parse(cells.from_texts(texts), "")
                for ticks in list(times.by_style.values())[:1] if times.present is None else ():
                    kind = "unix" if all(map(_SINCE_1970.fullmatch, texts)) else "number"
                    numbers = (ticks.values / 10.0 ** np.minimum(ticks.decimals, 300)).tolist()
                    return kind if times.kind == "number" else "date", dict(zip(texts, numbers, strict=True))
        return None, {}

    @property
    def kind(self) -> str | None:
        """Of its values as times: "date", "unix", "time of day" or "number". None if they aren't times."""
        return self._times[0]

    @cached_property
    def times(self) -> np.ndarray:
        return np.array([self._times[1].get(text, np.nan) for text in self.texts])

    def example(self) -> str:
        return f"{self.name!r} has {', '.join(shown(each[:30]) for each in self.distinct[:3]) or 'no values'}"


class Evidence:
    def __init__(self, customer: Sequence[Values], rows: int) -> None:
        """With no `customer` columns, all rows are one customer's."""
        last: dict[tuple[str, ...], int] = {}
        pairs = []  # each row of a customer, after the one before it
        for row in range(rows):
            if all(key := tuple(column.texts[row] for column in customer)):
                pairs += [(last[key], row)] if key in last else []
                last[key] = row
        self._pairs, self._is_partial = np.array(pairs, np.int64).reshape(-1, 2), rows >= SAMPLE_ROWS

    def disputes(self, role: str, chosen: Values, rank: int, other: Values) -> bool:
        """Whether `other` is a serious rival of the column that its name, of this rank, made the guess."""
        is_named = rank_of(other.name, role) < UNKNOWN
        if role == "time":
            # Steps go by when they begin, so an end is the time only if there is no other.
            rank = LOOSE if names_an_end(chosen.name) else rank
            return not chosen.has_lists and self._has_better_times(chosen, rank, other, is_named)
        if not other.has_labels or (role == "item" and not self._varies(other)):
            return False
        if chosen.is_flag or (chosen.kind == "date" and (chosen.times % _DAY > 0).any()):
            return True
        if (
            len(set(zip(chosen.texts, other.texts, strict=True)))
            == len(set(chosen.texts))
            == len(set(other.texts))
        ):
            return False  # the same thing in other words
        if is_named and rank > USUAL:
            return True
        if other.is_unique and not (rank == LOOSE and chosen.is_dull):
            return False
        if role == "customer":
            is_odd = len(chosen.distinct) < 2 or chosen.is_dull or chosen.is_unique
            return rank == LOOSE or (is_odd and (is_named or (rank > USUAL and names_an_id(other.name))))
        return rank == LOOSE or chosen.is_dull or (rank > USUAL and chosen.is_unique)

    def _varies(self, column: Values) -> bool:
        """Whether it may differ between the rows of one customer."""
        texts = column.texts
        return not len(self._pairs) or any(texts[a] != texts[b] for a, b in self._pairs.tolist())

    def _has_better_times(self, chosen: Values, rank: int, other: Values, is_named: bool) -> bool:
        if other.kind is None or not chosen.distinct:
            return False
        if chosen.kind is None:
            return other.kind != "number" or is_named
        if not self._varies(other):
            return False
        if rank > USUAL and (
            is_named or (chosen.kind in ("number", "time of day") and other.kind != "number")
        ):
            return True
        steps, other_steps = (np.diff(each.times[self._pairs]).ravel() for each in (chosen, other))
        splits = bool(((steps == 0) & (np.abs(other_steps) > 0)).any())
        differs = splits or bool((steps * other_steps < 0).any())
        stands_still = len(steps) > 0 and not (np.abs(steps) > 0).any()
        has_days = chosen.kind == "date" and not (chosen.times % _DAY > 0).any()
        if (
            other.kind == "date"
            and has_days
            and not (np.abs(other.times - chosen.times - _DAY / 2) > _DAY / 2).any()
        ):
            is_finer = (other.times % _DAY > 0).any()  # and on the same days
            return bool(is_finer) and (splits or is_named or self._is_partial)
        if other.kind == "date":
            return differs and (rank == LOOSE or stands_still or chosen.kind not in ("date", "unix"))
        if other.kind == "time of day":
            return (has_days or stands_still) and (splits or is_named) and not names_an_amount(other.name)
        if names_a_clock(other.name) or (other.kind == "unix" and (rank == LOOSE or stands_still)):
            return splits and (has_days or stands_still or rank == LOOSE)
        # It counts each customer's rows, where the guess would make them one event. A row number doesn't.
        counts = (other_steps > 0).all() and not (np.diff(other.times) > 0).all()
        return stands_still and bool(counts) and not (names_an_amount(other.name) or names_an_id(other.name))
