"""Checking the keywords of the Python API. Messages name them as flags; see `wording.py`."""

import math
import operator
from collections.abc import Iterable
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from parspade.errors import UsageError

_INTERNAL = "tuning"  # taken wherever run options are, and never offered


def refuse_unknown(keywords: Iterable[str], known: list[str]) -> None:
    for unknown in (name for name in keywords if name not in known and name != _INTERNAL):
        from difflib import get_close_matches

        offered = [name for name in known if name != _INTERNAL]
        close = " or ".join(get_close_matches(unknown, offered))
        advice = f"Did you mean {close}?" if close else f"There are: {', '.join(offered)}."
        raise UsageError(f"There is no option {unknown!r}. {advice}")


def split_keywords(keywords: dict[str, Any], *groups: Any) -> list[Any]:
    """One instance of each dataclass, from the keywords that name its fields."""
    names = [[field.name for field in fields(group) if field.init] for group in groups]
    refuse_unknown(keywords, [name for known in names for name in known])
    return [
        group(**{name: keywords[name] for name in known if name in keywords})
        for group, known in zip(groups, names, strict=True)
    ]


def file_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | PathLike):
        raise UsageError(f"{_option(name)} must be a path, not an object of type {type(value).__name__}.")
    return Path(value)


def whole_number(name: str, value: Any, least: int = 1) -> int | None:
    if value is None:
        return None
    if not hasattr(value, "__index__") or value < least:
        raise UsageError(f"{_option(name)} must be a whole number from {least}, not {value!r}.")
    return operator.index(value)


def ratio(name: str, value: float | str | None, most: float = 1) -> float | None:
    """Read `0.5` or `50%`."""
    if value is None:
        return None
    try:
        number = float(str(value).strip().replace("%", "e-2"))
    except ValueError:
        number = math.nan
    if not 0 <= number <= most:
        bounds = "from 0 to 1 (or a percentage, as in 50%)" if most == 1 else "from 0"
        raise UsageError(f"{_option(name)} must be a number {bounds}, not {value!r}.")
    return number


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
