"""One page of the table. This is all that a move of the slider or a filter works out."""

import math
from typing import Any

from parspade.errors import ParspadeError
from parspade.explore import advice
from parspade.explore.command import equivalent_command
from parspade.explore.items import names_of
from parspade.explore.question import Question
from parspade.lattice import Lattice
from parspade.model.notation import format_pattern
from parspade.model.settings import Threshold
from parspade.queries.view import View

PAGE_SIZE = 50
_COLUMNS = {
    "patterns": ["pattern", "support", "frequency", "length"],
    "rules": ["antecedent", "consequent", "support", "confidence", "lift"],
}


def page_of_rows(lattice: Lattice, view: View, question: Question) -> dict[str, Any]:
    threshold = Threshold.parse(question.options.get("min_support", lattice.min_count))
    min_count = threshold.min_count(lattice.customers)
    if min_count < lattice.min_count:
        raise ParspadeError(advice.below_the_store(lattice, min_count))
    result = question.ask(lattice)
    count = len(result)
    pages = max(1, math.ceil(count / PAGE_SIZE))
    # An update can leave a URL's page past the end.
    page = min(question.page, pages)
    offset = (page - 1) * PAGE_SIZE
    rows = result.table(offset, PAGE_SIZE).select(_COLUMNS[question.view]).to_pylist()
    labels = question.labels
    for row in rows:
        pattern = row.get("pattern") or row["antecedent"] + row["consequent"]
        row["text"] = format_pattern(pattern)
        labels += [label for event in pattern for label in event]
    return {
        "view": question.view,
        "count": count,
        "min_count": min_count,
        "page": page,
        "pages": pages,
        "offset": offset,
        "rows": rows,
        "advice": None if count else advice.no_rows(lattice, question, min_count),
        "names": names_of(view, labels),
        "command": equivalent_command(question, str(lattice.path)),
    }
