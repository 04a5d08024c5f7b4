"""Including, excluding and the other filters, as masks over a tree's nodes."""

import numpy as np

from parspade.model.arrays import chunks
from parspade.queries.patterns.navigator import Navigator
from parspade.queries.patterns.spelling import lengths_of
from parspade.queries.query_options import Filters

_ITEMS_AT_ONCE = 1 << 22


def narrow(chosen: np.ndarray, navigator: Navigator, filters: Filters, older: Navigator | None) -> None:
    """Clear in `chosen` the nodes whose items or shape don't pass, or that `older` has."""
    known, levels = navigator.vocabulary.known, navigator.tree.levels
    for label in filters.include:
        chosen &= navigator.containing(known([label]))
    if filters.include_any:
        chosen &= navigator.containing(known(filters.include_any))
    if filters.exclude:
        chosen &= ~navigator.containing(known(filters.exclude))
    if filters.exclude_together:
        together = np.ones_like(chosen)
        for label in filters.exclude_together:
            together &= navigator.containing(known([label]))
        chosen &= ~together
    if filters.starts_with:
        chosen &= navigator.in_first_event(known(filters.starts_with))
    if filters.ends_with:
        chosen &= navigator.in_last_event(known(filters.ends_with))
    if filters.min_length:
        for level in levels[: filters.min_length - 1]:
            chosen[level] = False
    if filters.max_length:
        for level in levels[filters.max_length :]:
            chosen[level] = False
    if filters.min_events:
        chosen &= navigator.events >= filters.min_events
    if filters.no_repeats:
        chosen &= ~navigator.repeats
    if older is not None:
        nodes = np.flatnonzero(chosen)
        for some in chunks(lengths_of(navigator.tree, nodes), _ITEMS_AT_ONCE):
            chosen[nodes[some]] = (
                older.supports(navigator.spell(nodes[some]).translate(older.vocabulary)) == 0
            )
