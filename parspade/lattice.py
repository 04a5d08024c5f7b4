"""The handle on a mined lattice that `parspade.mine` and `parspade.open` return."""

import html
import math
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from parspade.errors import StoreError
from parspade.model.keywords import file_path, ratio, split_keywords, whole_number
from parspade.model.labels import clean_customer_ids, several
from parspade.model.notation import format_pattern
from parspade.model.reports import Report, UpdateReport
from parspade.model.settings import Threshold
from parspade.queries.customers import listing
from parspade.queries.customers.listing import Features, MatchResult, PatternLike, read_pattern
from parspade.queries.query_options import Filters, RuleOptions, item_labels
from parspade.queries.results import Result
from parspade.queries.session import Session
from parspade.queries.view import View
from parspade.reading.files import regular_files
from parspade.reading.input_options import InputOptions
from parspade.store.snapshot import Snapshot, StaleSnapshot, open_snapshot

Answer = TypeVar("Answer")

_PREVIEW = 10


class Lattice:
    """The frequent patterns of an event log. Keywords are named like the command line's options.

    `query`, `rules` and `match` return whole Arrow tables. Their `select` twins return a Result,
    which counts its rows, reads one page of them, or streams them in batches.
    """

    def __init__(self, snapshot: Snapshot, report: Report | None = None) -> None:
        self._session = Session(snapshot)
        self.report = report

    @property
    def snapshot(self) -> Snapshot:
        return self._session.snapshot

    @property
    def view(self) -> View:
        return self._session.view

    @property
    def path(self) -> Path | None:
        return self.snapshot.path

    @property
    def customers(self) -> int:
        return self.snapshot.manifest.customers

    @property
    def min_count(self) -> int:
        return self.snapshot.tree.min_count

    def __len__(self) -> int:
        return self.snapshot.manifest.patterns

    def info(self) -> dict[str, Any]:
        return self.snapshot.describe()

    def query(self, *, count: bool = False, **options: Any) -> pa.Table | int:
        """The patterns, by support descending: pattern, support, frequency and length.

        min_support: a count or a share, at or above the stored one.
        top: only the first K that pass the filters.
        closed, maximal, border: only such patterns.
        include, include_any: has all of these items; has at least one.
        exclude, exclude_together: has none of these items; doesn't have all of them.
        starts_with, ends_with: the first or last event has one of these items.
        min_length, max_length, min_events, no_repeats: limits on the pattern's shape.
        since: the path of an older lattice, in which the pattern isn't frequent.
        group, taxonomy: {name: items}, or the path of a CSV of item and group.
        count: return the number of patterns instead.
        """
        return _deliver(self.select(**options), count)

    def rules(self, *, count: bool = False, **options: Any) -> pa.Table | int:
        """Rules, most confident first: antecedent, consequent, support, confidence and lift.

        kind: "next", where the last event follows from the rest, or "any", where any proper
            subsequence implies the pattern.
        min_confidence, min_lift: the least that a rule must have.
        min_improvement: by how much its confidence must beat every simpler rule for its outcome.
        then: an item of the last event.
        sort: "confidence", "lift" or "support".
        timing: add the quartiles of each step's duration.

        `top`, `count` and the filters are those of `query`. The filters see a rule's whole pattern.
        """
        return _deliver(self.select_rules(**options), count)

    def match(self, pattern: PatternLike, *, count: bool = False, timing: bool = False) -> pa.Table | int:
        """The customers that contain a pattern, with the times of the occurrence that ends first.

        The pattern is text or a list of events, and needn't be frequent. With `timing`, the
        rows are its steps, with the quartiles of their durations.
        """
        return _deliver(self.select_matches(pattern, timing=timing and not count), count)

    def links(self, pattern: PatternLike) -> pa.Table:
        """The frequent patterns one item away. The column `link` says "sub" or "super"."""
        return self._session.links(read_pattern(pattern))

    def features(self, patterns: Any) -> Features:
        """A sparse customer-by-pattern matrix, for a query's table or a list of patterns."""
        return self._ask(lambda session: listing.features(session.view, patterns))

    def support_counts(self, **filters: Any) -> pa.Table:
        """For each support that occurs, how many of a query's patterns have at least that much."""
        return self._ask(lambda session: session.patterns(Filters.parse(filters), None)).support_counts()

    def select(self, *, top: int | None = None, border: bool = False, **filters: Any) -> Result:
        parsed, top = Filters.parse(filters), whole_number("top", top)
        return self._ask(lambda session: (session.border if border else session.patterns)(parsed, top))

    def select_rules(
        self,
        *,
        kind: str = "next",
        min_confidence: float | str | None = None,
        min_lift: float | str | None = None,
        min_improvement: float | str | None = None,
        then: Any = None,
        sort: str = "confidence",
        timing: bool = False,
        top: int | None = None,
        **filters: Any,
    ) -> Result:
        options = RuleOptions(
            kind=kind,
            min_confidence=ratio("min_confidence", min_confidence) or 0,
            min_lift=ratio("min_lift", min_lift, math.inf),
            min_improvement=ratio("min_improvement", min_improvement),
            then=item_labels(then),
            sort=sort,
            timing=timing,
        )
        parsed, top = Filters.parse(filters), whole_number("top", top)
        return self._ask(lambda session: session.rules(parsed, options, top))

    def select_matches(self, pattern: PatternLike, *, timing: bool = False) -> Result:
        events = read_pattern(pattern)
        answer: Callable[..., Result] = listing.timing_result if timing else MatchResult
        result = self._ask(lambda session: answer(session.view, events))
        self._session.view.explain_items(label for event in events for label in event)
        return result

    def update(
        self,
        source: Any = None,
        *,
        min_support: str | float | None = None,
        forget: object = None,
        forget_file: str | PathLike[str] | None = None,
        expire_before: object = None,
        changes: str | PathLike[str] | None = None,
        reapply: bool = False,
        **options: Any,
    ) -> UpdateReport:
        """Apply an increment to the store. This handle then answers for the updated data.

        source: new events, in any form that `parspade.mine` takes.
        min_support: a new threshold, higher or lower.
        forget, forget_file: customers to erase; a file with one id a line.
        expire_before: drop the events before this time, now and in later increments.
        changes: a file for the patterns that entered or left: CSV, or .jsonl or .parquet.
        reapply: apply an input even if it was applied before.

        Further keywords say how to run and how to read, as for `parspade.mine`.
        """
        from parspade.queries.changes_file import moves_writer
        from parspade.reading.side_files import read_ids
        from parspade.runtime.run import RunOptions
        from parspade.updating.update import UpdateRequest, update_store

        run_options, input_options = split_keywords(options, RunOptions, InputOptions)
        ids_file = None if forget_file is None else file_path("forget_file", forget_file)
        listed = read_ids(ids_file) if ids_file else []
        record_moves = None
        if changes is not None:
            inputs = [ids_file, *(regular_files(source) or ())]
            record_moves = moves_writer(file_path("changes", changes), inputs)
        request = UpdateRequest(
            options=input_options,
            threshold=None if min_support is None else Threshold.parse(min_support),
            forget=tuple(filter(None, clean_customer_ids([*several(forget), *listed]))),
            expire_before=expire_before,
            reapply=reapply,
            record_moves=record_moves,
        )
        snapshot, self.report = update_store(self._file("updated"), source, request, run_options)
        self._follow(snapshot)
        return self.report

    def verify(self, recount: bool = False, n_jobs: int | None = -1) -> None:
        """Check the store's files and, with `recount`, its supports. A fault raises DamagedStoreError."""
        from parspade.mining.verify import verify_store

        verify_store(self._file("verified"), recount, n_jobs)

    def refresh(self) -> bool:
        """Follow the store if it has been updated since it was opened, and say whether it has."""
        if self.snapshot.is_current():
            return False
        self._follow(open_snapshot(self._file("refreshed")))
        return True

    def __repr__(self) -> str:
        return f"<Lattice: {self._summary()}>"

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><td>{row["support"]:,}</td><td>{row["frequency"]:.2%}</td><td style="text-align: left">'
            f"<code>{html.escape(format_pattern(row['pattern']))}</code></td></tr>"
            for row in self.select().table(limit=_PREVIEW).to_pylist()
        )
        more = f"<p>and {len(self) - _PREVIEW:,} more</p>" if len(self) > _PREVIEW else ""
        return (
            f"<p><b>Lattice</b>: {html.escape(self._summary())}</p>"
            f"<table><tr><th>support</th><th>frequency</th><th>pattern</th></tr>{rows}</table>{more}"
        )

    def _summary(self) -> str:
        place = "kept nowhere" if self.path is None else f"in {str(self.path)!r}"
        return (
            f"{len(self):,} patterns, {self.customers:,} customers, minimum count {self.min_count:,}, {place}"
        )

    def _follow(self, snapshot: Snapshot) -> None:
        self._session = Session(replace(snapshot, path=self.path))

    def _file(self, action: str) -> Path:
        """The absolute path, which holds after a change of directory."""
        if self.snapshot.file is None:
            raise StoreError(
                f"This lattice is kept nowhere, so it can't be {action}. Mine with store='FOLDER'."
            )
        return self.snapshot.folder or self.snapshot.file

    def _ask(self, question: Callable[[Session], Answer]) -> Answer:
        while True:
            session = self._session
            try:
                return question(session)
            except StaleSnapshot:
                if not self.refresh() and session is self._session:
                    raise


def _deliver(result: Result, count: bool) -> pa.Table | int:
    if count:
        return len(result)
    table = result.table()
    result.report_cut()
    return table
