"""What a table's first rows say about its shape, where its columns' names don't."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from parspade.reading.columns.cells import COLLECTIONS
from parspade.reading.columns.list_text import is_list_text

Sample = Sequence[Sequence[Any]]  # the first values of each column

_DATE = re.compile(r"\s*\d{1,4}[-/.]\d\d?[-/.]\d{2,4}\b.*")
_NUMBERED = re.compile(r"(\D*)\d+(\D*)")


def list_columns(sample: Sample) -> list[int]:
    return [at for at, values in enumerate(sample) if _mostly(values, _is_list)]


def has_dates(sample: Sample) -> bool:
    return any(_mostly(values, _is_date) for values in sample)


def advice(header: Sequence[str], sample: Sample, has_names: bool) -> str:
    """The option that suits a table whose columns weren't found. `has_names` is whether some were."""
    if {"items", "sequenceID", "eventID"} <= set(header):
        return "For a data frame from arulesSequences, give --time eventID --item-separator ,"
    firsts = sum(name.endswith(".0") for name in header)
    if {"columns", "data"} <= set(header) or (firsts > 1 and all(name[-1:].isdigit() for name in header)):
        return "If pandas' to_json wrote it, give that orient='records'."
    paths = [
        at for at, values in enumerate(sample) if any(">" in each for each in values if isinstance(each, str))
    ]
    wide = _numbered_run(header)
    is_wide = wide and not header[0].isdigit() and _is_counted(header, *wide)
    if (
        not (has_names or is_wide)
        and len(header) > 2
        and any(_is_date(name) or name.isdigit() for name in header)
    ):
        return (
            "The first row looks like data. For rows of customer, time and item, give --no-header. "
            "If each line is one customer's items, give --input-format lines."
        )
    for at in (at for at, name in enumerate(header) if is_list_text(name) and len(header) > 1):
        return f"The first row looks like data. If it is, give --no-header --sequence {at + 1}."
    if len(header) == 1 and not re.fullmatch(r"[\w ]+", header[0]):
        return "If each line is one customer's items, give --input-format lines."
    for at in [*list_columns(sample), *paths][:1]:
        return f"If each row is one customer's steps, give --sequence {_typed(header[at])}."
    if wide:
        return f"If each row is one customer's steps, give --sequence {_typed('..'.join(wide))}."
    if has_names:
        return ""
    return (
        "If the file has no header, give --no-header or, where each line is one customer's items, "
        "--input-format lines."
    )


def stem_of(name: str) -> tuple[str, ...] | None:
    """What is around the number in a name."""
    return found.groups() if (found := _NUMBERED.fullmatch(name)) else None


def _numbered_run(header: Sequence[str]) -> tuple[str, str] | None:
    """The first and the last of the most columns in a row whose names differ only in a number."""
    stems, best, start = list(map(stem_of, header)), (0, 0), 0
    for at, stem in enumerate(stems):
        if stem is None or stem != stems[start]:
            start = at
        elif at - start > best[1] - best[0]:
            best = start, at
    return (header[best[0]], header[best[1]]) if best[1] else None


def _is_counted(header: Sequence[str], first: str, last: str) -> bool:
    """Whether the numbers in these names go up by one, as years do."""
    low, high = (int(re.sub(r"\D", "", name)[-18:]) for name in (first, last))
    return high - low == header.index(last) - header.index(first)


def _typed(name: str) -> str:
    return name if re.fullmatch(r"[\w.:]+", name) else repr(name)


def _mostly(values: Sequence[Any], test: Any) -> bool:
    filled = [each for each in values if isinstance(each, COLLECTIONS) or each not in (None, "")]
    return 2 * sum(map(test, filled)) > len(filled)


def _is_list(value: object) -> bool:
    return isinstance(value, COLLECTIONS) or (isinstance(value, str) and is_list_text(value))


def _is_date(value: object) -> bool:
    return isinstance(value, date) or (isinstance(value, str) and bool(_DATE.fullmatch(value)))
