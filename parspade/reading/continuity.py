"""Reading an increment as the store's earlier input was read, or saying where it isn't."""

import logging

from parspade.errors import InputError
from parspade.model.labels import clean_labels
from parspade.model.reading import LABEL, MISSING_AMONG_NUMBERS
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import CleanLabels, LabelFacts
from parspade.reading.columns.conditions import conditions_of, stored_conditions
from parspade.reading.input_options import InputOptions

log = logging.getLogger(__name__)

# 17,850 or 1.785E+04, or digits that aren't ASCII.
_FORMATTED_NUMBER = r"[1-9]\d{0,2}(?:[.,'\x{2019}\pZ]\d{3})+(?:[.,]0+)?|\d(?:[.,]\d+)?[eE]\+\d+|[^\P{Nd}0-9]+"


def meaning_of_na(so_far: str | None, facts: LabelFacts, noun: str) -> str | None:
    """Words like NA are labels beside text. Once they were skipped, text can't make them so any more."""
    if so_far == MISSING_AMONG_NUMBERS and facts.has_text:
        raise InputError(
            f"The store's {noun} were all numbers, so words like NA among them were skipped as missing. This "
            f"input has {noun} that are text, beside which NA would be one too. Give --na-{noun} missing to "
            f"go on skipping such words, or mine again with --na-{noun} label."
        )
    return so_far or (LABEL if facts.has_text else MISSING_AMONG_NUMBERS if facts.has_doubtful else None)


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


def warn_of_differences(named: list[bool], options: InputOptions) -> None:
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
    if options.remembered.tested_customers and not options.where:
        log.warning("The store was mined with a --where on its customers, which this update doesn't repeat.")
    if options.time_zone and not options.time_bucket:
        log.warning("--time-zone says where the periods of --time-bucket begin, and does nothing without it.")
    if not all(named) and (any(named) or options.remembered.named_items):
        log.warning(
            "Some SPMF input has @ITEM names and some has none. A number and its name are different items."
        )
