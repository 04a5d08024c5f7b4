"""Reading an increment as the store's earlier input was read, or saying where it isn't."""

import logging
from dataclasses import replace

from parspade.errors import InputError
from parspade.model.labels import clean_labels
from parspade.model.remembered import Remembered
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import CleanLabels, LabelFacts
from parspade.reading.columns.conditions import conditions_of, stored_conditions
from parspade.reading.columns.roles import Columns
from parspade.reading.columns.usual_names import ROLES
from parspade.reading.input_options import InputOptions

log = logging.getLogger(__name__)

_AS_GIVEN = (
    "step_separator",
    "item_separator",
    "weight",
    "input_format",
    "time_format",
    "time_bucket",
    "encoding",
    "delimiter",
    "item_name",
)
# 17,850 or 1.785E+04, or digits that aren't ASCII.
_FORMATTED_NUMBER = r"[1-9]\d{0,2}(?:[.,'\x{2019}\pZ]\d{3})+(?:[.,]0+)?|\d(?:[.,]\d+)?[eE]\+\d+|[^\P{Nd}0-9]+"


def options_to_remember(
    tables: list[Columns], named_items: bool, options: InputOptions, ids: LabelFacts, text_items: bool
) -> Remembered:
    remembered = options.remembered
    found = {name: getattr(options, name) for name in _AS_GIVEN if getattr(options, name) is not None}
    if options.time_bucket:
        found |= {"time_zone": options.time_zone, "own_dates": options.time_zone is None}
    found["passed_over"] = passed_over = dict(remembered.passed_over)
    for columns in [each for each in tables if not each.is_sequence][:1]:
        for role in (role for role in ROLES if role != "customer" or columns.customer is not None):
            if getattr(remembered, role) is None or getattr(options, role) is not None:
                found[role], passed_over[role] = columns.names[role], columns.passed_over()[role]
    for columns in [each for each in tables if each.is_sequence][:1]:
        keys = {"customer": columns.customer is not None, "time": bool(columns.time)}
        found["sequence_keys"] = {role: columns.names[role] for role in keys if keys[role]}
        found["sequence"] = columns.names["sequence"]
        if options.sequence or "step" not in passed_over:
            passed_over["step"] = list(columns.header[columns.item[-1] + 1 :][:1])
        passed_over["row id"] = passed_over.get("row id") or columns.unused_ids
    found |= {
        "where": [each.text for each in conditions_of(options)],
        "no_header": remembered.no_header or bool(options.no_header),
        "ties": "ordered" if options.ties == "ordered" else None,
        "ignore_item": [label for label in options.ignore_item if label],
        "text_ids": ids.has_text,
        "whole_ids": ids.are_whole and (remembered.whole_ids or remembered == Remembered()),
        "text_items": text_items,
        "tested_customers": remembered.tested_customers and not options.where,
        "named_items": remembered.named_items or named_items,
    }
    return replace(remembered, **found)


def refuse_reformatted_ids(customers: CleanLabels, options: InputOptions) -> None:
    """Ids are text, so a spreadsheet's number format would make new customers of the store's."""
    if options.remembered.whole_ids and not customers.facts.are_whole:
        formatted = cells.matches(customers.labels, _FORMATTED_NUMBER)
        if formatted.any():
            raise InputError(
                "The store's customer ids are plain whole numbers, but the increment has "
                f"{customers.labels[int(formatted.argmax())].as_py()!r}, which would be another customer. "
                "Save the ids as plain digits, without a number format."
            )


def warn_of_differences(
    tables: list[Columns], named: list[bool], options: InputOptions, is_increment: bool
) -> None:
    """Say where this input isn't read as the store's earlier input was.

    `named` says for each SPMF batch whether it has @ITEM names.
    """
    if "" not in options.where:
        kept = conditions_of(options)
        for condition in (each for each in stored_conditions(options) if each not in kept):
            log.warning("The new --where takes the place of the store's --where %r.", condition.text)
    if "" not in options.ignore_item:
        for label in (
            each for each in clean_labels(options.remembered.ignore_item) if each not in options.ignore_item
        ):
            log.warning("The new --ignore-item takes the place of the store's --ignore-item %r.", label)
    if tables and options.remembered.tested_customers and not options.where:
        log.warning("The store was mined with a --where on its customers, which this update doesn't repeat.")
    if options.time_zone and not options.time_bucket:
        log.warning("--time-zone says where the periods of --time-bucket begin, and does nothing without it.")
    for name in [] if is_increment else [name for each in tables for name in each.unused_ids][:1]:
        log.warning(
            "Each row is a customer, numbered from 1. To keep the ids in %r, give it as --customer.", name
        )
    if is_increment and any(each.customer is not None and not each.time for each in tables):
        log.warning(
            "Steps count from 1 again, so a customer that the store has needs its whole sequence here."
        )
    if not all(named) and (any(named) or options.remembered.named_items):
        log.warning(
            "Some SPMF input has @ITEM names and some has none. A number and its name are different items."
        )
