"""A matrix of which customers contain which patterns."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import UsageError, import_extra
from parspade.model.arrays import texts_of, to_arrow, to_numpy
from parspade.model.labels import several
from parspade.model.notation import format_pattern
from parspade.queries.customers.listing import patterns_to_arrow, read_pattern
from parspade.queries.customers.matcher import Matcher
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.view import View


class Features(NamedTuple):
    """`matrix[c, p]` is 1 if `customers[c]` contains `patterns[p]`."""

    matrix: Any  # scipy.sparse.csr_array
    customers: pa.StringArray
    patterns: pa.ListArray | pa.StringArray


def features(view: View, patterns: Any, as_text: bool = False, quiet: bool = False) -> Features:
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
        patterns = patterns_to_arrow([read_pattern(pattern) for pattern in several(patterns)])
    encoded = Patterns.from_arrow(patterns, view.vocabulary)
    absent = patterns.flatten().flatten().filter(to_arrow(~view.occurs[encoded.item]))
    if not quiet:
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
    if as_text:
        patterns = texts_of([*map(format_pattern, patterns.to_pylist())]).cast(pa.string())
    return Features(matrix, customers.take(order).cast(pa.string()), patterns)


def _is_clean(patterns: Any) -> bool:
    """Whether this is a column like a query's, which needs no reading pattern by pattern."""
    if not isinstance(patterns, pa.Array) or patterns.type != pa.list_(pa.list_(pa.string())):
        return False
    levels = (patterns, patterns.flatten())
    return all(not level.null_count and to_numpy(level.value_lengths()).all() for level in levels)
