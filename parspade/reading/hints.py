"""Notices for a mine whose items or threshold suggest that the user meant something else."""

import logging

import numpy as np

from parspade.model.arrays import to_arrow
from parspade.model.remembered import Remembered
from parspade.model.settings import Threshold
from parspade.model.tree import Tree
from parspade.reading.columns import cells
from parspade.reading.faults import shown

log = logging.getLogger(__name__)

_SAMPLE = 1000


def give_hints(items: Tree, threshold: Threshold | None, customers: int, remembered: Remembered) -> None:
    """`items` needs only its first level, so this can come before the search."""
    if threshold is None or items.min_count > customers:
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
    labels = items.labels.take(to_arrow(np.arange(0, count, count // _SAMPLE + 1)))
    advice = {each: f"If they are baskets, give --item-separator '{each}'" for each in ",;|"}
    if remembered.sequence or remembered.input_format == "lines":
        advice = {each: f"{text}; if steps, --step-separator '{each}'" for each, text in advice.items()}
    else:
        advice = {">": f"If they are paths, give --sequence {remembered.item or 'COL'}"} | advice
    for mark, text in advice.items():
        held = cells.holds(labels, mark)
        if 2 * np.count_nonzero(held) >= len(held) > 0:
            example = shown(labels[int(held.argmax())].as_py())
            log.warning("Few items are frequent, and most hold '%s', as in %s. %s.", mark, example, text)
            return
