"""The questions that a handle on a lattice answers with a Result."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

from parspade.model.keywords import ratio, split_keywords, whole_number
from parspade.model.reports import Report
from parspade.queries.query_options import Filters, RuleOptions, item_labels
from parspade.runtime.allowance import Allowance
from parspade.signatures import (
    FilterKeywords,
    FunnelKeywords,
    Items,
    LimitKeywords,
    MatchKeywords,
    PatternKeywords,
    Share,
    public,
)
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
    def select(
        self, *, top: int | None = None, border: bool = False, **keywords: Unpack[PatternKeywords]
    ) -> "Result":
        """The answer of `query`, to show, count, page through or turn into a data frame."""
        allowance = self._allowance.changed(filters := dict(keywords))
        parsed, top = Filters.parse(filters), whole_number("top", top)
        if not filters and not border:
            from parspade.queries.results import PatternResult
            from parspade.queries.view import View

            view = View(self.snapshot, allowance)
            return PatternResult(view, view.patterns(), top)
        return self._ask(
            lambda session: (session.border if border else session.patterns)(parsed, top), allowance
        )

    @public
    def select_rules(
        self,
        *,
        kind: Literal["next", "any"] = "next",
        min_confidence: Share = None,
        min_lift: Share = None,
        min_improvement: Share = None,
        then: Items = None,
        sort: Literal["confidence", "lift", "support"] = "confidence",
        timing: bool = False,
        top: int | None = None,
        **keywords: Unpack[PatternKeywords],
    ) -> "Result":
        """The answer of `rules`."""
        options = RuleOptions(
            kind=kind,
            min_confidence=ratio("min_confidence", min_confidence) or 0,
            min_lift=ratio("min_lift", min_lift, math.inf),
            min_improvement=ratio("min_improvement", min_improvement),
            then=item_labels(then),
            sort=sort,
            timing=timing,
        )
        allowance = self._allowance.changed(filters := dict(keywords))
        parsed, top = Filters.parse(filters), whole_number("top", top)
        return self._ask(lambda session: session.rules(parsed, options, top), allowance)

    @public
    def select_matches(
        self, pattern: "PatternLike | None" = None, *, count: bool = False, **keywords: Unpack[MatchKeywords]
    ) -> "Result":
        """The answer of `match`. With `count`, its length is the number of matches in any case."""
        from parspade.queries.customers.matcher import Limits
        from parspade.queries.customers.matches import Sought, match

        allowance = self._allowance.changed(options := dict(keywords))
        sought, limits = split_keywords(options | {"pattern": pattern, "count": count}, Sought, Limits)
        allowance.expect(0 if sought.data is None else math.inf)
        return self._ask(lambda session: match(session.view, sought, limits), allowance)

    @public
    def select_funnel(self, pattern: "PatternLike", **keywords: Unpack[FunnelKeywords]) -> "FunnelResult":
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
    def select_contrast(
        self,
        *,
        cohorts: Any = None,
        outcome: Items = None,
        against: Any = None,
        cut_at: Items = None,
        alpha: Share = None,
        any_length: bool = False,
        all: bool = False,
        top: int | None = None,
        **keywords: Unpack[FilterKeywords],
    ) -> "ContrastResult":
        """The answer of `contrast`."""
        from parspade.queries.cohorts.contrast import contrast
        from parspade.queries.cohorts.splitting import Comparison

        allowance = self._allowance.changed(filters := dict(keywords))
        question = Comparison(
            cohorts=cohorts,
            outcome=item_labels(outcome),
            against=against.snapshot if isinstance(against, Selections) else against,
            cut_at=item_labels(cut_at),
            alpha=ratio("alpha", 0.05 if alpha is None else alpha) or 0,
            any_length=any_length,
            all=all,
            top=whole_number("top", top),
            filters=Filters.parse(filters),
        )
        return self._ask(lambda session: contrast(session.view, question), allowance)

    @public
    def select_summary(
        self, *, top: int = 20, every: bool = False, all: bool = False, **keywords: Unpack[LimitKeywords]
    ) -> "SummaryResult":
        """The answer of `summary`."""
        from parspade.queries.customers.matcher import Limits
        from parspade.queries.summary.result import SummaryResult

        allowance = self._allowance.changed(options := dict(keywords))
        (limits,) = split_keywords(options, Limits)
        return self._ask(lambda session: SummaryResult(session.view, top, limits, all, every), allowance)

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
