"""The options of queries, checked and put in one form, whether typed or given from Python."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parspade.errors import UsageError
from parspade.model.keywords import file_path, split_keywords, whole_number
from parspade.model.labels import clean_labels, several
from parspade.model.settings import Threshold

ONE_KIND = "Give only one of --closed, --maximal and --border."
_ITEM_FILTERS = ("include", "include_any", "exclude", "exclude_together", "starts_with", "ends_with")


@dataclass(frozen=True)
class Filters:
    """Which patterns a query keeps. A pattern must pass all of them."""

    min_support: Threshold | None = None
    closed: bool = False
    maximal: bool = False
    include: tuple[str, ...] = ()
    include_any: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    exclude_together: tuple[str, ...] = ()
    starts_with: tuple[str, ...] = ()
    ends_with: tuple[str, ...] = ()
    min_length: int | None = None
    max_length: int | None = None
    min_events: int | None = None
    no_repeats: bool = False
    since: Path | None = None
    group: Mapping[Any, Any] | tuple[str, ...] = ()  # {name: items}, or "name=item,item" strings
    taxonomy: Any = None  # a path or a frame

    @classmethod
    def parse(cls, keywords: dict[str, Any]) -> "Filters":
        split_keywords(keywords, cls)
        values = {name: value for name, value in keywords.items() if value is not None}
        for name, value in values.items():
            if name in _ITEM_FILTERS:
                values[name] = item_labels(value)
            elif name in ("min_length", "max_length", "min_events"):
                values[name] = whole_number(name, value)
            elif name == "min_support":
                values[name] = Threshold.parse(value)
            elif name == "since":
                values[name] = file_path(name, value)
            elif name == "group" and not isinstance(value, Mapping):
                values[name] = tuple(map(str, several(value)))
        filters = cls(**values)
        if filters.closed and filters.maximal:
            raise UsageError(ONE_KIND)
        if (filters.min_length or 0) > (filters.max_length or math.inf):
            raise UsageError(f"--min-length {filters.min_length} is above --max-length {filters.max_length}.")
        return filters

    @property
    def longest_needed(self) -> int | None:
        """Of the patterns that a search for this query must find. Longer ones decide which are closed."""
        return None if self.closed or self.maximal else self.max_length

    @property
    def labels(self) -> list[str]:
        return [label for name in _ITEM_FILTERS for label in getattr(self, name)]


@dataclass(frozen=True, eq=False, repr=False)
class RuleOptions:
    kind: str = "next"
    min_confidence: float = 0
    min_lift: float | None = None
    min_improvement: float | None = None
    then: tuple[str, ...] = ()
    sort: str = "confidence"
    timing: bool = False

    def __post_init__(self) -> None:
        if self.kind not in ("next", "any"):
            raise UsageError(f"--kind must be 'next' or 'any', not {self.kind!r}.")
        if self.sort not in ("confidence", "lift", "support"):
            raise UsageError(f"--sort must be 'confidence', 'lift' or 'support', not {self.sort!r}.")
        if self.kind == "any" and (self.min_lift is not None or self.sort == "lift"):
            raise UsageError("Rules of --kind any have no lift to filter or sort by.")


def item_labels(items: Any) -> tuple[str, ...]:
    """One item or several, written as the input reader would write them."""
    return tuple(dict.fromkeys(clean_labels(several(items))))
