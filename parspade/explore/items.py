"""Finding items by a part of their label or name."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model.arrays import to_arrow, to_numpy
from parspade.model.labels import clean_labels
from parspade.queries.view import View

SUGGESTIONS = 12
_LONGEST_SEARCH = 200


def search_items(view: View, text: str) -> dict[str, Any]:
    """The best matches: an item of exactly that label or name, then by support."""
    items, (text,) = view.vocabulary, clean_labels([text[:_LONGEST_SEARCH]])
    support = view.tree.support[: len(items)]
    names = items.labels if items.names is None else items.readable.labels
    found, exact = np.zeros(len(items), bool), np.zeros(len(items), bool)
    for spellings in [items.labels] if items.names is None else [items.labels, names]:
        has_text = _mask(pc.match_substring(spellings, text, ignore_case=True))
        found |= has_text
        exact |= has_text & (to_numpy(pc.utf8_length(spellings)) == len(text))
    numbers = np.flatnonzero(found & (support > 0))
    best = numbers[np.lexsort((-support[numbers], ~exact[numbers]))[:SUGGESTIONS]]
    labels, shown = (texts.take(to_arrow(best)).to_pylist() for texts in (items.labels, names))
    return {
        "count": len(numbers),
        "items": [
            {"label": label, "name": name, "support": count}
            for label, name, count in zip(labels, shown, support[best].tolist(), strict=True)
        ],
    }


def names_of(view: View, labels: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs of label and readable name, if the store has names."""
    items = view.vocabulary
    if items.names is None:
        return []
    return [(items.labels[n].as_py(), items.readable.labels[n].as_py()) for n in items.known(set(labels))]


def _mask(truths: pa.BooleanArray) -> np.ndarray:
    return to_numpy(truths.cast(pa.uint8())).view(bool)
