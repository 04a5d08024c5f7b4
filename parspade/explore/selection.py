"""What the page shows of a selected pattern: its neighbours in the lattice, and some of its customers."""

import copy
import io
import json
from typing import Any

from parspade.explore.advice import unmined
from parspade.explore.items import names_of
from parspade.lattice import Lattice
from parspade.model.notation import format_pattern
from parspade.queries.customers.listing import Events, encode, read_pattern
from parspade.queries.formats import write
from parspade.queries.session import Session
from parspade.queries.view import View

NEIGHBOURS = 100
EXAMPLES = 5

Link = dict[str, Any]  # a row of Lattice.links


def neighbours(view: View, text: str) -> dict[str, Any]:
    pattern = read_pattern(text)
    with view.allowance.spilling():
        (support,), near = view.navigator.supports(encode(view, [pattern])).tolist(), _links(view, pattern)
    groups: dict[str, list[Link]] = {"before": [], "after": [], "within": [], "shorter": []}
    for link in near:
        for place in ["shorter"] if link["link"] == "sub" else _places(pattern, link["pattern"]):
            groups[place].append(link)
    shown = {
        place: [_describe(link, pattern) for link in links[:NEIGHBOURS]] for place, links in groups.items()
    }
    labels = [label for event in pattern for label in event]
    return {
        "pattern": pattern,
        "support": support or None,
        "customers": view.customers,
        "unmined": unmined(view.snapshot.manifest.constraints, pattern),
        "names": names_of(view, labels + [link["item"] for links in shown.values() for link in links]),
    } | {place: {"count": len(groups[place]), "links": links} for place, links in shown.items()}


def example_customers(lattice: Lattice, text: str) -> dict[str, Any]:
    if not lattice.snapshot.has_idlists:
        return {"count": None, "examples": []}
    result, lines = lattice.select_matches(text, every=lattice.view.counts_occurrences), io.BytesIO()
    write(result, lines, "jsonl", EXAMPLES)
    # Numeric times stay text, since JavaScript would round long ones.
    examples = [json.loads(line, parse_int=str, parse_float=str) for line in lines.getvalue().splitlines()]
    return {"count": len(result), "examples": examples}


def _links(view: View, pattern: Events) -> list[Link]:
    """Under a maximum gap, a store links only contiguous patterns. The page wants the others too."""
    session = Session(view.snapshot, view.allowance)
    session.view.navigator = view.navigator
    if view.navigator.contiguous:
        session.view.navigator = copy.copy(view.navigator)
        session.view.navigator.contiguous = False
    return session.links(pattern).select(["link", "pattern", "support"]).to_pylist()


def _describe(link: Link, pattern: Events) -> dict[str, Any]:
    """A neighbour, by the one item that differs and that item's event in the longer pattern."""
    shorter, longer = (link["pattern"], pattern) if link["link"] == "sub" else (pattern, link["pattern"])
    event = next(
        place for place in range(len(longer)) if longer[place : place + 1] != shorter[place : place + 1]
    )
    alone = len(longer) > len(shorter)
    (item,) = longer[event] if alone else set(longer[event]) - set(shorter[event])
    text = format_pattern(link["pattern"])
    return {"text": text, "support": link["support"], "item": item, "event": event, "alone": alone}


def _places(pattern: Events, longer: Events) -> list[str]:
    """Where the extra item is. `A -> A` comes both before and after `A`."""
    ends = [place for place, rest in (("before", longer[1:]), ("after", longer[:-1])) if rest == pattern]
    return ends or ["within"]
