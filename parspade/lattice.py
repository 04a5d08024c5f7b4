"""The handle on a mined lattice that `parspade.mine` and `parspade.open` return."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

import pyarrow as pa

from parspade import signatures
from parspade.errors import StoreError
from parspade.model.intent import Intent
from parspade.model.notation import format_pattern
from parspade.model.reports import UpdateReport
from parspade.model.wording import reworded
from parspade.queries.selections import Selections
from parspade.runtime.run import StrPath
from parspade.signatures import Items, Overlap, Share, public
from parspade.store.snapshot import Snapshot, open_snapshot

if TYPE_CHECKING:
    from parspade.queries.customers.features import Features
    from parspade.queries.customers.listing import PatternLike
    from parspade.queries.results import PatternResult, Result


class Lattice(Selections):
    """The frequent patterns of an event log. Keywords are named like the command line's options.

    `query`, `rules`, `match`, `funnel`, `contrast` and `summary` return whole Arrow tables. Their `select`
    twins return a Result, which shows as a table in a notebook, and has `to_pandas()` and `plot()`.
    With `as_text=True`, a table has each pattern as text instead of a list of events.
    With `int_ids=True`, it has the customers' ids as whole numbers instead of text.
    Every method that takes keywords also takes those of `parspade.mine` that say how to run.
    """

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

    @public
    def info(self, *, batches: bool = False) -> dict[str, Any]:
        """The store's size and settings and, with `batches`, the inputs that it has applied."""
        if not batches:
            return self.snapshot.describe()
        self._file("asked for its batches")
        return self._ask(
            lambda session: session.snapshot.describe() | {"batches": session.snapshot.batches()}
        )

    @public
    def query(
        self, *, count: bool = False, as_text: bool = False, **options: Unpack[signatures.QueryKeywords]
    ) -> pa.Table | Any:
        """The patterns, by support descending: pattern, support, frequency and length.

        min_support: a count or a share, at or above the stored one.
        top: only the first K that pass the filters.
        closed, maximal, border: only such patterns.
        include, include_any: has all of these items; has at least one.
        exclude, exclude_together: has none of these items; doesn't have all of them.
        starts_with, ends_with: the first or last event has one of these items.
        min_length, max_length, min_events, no_repeats: limits on the pattern's shape.
        since: the path of an older lattice, in which the pattern isn't frequent.
        group, taxonomy: {name: items}, or a frame, CSV or Parquet file of item and group.
        count: return the number of patterns instead.
        """
        return _deliver(self.select(**options), count, as_text)

    @public
    def rules(
        self, *, count: bool = False, as_text: bool = False, **options: Unpack[signatures.RuleKeywords]
    ) -> pa.Table | Any:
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
        return _deliver(self.select_rules(**options), count, as_text)

    @public
    def match(
        self,
        pattern: "PatternLike | None" = None,
        *,
        count: bool = False,
        as_text: bool = False,
        int_ids: bool = False,
        **options: Unpack[signatures.MatchKeywords],
    ) -> pa.Table | Any:
        """The customers that contain a pattern, with the times of the occurrence that ends first.

        The pattern is text or a list of events, and needn't be frequent. The limits are those of `funnel`.
        patterns: many instead: a list, the table of `query` or `rules`, or the path of such a file.
        every: all occurrences that don't overlap, not only each customer's first.
        data: look in this log, not the store's own. It is read as that one was.
        totals, timing: a row for each pattern, with its count; or for each step, with its durations.
        """
        return _deliver(self.select_matches(pattern, count=count, **options), count, as_text, int_ids)

    @public
    def support(self, pattern: "PatternLike") -> int:
        """The support of one pattern. One that isn't frequent is counted in the store's idlists."""
        from parspade.queries.customers.listing import encode, read_steps

        events = read_steps(view := self.view, pattern)
        stored = view.navigator.supports(encode(view, [events]))[0]
        return int(stored) or self.select_matches(events, totals=True).table()[1][0].as_py()

    @public
    def funnel(
        self, pattern: "PatternLike", *, as_text: bool = False, **options: Unpack[signatures.FunnelKeywords]
    ) -> pa.Table:
        """For each step of any pattern: the customers who reach it, and how long after the step before.

        max_gap, max_window, gap_unit: limits in place of the store's.
        without: items that may not lie between two successive steps.
        cohorts: a funnel for each; see `contrast`.
        """
        return self.select_funnel(pattern, **options).table(as_text=as_text)

    @public
    def contrast(
        self, *, count: bool = False, as_text: bool = False, **options: Unpack[signatures.ContrastKeywords]
    ) -> pa.Table | Any:
        """The patterns whose rates differ between cohorts, strongest first. Give one of the first three.

        cohorts: {customer: cohort}, a frame of the two, or the path of such a file.
        outcome: items. Those who have one are compared with the others, on what came before it.
        against: another lattice, store or log.
        cut_at: items. Histories end before the first, and customers without one are left out.
        alpha: the accepted chance of listing any pattern that doesn't differ. Default: 0.05.
        any_length: also list patterns that differ only because the histories' lengths do.
        all: list every tested pattern, not only those that pass and aren't redundant.

        `top` and `count` are those of `query`, and its filters narrow the patterns that are tested.
        """
        return _deliver(self.select_contrast(**options), count, as_text)

    @public
    def summary(
        self, *, as_text: bool = False, int_ids: bool = False, **options: Unpack[signatures.SummaryKeywords]
    ) -> pa.Table:
        """The few patterns whose order is least likely to be chance, however rare, strongest first.

        The columns are pattern, occurrences, expected (by chance), customers, gap, median and score.
        max_gap, max_window, gap_unit: limits in place of the store's.
        every: a row for each occurrence instead, with its customer and times.
        all: the patterns in the order found, with the fragments that a summary leaves out.
        """
        return self.select_summary(**options).table(as_text=as_text, int_ids=int_ids)

    @public
    def links(self, pattern: "PatternLike", *, as_text: bool = False) -> pa.Table:
        """The frequent patterns one item away. The column `link` says "sub" or "super"."""
        from parspade.queries.customers.listing import read_pattern

        table = self._session.links(read_pattern(pattern))
        for name in ("pattern", "names") if as_text else ():
            if name in table.column_names:
                texts = pa.array(map(format_pattern, table[name].to_pylist()), pa.string())
                table = table.set_column(table.column_names.index(name), name, texts)
        return table

    @public
    def features(
        self,
        patterns: Any,
        data: Any = None,
        *,
        as_text: bool = False,
        int_ids: bool = False,
        **options: Unpack[signatures.RunKeywords],
    ) -> "Features":
        """A sparse customer-by-pattern matrix, for a query's table or a list of patterns.

        data: other customers than the store's, in any form that `parspade.mine` takes. They are read
            and matched as the store's own were.
        """
        from parspade.queries.customers.features import features
        from parspade.queries.customers.other_log import read_like
        from parspade.queries.results import as_numbers
        from parspade.queries.view import View

        allowance = self._allowance.changed(dict(options))
        if data is not None:
            manifest = self._ask(lambda session: session.snapshot.whole_manifest("Reading other data"))
            view = View(read_like(manifest, data, allowance), allowance)
            with allowance.spilling():
                found = features(view, patterns, as_text)
        else:
            found = self._ask(lambda session: features(session.view, patterns, as_text), allowance)
        return found._replace(customers=as_numbers(found.customers)) if int_ids else found

    @public
    def support_counts(self, **options: Unpack[signatures.PatternKeywords]) -> pa.Table:
        """For each support that occurs, how many of a query's patterns have at least that much."""
        return cast("PatternResult", self.select(**options)).support_counts()

    @public
    def update(
        self,
        source: Any = None,
        *,
        min_support: Share = None,
        forget: Items = None,
        forget_file: StrPath | None = None,
        expire_before: str | float | date | None = None,
        changes: StrPath | None = None,
        replace: bool = False,
        append: bool = False,
        sync: bool = False,
        reapply: bool = False,
        overlap: Overlap = None,
        retract: Items | StrPath = None,
        keep_going: bool = False,
        dry_run: bool = False,
        **options: Unpack[signatures.ReadKeywords],
    ) -> UpdateReport:
        """Apply an increment to the store. This handle then answers for the updated data.

        source: new events, in any form that `parspade.mine` takes.
        min_support: a new threshold, higher or lower.
        forget, forget_file: customers to erase; a file with one id a line.
        expire_before: drop the events before this time, now and in later increments.
        changes: a file for the patterns that entered or left: CSV, or .jsonl or .parquet.
        replace, append, sync: what a file means that has changed since it was applied. It takes its
            batch's place; is a new batch; or takes its place, and files that have gone are retracted.
        reapply: count an input although the store has had its content.
        overlap: whether steps that meet those of an earlier batch "follow" or "repeat" them.
        retract: batches to take back, by file name or by number.
        keep_going: apply the rest if some inputs can't be. The report's `set_aside` lists those.
        dry_run: change nothing. The report's `inputs` says what each would be taken for.

        Further keywords say how to run and how to read, as for `parspade.mine`.
        """
        from parspade.queries.changes_file import moves_writer
        from parspade.updating.request import parse_request
        from parspade.updating.update import update_store

        request = parse_request(
            source,
            moves_writer,
            min_support=min_support,
            forget=forget,
            forget_file=forget_file,
            expire_before=expire_before,
            changes=changes,
            intent=Intent(replace, append, sync, reapply, overlap),
            keep_going=keep_going,
            dry_run=dry_run,
            retract=retract,
            **vars(self._allowance.options) | options,
        )
        snapshot, self.report = update_store(self._file("updated"), request)
        self._follow(snapshot)
        for each in self.report.inputs:
            each["reason"] = each["reason"] and reworded(each["reason"])
        return self.report

    @public
    def verify(self, recount: bool = False, **options: Unpack[signatures.RunKeywords]) -> None:
        """Check the store's files and, with `recount`, its supports. A fault raises DamagedStoreError."""
        from parspade.mining.verify import verify_store

        verify_store(self._file("verified"), recount, self._allowance.changed(dict(options)))

    def refresh(self) -> bool:
        """Follow the store if it has been updated since it was opened, and say whether it has."""
        if self.snapshot.is_current():
            return False
        self._follow(open_snapshot(self._file("refreshed")))
        return True

    def __repr__(self) -> str:
        return f"<Lattice: {self._description()}>"

    def _repr_html_(self) -> str:
        from parspade.queries.formats.notebook import result_html

        return result_html(self.select(), f"Lattice: {self._description()}")

    def _description(self) -> str:
        place = "kept nowhere" if self.path is None else f"in {str(self.path)!r}"
        limits = self.snapshot.manifest.constraints
        least = f"minimum count {self.min_count:,}" + " occurrences" * limits.occurrences
        return f"{len(self):,} patterns, {self.customers:,} {limits.owner}s, {least}, {place}"

    def _follow(self, snapshot: Snapshot) -> None:
        self._snapshot, self._latest_session = replace(snapshot, path=self.path), None

    def _file(self, action: str) -> Path:
        """The absolute path, which holds after a change of directory."""
        if self.snapshot.file is None:
            raise StoreError(
                f"This lattice is kept nowhere, so it can't be {action}. Mine with store='FOLDER'."
            )
        return self.snapshot.folder or self.snapshot.file


def _deliver(result: "Result", count: bool, as_text: bool, int_ids: bool = False) -> pa.Table | int:
    if count:
        return len(result)
    table = result.table(as_text=as_text, int_ids=int_ids)
    result.report_cut()
    return table
