"""What the page asks for, read from a URL's parameters."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from werkzeug.datastructures import MultiDict

from parspade.errors import UsageError

# No value from a URL may be taken for a file's name, as those of --since and --taxonomy would be.
_PATTERN_OPTIONS = ("min_support", "only", "include", "exclude", "min_length", "max_length")
_OPTIONS = {
    "patterns": _PATTERN_OPTIONS,
    "rules": (*_PATTERN_OPTIONS, "then", "min_confidence", "min_lift", "sort"),
    "contrast": ("outcome", "cut_at", "alpha", "any_length", "all", *_PATTERN_OPTIONS),
    "summary": ("max_gap", "max_window"),
    "funnel": ("pattern", "max_gap", "max_window", "without", "by_cohort"),
}
_ITEM_OPTIONS = ("include", "exclude", "then", "outcome", "cut_at", "without")
_LONGEST_VALUE = 40
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([,\s]\d{3})+")
# What the page calls the options that have a box.
_BOXES = {
    "min_support": "Minimum support",
    "min_length": "Minimum length",
    "max_length": "Maximum length",
    "min_confidence": "Minimum confidence",
    "min_lift": "Minimum lift",
    "cut_at": "“Cut at”",
    "outcome": "“Outcome”",
    "alpha": "Alpha",
    "any_length": "“Compare histories of any length”",
    "max_gap": "Maximum gap",
    "max_window": "Maximum window",
    "page": "Page",
}


class Unfinished(UsageError):
    """The user has yet to choose something that the view needs."""


@dataclass(frozen=True)
class Question:
    view: str  # a key of _OPTIONS
    options: dict[str, Any]  # keywords of Lattice.select or one of its twins
    pattern: str  # of a funnel
    page: int

    @classmethod
    def parse(cls, parameters: MultiDict[str, str], cohorts: Path | None) -> "Question":
        """`cohorts` is the file that was named on the command line."""
        view = parameters.get("view", "patterns")
        if view not in _OPTIONS:
            raise UsageError(f"The view must be one of {', '.join(_OPTIONS)}, not {view!r}.")
        for name in parameters.keys() - {"view", "page", "token", *_OPTIONS[view]}:
            raise UsageError(f"The {view} view has no option {name!r}.")
        options = dict(_option(name, parameters) for name in _OPTIONS[view] if parameters.get(name))
        pattern = options.pop("pattern", "")
        if view == "funnel" and not pattern:
            raise Unfinished("Select a pattern in another view, or type one under Steps.")
        if options.pop("by_cohort", False) or (view == "contrast" and "outcome" not in options):
            if cohorts is None:
                other_way = "Choose an outcome item" if view == "contrast" else "Untick “By cohort”"
                raise Unfinished(f"{other_way}, or start 'parspade explore' with --cohorts FILE.")
            options["cohorts"] = cohorts
        return cls(view, options, pattern, _number("page", parameters.get("page", "1")))

    @property
    def labels(self) -> list[str]:
        return [label for name in _ITEM_OPTIONS for label in self.options.get(name, ())]


def _option(name: str, parameters: MultiDict[str, str]) -> tuple[str, Any]:
    value = parameters[name]
    if name in _ITEM_OPTIONS:
        return name, parameters.getlist(name)
    if name != "pattern" and len(value) > _LONGEST_VALUE:
        raise UsageError(f"{_BOXES.get(name, name)} is too long.")
    if name == "only":
        if value not in ("closed", "maximal"):
            raise UsageError(f"only must be 'closed' or 'maximal', not {value!r}.")
        return value, True
    if name in ("all", "any_length", "by_cohort"):
        if value != "yes":
            raise UsageError(f"{name} must be 'yes' or absent, not {value!r}.")
        return name, True
    if name.endswith("_length"):
        return name, _number(name, value)
    return name, _ungrouped(value) if name == "min_support" else value


def name_boxes(message: str) -> str:
    """A message for the command line, with the page's boxes in place of their options."""
    return re.sub(
        r"(?<!\S)--([a-z-]+)(?: ITEM)?", lambda flag: _BOXES.get(flag[1].replace("-", "_"), flag[0]), message
    )


def _ungrouped(text: str) -> str:
    """The page writes 1,000, so it reads that too."""
    return re.sub(r"\D", "", text) if _GROUPED_DIGITS.fullmatch(text) else text


def _number(name: str, text: str) -> int:
    digits = _ungrouped(text)
    if not (digits.isdecimal() and len(digits) <= _LONGEST_VALUE and int(digits) >= 1):
        raise UsageError(f"{_BOXES[name]} must be a whole number from 1, not {text!r}.")
    return int(digits)
