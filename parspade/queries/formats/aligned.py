"""The format `table`: aligned columns, for people to read."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from parspade.model import notation
from parspade.model.arrays import texts_of, to_numpy
from parspade.queries.formats import rendering
from parspade.queries.formats.rendering import (
    NOTATION,
    Part,
    Spelling,
    Text,
    concatenate,
    formatted,
    or_else,
    plain,
)
from parspade.queries.patterns.spelling import Patterns
from parspade.queries.results import Page, PatternResult, Result

_WIDEST_PADDING = 60
_FORMATS = {"frequency": ".2%", "share": ".2%", "difference": "+.1%", "p": ".2g", "p_adjusted": ".2g"}
_FORMATS |= {"expected": ".1f", "score": ".1f"}

Cell = tuple[str, Text | Spelling, bool]  # its heading, its texts, and whether they go on the right


def table_lines(result: Result, limit: int | None) -> Iterator[list[Part]]:
    """The widths are settled by the first rows, and grow if later ones need it."""
    # Names come after the patterns, which must then be measured one by one.
    named = isinstance(result, PatternResult) and result.view.vocabulary.names is not None
    widths: dict[int, int] = {}
    has_heading = False
    for page in result.batches(limit=limit) if named else result.runs(limit):
        if not len(next(iter(page.values()))):
            continue
        cells = cells_of(page, result.timestamps)
        headings, columns = [], []
        for number, (heading, column, on_right) in enumerate(cells):
            if on_right or number < len(cells) - 1:
                column = concatenate(column) if isinstance(column, Spelling) else column
                width = min(max(pc.max(pc.utf8_length(column)).as_py(), len(heading)), _WIDEST_PADDING)
                width = widths[number] = max(widths.get(number, 0), width)
                column = (pc.utf8_lpad if on_right else pc.utf8_rpad)(column, width)
                heading = heading.rjust(width) if on_right else heading.ljust(width)
            headings.append(heading)
            columns.append([column])
        if not has_heading:
            has_heading = True
            yield [texts_of(["  ".join(headings)]), "\n"]
        yield [*rendering.separated(columns, "  "), "\n"]


def cells_of(page: Page, timestamps: bool) -> list[Cell]:
    def duration(values: pa.Array) -> Text:
        return rendering.durations(values) if timestamps else values.cast(pa.large_string())

    cells: list[Cell] = []
    patterns: dict[str, Text | Spelling] = {}
    for name, column in page.items():
        write = duration if name in ("q1", "median", "q3") else plain
        if isinstance(column, Patterns):
            patterns[name] = Spelling(column, NOTATION)
        elif "cohorts" in page and name in ("cohorts", "rates", "cohort", "low", "high"):
            cells += _contrast_cells(name, page)
        elif pa.types.is_list(column.type):
            cells.append((name, rendering.join_lists(column, write, notation.EVENT_SEPARATOR), False))
        elif name == "frequency" and not column.null_count:
            cells.append((name, concatenate(rendering.fixed(to_numpy(column) * 100, 2), "%"), True))
        elif name == "antecedent_support":
            cells[-1] = (
                "confidence",
                concatenate(cells[-1][1], ", ", plain(page["support"]), " of ", plain(column)),
                False,
            )
        elif name == "customers" and {"step", "occurrences"} <= page.keys():
            continue  # a stream's funnel has them only for programs
        elif name in ("confidence", "lift"):
            cells.append((name, rendering.fixed(to_numpy(column), 3), True))
        elif isinstance(column, pa.IntegerArray | pa.FloatingPointArray):
            texts = formatted(column, _FORMATS[name]) if name in _FORMATS else write(column)
            cells.append((name, or_else(texts, "-"), True))
        else:
            cells.append((name, rendering.without_control_codes(plain(column)), False))
    for name, suffix in (("rule", ""), ("names", "_names")):
        if f"antecedent{suffix}" in patterns:
            sides = patterns.pop(f"antecedent{suffix}"), " => ", patterns.pop(f"consequent{suffix}")
            patterns[name] = concatenate(*sides)
    # Patterns vary most in width, so they go last.
    return cells + [(name, column, False) for name, column in patterns.items()]


def _contrast_cells(name: str, page: Page) -> Iterator[Cell]:
    """A cohort's count and rate share a cell, and so do the ends of the interval."""
    counts, rates = rendering.fields_of(page["cohorts"]), rendering.fields_of(page["rates"])
    if name == "cohorts":
        for cohort, count in counts.items():
            rate = pc.utf8_lpad(concatenate("(", formatted(rates[cohort], ".1%"), ")"), len("(10.0%)"))
            yield notation.escape(cohort, notation.CONTROL), concatenate(plain(count), " ", rate), True
    elif name == "cohort" and len(counts) > 2:
        yield name, rendering.without_control_codes(plain(page[name])), False
    elif name == "low":
        low, high = (formatted(page[end], _FORMATS["difference"]) for end in ("low", "high"))
        yield "95% interval", or_else(concatenate(low, " to ", high), "-"), True
