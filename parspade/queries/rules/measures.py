"""Rules between patterns, with support, confidence and lift.

Each measure is a single division of whole numbers, so a rule that meets a limit exactly passes it.
"""

from collections.abc import Iterator

import numpy as np

from parspade.errors import LimitError
from parspade.model.arrays import ascending, chunks, distinct, lists, owners, ranges, to_arrow
from parspade.queries.customers.durations import time_steps
from parspade.queries.customers.matcher import Matcher
from parspade.queries.patterns.navigator import MISSING
from parspade.queries.patterns.ordering import standard_order
from parspade.queries.patterns.spelling import lengths_of
from parspade.queries.query_options import RuleOptions
from parspade.queries.results import PAGE_ITEMS, Page, Result, readable
from parspade.queries.rules.sides import SubPatterns
from parspade.queries.view import View

_RULES_AT_ONCE = 1 << 18
_DURATIONS_AT_ONCE = 1 << 22


class RuleResult(Result):
    noun = "rules"
    view: View

    def __init__(self, parts: SubPatterns, chosen: np.ndarray, options: RuleOptions, top: int | None) -> None:
        self.parts = parts
        self.view = view = parts.view
        self.options = options
        self.top = top
        if options.min_lift is not None or options.sort == "lift":
            view.require_customers("Lift compares shares of the customers", "Go by confidence instead.")
        self._matcher = Matcher(view, "--timing", every=view.counts_occurrences) if options.timing else None
        self.timestamps = view.snapshot.manifest.clock.is_timestamp
        if options.then:
            chosen = chosen & view.navigator.in_last_event(view.vocabulary.known(options.then))
        # A rule is its pattern's node in the view, and its left side's node in `parts`.
        find = self._next_rules if options.kind == "next" else self._any_rules
        self.pattern, self.antecedent = find(chosen)

    def _total(self) -> int:
        return len(self.pattern)

    def _next_rules(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts, options = self.parts, self.options
        before = parts.sides[0]
        nodes = parts.confident(chosen, options.min_confidence)
        antecedent, keep = before.take(parts.nodes(nodes)), np.ones(len(nodes), bool)
        if options.min_lift is not None:
            keep &= self._measure("lift", nodes, antecedent) >= options.min_lift
        if options.min_improvement is not None:
            rivals = parts.rivals[parts.nodes(nodes)]
            contested = rivals != MISSING
            rivals = rivals[contested]
            keep[contested] &= self._improves(
                *(self.view.tree.support[nodes[contested]], parts.support(antecedent[contested])),
                *(parts.support(rivals), parts.support(before[rivals])),
            )
        return nodes[keep], antecedent[keep]

    def _any_rules(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Drop one item after another. Confidence only falls on the way, so the limit prunes."""
        parts, (link_start, links), nodes = self.parts, self.parts.links, np.flatnonzero(chosen)
        if self.top is not None and self.options.min_improvement is None:
            # A pattern's best rule drops one item, so these decide which patterns can reach the top.
            sizes = np.diff(link_start)[parts.nodes(nodes)]
            pattern, simpler = nodes.repeat(sizes), links[ranges(link_start[parts.nodes(nodes)], sizes)]
            passing = self._measure("confidence", pattern, simpler) >= self.options.min_confidence
            pattern, simpler = _distinct(pattern[passing], simpler[passing])
            nodes = distinct(self._contenders(pattern, simpler, self.top)[0])
        patterns, antecedents, total = [np.empty(0, np.int32)], [np.empty(0, np.int32)], 0
        # In one round, a pattern has no more left sides than a level has nodes.
        widest = max(map(len, parts.navigator.frequent_levels), default=1)
        weights = np.minimum(1 << np.minimum(lengths_of(self.view.tree, nodes), 16), widest)
        for some in chunks(weights, _RULES_AT_ONCE):
            pattern, antecedent = nodes[some], parts.nodes(nodes[some])
            first_round = True
            while len(pattern):
                sizes = link_start[antecedent + 1] - link_start[antecedent]
                simpler = links[ranges(link_start[antecedent], sizes)]
                simpler_support = parts.support(simpler)
                support, rule = self.view.tree.support[pattern], owners(sizes)
                if not first_round:
                    keep = np.ones(len(pattern), bool)
                    if self.options.min_improvement is not None:
                        left = parts.support(antecedent)[rule]
                        better = self._improves(support[rule], left, support[rule], simpler_support)
                        keep[rule[~better]] = False
                    patterns.append(pattern[keep].astype(np.int32))
                    antecedents.append(antecedent[keep].astype(np.int32))
                    total += len(patterns[-1])
                confident = support[rule] / simpler_support >= self.options.min_confidence
                pattern, antecedent = _distinct(pattern[rule[confident]], simpler[confident])
                first_round = False
                if total > (most := self.view.allowance.options.max_patterns):
                    raise LimitError(
                        f"There are more than {most:,} rules of --kind any. "
                        "Raise --min-confidence, --min-support or --max-patterns, or give --max-length."
                    )
        return np.concatenate(patterns), np.concatenate(antecedents)

    def _improves(
        self, support: np.ndarray, left: np.ndarray, rival_support: np.ndarray, rival_left: np.ndarray
    ) -> np.ndarray:
        # support / left - rival_support / rival_left
        gain = (support * rival_left - rival_support * left) / (left * rival_left)
        return (gain > 0) & (gain >= self.options.min_improvement)

    def _measure(self, name: str, nodes: np.ndarray, antecedent: np.ndarray) -> np.ndarray:
        if name == "length":
            # The parts of a stream's cascade tie with the whole, which is the one to read first.
            return lengths_of(self.view.tree, nodes) * (1 if self.view.counts_occurrences else -1)
        support = self.view.tree.support.take(nodes).astype(np.int64)
        if name == "support":
            return support
        left = self.parts.support(antecedent)
        if name == "confidence":
            return support / left
        return support * self.view.customers / (left * self.parts.support(self._consequent(nodes)))

    def _consequent(self, nodes: np.ndarray) -> np.ndarray:
        sides = self.parts.nodes(nodes)
        return self.parts.sides[1][sides] if self.options.kind == "next" else sides

    def _contenders(
        self, nodes: np.ndarray, antecedent: np.ndarray, count: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first `count` of some rules, and those that only their items put behind them."""
        if count is None or count >= len(nodes):
            return nodes, antecedent
        # A sample gives a floor that leaves few rules to look at.
        measure = self._measure(self.options.sort, nodes, antecedent)
        sample = measure[:: max(1, len(nodes) // (64 * count))]
        tied = np.flatnonzero(measure >= np.partition(sample, -count)[-count])
        leading = tied[:0]
        for name in dict.fromkeys((self.options.sort, "confidence", "support", "length")):
            measure, wanted = self._measure(name, nodes[tied], antecedent[tied]), count - len(leading)
            cut = np.partition(measure, -wanted)[-wanted]
            leading, tied = np.append(leading, tied[measure > cut]), tied[measure == cut]
        leading = np.append(leading, tied)
        return nodes[leading], antecedent[leading]

    def _pages(self, start: int, stop: int | None) -> Iterator[Page]:
        tree, (nodes, antecedent) = self.view.tree, self._contenders(self.pattern, self.antecedent, stop)
        used, place = np.zeros(len(tree), bool), np.empty(len(tree), np.int32)
        used[nodes] = True
        ordered = standard_order(tree, self.view.vocabulary, np.flatnonzero(used))
        place[ordered] = np.arange(len(ordered))
        names = (self.options.sort, "confidence", *("support", "length") * self.view.counts_occurrences)
        measures = (self._measure(name, nodes, antecedent) for name in dict.fromkeys(names))
        # Numbers from 0 are in the order of their bits.
        keys = [-measure.view(np.int64) for measure in measures][::-1]
        order = ascending(place[nodes].astype(np.int64) << 32 | antecedent, *keys)[start:stop]
        nodes, antecedent = nodes[order], antecedent[order]
        weights, budget = lengths_of(tree, nodes), PAGE_ITEMS
        if self._matcher is not None:
            weights, budget = weights * tree.support[nodes], _DURATIONS_AT_ONCE
        for some in chunks(weights, budget) if len(nodes) else [slice(0)]:
            yield self._page(nodes[some], antecedent[some])

    def _page(self, nodes: np.ndarray, antecedent: np.ndarray) -> Page:
        left, right = (
            self.parts.navigator.spell(antecedent),
            self.parts.navigator.spell(self._consequent(nodes)),
        )
        page: Page = {"antecedent": left, "consequent": right}
        page |= {name: to_arrow(self._measure(name, nodes, antecedent)) for name in ("support", "confidence")}
        if self.view.counts_occurrences:
            page["antecedent_support"] = to_arrow(self.parts.support(antecedent))
        elif self.options.kind == "next":
            page["lift"] = to_arrow(self._measure("lift", nodes, antecedent))
        if self._matcher is not None:
            timing = time_steps(self._matcher, self.view.navigator.spell(nodes))
            page |= {name: lists(timing.start, to_arrow(values)) for name, values in timing.quartiles.items()}
        return page | readable(antecedent_names=left, consequent_names=right)


def _distinct(pattern: np.ndarray, antecedent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.sort(pattern << 32 | antecedent)
    return np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], 1 << 32)
