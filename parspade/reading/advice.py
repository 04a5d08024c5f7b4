"""What to tell a user whose input isn't read. An option is offered only if a trial of it reads sensibly."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from parspade.errors import InputError, UsageError
from parspade.model.arrays import distinct
from parspade.reading.chunks import Chunk
from parspade.reading.columns.evidence import Values
from parspade.reading.columns.roles import ColumnsError, Heading, NoColumnsError
from parspade.reading.columns.usual_names import ROLES, UNKNOWN, rank_of, stem_of

Changes = dict[str, Any]  # to the input options
Trial = Callable[[Changes], Sequence[Chunk]]  # reads the first rows with them

_HAS_DATES = "The first row has a date. If it is no header"
# Labels with these in them were cut in the wrong places.
_BADLY_CUT = re.compile(r"""[,;|\t<>"]|^[^(\[{]*[)\]}]|[(\[{][^)\]}]*$|^\d{4}-\d\d-\d\d|\d:\d\d""")


def shape_advice(heading: Heading, is_text: bool, has_fellows: bool, trial: Trial) -> str:
    """For a table whose columns weren't found. `has_fellows` is whether other inputs came with it."""
    header = [name.strip() for name in heading.names]
    firsts = sum(name.endswith(".0") for name in header)
    if {"columns", "data"} <= set(header) or (firsts > 1 and all(name[-1:].isdigit() for name in header)):
        return "If pandas' to_json wrote it, give that orient='records'."
    columns = [Values(*each) for each in zip(header, heading.sample(), strict=False)]
    return _first_sensible(_shapes(header, columns, is_text, has_fellows), trial)


def separator_advice(trial: Trial) -> str:
    """For a column of sequences in which no row has a second step."""
    with suppress(InputError):  # reading the file will name the line
        if not any(_is_sensible(chunk, is_strict=False) for chunk in trial({})):
            return _first_sensible((("To part them", {"step_separator": mark}) for mark in ",;|/ -"), trial)
    return ""


def _shapes(
    header: list[str], columns: list[Values], is_text: bool, has_fellows: bool
) -> Iterator[tuple[str, Changes]]:
    if {"items", "sequenceID", "eventID"} <= set(header):
        yield "For a data frame from arulesSequences", {"time": "eventID", "item_separator": ","}
    named = [name for name in header if any(rank_of(name, role) < UNKNOWN for role in ROLES)]
    if all(any(rank_of(name, role) < UNKNOWN for name in named) for role in ROLES[1:]):
        # With no other column of labels, only the files can tell customers apart.
        if is_text and has_fellows and all(each.name in named or not each.has_labels for each in columns):
            yield "If each file is one customer's", {"customer": "@file"}
        return
    first_row, is_data = [Values("", [name]) for name in header[:100]], "If the first row is data"
    if is_text and len(header) > 1:
        for at in (at for at, cell in enumerate(first_row) if cell.has_lists):
            yield is_data, {"no_header": True, "sequence": str(at + 1)}
    if is_text and (kinds := {cell.kind for cell in first_row} - {None}):
        yield _HAS_DATES if kinds & {"date", "unix"} else is_data, {"no_header": True}
    if not is_text and all(map(str.isdigit, header)):
        yield "If its columns are the customer, the time and the item", {"no_header": True}
    if is_text and "::" in header[0]:
        yield is_data, {"no_header": True, "delimiter": "::"}
    steps = "If each row is one customer's steps"
    for column in columns[:100]:
        if (column.has_lists or any(">" in text for text in column.distinct)) and ">" not in column.name:
            yield steps, {"sequence": column.name}
    for stem, run in groupby(header, stem_of):
        if stem and len(names := list(run)) > 1 and _count_up(names):
            yield steps, {"sequence": f"{names[0]}..{names[-1]}"}
    if is_text and len(header) == 2 and first_row[0].kind:
        yield "If its rows are the times and items of one stream", {"no_header": True, "no_customer": True}
    if is_text:
        yield "If each line is one customer's items", {"input_format": "lines"}


def _count_up(names: list[str]) -> bool:
    """Whether the numbers in these names go up by one, as years do."""
    low, high = (int(re.sub(r"\D", "", name)[-18:]) for name in (names[0], names[-1]))
    return high - low == len(names) - 1


def _first_sensible(proposals: Iterator[tuple[str, Changes]], trial: Trial) -> str:
    for case, changes in proposals:
        try:
            chunks = trial(changes)
            reads = any(
                _is_sensible(chunk, "time" not in changes and "customer" not in changes) for chunk in chunks
            )
            if changes.get("input_format") == "lines" or ".." in changes.get("sequence", ""):
                reads = reads and any(map(_are_steps, chunks))
        except (InputError, UsageError) as error:
            # With dates in the first row, being asked which columns to take is the way forward.
            is_question = isinstance(error, ColumnsError) and not isinstance(error, NoColumnsError)
            reads = is_question and case == _HAS_DATES
        if reads:
            flags = (
                f"--{name.replace('_', '-')}" + ("" if value is True else f" {shlex.quote(value)}")
                for name, value in changes.items()
            )
            return f"{case}, give {' '.join(flags)}."
    return ""


def _is_sensible(chunk: Chunk, is_strict: bool) -> bool:
    """Whether a customer has several events and, if `is_strict`, labels are clean and some are shared."""
    rows = chunk.rows()
    customer, item = rows.customer.astype(np.int64), rows.codes["item"]
    time = np.unique(next(iter(rows.by_style.values())).values, return_inverse=True)[1]
    customers = len(distinct(customer))
    if len(distinct(customer << 32 | time)) == customers:
        return False
    labels = chunk.labels["item"].to_pylist()
    is_shared = customers == 1 or len(distinct(customer << 32 | item)) > len(distinct(item))
    is_clean = 2 * sum(bool(_BADLY_CUT.search(label[:200])) for label in labels) < len(labels)
    return not is_strict or (is_shared and is_clean)


def _are_steps(chunk: Chunk) -> bool:
    """Whether all words are clean and, unlike in a table, one is in two places or rows differ in length."""
    if any(_BADLY_CUT.search(label[:200]) for label in chunk.labels["item"].to_pylist()):
        return False
    rows = chunk.rows()
    item, step = rows.codes["item"].astype(np.int64), next(iter(rows.by_style.values())).values
    lengths = np.bincount(rows.customer)
    return (
        len(distinct(item << 32 | step)) > len(distinct(item)) or len(set(lengths)) > 1 or len(lengths) == 1
    )
