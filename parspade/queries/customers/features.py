"""A matrix of which customers contain which patterns."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import import_extra
from parspade.model.arrays import texts_of, to_numpy
from parspade.model.notation import format_pattern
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
    sparse = import_extra("scipy.sparse", "features")
    matcher = Matcher(view, "A feature matrix")
    patterns = read_patterns(patterns)
    encoded = Patterns.from_arrow(patterns, view.vocabulary)
    if not quiet:
        explain_absent(view, patterns)
    ids, rows, columns = [texts_of([])], [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    passed = 0
    for histories in matcher.idlists.histories():
        for found in matcher.search(histories, encoded, timed=False):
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
