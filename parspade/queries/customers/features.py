"""A matrix of which customers contain which patterns."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import import_extra
from parspade.model.arrays import texts_of, to_numpy
from parspade.model.notation import format_pattern
from parspade.queries.customers.finder import Occurrences, grouped
from parspade.queries.customers.listing import explain_absent
from parspade.queries.customers.matcher import Matcher
from parspade.queries.customers.saved_patterns import read_patterns
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.view import View


class Features(NamedTuple):
    """`matrix[c, p]` is 1 if `customers[c]` contains `patterns[p]`."""

    matrix: Any  # scipy.sparse.csr_array
    customers: pa.StringArray
    patterns: pa.ListArray | pa.StringArray


def features(view: View, patterns: Any, as_text: bool = False, quiet: bool = False) -> Features:
    """`patterns` is a table with the column `pattern`, such a column, a list of patterns or one as text."""
    import_extra("scipy.sparse", "features")  # before the long part
    matcher = Matcher(view, "A feature matrix")
    patterns = read_patterns(patterns)
    encoded = Patterns.from_arrow(patterns, view.vocabulary)
    if not quiet:
        explain_absent(view, patterns)
    idlists = matcher.idlists
    customers = idlists.current_customers()
    order = pc.sort_indices(customers)
    rows, cells = np.empty(len(order), np.int32), []
    rows[to_numpy(order)] = np.arange(len(order))
    for histories in idlists.histories():
        cells.append(cells_of(matcher.search(histories, encoded, timed=False), rows, len(encoded)))
        rows = rows[len(histories.customers) :]
    matrix = matrix_of(cells, len(customers), len(encoded))
    if as_text:
        patterns = texts_of([*map(format_pattern, patterns.to_pylist())]).cast(pa.string())
    return Features(matrix, customers.take(order).cast(pa.string()), patterns)


def cells_of(found: Iterable[Occurrences], rows: np.ndarray, patterns: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the occurrences, column by column. `rows` has each customer's."""
    pairs = [(each.pattern.astype(np.int32), rows.take(each.customer)) for each in found]
    start, row = grouped(pairs, patterns)
    return row, np.arange(patterns, dtype=np.int32).repeat(np.diff(start))


def matrix_of(cells: list[tuple[np.ndarray, np.ndarray]], rows: int, patterns: int) -> Any:
    """A csr_array. No row may be in two of `cells`, so each one's columns come in order."""
    sparse = import_extra("scipy.sparse", "features")
    start, columns = grouped(cells, rows)
    cells.clear()
    start = start.astype(np.int32 if len(columns) < 2**31 else np.int64)
    return sparse.csr_array((np.ones(len(columns), np.int32), columns, start), shape=(rows, patterns))
