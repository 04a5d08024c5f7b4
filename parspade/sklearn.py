"""Patterns as features in scikit-learn."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade import api
from parspade.errors import UsageError, import_extra
from parspade.model.keywords import whole_number
from parspade.model.labels import clean_customer_ids
from parspade.model.notation import format_pattern
from parspade.model.settings import NEVER_REACHED
from parspade.queries.customers.features import features
from parspade.queries.customers.listed import ListedFeatures
from parspade.queries.customers.other_log import read_like
from parspade.queries.view import View
from parspade.runtime.allowance import Allowance
from parspade.runtime.run import RunOptions
from parspade.signatures import GapUnit, Items, Share, Span, public

import_extra("sklearn", "features")

from scipy import sparse  # noqa: E402
from sklearn import get_config  # noqa: E402
from sklearn.base import BaseEstimator, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d  # noqa: E402

_DEFAULT_SUPPORT = "5%"
_CONSTRAINTS = {"max_length", "max_events", "max_event_size", "ends_with", "min_gap", "max_gap", "max_window"}


class PatternFeatures(TransformerMixin, BaseEstimator):
    """Mine the training sequences, and give each sequence a 0 or 1 for each pattern.

    X is a list of sequences, such as `[[["a", "b"], ["c"]], ...]`, and the matrix keeps its order.
    Or X is a log as a frame, with a row for each event. The matrix then has a row for each customer,
    in the order of their ids, as `X.groupby(customer)` has.
    The options are those of `parspade.mine`; without `min_support` or `top`, the threshold is 5%.

    log: such a frame. X is then a list of its customers' ids, which cross-validation can split.
    most_contrasting: keep at most this many patterns: those that differ most between the classes of y,
        less any that only extend or echo a stronger one.

    After `fit`, `patterns_` has each column's pattern.
    """

    def __init__(
        self,
        min_support: Share = None,
        *,
        top: int | None = None,
        closed: bool = False,
        most_contrasting: int | None = None,
        max_length: int | None = None,
        max_events: int | None = None,
        max_event_size: int | None = None,
        ends_with: Items = None,
        min_gap: Span = None,
        max_gap: Span = None,
        max_window: Span = None,
        gap_unit: GapUnit = "time",
        ignore_item: Items = None,
        log: Any = None,
        customer: str | None = None,
        time: str | None = None,
        item: str | None = None,
        time_format: str | None = None,
        time_bucket: Span = None,
        max_patterns: int | None = None,
        memory_limit: str | int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    @public
    def fit(self, X: Any, y: Any = None) -> Self:
        options = {name: value for name, value in self.get_params(False).items() if value is not None}
        keep = whole_number("most_contrasting", options.pop("most_contrasting", None))
        options.pop("log", None)
        source, ids, self._customer = self._rows(X, self.customer)
        _check_order(y, ids)
        if keep and (y is None or len(y) != len(source if ids is None else ids)):
            raise UsageError("most_contrasting needs y, with a class for each sequence or customer.")
        if self.top is None:
            options.setdefault("min_support", _DEFAULT_SUPPORT)
        # A search for closed patterns takes no constraints. Under them, a query finds the closed ones.
        direct = not options.keys() & _CONSTRAINTS
        options.update(closed=self.closed and direct, n_jobs=self.n_jobs)
        lattice = api.mine(source, **options)
        if not keep:
            result = lattice.select(closed=self.closed, top=self.top)
        else:
            keys = range(1, len(y) + 1) if ids is None else ids.to_pylist()
            cohorts = dict(zip(keys, column_or_1d(y).tolist(), strict=True))
            result = lattice.select_contrast(  # a classifier can use a difference in length too
                cohorts=cohorts, closed=self.closed, alpha=1, any_length=True, top=keep
            )
        self._patterns = patterns = result.table()["pattern"].combine_chunks()
        self.patterns_, self._manifest = patterns.to_pylist(), lattice.snapshot.manifest
        if ids is None:
            self._listed = ListedFeatures(patterns, self._manifest)
        return self

    @public
    def transform(self, X: Any) -> Any:
        """A sparse matrix, or a data frame if `set_output` or `set_config` asks for one."""
        check_is_fitted(self)
        if _is_log(X, self.log) != (self._customer is not None):
            raise UsageError("X must be as it was in fit: both lists of sequences, or both logs.")
        source, ids, _ = self._rows(X, self._customer)
        matrix = self._listed.matrix(source) if ids is None else self._of_log(source, ids)
        own = getattr(self, "_sklearn_output_config", {})
        if (output := own.get("transform", get_config()["transform_output"])) == "default":
            return matrix
        dense = matrix.astype(np.int8).toarray()
        if output == "pandas" and ids is not None and self.log is None:  # X's own index is of events
            import pandas as pd

            return pd.DataFrame(dense, pd.Index(ids.to_pandas(), name=self._customer))
        return dense

    def _rows(self, X: Any, customer: str | None) -> tuple[Any, pa.Array | None, str | None]:
        """What to read and, if that is a log, the id of each row of the matrix and the ids' column."""
        if not _is_log(X, self.log):
            return _sequences(X), None, None
        if self.log is not None and len(getattr(X, "shape", ())) > 1:
            raise UsageError("With `log`, X is a list of its customers' ids.")
        events, names = _frame(X if self.log is None else self.log)
        if customer not in names:  # the reader knows the usual names
            named: dict[str, Any] = {name: getattr(self, name) for name in ("time", "item", "time_format")}
            found = api.mine(events, NEVER_REACHED, customer=customer, n_jobs=1, **named)
            customer = found.snapshot.manifest.input_options.customer
        if customer not in names:
            raise UsageError("Name the one column of the log that has the customers' ids, with `customer`.")
        column = _plain(pa.table({"id": events[customer]}))["id"]
        if self.log is None:
            return events, pc.unique(column).drop_null().sort(), customer
        ids = pa.array(column_or_1d(X).tolist())
        every = pc.unique(column)
        kept = pc.is_in(column, every.filter(pc.is_in(_labels(every), _labels(ids))))
        return events[kept.to_numpy()] if hasattr(events, "iloc") else events.filter(kept), ids, customer

    def _of_log(self, events: Any, ids: pa.Array) -> Any:
        """A customer without events gets a row of zeros."""
        matrix, found = sparse.csr_array((0, len(self.patterns_)), dtype=np.int32), pa.array([], pa.string())
        if len(events):
            allowance = Allowance(RunOptions(self.n_jobs, memory_limit=self.memory_limit))
            view = View(read_like(self._manifest, events, allowance), allowance)
            matrix, found, _ = features(view, self._patterns, quiet=True)
        matrix.resize(len(found) + 1, len(self.patterns_))
        return matrix[pc.index_in(_labels(ids), found).fill_null(len(found)).to_numpy()]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([format_pattern(pattern) for pattern in self.patterns_], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = self.most_contrasting is not None
        return tags


def _is_log(X: Any, log: Any) -> bool:
    return log is not None or hasattr(X, "columns")


def _frame(log: Any) -> tuple[Any, list[str]]:
    """With its columns' names. Arrow would refuse pandas' columns of mixed types, even unused ones."""
    if not hasattr(log, "__arrow_c_stream__"):
        raise UsageError("A log must be a data frame here, such as one of pandas, Polars or Arrow.")
    if not hasattr(log, "iloc"):
        return (table := _plain(pa.table(log))), table.column_names
    levels = [name for name in log.index.names if name is not None and name not in log.columns]
    return log.reset_index(levels), [*levels, *log.columns]


def _plain(table: pa.Table) -> pa.Table:
    """Without the encodings of pandas and Polars that Arrow can't sort or filter."""
    kinds = (each.value_type if pa.types.is_dictionary(each) else each for each in table.schema.types)
    plain = [pa.large_string() if pa.types.is_string_view(kind) else kind for kind in kinds]
    return table.cast(pa.schema(zip(table.column_names, plain, strict=True)))


def _labels(ids: pa.Array) -> pa.Array:
    return pa.array(clean_customer_ids(ids.to_pylist()), pa.string())


def _check_order(y: Any, ids: pa.Array | None) -> None:
    """The next step of a pipeline pairs y with the rows by position, whatever its index says."""
    if ids is not None and hasattr(y, "iloc") and y.index.name is not None:
        own, rows = list(y.index), ids.to_pylist()
        if own != rows and set(own) == set(rows):
            raise UsageError("y has the customers in another order than the rows have. See `y.sort_index()`.")


def _sequences(X: Any) -> list[Any]:
    if isinstance(X, str) or not hasattr(X, "__iter__"):
        raise UsageError("X must be a list of sequences, one column of them, or a log as a data frame.")
    return X.to_pylist() if hasattr(X, "to_pylist") else X.to_list() if hasattr(X, "to_list") else list(X)
