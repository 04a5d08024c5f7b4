"""A contrast from start to end: split the customers, mine them together, count by cohort, and test."""

import logging
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pyarrow as pa

from parspade.mining.derived import temporary_context
from parspade.model.arrays import texts_of, to_arrow
from parspade.model.wording import reworded
from parspade.queries.cohorts.population import Population
from parspade.queries.cohorts.redundancy import Findings, telling, uncommon_items
from parspade.queries.cohorts.significance import fisher_log_p, holm, log_factorials, newcombe
from parspade.queries.cohorts.splitting import Comparison, other_side, shared_customers, split
from parspade.queries.patterns.ordering import standard_order
from parspade.queries.results import Page, TableResult, optional, readable
from parspade.queries.view import View

log = logging.getLogger(__name__)


class ContrastResult(TableResult):
    """`difference` is a pattern's rate in `cohort` less its rate among the other compared customers."""

    explains_itself = True

    def __init__(self, columns: Page, sizes: dict[str, int], tested: int, method: str, verdict: str) -> None:
        super().__init__(columns, "patterns")
        self.sizes = sizes  # of the cohorts
        self.tested = tested
        self.method, self.verdict = method, reworded(verdict)  # as they are logged


def contrast(stored: View, question: Comparison) -> ContrastResult:
    stored.require_customers(
        "contrast compares shares of customers", "For what precedes an item, give it to `rules --then`."
    )
    stored.snapshot.idlists("contrast")
    views = [stored] if question.against is None else [stored, other_side(stored, question.against)]
    shared = shared_customers(views)
    with temporary_context(stored.snapshot, stored.allowance, question.filters.longest_needed) as context:
        population = split(context, views, question)
        threshold = question.filters.min_support or stored.snapshot.manifest.threshold
        pooled, sizes = population.mine(threshold), population.sizes
        view = stored if pooled is stored.snapshot else View(pooled, stored.allowance)
        for label in dict.fromkeys(question.filters.labels):
            if not view.has(label) and any(each.has(label) for each in views):
                log.warning("%r is in no pattern, as it isn't in what is compared of the histories.", label)
            else:
                (view if view.has(label) else stored).explain_items([label])
        nodes = np.flatnonzero(view.choose(replace(question.filters, min_support=threshold), None))
        nodes = standard_order(view.tree, view.vocabulary, nodes)
        counts = population.count(view.tree, nodes)
        cohort, log_p = _test(counts, sizes)
        found = Findings(nodes, counts, cohort)
        weakness = -abs(_difference(found, sizes)) if shared else log_p
        # Of patterns with the same customers, the one with most uncommon items says most.
        order = np.lexsort((-uncommon_items(view)[nodes], weakness))
        found, p = found.take(order), np.exp(log_p[order])
        p, adjusted = (np.full(len(p), np.nan),) * 2 if shared else (p, holm(p))
        passing = np.flatnonzero(weakness[order] < 0 if shared else adjusted <= question.alpha)
        if question.all:
            rows = np.arange(len(nodes))[: question.top]
        else:
            tails = max(len(nodes), 1) * 2 * _tests(sizes)
            bar = -NormalDist().inv_cdf(max(question.alpha / tails, 1e-300))
            rows = passing[telling(population, view, found.take(passing), bar, question, not shared)]
        cohorts = dict(zip(population.names, sizes.tolist(), strict=True))
        method = _method(cohorts, shared)

    kind = "closed " * view.tree.closed + "pattern" + "s" * (len(nodes) != 1)
    tested = f"{len(nodes):,} {kind} with a support of at least {threshold.min_count(int(sizes.sum())):,}"
    if shared:
        verdict = f"Of {tested}, {len(passing):,} changed."
    elif len(passing):
        verdict = f"Tested: {tested}. Passing --alpha {question.alpha:g}: {len(passing):,}."
    else:
        verdict = f"No pattern passes --alpha {question.alpha:g}. Tested: {tested}."
    if len(rows) < len(passing) and len(rows) != question.top:
        by_length = "" if question.any_length else ", or don't differ among histories of like length"
        verdict += (
            f" Left out, as they only extend or echo a stronger one{by_length}: {len(passing) - len(rows):,}."
            if len(rows)
            else " None of them differs among histories of like length, and longer ones contain more of "
            "every pattern. --any-length lists them all the same."
        )
    log.info("%s", method)
    log.log(logging.INFO if len(passing) and len(rows) else logging.WARNING, "%s", verdict)
    columns = _columns(view, population, found.take(rows), p[rows], adjusted[rows])
    result = ContrastResult(columns, cohorts, len(nodes), method, verdict)
    result.top = question.top
    return result


def _tests(sizes: np.ndarray) -> int:
    return 1 if len(sizes) == 2 else len(sizes)


def _test(counts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cohort that stands out most, and the log of p. With two, that is always the first."""
    support, tests, table = counts.sum(0), _tests(sizes), log_factorials(sizes.sum())
    log_p = np.array([fisher_log_p(counts[each], support, sizes[each], table) for each in range(tests)])
    return log_p.argmin(0), np.minimum(log_p.min(0) + np.log(tests), 0)


def _sides(found: Findings, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The count and size of each pattern's cohort, and of the rest."""
    inside, size = found.counts[found.cohort, np.arange(len(found.nodes))], sizes[found.cohort]
    return inside, size, found.counts.sum(0) - inside, sizes.sum() - size


def _difference(found: Findings, sizes: np.ndarray) -> np.ndarray:
    inside, size, outside, rest = _sides(found, sizes)
    return inside / size - outside / rest


def _columns(
    view: View, population: Population, found: Findings, p: np.ndarray, adjusted: np.ndarray
) -> Page:
    names, sizes, patterns = population.names, population.sizes, view.navigator.spell(found.nodes)
    low, high = np.where(np.isnan(p), np.nan, newcombe(*_sides(found, sizes)))
    return {
        "pattern": patterns,
        "support": to_arrow(found.counts.sum(0)),
        "cohorts": pa.StructArray.from_arrays([*map(to_arrow, found.counts)], names),
        "rates": pa.StructArray.from_arrays([*map(to_arrow, found.counts / sizes[:, None])], names),
        "cohort": texts_of(names).take(to_arrow(found.cohort)).cast(pa.string()),
        "difference": to_arrow(_difference(found, sizes)),
        "low": optional(low),
        "high": optional(high),
        "p": optional(p),
        "p_adjusted": optional(adjusted),
    } | readable(names=patterns)


def _method(cohorts: dict[str, int], shared: int) -> str:
    compared = "Customers: " + ", ".join(f"{size:,} in {name!r}" for name, size in cohorts.items()) + "."
    if shared:
        return (
            f"{compared} With {shared:,} on both sides, the sides are not independent, "
            "so the changes come without p, largest first."
        )
    test = "" if len(cohorts) == 2 else f" of each cohort against the rest, its least p times {len(cohorts)}"
    return (
        f"{compared} Method: Fisher's exact test (two-sided){test}, adjusted by Holm's method for all "
        "patterns tested. It assumes that customers are independent, and shows association, not cause."
    )
