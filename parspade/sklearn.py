"""Patterns as features in scikit-learn."""

from typing import Any, Self

import numpy as np

from parspade import api
from parspade.errors import UsageError, import_extra
from parspade.model.keywords import whole_number
from parspade.model.notation import format_pattern
from parspade.queries.customers.features import features
from parspade.queries.customers.other_log import read_like
from parspade.queries.view import View
from parspade.runtime.allowance import Allowance
from parspade.runtime.run import RunOptions

import_extra("sklearn", "features")

from scipy import sparse  # noqa: E402
from sklearn.base import BaseEstimator, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d  # noqa: E402

_DEFAULT_SUPPORT = "5%"
_FILLER = "9999999999"


# Like scikit-learn's text transformers it is always sparse, which `set_output` would refuse.
class PatternFeatures(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Mine the training sequences, and give each sequence a 0 or 1 for each pattern.

    X is a list of sequences, such as `[[["a", "b"], ["c"]], ...]`, and the matrix keeps its order.
    The options are those of `parspade.mine`; without `min_support` or `top`, the threshold is 5%.

    most_contrasting: keep at most this many patterns: those that differ most between the classes of y,
        less any that only extend or echo a stronger one.

    After `fit`, `patterns_` has each column's pattern.
    """

    def __init__(
        self,
        min_support: str | float | None = None,
        *,
        top: int | None = None,
        closed: bool = False,
        most_contrasting: int | None = None,
        max_length: int | None = None,
        max_events: int | None = None,
        max_event_size: int | None = None,
        ends_with: Any = None,
        min_gap: object = None,
        max_gap: object = None,
        max_window: object = None,
        gap_unit: str = "time",
        ignore_item: Any = None,
        max_patterns: int | None = None,
        memory_limit: str | int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.min_support = min_support
        self.top = top
        self.closed = closed
        self.most_contrasting = most_contrasting
        self.max_length = max_length
        self.max_events = max_events
        self.max_event_size = max_event_size
        self.ends_with = ends_with
        self.min_gap = min_gap
        self.max_gap = max_gap
        self.max_window = max_window
        self.gap_unit = gap_unit
        self.ignore_item = ignore_item
        self.max_patterns = max_patterns
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        sequences = _sequences(X)
        options = {name: value for name, value in self.get_params().items() if value is not None}
        keep = whole_number("most_contrasting", options.pop("most_contrasting", None))
        if keep and (y is None or len(y) != len(sequences)):
            raise UsageError("most_contrasting needs y, with a class for each sequence.")
        if self.top is None:
            options.setdefault("min_support", _DEFAULT_SUPPORT)
        # A search for closed patterns takes no constraints. Under them, a query finds the closed ones.
        direct = not options.keys() & {
            "max_length",
            "max_events",
            "max_event_size",
            "ends_with",
            "min_gap",
            "max_gap",
            "max_window",
        }
        options.update(closed=self.closed and direct, n_jobs=self.n_jobs)
        lattice = api.mine(sequences, **options)
        if not keep:
            result = lattice.select(closed=self.closed, top=self.top)
        else:
            cohorts = dict(enumerate(column_or_1d(y).tolist(), 1))
            result = lattice.select_contrast(  # a classifier can use a difference in length too
                cohorts=cohorts, closed=self.closed, alpha=1, any_length=True, top=keep
            )
        self.patterns_ = result.table()["pattern"].to_pylist()
        self._manifest = lattice.snapshot.manifest
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        sequences = _sequences(X)
        allowance = Allowance(RunOptions(self.n_jobs, memory_limit=self.memory_limit))
        # The reader refuses input without events, so it gets one more sequence that has an item.
        view = View(read_like(self._manifest, [*sequences, [[_FILLER]]], allowance), allowance)
        matrix, ids, _ = features(view, self.patterns_, quiet=True)
        # Sequences are numbered from 1, and one without items is no customer.
        row, found = np.array(ids.to_pylist(), np.int32) - 1, matrix.tocoo()
        return sparse.csr_array(
            (found.data, (row[found.row], found.col)), shape=(len(sequences) + 1, len(self.patterns_))
        )[:-1]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([format_pattern(pattern) for pattern in self.patterns_], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = self.most_contrasting is not None
        return tags


def _sequences(X: Any) -> list[Any]:
    if isinstance(X, str) or hasattr(X, "columns") or not hasattr(X, "__iter__"):
        raise UsageError(
            "X must be a list of sequences, or one column of them. For a log, use Lattice.features(data=...)."
        )
    return X.to_pylist() if hasattr(X, "to_pylist") else X.to_list() if hasattr(X, "to_list") else list(X)
