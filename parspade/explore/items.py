"""Finding items by words of their label or name."""

import re
from collections import Counter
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
    """The items that have every word in their label or name: exact matches first, then by support."""
    items, (text,) = view.vocabulary, clean_labels([text[:_LONGEST_SEARCH]])
    support = view.tree.support[: len(items)]
    names = items.labels if items.names is None else items.readable.labels
    columns = [items.labels] if items.names is None else [items.labels, names]
    numbers = np.flatnonzero(support > 0)
    for word in set(text.split()):
        has_word = [
            _mask(pc.match_substring(column.take(to_arrow(numbers)), word, ignore_case=True))
            for column in columns
        ]
        numbers = numbers[np.any(has_word, axis=0)]
    spellings = [column.take(to_arrow(numbers)) for column in columns]
    loosely = "^" + r"[\s\pZ]+".join(map(re.escape, text.split())) + "$"
    ranks = [_mask(pc.equal(each, text)) for each in spellings]
    ranks += [_mask(pc.match_substring_regex(each, loosely, ignore_case=True)) for each in spellings]
    best = numbers[np.lexsort([-support[numbers], *(~rank for rank in reversed(ranks))])[:SUGGESTIONS]]
    labels, shown = (texts.take(to_arrow(best)).to_pylist() for texts in (items.labels, names))
    return {
        "count": len(numbers),
        "items": [
            {"label": label, "name": name, "support": count}
            for label, name, count in zip(labels, shown, support[best].tolist(), strict=True)
        ],
    }


def names_of(view: View, labels: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs of label and readable name, if the store has names. A name that items share gets the label."""
    items = view.vocabulary
    if items.names is None:
        return []
    numbers, every_name = to_arrow(np.array(items.known(set(labels)), np.int64)), items.readable.labels
    names = every_name.take(numbers)
    bearers = Counter(every_name.filter(pc.is_in(every_name, value_set=names)).to_pylist())
    pairs = zip(items.labels.take(numbers).to_pylist(), names.to_pylist(), strict=True)
    return [(label, name if bearers[name] == 1 else f"{name} ({label})") for label, name in pairs]


def _mask(truths: pa.BooleanArray) -> np.ndarray:
    return to_numpy(truths.cast(pa.uint8())).view(bool)
