"""Queries on one state of a store. What several of them need is worked out once and kept here."""

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from parspade.errors import LimitError, ParspadeError, UsageError
from parspade.model.arrays import texts_of
from parspade.queries.border import BorderResult
from parspade.queries.customers.listing import Events, encode
from parspade.queries.groups import group_labels, resolve_groups
from parspade.queries.patterns.links import sub_patterns, super_patterns
from parspade.queries.patterns.navigator import Navigator
from parspade.queries.patterns.ordering import standard_order
from parspade.queries.patterns.spelling import spell
from parspade.queries.patterns.vocabulary import UNKNOWN
from parspade.queries.query_options import ONE_KIND, Filters, RuleOptions
from parspade.queries.results import PatternResult, Result, pattern_page, to_record_batch
from parspade.queries.rules.measures import RuleResult
from parspade.queries.rules.sides import SubPatterns
from parspade.queries.view import Groups, View
from parspade.runtime.allowance import Allowance
from parspade.store.snapshot import Snapshot, open_snapshot

log = logging.getLogger(__name__)

_BYTES_PER_RULE = 100


class Session:
    def __init__(self, snapshot: Snapshot, allowance: Allowance) -> None:
        self.snapshot, self.allowance = snapshot, allowance
        self.view = View(snapshot, allowance)
        self._last_grouped: tuple[View, int | None] | None = None  # and the limit on its length
        self._closed_unsaid = snapshot.manifest.constraints.closed

    def patterns(self, filters: Filters, top: int | None, then: tuple[str, ...] = ()) -> PatternResult:
        """`then` has the outcomes of rules, which get the same notices as the filters' items."""
        return self._patterns(self._view(filters), filters, top, then)

    def _patterns(
        self, view: View, filters: Filters, top: int | None, then: tuple[str, ...]
    ) -> PatternResult:
        if self._closed_unsaid and not (filters.closed or filters.maximal):
            self._closed_unsaid = False
            log.info("These are the closed patterns only, as they were mined with --closed.")
        view.explain_items([*filters.labels, *then], view.min_count(filters.min_support))
        view.explain_limits(filters, then)
        older = self._older(filters, view)
        with self.allowance.spilling():
            return PatternResult(view, view.choose(filters, older), top)

    def border(self, filters: Filters, top: int | None) -> Result:
        if filters.closed or filters.maximal:
            raise UsageError(ONE_KIND)
        if self.snapshot.manifest.constraints.closed:
            raise ParspadeError("A store mined with --closed lacks the patterns that define the border.")
        if filters.group or filters.taxonomy is not None:
            raise UsageError("--border can't be combined with --group or --taxonomy.")
        self.view.explain_items(filters.labels)
        return BorderResult(self.view, filters, self._older(filters, self.view), top)

    def rules(self, filters: Filters, options: RuleOptions, top: int | None) -> RuleResult:
        view = self._view(filters)
        if view.tree.closed and (options.kind == "any" or options.min_improvement is not None):
            view = self._with_all_patterns(
                view, filters, "--kind any" if options.kind == "any" else "--min-improvement"
            )
            filters = replace(filters, closed=not filters.maximal)
        patterns = self._patterns(view, filters, None, options.then)
        shared = view is self.view and not view.tree.closed
        if options.kind == "any":  # a pattern has one for each of its subsequences
            self.allowance.expect(_BYTES_PER_RULE * len(view.tree) << len(view.tree.levels))
        with self.allowance.spilling():
            parts = self._sub_patterns if shared else SubPatterns(view, patterns.chosen)
            return RuleResult(parts, patterns.chosen, options, top)

    def links(self, pattern: Events) -> pa.Table:
        view, encoded = self.view, encode(self.view, [pattern])
        view.explain_items(label for event in pattern for label in event)
        if view.tree.closed:
            from parspade.queries.patterns.neighbours import neighbourhood

            tree, below, above = neighbourhood(view.navigator, encoded)
        else:
            tree, below = view.tree, sub_patterns(view.navigator, encoded)
            above = below[:0] if UNKNOWN in encoded.item else super_patterns(view.navigator, encoded)
        nodes = np.concatenate([standard_order(tree, view.vocabulary, some) for some in (below, above)])
        link = texts_of(["sub"] * len(below) + ["super"] * len(above)).cast(pa.string())
        page = {"link": link} | pattern_page(spell(tree, view.vocabulary, nodes), tree.support[nodes], view)
        return pa.Table.from_batches([to_record_batch(page)])

    @cached_property
    def _sub_patterns(self) -> SubPatterns:
        return SubPatterns(self.view)

    def _view(self, filters: Filters) -> View:
        if not filters.group and filters.taxonomy is None:
            return self.view
        min_count = self.view.min_count(filters.min_support)
        self.snapshot.idlists("--group" if filters.group else "--taxonomy")
        groups = resolve_groups(
            self.view, group_labels(self.view.vocabulary, filters.group, filters.taxonomy)
        )
        view, longest = self._last_grouped or (self.view, None)
        if (
            view.groups != groups
            or view.tree.min_count > min_count
            or longest not in (None, filters.longest_needed)
        ):
            view = self._grouped(self.snapshot, groups, min_count, filters.longest_needed)
            self._last_grouped = view, filters.longest_needed
        return view

    def _with_all_patterns(self, view: View, filters: Filters, option: str) -> View:
        """In the place of a view of closed patterns, for rules that need all of their sub-patterns."""
        from parspade.mining.derived import mine_again, mine_groups
        from parspade.search.explosion import TooManyPatterns

        snapshot, min_count = self.snapshot, view.min_count(filters.min_support)
        snapshot.idlists(f"{option}, on a store mined with --closed,")
        unclosed = replace(snapshot.manifest.constraints, closed=False)
        whole = replace(snapshot, manifest=replace(snapshot.manifest, constraints=unclosed))
        try:
            if view.groups:
                tree = mine_groups(whole, self.allowance, view.groups, min_count, None)
            else:
                tree = mine_again(whole, self.allowance, min_count, floor=min_count)
        except TooManyPatterns as error:
            raise LimitError(
                f"{option} needs all sub-patterns of the closed patterns, and at a minimum count of "
                f"{min_count:,} they are too many. Raise --min-support or --max-patterns."
            ) from error
        return View(snapshot, self.allowance, tree, view.groups)

    def _older(self, filters: Filters, view: View) -> Navigator | None:
        """The lattice of --since, for the same groups as `view`."""
        if filters.since is None:
            return None
        older = View(open_snapshot(filters.since), self.allowance)
        theirs, ours = older.snapshot.manifest.constraints, self.snapshot.manifest.constraints
        if theirs.ends_with and not (ours.ends_with and set(ours.ends_with) <= set(theirs.ends_with)):
            raise ParspadeError(
                f"{filters.since} holds only patterns that end with {', '.join(theirs.ends_with)}, "
                "so it can't tell which others were frequent."
            )
        if replace(theirs, ends_with=(), closed=False) != replace(ours, ends_with=(), closed=False):
            log.warning("%s was mined under other constraints, which also makes patterns new.", filters.since)
        if not view.groups:
            return older.navigator
        older.snapshot.idlists("--since with groups")
        labels = self.view.vocabulary.labels
        members = {name: [labels[item].as_py() for item in items] for name, items in view.groups.items()}
        groups = {name: items for name in members if (items := older.vocabulary.known(members[name]))}
        if not groups:
            return older.navigator
        return self._grouped(older.snapshot, groups, older.tree.min_count, filters.max_length).navigator

    def _grouped(self, snapshot: Snapshot, groups: Groups, min_count: int, longest: int | None) -> View:
        from parspade.mining.derived import mine_groups

        tree = mine_groups(snapshot, self.allowance, groups, min_count, longest)
        return View(snapshot, self.allowance, tree, groups)
