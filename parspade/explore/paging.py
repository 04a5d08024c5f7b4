"""One page of the table. This is all that a move of the slider or a filter works out."""

import math
from typing import Any

import numpy as np

from parspade.errors import ParspadeError
from parspade.explore import advice
from parspade.explore.asker import Asker
from parspade.explore.command import equivalent_command
from parspade.explore.items import names_of
from parspade.explore.question import Question, name_boxes
from parspade.lattice import Lattice
from parspade.model.notation import format_pattern
from parspade.model.settings import Threshold
from parspade.queries.cohorts.contrast import ContrastResult
from parspade.queries.customers.funnel import FunnelResult
from parspade.queries.summary.result import SummaryResult

PAGE_SIZE = 50


def page_of_rows(lattice: Lattice, asker: Asker, question: Question) -> dict[str, Any]:
    threshold = Threshold.parse(question.options.get("min_support", lattice.min_count))
    lattice.snapshot.manifest.constraints.require_count(threshold)
    min_count = threshold.min_count(lattice.customers)
    # A contrast mines for itself, at any support.
    if min_count < lattice.min_count and question.view != "contrast":
        raise ParspadeError(advice.below_the_store(lattice, min_count))
    result, notices = asker.ask(question)
    count = len(result)
    pages = max(1, math.ceil(count / PAGE_SIZE))
    # An update can leave a URL's page past the end.
    page = min(question.page, pages)
    offset = (page - 1) * PAGE_SIZE
    rows = result.table(offset, PAGE_SIZE).to_pylist()
    labels = question.labels
    for row in rows:
        pattern = row.get("pattern") or row["antecedent"] + row["consequent"]
        row["text"] = format_pattern(pattern)
        labels += [label for event in pattern for label in event]
    answer = {
        "view": question.view,
        "count": count,
        "min_count": min_count,
        "page": page,
        "pages": pages,
        "rows": rows,
        "notices": notices,
        "names": names_of(lattice.view, labels),
        "command": equivalent_command(question, str(lattice.path)),
    }
    if isinstance(result, ContrastResult):
        summary = [name_boxes(result.verdict), result.method]
        # Pairs, since JavaScript would reorder names that are numbers.
        sizes = list(result.sizes.items())
        return answer | {
            "sizes": sizes,
            "summary": summary,
            "advice": advice.no_contrast(result.tested),
        }
    if isinstance(result, SummaryResult):
        remarks = {"summary": [result.verdict]} if count else {"advice": result.verdict}
        return answer | remarks | {"timestamps": result.timestamps}
    if isinstance(result, FunnelResult):
        for row, lost in zip(rows, _losses(result)[offset:], strict=False):
            row["lost"] = lost
        return answer | {"timestamps": result.timestamps, "cohorts": len(result.sizes)}
    return answer | {"advice": None if count else advice.no_rows(lattice, question, min_count)}


def _losses(funnel: FunnelResult) -> list[int]:
    """For each row, how many reached the step before it, and not this one."""
    reached = np.reshape(funnel.table()[funnel.counted].to_pylist(), (len(funnel.sizes), -1))
    return (-np.diff(reached, prepend=[[size] for size in funnel.sizes.values()])).ravel().tolist()
