"""What the page asks for, read from a URL's parameters."""

import re
from dataclasses import dataclass
from typing import Any

from werkzeug.datastructures import MultiDict

from parspade.errors import UsageError
from parspade.lattice import Lattice
from parspade.queries.results import Result

# Options that name a file, such as --since and --taxonomy, must never be listed here.
_PATTERN_OPTIONS = ("min_support", "only", "include", "exclude", "min_length", "max_length")
_OPTIONS = {
    "patterns": _PATTERN_OPTIONS,
    "rules": (*_PATTERN_OPTIONS, "then", "min_confidence", "min_lift", "sort"),
}
_ITEM_OPTIONS = ("include", "exclude", "then")
_LONGEST_VALUE = 40
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([,\s]\d{3})+")
# What the page calls the options that have a box.
_BOXES = {
    "min_support": "Minimum support",
    "min_length": "Minimum length",
    "max_length": "Maximum length",
    "min_confidence": "Minimum confidence",
    "min_lift": "Minimum lift",
    "page": "Page",
}


@dataclass(frozen=True)
class Question:
    view: str  # "patterns" or "rules"
    options: dict[str, Any]  # keywords of Lattice.select or Lattice.select_rules
    page: int

    @classmethod
    def parse(cls, parameters: MultiDict[str, str]) -> "Question":
        view = parameters.get("view", "patterns")
        if view not in _OPTIONS:
            raise UsageError(f"The view must be 'patterns' or 'rules', not {view!r}.")
        for name in parameters.keys() - {"view", "page", "token", *_OPTIONS[view]}:
            raise UsageError(f"The {view} view has no option {name!r}.")
        options: dict[str, Any] = {}
        for name in filter(parameters.get, _OPTIONS[view]):
            value = parameters[name]
            if name in _ITEM_OPTIONS:
                options[name] = parameters.getlist(name)
            elif len(value) > _LONGEST_VALUE:
                raise UsageError(f"{_BOXES.get(name, name)} is too long.")
            elif name == "only":
                if value not in ("closed", "maximal"):
                    raise UsageError(f"only must be 'closed' or 'maximal', not {value!r}.")
                options[value] = True
            elif name == "min_support":
                options[name] = _ungrouped(value)
            else:
                options[name] = _number(name, value) if name.endswith("_length") else value
        return cls(view, options, _number("page", parameters.get("page", "1")))

    @property
    def labels(self) -> list[str]:
        return [label for name in _ITEM_OPTIONS for label in self.options.get(name, ())]

    def ask(self, lattice: Lattice) -> Result:
        return (lattice.select_rules if self.view == "rules" else lattice.select)(**self.options)


def name_boxes(message: str) -> str:
    """A message for the command line, with the page's boxes in place of their options."""
    return re.sub(r"(?<!\S)--([a-z-]+)", lambda flag: _BOXES.get(flag[1].replace("-", "_"), flag[0]), message)


def _ungrouped(text: str) -> str:
    """The page writes 1,000, so it reads that too."""
    return re.sub(r"\D", "", text) if _GROUPED_DIGITS.fullmatch(text) else text


def _number(name: str, text: str) -> int:
    digits = _ungrouped(text)
    if not (digits.isdecimal() and len(digits) <= _LONGEST_VALUE and int(digits) >= 1):
        raise UsageError(f"{_BOXES[name]} must be a whole number from 1, not {text!r}.")
    return int(digits)
