"""The questions that a handle on a lattice answers with a Result."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, Unpack

from parspade import signatures
from parspade.model.keywords import ratio, split_keywords, whole_number
from parspade.model.reports import Report
from parspade.queries.query_options import Filters, RuleOptions, item_labels
from parspade.runtime.allowance import Allowance
from parspade.signatures import public, take
from parspade.store.snapshot import Snapshot, StaleSnapshot

# Each method imports the queries that it needs, so that a mine loads none that it doesn't print.
if TYPE_CHECKING:
    from parspade.queries.cohorts.contrast import ContrastResult
    from parspade.queries.customers.funnel import FunnelResult
    from parspade.queries.customers.listing import PatternLike
    from parspade.queries.results import Result
    from parspade.queries.session import Session
    from parspade.queries.summary.result import SummaryResult
    from parspade.queries.view import View

Answer = TypeVar("Answer")


class Selections(ABC):
    def __init__(
        self, snapshot: Snapshot, report: Report | None = None, allowance: Allowance | None = None
    ) -> None:
        self._snapshot, self._allowance = snapshot, allowance or Allowance()
        self._latest_session: Session | None = None
        self.report = report

    @property
    def snapshot(self) -> Snapshot:
        return self._snapshot

    @property
    def _session(self) -> "Session":
        from parspade.queries.session import Session

        session, snapshot = self._latest_session, self._snapshot
        if session is None or session.snapshot is not snapshot:
            session = self._latest_session = Session(snapshot, self._allowance)
        return session

    @property
    def view(self) -> "View":
        return self._session.view

    @abstractmethod
    def refresh(self) -> bool: ...

    @public
    def select(self, **keywords: Unpack[signatures.QueryKeywords]) -> "Result":
        """The answer of `query`, to show, count, page through or turn into a data frame."""
        allowance = self._allowance.changed(filters := dict(keywords))
        top, border = whole_number("top", filters.pop("top", None)), filters.pop("border", False)
        parsed = Filters.parse(filters)
        if not filters and not border:
            from parspade.queries.results import PatternResult
            from parspade.queries.view import View

            view = View(self.snapshot, allowance)
            return PatternResult(view, view.patterns(), top)
        return self._ask(
            lambda session: (session.border if border else session.patterns)(parsed, top), allowance
        )

    @public
    def select_rules(self, **keywords: Unpack[signatures.RuleKeywords]) -> "Result":
        """The answer of `rules`."""
        allowance = self._allowance.changed(filters := dict(keywords))
        own = take(filters, signatures.RuleKeywords, but=signatures.PatternKeywords)
        own["min_confidence"] = ratio("min_confidence", own["min_confidence"]) or 0
        own["min_lift"] = ratio("min_lift", own["min_lift"], math.inf)
        own["min_improvement"] = ratio("min_improvement", own["min_improvement"])
        own["then"], top = item_labels(own["then"]), whole_number("top", own.pop("top"))
        options, parsed = RuleOptions(**own), Filters.parse(filters)
        return self._ask(lambda session: session.rules(parsed, options, top), allowance)

    @public
    def select_matches(
        self,
        pattern: "PatternLike | None" = None,
        *,
        count: bool = False,
        **keywords: Unpack[signatures.MatchKeywords],
    ) -> "Result":
        """The answer of `match`. With `count`, its length is the number of matches in any case."""
        from parspade.queries.customers.matcher import Limits
        from parspade.queries.customers.matches import Sought, match

        allowance = self._allowance.changed(options := dict(keywords))
        sought, limits = split_keywords(options | {"pattern": pattern, "count": count}, Sought, Limits)
        allowance.expect(0 if sought.data is None else math.inf)
        return self._ask(lambda session: match(session.view, sought, limits), allowance)

    @public
    def select_funnel(
        self, pattern: "PatternLike", **keywords: Unpack[signatures.FunnelKeywords]
    ) -> "FunnelResult":
        """The answer of `funnel`."""
        from parspade.queries.customers.funnel import FunnelResult
        from parspade.queries.customers.listing import read_steps
        from parspade.queries.customers.matcher import Limits

        allowance = self._allowance.changed(options := dict(keywords))
        cohorts = options.pop("cohorts", None)
        events, (limits,) = read_steps(self.view, pattern), split_keywords(options, Limits)
        result = self._ask(lambda session: FunnelResult(session.view, events, limits, cohorts), allowance)
        self.view.explain_items([*(label for event in events for label in event), *limits.barred])
        return result

    @public
    def select_contrast(self, **keywords: Unpack[signatures.ContrastKeywords]) -> "ContrastResult":
        """The answer of `contrast`."""
        from parspade.queries.cohorts.contrast import contrast
        from parspade.queries.cohorts.splitting import Comparison

        allowance = self._allowance.changed(filters := dict(keywords))
        own = take(filters, signatures.ContrastKeywords, but=signatures.FilterKeywords)
        own["outcome"], own["cut_at"] = item_labels(own["outcome"]), item_labels(own["cut_at"])
        own["against"] = own["against"].snapshot if isinstance(own["against"], Selections) else own["against"]
        own["alpha"] = ratio("alpha", 0.05 if own["alpha"] is None else own["alpha"]) or 0
        own["top"] = whole_number("top", own["top"])
        question = Comparison(**own, filters=Filters.parse(filters))
        return self._ask(lambda session: contrast(session.view, question), allowance)

    @public
    def select_summary(self, **keywords: Unpack[signatures.SummaryKeywords]) -> "SummaryResult":
        """The answer of `summary`."""
        from parspade.queries.customers.matcher import Limits
        from parspade.queries.summary.result import SummaryResult

        allowance = self._allowance.changed(options := dict(keywords))
        own = take(options, signatures.SummaryKeywords, but=signatures.LimitKeywords)
        (limits,) = split_keywords(options, Limits)
        return self._ask(lambda session: SummaryResult(session.view, limits=limits, **own), allowance)

    def _ask(self, question: Callable[["Session"], Answer], allowance: Allowance | None = None) -> Answer:
        """A question with run options of its own gets a session of its own."""
        from parspade.queries.session import Session

        while True:
            asked = session = self._session
            if allowance and allowance is not self._allowance:
                asked = Session(session.snapshot, allowance)
            try:
                with asked.allowance.spilling():
                    return question(asked)
            except StaleSnapshot:
                if not self.refresh() and session is self._session:
                    raise
