"""Reading an increment as the store's earlier input was read, or saying where it isn't."""

import logging
from dataclasses import replace

from parspade.errors import InputError
from parspade.model.remembered import Remembered
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import CleanLabels
from parspade.reading.input_options import InputOptions
from parspade.reading.sources import SourceReader

log = logging.getLogger(__name__)

_AS_GIVEN = ("input_format", "time_format", "time_bucket", "encoding", "delimiter", "item_name")
# 17,850 or 1.785E+04, or digits that aren't ASCII.
_FORMATTED_NUMBER = r"[1-9]\d{0,2}(?:[.,'\x{2019}\pZ]\d{3})+(?:[.,]0+)?|\d(?:[.,]\d+)?[eE]\+\d+|[^\P{Nd}0-9]+"


def options_to_remember(
    reader: SourceReader, options: InputOptions, customers: CleanLabels, items: CleanLabels
) -> Remembered:
    remembered = options.remembered
    found = {name: getattr(options, name) for name in _AS_GIVEN if getattr(options, name) is not None}
    if reader.columns:
        columns = reader.columns[0]
        found["passed_over"] = passed_over = dict(remembered.passed_over)
        for role, name in columns.names.items():
            if getattr(remembered, role) is None or getattr(options, role) is not None:
                found[role], passed_over[role] = name, columns.passed_over()[role]
    private = _tests_of_customers(reader)
    found |= {
        "where": [each.text for each in reader.conditions if each.text not in private],
        "ignore_item": [label for label in options.ignore_item if label],
        "text_ids": customers.has_text,
        "whole_ids": customers.are_whole and (remembered.whole_ids or remembered == Remembered()),
        "text_items": items.has_text,
        "tested_customers": bool(private) or (remembered.tested_customers and "" not in options.where),
        "named_items": remembered.named_items or any(each.item_names for each in reader.spmf_readers),
    }
    return replace(remembered, **found)


def refuse_reformatted_ids(customers: CleanLabels, options: InputOptions) -> None:
    """Ids are text, so a spreadsheet's number format would make new customers of the store's."""
    if options.remembered.whole_ids and not customers.are_whole:
        formatted = cells.matches(customers.labels, _FORMATTED_NUMBER)
        if formatted.any():
            raise InputError(
                "The store's customer ids are plain whole numbers, but the increment has "
                f"{customers.labels[int(formatted.argmax())].as_py()!r}, which would be another customer. "
                "Save the ids as plain digits, without a number format."
            )


def warn_of_differences(reader: SourceReader, options: InputOptions, is_increment: bool) -> None:
    """Say where this input isn't read as the store's earlier input was, or later input won't be."""
    private = _tests_of_customers(reader)
    if private and not is_increment:
        log.warning(
            "The store won't remember --where %r, as it names customers. Repeat it in updates.", private[0]
        )
    if not private and reader.columns and options.remembered.tested_customers and "" not in options.where:
        log.warning("The store was mined with a --where on its customers, which this update doesn't repeat.")
    named = [bool(each.item_names) for each in reader.spmf_readers]
    if not all(named) and (any(named) or options.remembered.named_items):
        log.warning(
            "Some SPMF input has @ITEM names and some has none. A number and its name are different items."
        )


def _tests_of_customers(reader: SourceReader) -> list[str]:
    """The conditions that are, or may be, about who the customer is."""
    if not reader.columns:
        return [each.text for each in reader.conditions if each.text not in reader.remembered_tests]
    return [
        condition.text
        for number, condition in enumerate(reader.conditions)
        if any(columns.tested[number] == columns.customer for columns in reader.columns)
    ]
