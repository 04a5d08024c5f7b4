"""From a table of any shape to one row for each item, with a single value in each column."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model.arrays import offsets_of, ranges, texts_of, to_arrow, to_numpy
from parspade.model.reading import LABEL
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import LabelColumn, find_doubtful, find_empty
from parspade.reading.columns.list_text import ARROWS, is_list_text, unpacked
from parspade.reading.columns.roles import Columns
from parspade.reading.columns.row_view import CUSTOMER, ITEM, RowView
from parspade.reading.faults import refuse
from parspade.reading.input_options import InputOptions
from parspade.runtime.workspace import Workspace

_PADDING = ("NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N")  # after the end of a wide row
_MOST_WEIGHED_ITEMS = 10**9
_COPIED_ROWS = 1 << 20


class Unfolder:
    """Takes a view through the stages, in the order of its methods. Each returns the rows that it skipped."""

    def __init__(self, view: RowView, columns: Columns, options: InputOptions) -> None:
        self._view, self._columns, self._options = view, columns, options

    def to_rows(self, workspace: Workspace) -> int:
        """Open lists of events, and lists of customers."""
        view, columns, skipped = self._view, self._columns, 0
        for at in columns.time:
            if cells.is_text(view.arrays[at]):
                first = view.arrays[at].drop_null()[:1].to_pylist()
                if first and is_list_text(first[0]):
                    view.change(at, unpacked)
        if view.lists(columns.time):
            for at in columns.item:
                view.change(at, self._steps_of if columns.is_sequence else unpacked)
            while view.lists(columns.time):
                skipped += view.spread(view.lists([*columns.time, *columns.needed]))
            self._columns = columns = columns.as_rows()
        for at in columns.customer:
            view.change(at, unpacked)
            while view.lists([at]):
                skipped += view.spread([at])
        view.require_single([*columns.customer, *columns.time, columns.weight])
        if columns.customer[1:]:
            as_part = partial(_id_part, self._options.reading.na_customers, workspace)
            parts = [view.apply(at, as_part) for at in columns.customer]
            view.arrays[CUSTOMER] = pc.binary_join_element_wise(*parts, cells.from_texts(["+"])[0])
        elif columns.customer:
            view.arrays[CUSTOMER] = view.arrays[columns.customer[0]]
        for at in set(columns.customer) - {*columns.time, *columns.item, columns.item_name, *columns.tested}:
            del view.arrays[at]
        if not columns.is_sequence:
            self._open_baskets(columns.item)
        return skipped

    def to_steps(self) -> int:
        """Open sequences, and mark each step's position."""
        view, columns = self._view, self._columns
        if not columns.is_sequence:
            return 0
        if len(columns.item) > 1 and not columns.joins_items:
            cuts = [view.apply(at, _without_padding) for at in columns.item]
            order = np.arange(len(view) * len(cuts)).reshape(len(cuts), -1).T.ravel()
            cells_by_row = pa.concat_arrays(cuts).take(to_arrow(order))
            view.arrays[ITEM] = cells.lists_of(np.full(len(view), len(cuts)), cells_by_row)
            for at in set(columns.item) - {*columns.tested, *columns.time, columns.weight}:
                del view.arrays[at]
            self._columns = columns = columns.as_rows(ITEM)
        else:
            for at in columns.item:
                view.change(at, self._steps_of)
        skipped = view.spread(self._lists_beside_items(), "position")
        self._open_baskets(columns.item)
        return skipped

    def to_items(self, test: Callable[[], None]) -> int:
        """Open baskets, and put the items at `ITEM`. `test` applies the conditions that have waited."""
        view, columns, skipped = self._view, self._columns, 0
        while view.lists(columns.item):
            skipped += view.spread(self._lists_beside_items())
        view.require_single([*columns.item, columns.item_name, *columns.tested])
        test()
        first, *others = columns.item
        view.arrays[ITEM] = view.arrays[first]
        if others:
            view.change(ITEM, lambda _: _joined_items([view.arrays[at] for at in columns.item]))
        return skipped

    def _lists_beside_items(self) -> list[int]:
        return self._view.lists([*self._columns.item, self._columns.item_name, *self._columns.tested])

    def _open_baskets(self, places: tuple[int, ...]) -> None:
        view, names = self._view, self._columns.item_name
        opened = partial(unpacked, separator=self._options.item_separator)
        view.change(places[0], opened)
        if view.lists(places[:1]):
            for at in places[1:]:
                view.change(at, unpacked)
            if names is not None:
                view.change(names, opened)

    def _steps_of(self, column: pa.Array) -> pa.Array:
        if cells.is_list(column.type):
            return column
        usual = self._columns.step_separator or ARROWS
        return unpacked(column.cast(pa.large_string()), self._options.step_separator, usual)


def _without_padding(column: pa.Array) -> pa.Array:
    texts = column.cast(pa.large_string())
    if not pa.types.is_floating(column.type):
        texts = pc.replace_substring_regex(texts, r"^(\d+)\.0$", r"\1")  # pandas, where a column has gaps
    return pc.if_else(to_arrow(cells.among(texts, _PADDING)), pa.nulls(len(texts), texts.type), texts)


def _joined_items(columns: list[pa.Array]) -> pa.Array:
    """`check+start`. Missing parts are empty, and are left out at the end."""
    parts = [cells.trimmed(_nan_as_null(column).cast(pa.large_string())) for column in columns]
    plus, joined = cells.from_texts(["+"])[0], parts[-1]
    for part in reversed(parts[:-1]):
        whole = pc.binary_join_element_wise(part, joined, plus, null_handling="replace")
        joined = pc.if_else(to_arrow(cells.is_blank(joined)), part, whole)
    return joined


def _id_part(na: str | None, workspace: Workspace, column: pa.Array) -> pa.Array:
    """For an id such as `ada+7`. A part's own + gets a backslash, so that no two ids merge."""
    (ids := LabelColumn(workspace, "customer ids", are_ids=True)).add(column)
    labels, codes, *_ = ids.clean()
    doubtful = find_doubtful(labels)
    if na is None:
        problem = (
            "is a part of an id. Give --na-customers missing to skip such rows, or --na-customers label."
        )
        refuse(doubtful[codes], column, problem)
    missing = find_empty(labels) | (doubtful & (na != LABEL))
    labels = pc.if_else(to_arrow(missing), pa.nulls(len(labels), labels.type), labels)
    return pc.replace_substring_regex(labels, r"[+\\]", r"\\\0").take(to_arrow(codes))


def _nan_as_null(column: pa.Array) -> pa.Array:
    return pc.if_else(column.is_null(nan_is_null=True), pa.nulls(len(column), column.type), column)


def read_weights(column: pa.Array) -> np.ndarray:
    texts = cells.trimmed(column.cast(pa.large_string()))
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        texts = pc.replace_substring_regex(texts, r"\.0+$", "")
    # 1.000 may be one or a thousand.
    whole = cells.matches(texts, r"\+?\d{1,18}(?:\.00?)?|[1-9]\d{0,2}(?:,\d{3}){1,5}")
    refuse(
        ~whole,
        pc.fill_null(texts, texts_of([""])[0]),
        "is not a whole number of customers, which --weight needs.",
    )
    return to_numpy(pc.replace_substring_regex(texts, r"\..*|[+,]", "").cast(pa.int64()))


def copies(weights: np.ndarray, sizes: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Repeat sequences of `sizes` rows, some at a time: their count, and each row's sequence and original."""
    starts, firsts = offsets_of(sizes), offsets_of(weights)
    step = max(1, _COPIED_ROWS // int(sizes.max(initial=1)))
    for first in range(0, int(firsts[-1]), step):
        originals = firsts.searchsorted(np.arange(first, min(first + step, firsts[-1])), "right") - 1
        numbers = np.arange(len(originals), dtype=np.int32).repeat(sizes[originals])
        yield len(originals), numbers, ranges(starts[originals], sizes[originals])


def refuse_excess(weights: np.ndarray, column: pa.Array) -> None:
    """`weights` has one for each item."""
    problem = f"makes more than {_MOST_WEIGHED_ITEMS:,} items of the rows so far. Scale the weights down."
    refuse(np.cumsum(weights, dtype=np.float64) > _MOST_WEIGHED_ITEMS, column, problem)
