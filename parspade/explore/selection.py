"""What the page shows of a selected pattern: its neighbours in the lattice, and some of its customers."""

import copy
import io
import json
from typing import Any

import numpy as np

from parspade.explore.advice import unmined
from parspade.explore.items import names_of
from parspade.lattice import Lattice
from parspade.model.notation import format_pattern
from parspade.queries.customers.listing import Events, encode, read_pattern
from parspade.queries.formats import write
from parspade.queries.patterns.links import sub_patterns, super_patterns
from parspade.queries.patterns.navigator import MISSING
from parspade.queries.patterns.ordering import standard_order
from parspade.queries.patterns.vocabulary import UNKNOWN
from parspade.queries.view import View

NEIGHBOURS = 100
EXAMPLES = 5

Link = tuple[Events, int]  # a neighbour and its support


def neighbours(view: View, text: str) -> dict[str, Any]:
    pattern = read_pattern(text)
    encoded = encode(view, [pattern])
    # Under a maximum gap, the lattice links only contiguous patterns. The page wants the others too.
    navigator = copy.copy(view.navigator)
    (node,) = navigator.find(encoded)
    navigator.contiguous = False
    groups: dict[str, list[Link]] = {"before": [], "after": [], "within": []}
    if UNKNOWN not in encoded.item:
        for link in _links(view, super_patterns(navigator, encoded)):
            for place in _places(pattern, link[0]):
                groups[place].append(link)
    groups["shorter"] = _links(view, sub_patterns(navigator, encoded))
    shown = {
        place: [_describe(pattern, *link) for link in links[:NEIGHBOURS]] for place, links in groups.items()
    }
    labels = [label for event in pattern for label in event]
    return {
        "pattern": pattern,
        "support": None if node == MISSING else int(view.tree.support[node]),
        "customers": view.customers,
        "unmined": unmined(view.snapshot.manifest.constraints, pattern),
        "names": names_of(view, labels + [link["item"] for links in shown.values() for link in links]),
    } | {place: {"count": len(groups[place]), "links": links} for place, links in shown.items()}


def example_customers(lattice: Lattice, text: str) -> dict[str, Any]:
    if not lattice.snapshot.has_idlists:
        return {"count": None, "examples": []}
    result, lines = lattice.select_matches(text), io.BytesIO()
    write(result, lines, "jsonl", EXAMPLES)
    # Numeric times stay text, since JavaScript would round long ones.
    examples = [json.loads(line, parse_int=str, parse_float=str) for line in lines.getvalue().splitlines()]
    return {"count": len(result), "examples": examples}


def _links(view: View, nodes: np.ndarray) -> list[Link]:
    nodes = standard_order(view.tree, view.vocabulary, nodes)
    patterns = view.navigator.spell(nodes).to_arrow().to_pylist()
    return list(zip(patterns, view.tree.support[nodes].tolist(), strict=True))


def _describe(pattern: Events, neighbour: Events, support: int) -> dict[str, Any]:
    """A neighbour, by the one item that differs and that item's event in the longer pattern."""
    shorter, longer = sorted((pattern, neighbour), key=lambda events: sum(map(len, events)))
    event = next(
        place for place in range(len(longer)) if longer[place : place + 1] != shorter[place : place + 1]
    )
    alone = len(longer) > len(shorter)
    (item,) = longer[event] if alone else set(longer[event]) - set(shorter[event])
    return {
        "text": format_pattern(neighbour),
        "support": support,
        "item": item,
        "event": event,
        "alone": alone,
    }


def _places(pattern: Events, longer: Events) -> list[str]:
    """Where the extra item is. `A -> A` comes both before and after `A`."""
    ends = [place for place, rest in (("before", longer[1:]), ("after", longer[:-1])) if rest == pattern]
    return ends or ["within"]
