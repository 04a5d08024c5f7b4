"""Numbering the names that a log gives its items."""

import numpy as np

from parspade.model.arrays import joined, to_arrow
from parspade.reading.event_log import EventLog
from parspade.store.item_names import ItemNames

# For each chunk that has names: its own `item << 32 | name` pairs, ascending, and each name's number.
ChunkNames = dict[int, tuple[np.ndarray, np.ndarray]]


def number_names(
    events: EventLog | None, item_ids: np.ndarray, names: ItemNames
) -> tuple[ItemNames, ChunkNames]:
    """`item_ids` are those of the log's items."""
    if events is None or events.names is None:
        return names, {}
    pairs = {place: events.chunks[place].name_pairs for place in events.name_codes}
    item = joined([events.item_codes[place][own >> 32] for place, own in pairs.items()], np.int32)
    name = joined([events.name_codes[place][own & 0xFFFFFFFF] for place, own in pairs.items()], np.int32)
    given, numbers = (item >= 0) & (name >= 0), np.zeros(len(item), np.int64)
    distinct, index = np.unique(item[given].astype(np.int64) << 32 | name[given], return_inverse=True)
    names, found = names.admitting(
        item_ids[distinct >> 32], events.names.take(to_arrow(distinct & 0xFFFFFFFF))
    )
    numbers[given] = found[index]
    parts = np.split(numbers, np.cumsum([len(own) for own in pairs.values()], dtype=np.int64))
    return names, {place: (own, part) for (place, own), part in zip(pairs.items(), parts, strict=False)}
