"""The answers of `match`: a pattern's customers, and its timing."""

import shlex
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import UsageError
from parspade.model.arrays import lists, offsets_of, texts_of, to_arrow, to_numpy
from parspade.model.labels import several
from parspade.model.notation import format_pattern, parse_pattern
from parspade.queries.customers.durations import time_steps
from parspade.queries.customers.matcher import Limits, Matcher
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.query_options import item_labels
from parspade.queries.results import TableResult
from parspade.queries.view import View

PatternLike = str | Iterable[Any]  # text, or a list of events
Events = list[list[str]]


class MatchResult(TableResult):
    def __init__(self, view: View, pattern: Events, limits: Limits) -> None:
        matcher = Matcher(view, "match", limits)
        self.pattern = pattern
        blocks = list(matcher.occurrences(encode(view, [pattern])))
        ids = pa.concat_arrays(
            [texts_of([]), *(found.ids.take(to_arrow(found.customer)) for found in blocks)]
        )
        ticks = np.concatenate([np.empty(0, np.int64), *(found.times for found in blocks)])
        order = pc.sort_indices(ids)
        ticks = ticks.reshape(-1, len(pattern))[to_numpy(order)].ravel()
        times = lists(np.arange(len(ids) + 1) * len(pattern), matcher.clock.to_arrow(ticks))
        columns = {"customer": ids.take(order).cast(pa.string()), "times": times}
        super().__init__(columns, "customers", matcher.clock.is_timestamp)


def timing_result(view: View, pattern: Events, limits: Limits) -> TableResult:
    if len(pattern) == 1:
        raise UsageError("--timing needs a pattern of two or more events, such as 'A -> B'.")
    matcher = Matcher(view, "match", limits)
    timing = time_steps(matcher, encode(view, [pattern]))
    events = texts_of([format_pattern([event]) for event in pattern]).cast(pa.string())
    columns = {
        "step": to_arrow(np.arange(1, len(pattern))),
        "from": events[:-1],
        "to": events[1:],
        "customers": to_arrow(timing.customers),
    } | {name: to_arrow(values) for name, values in timing.quartiles.items()}
    steps = len(pattern) - 1 if timing.customers[0] else 0
    columns = {name: column[:steps] for name, column in columns.items()}
    return TableResult(columns, "steps", matcher.clock.is_timestamp)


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
    unknown = [
        label for event in events for label in event if not view.occurs[view.stored_items.number(label)]
    ]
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


def encode(view: View, patterns: list[Events]) -> Patterns:
    return Patterns.from_arrow(patterns_to_arrow(patterns), view.vocabulary)


def patterns_to_arrow(patterns: list[Events]) -> pa.ListArray:
    def nest(groups: list[Any], values: pa.Array) -> pa.ListArray:
        return lists(offsets_of(np.fromiter(map(len, groups), np.int64)), values)

    events = [event for pattern in patterns for event in pattern]
    labels = texts_of([label for event in events for label in event]).cast(pa.string())
    return nest(patterns, nest(events, labels))
