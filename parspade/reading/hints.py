"""Notices for a mine whose items or threshold suggest that the user meant something else."""

import logging
import shlex

import numpy as np

from parspade.model.arrays import to_arrow
from parspade.model.reading import STREAM_COLUMN, Reading
from parspade.model.settings import NEVER_REACHED, Constraints, Threshold
from parspade.model.tree import Tree
from parspade.reading.faults import shown

log = logging.getLogger(__name__)

_SAMPLE = 1000
_LONG_HISTORY = 100  # times the number of customers: 300 rows each for 3, and 10,000 for 100


def give_hints(
    items: Tree,
    threshold: Threshold | None,
    customers: int,
    rows: int,
    remembered: Reading,
    constraints: Constraints,
) -> None:
    """`items` needs only its first level, so this can come before the search."""
    if items.min_count == NEVER_REACHED:  # the log is only being read
        return
    is_stream = remembered.customer == STREAM_COLUMN
    if not constraints.occurrences and (is_stream or rows > _LONG_HISTORY * customers**2):
        log.warning(
            "Support counts customers, and this log has only %s, so no pattern can have more. To count how "
            "often each pattern occurs, give --occurrences with --max-window or --max-gap.",
            f"{customers:,}",
        )
    if threshold is None or constraints.occurrences or items.min_count > customers:
        return
    if items.min_count == 1 and customers > 1:
        log.log(
            logging.INFO if threshold.share is None else logging.WARNING,
            "--min-support %s comes to a count of 1 of the %s customers, so every pattern is frequent.",
            threshold,
            f"{customers:,}",
        )
    count = len(items.labels)
    if 2 * np.count_nonzero(items.support[:count] >= items.min_count) > count:
        return
    labels = items.labels.take(to_arrow(np.arange(0, count, count // _SAMPLE + 1))).to_pylist()
    advice = {}
    if remembered.item or remembered.sequence or remembered.input_format == "lines":
        advice = {each: f"If they are baskets, give --item-separator '{each}'" for each in ",;|"}
    if remembered.item:
        advice = {">": f"If they are paths, give --sequence {shlex.quote(remembered.item)}"} | advice
    else:
        advice = {each: f"{text}; if steps, --step-separator '{each}'" for each, text in advice.items()}
    for mark, text in advice.items():
        held = [label for label in labels if mark in label]
        # The trial: their parts must recur, as items do.
        parts = [part for label in held for part in {each.strip(" -=") for each in label.split(mark)}]
        if 2 * len(held) >= len(labels) and len(set(parts)) < len(parts):
            log.warning(
                "Few items are frequent, and most hold '%s', as in %s. %s.", mark, shown(held[0]), text
            )
            return
