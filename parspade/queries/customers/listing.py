"""Patterns as a user gives them: as text or as lists."""

import shlex
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from parspade.errors import UsageError
from parspade.model.arrays import lists, offsets_of, texts_of, to_arrow
from parspade.model.labels import several
from parspade.model.notation import format_pattern, parse_pattern
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.patterns.vocabulary import UNKNOWN, Vocabulary
from parspade.queries.query_options import item_labels
from parspade.queries.view import View

PatternLike = str | Iterable[Any]  # text, or a list of events
Events = list[list[str]]


def read_pattern(pattern: object) -> Events:
    """A user's pattern, with clean and sorted labels."""
    if isinstance(pattern, pa.Scalar):
        pattern = pattern.as_py()
    typed = parse_pattern(pattern) if isinstance(pattern, str) else several(pattern)
    events = [sorted(item_labels(event)) for event in typed]
    if not events or not all(events):
        raise UsageError("A pattern needs at least one event, and an item in each: [['A', 'B'], ['C']].")
    return events


def read_steps(view: View, pattern: object) -> Events:
    """Like `read_pattern`, but a rule or a negation is refused, unless the data has an item spelled so."""
    events = read_pattern(pattern)
    unknown = [label for event in events for label in event if not view.has(label)]
    for label in unknown:
        if "=>" in label:
            meant = pattern.replace("=>", "->") if isinstance(pattern, str) else "A -> B"
            raise UsageError(f"A pattern's steps are joined by ->, and => is for rules. Write {meant!r}.")
    for label in unknown:
        if label.startswith("!"):
            rest = [kept for event in events if (kept := [item for item in event if item != label])]
            meant = shlex.join([format_pattern(rest) or "A -> B", "--without", label[1:].strip() or "X"])
            raise UsageError(
                f"The data has no item {label!r}. To allow no such item between the steps, write: {meant}"
            )
    return events


def explain_absent(view: View, patterns: pa.ListArray) -> None:
    labels = patterns.flatten().flatten().unique()
    absent = labels.filter(to_arrow(~view.occurs[view.vocabulary.numbers(labels)]))
    view.explain_absent(absent.to_pylist(), "patterns")


def encode(view: View, patterns: list[Events]) -> Patterns:
    return Patterns.from_arrow(patterns_to_arrow(patterns), view.vocabulary)


def patterns_to_arrow(patterns: list[Events]) -> pa.ListArray:
    def nest(groups: list[Any], values: pa.Array) -> pa.ListArray:
        return lists(offsets_of(np.fromiter(map(len, groups), np.int64)), values)

    events = [event for pattern in patterns for event in pattern]
    labels = texts_of([label for event in events for label in event]).cast(pa.string())
    return nest(patterns, nest(events, labels))


def as_typed(view: View, patterns: pa.ListArray) -> Patterns:
    """Patterns that keep their labels even if the data lacks them."""
    labels = sorted(patterns.flatten().flatten().unique().to_pylist())
    items, names = view.vocabulary, None
    if items.names is not None:
        numbers = zip(labels, map(items.number, labels), strict=True)
        names = texts_of([text if n == UNKNOWN else items.readable.labels[n].as_py() for text, n in numbers])
    return Patterns.from_arrow(patterns, Vocabulary(texts_of(labels), names=names))
