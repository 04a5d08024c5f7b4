"""The answers of `match`: a pattern's customers, its timing, and a matrix of many patterns' customers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import UsageError, import_extra
from parspade.model.arrays import lists, offsets_of, texts_of, to_arrow, to_numpy
from parspade.model.labels import several
from parspade.model.notation import format_pattern, parse_pattern
from parspade.queries.customers.durations import time_steps
from parspade.queries.customers.matcher import Matcher
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.query_options import item_labels
from parspade.queries.results import TableResult
from parspade.queries.view import View

PatternLike = str | Iterable[Any]  # text, or a list of events
Events = list[list[str]]


class Features(NamedTuple):
    """`matrix[c, p]` is 1 if `customers[c]` contains `patterns[p]`."""

    matrix: Any  # scipy.sparse.csr_array
    customers: pa.StringArray
    patterns: pa.ListArray


class MatchResult(TableResult):
    def __init__(self, view: View, pattern: Events) -> None:
        matcher = Matcher(view, "match")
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


def timing_result(view: View, pattern: Events) -> TableResult:
    if len(pattern) == 1:
        raise UsageError("--timing needs a pattern of two or more events, such as 'A -> B'.")
    matcher = Matcher(view, "match")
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


def features(view: View, patterns: Any) -> Features:
    """`patterns` is a table with the column `pattern`, such a column, a list of patterns or one as text."""
    sparse = import_extra("scipy.sparse", "features")
    matcher = Matcher(view, "A feature matrix")
    if hasattr(patterns, "columns"):  # Arrow's tables, and data frames
        if "pattern" not in getattr(patterns, "column_names", patterns.columns):
            raise UsageError("The table has no column 'pattern'. Give the column that holds the patterns.")
        patterns = patterns["pattern"]
    if isinstance(patterns, pa.ChunkedArray):
        patterns = patterns.combine_chunks()
    if not _is_clean(patterns):
        patterns = _to_arrow([read_pattern(pattern) for pattern in several(patterns)])
    encoded = Patterns.from_arrow(patterns, view.vocabulary)
    absent = patterns.flatten().flatten().filter(to_arrow(~view.occurs[encoded.item]))
    view.explain_absent(absent.unique().to_pylist(), "patterns")
    ids, rows, columns = [texts_of([])], [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    passed = 0
    for histories in matcher.idlists.histories():
        for found in matcher.search(histories, encoded):
            rows.append((found.customer + passed).astype(np.int32))
            columns.append(found.pattern.astype(np.int32))
        ids.append(histories.customers)
        passed += len(histories.customers)
    customers = pa.concat_arrays(ids)
    order = pc.sort_indices(customers)
    row = np.argsort(to_numpy(order)).astype(np.int32)[np.concatenate(rows)]
    ones = np.ones(len(row), np.int32)
    matrix = sparse.csr_array((ones, (row, np.concatenate(columns))), shape=(passed, len(encoded)))
    return Features(matrix, customers.take(order).cast(pa.string()), patterns)


def read_pattern(pattern: object) -> Events:
    """A user's pattern, with clean and sorted labels."""
    if isinstance(pattern, pa.Scalar):
        pattern = pattern.as_py()
    typed = parse_pattern(pattern) if isinstance(pattern, str) else several(pattern)
    events = [sorted(item_labels(event)) for event in typed]
    if not events or not all(events):
        raise UsageError("A pattern needs at least one event, and an item in each: [['A', 'B'], ['C']].")
    return events


def encode(view: View, patterns: list[Events]) -> Patterns:
    return Patterns.from_arrow(_to_arrow(patterns), view.vocabulary)


def _is_clean(patterns: Any) -> bool:
    """Whether this is a column like a query's, which needs no reading pattern by pattern."""
    if not isinstance(patterns, pa.Array) or patterns.type != pa.list_(pa.list_(pa.string())):
        return False
    levels = (patterns, patterns.flatten())
    return all(not level.null_count and to_numpy(level.value_lengths()).all() for level in levels)


def _to_arrow(patterns: list[Events]) -> pa.ListArray:
    def nest(groups: list[Any], values: pa.Array) -> pa.ListArray:
        return lists(offsets_of(np.fromiter(map(len, groups), np.int64)), values)

    events = [event for pattern in patterns for event in pattern]
    labels = texts_of([label for event in events for label in event]).cast(pa.string())
    return nest(patterns, nest(events, labels))
