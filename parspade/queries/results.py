"""Answers that know their size, and work out only the rows that are read."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from parspade.errors import UsageError, import_extra
from parspade.model.arrays import chunks, text_buffers, to_arrow
from parspade.model.fingerprints import run_sums
from parspade.model.keywords import whole_number
from parspade.model.wording import naming_keywords
from parspade.queries.patterns.ordering import contenders, standard_order
from parspade.queries.patterns.spelling import Patterns, lengths_of
from parspade.queries.view import View
from parspade.runtime.run import StrPath
from parspade.signatures import public

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

Page = dict[str, pa.Array | Patterns]
PAGE_ITEMS = 1 << 18
PAGE_BYTES = 8 << 20  # of labels and ids, which a writer holds a few times over
BULK_ROWS = 100_000  # fewer take less time than loading the kernels would


@dataclass(frozen=True)
class NodePatterns(Patterns):
    """Patterns in runs of equal support and length. The page's other columns have a row for each run."""

    run_start: np.ndarray


class Result(ABC):
    noun = "patterns"
    top: int | None = None
    explains_itself = False  # notices have said why it has no more rows
    timestamps = False  # durations are seconds, not plain numbers
    view: View | None = None  # if its rows are worked out from one as they are read

    @abstractmethod
    def _total(self) -> int:
        """The number of rows. Those past `top` needn't be counted."""

    @abstractmethod
    def _pages(self, start: int, stop: int | None) -> Iterator[Page]:
        """Rows `start:stop`, in at least one page."""

    def __len__(self) -> int:
        with naming_keywords(), self._spilling():
            return self._total() if self.top is None else min(self._total(), self.top)

    @public
    def batches(self, offset: int = 0, limit: int | None = None) -> Iterator[Page]:
        whole_number("offset", offset, 0)
        stops = [] if self.top is None else [self.top]
        if limit is not None:
            stops.append(offset + (whole_number("limit", limit) or 0))
        return self._within_limit(self._pages(offset, min(stops, default=None)))

    def _within_limit(self, pages: Iterator[Page]) -> Iterator[Page]:
        while True:
            with naming_keywords(), self._spilling():  # but not while the caller has the page
                page = next(pages, None)
            if page is None:
                return
            yield from [page] if isinstance(page.get("pattern"), NodePatterns) else _by_bytes(page)

    def _spilling(self) -> AbstractContextManager[None]:
        return self.view.allowance.spilling() if self.view else nullcontext()

    def runs(self, limit: int | None = None) -> Iterator[Page]:
        """Like `batches`, for a writer of text: a page may have its patterns as `NodePatterns`."""
        return self.batches(limit=limit)

    @public
    def table(
        self, offset: int = 0, limit: int | None = None, as_text: bool = False, int_ids: bool = False
    ) -> pa.Table:
        """All rows, or one page of them. With `int_ids`, the column `customer` holds numbers."""
        table = pa.Table.from_batches(
            [to_record_batch(page, as_text) for page in self.batches(offset, limit)]
        )
        if int_ids and (place := table.schema.get_field_index("customer")) >= 0:
            return table.set_column(place, "customer", as_numbers(table["customer"]))
        return table

    @public
    def to_pandas(self, *, as_text: bool = True, int_ids: bool = False) -> Any:
        """Like `table`, as a data frame. Each cohort of a contrast has columns of its own."""
        return self.table(as_text=as_text, int_ids=int_ids).flatten().to_pandas()

    @public
    def plot(self, path: StrPath | None = None) -> "Figure":
        """Draw a funnel, a contrast or a summary, and save it if a .png, .svg or .pdf is named."""
        import_extra("matplotlib", "plot")
        from parspade.queries.formats.pictures import draw

        return draw(self, None if path is None else Path(path).expanduser())

    def __repr__(self) -> str:
        from parspade.queries.formats.notebook import result_text

        return result_text(self)

    def _repr_html_(self) -> str:
        from parspade.queries.formats.notebook import result_html

        return result_html(self)

    def report_cut(self) -> None:
        if self.top is not None and not self.explains_itself and (total := len(self)) < self.top:
            log.warning("The lattice has fewer than %d such %s: %d.", self.top, self.noun, total)


class PatternResult(Result):
    view: View

    def __init__(self, view: View, chosen: np.ndarray, top: int | None = None) -> None:
        self.view = view
        self.chosen = chosen
        self.top = top

    def report_cut(self) -> None:
        super().report_cut()
        if self.top is not None and len(self) == self.top:
            supports = self.view.tree.support[self._top_rows]
            tied = len(supports) - self.top
            ties = f" {tied} more {'has' if tied == 1 else 'have'} that support." if tied else ""
            log.info("The top %d patterns are reached at support %d.%s", self.top, supports.min(), ties)

    def support_counts(self) -> pa.Table:
        """For each support that occurs, ascending, the number of patterns at or above it."""
        with self._spilling():
            supports, counts = np.unique(self.view.tree.support[self.chosen], return_counts=True)
        columns = [to_arrow(supports.astype(np.int64)), to_arrow(counts[::-1].cumsum()[::-1])]
        return pa.Table.from_arrays(columns, ["support", "patterns"])

    @cached_property
    def _top_rows(self) -> np.ndarray:
        with self._spilling():
            return self._leading_rows(self.top)

    def _leading_rows(self, count: int | None) -> np.ndarray:
        if count is None:
            return np.flatnonzero(self.chosen)
        return contenders(self.view.tree.support, self.chosen, count)

    def _total(self) -> int:
        return int(np.count_nonzero(self.chosen))

    def runs(self, limit: int | None = None) -> Iterator[Page]:
        stop = min((each for each in (self.top, limit) if each is not None), default=None)
        return self._within_limit(self._pages(0, stop, in_runs=True))

    def _pages(self, start: int, stop: int | None, in_runs: bool = False) -> Iterator[Page]:
        view, tree = self.view, self.view.tree
        rows = self._ordered(stop)[start:stop]
        if len(rows) < BULK_ROWS:
            few = len(rows) * len(tree.levels) <= PAGE_ITEMS
            for some in [slice(None)] if few else chunks(lengths_of(tree, rows), PAGE_ITEMS):
                yield pattern_page(view.navigator.spell(rows[some]), tree.support.take(rows[some]), view)
            return
        from parspade.queries.formats.bulk import spell_all

        while len(rows):
            lengths = lengths_of(tree, rows[: PAGE_ITEMS // 4 + 1])
            size = next(chunks(lengths, PAGE_ITEMS)).stop
            nodes, lengths, rows = rows[:size], lengths[:size], rows[size:]
            spelled = spell_all(tree, view.vocabulary, nodes, lengths)
            for some in _fitting({"pattern": spelled} | readable(names=spelled), size):
                patterns, support = spelled.part(some), tree.support.take(nodes[some])
                if in_runs:
                    differs = (support[1:] != support[:-1]) | (np.diff(lengths[some]) != 0)
                    first = np.flatnonzero(np.append(True, differs))
                    patterns = NodePatterns(**vars(patterns), run_start=np.append(first, len(support)))
                    support = support[first]
                yield pattern_page(patterns, support, view)

    def _ordered(self, count: int | None) -> np.ndarray:
        """At least the first `count` nodes."""
        tree = self.view.tree
        many = max(BULK_ROWS, len(tree) // 8)  # the kernel passes over every node, chosen or not
        if not tree.targets and (count or many) >= many and self._total() >= many:
            from parspade.queries.formats.bulk import order_all

            return order_all(tree, self.chosen)
        rows = self._top_rows if count == self.top else self._leading_rows(count)
        return standard_order(tree, self.view.vocabulary, rows)


class TableResult(Result):
    """Rows that are already worked out."""

    def __init__(self, columns: Page, noun: str, timestamps: bool = False) -> None:
        self.columns = columns
        self.noun = noun
        self.timestamps = timestamps

    def _total(self) -> int:
        return len(next(iter(self.columns.values())))

    def _pages(self, start: int, stop: int | None) -> Iterator[Page]:
        stop = self._total() if stop is None else min(stop, self._total())
        start = min(start, stop)
        for first in range(start, max(stop, start + 1), PAGE_ITEMS):
            yield _part(self.columns, slice(first, min(first + PAGE_ITEMS, stop)))


def _part(page: Page, rows: slice) -> Page:
    return {
        name: each.part(rows) if isinstance(each, Patterns) else each[rows] for name, each in page.items()
    }


def _by_bytes(page: Page) -> Iterator[Page]:
    parts = _fitting(page, len(next(iter(page.values()))))
    return (_part(page, rows) for rows in parts) if len(parts) > 1 else iter([page])


def _fitting(page: Page, rows: int) -> list[slice]:
    """Runs of its rows whose text takes up to PAGE_BYTES."""
    patterns = [each for each in page.values() if isinstance(each, Patterns)]
    texts = [text_buffers(each) for each in page.values() if isinstance(each, pa.StringArray)]
    most = sum(len(each.item) * each.vocabulary.longest_label for each in patterns)
    if most + sum(len(data) for data, _ in texts) <= PAGE_BYTES:
        return [slice(0, rows)]
    sizes = [run_sums(each.vocabulary.label_bytes.take(each.item), each.start) for each in patterns]
    return list(chunks(np.sum([*sizes, *(np.diff(start) for _, start in texts)], 0), PAGE_BYTES))


def pattern_page(patterns: Patterns, support: np.ndarray, view: View) -> Page:
    lengths = (
        patterns.lengths[patterns.run_start[:-1]] if isinstance(patterns, NodePatterns) else patterns.lengths
    )
    return {
        "pattern": patterns,
        "support": to_arrow(support.astype(np.int64)),
        **({} if view.counts_occurrences else {"frequency": to_arrow(support / max(view.customers, 1))}),
        "length": to_arrow(lengths),
    } | readable(names=patterns)


def as_numbers(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Only if each id is its number as written, so that no two customers become one."""
    import pyarrow.compute as pc

    for other in ids.filter(pc.invert(pc.match_substring_regex(ids, "^(0|-?[1-9][0-9]*)$"))):
        raise UsageError(f"int_ids=True needs ids that are plain whole numbers, unlike {other.as_py()!r}.")
    for kind in (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            return ids.cast(kind)
    raise UsageError("int_ids=True needs ids that fit into 64 bits.")


def optional(values: np.ndarray) -> pa.Array:
    """Numbers, with null for NaN."""
    buffers = [to_arrow(~np.isnan(values)).buffers()[1], to_arrow(values).buffers()[1]]
    return pa.Array.from_buffers(pa.float64(), len(values), buffers)


def readable(**columns: Patterns) -> Page:
    """The same patterns under their items' names, if the store has any."""
    return {
        name: replace(patterns, vocabulary=patterns.vocabulary.readable)
        for name, patterns in columns.items()
        if patterns.vocabulary.names is not None
    }


def to_record_batch(page: Page, as_text: bool = False, numbered: bool = False) -> pa.RecordBatch:
    def convert(patterns: Patterns) -> pa.Array:
        from parspade.queries.formats.rendering import NOTATION, spell_out

        return spell_out(patterns, NOTATION).cast(pa.string()) if as_text else patterns.to_arrow(numbered)

    columns = [convert(column) if isinstance(column, Patterns) else column for column in page.values()]
    return pa.RecordBatch.from_arrays(columns, list(page))
