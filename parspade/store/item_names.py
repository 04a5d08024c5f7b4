"""Every name that the store's rows give their items, and how often. The most frequent is shown."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model.arrays import look_up, texts_of, to_arrow, to_numpy

_INHERITED_ROWS = 1 << 40


class ItemNames(NamedTuple):
    keys: np.ndarray  # `item id << 32 | name`, ascending. Each item numbers its own names, from 1.
    texts: pa.LargeStringArray
    counts: np.ndarray

    @classmethod
    def inherited(cls, item_ids: np.ndarray, names: pa.LargeStringArray | None) -> "ItemNames":
        """Format 1 doesn't say who gave a name, so it is number 0 and stays while its item does."""
        if names is None:
            return NO_NAMES
        named = to_numpy(pc.indices_nonzero(names.is_valid()), np.int64)
        named = named[item_ids[named].argsort()]
        keys = item_ids[named].astype(np.int64) << 32
        return cls(keys, names.take(to_arrow(named)), np.full(len(keys), _INHERITED_ROWS))

    def admitting(self, item_ids: np.ndarray, texts: pa.LargeStringArray) -> tuple["ItemNames", np.ndarray]:
        """With these pairs of an item and a name among its own, and the number of each name."""
        encoded, known = pa.concat_arrays([self.texts, texts]).dictionary_encode(), len(self.keys)
        ids = np.concatenate([self.keys >> 32, item_ids])
        # No row has the number 0, so a name that is given again gets another.
        spellings = np.where(
            np.append(self.keys & 0xFFFFFFFF, np.ones(len(texts))), to_numpy(encoded.indices), -1
        )
        _, first, pair = np.unique(ids << 32 | spellings + 1, return_index=True, return_inverse=True)
        new = first[first >= known]
        new_ids = ids[new]
        highest = np.append(-1, self.keys)[self.keys.searchsorted(new_ids + 1 << 32)]
        keys = np.append(self.keys, np.zeros(len(texts), np.int64))
        keys[new] = (
            np.maximum(highest, new_ids << 32) + 1 + np.arange(len(new)) - new_ids.searchsorted(new_ids)
        )
        kept = np.append(np.arange(known), new)
        kept = kept[keys[kept].argsort()]
        counts = np.append(self.counts, np.zeros(len(texts), np.int64))
        grown = ItemNames(
            keys[kept], pa.concat_arrays([self.texts, texts]).take(to_arrow(kept)), counts[kept]
        )
        return grown, keys[first[pair[known:]]] & 0xFFFFFFFF

    def counted(self, namings: list[np.ndarray], used_ids: np.ndarray) -> "ItemNames":
        """With these gains of some keys, and without the names that no row gives any more."""
        if not len(self.keys):
            return self
        counts = self.counts.copy()
        for keys, gains in namings:
            counts[self.keys.searchsorted(keys)] += gains
        kept = np.flatnonzero((counts > 0) & np.isin(self.keys >> 32, used_ids))
        return ItemNames(self.keys[kept], self.texts.take(to_arrow(kept)), counts[kept])

    def shown(self, item_ids: np.ndarray) -> pa.LargeStringArray | None:
        """Each item's most frequent name and, of equally frequent ones, the first by code point."""
        if not len(self.keys):
            return None
        order = np.lexsort((to_numpy(pc.rank(self.texts), np.int64), -self.counts, self.keys >> 32))
        ids, first = np.unique(self.keys[order] >> 32, return_index=True)
        places = look_up(ids, item_ids, order[first]) % (len(order) + 1)
        return pa.concat_arrays([self.texts, pa.nulls(1, self.texts.type)]).take(to_arrow(places))


NO_NAMES = ItemNames(np.empty(0, np.int64), texts_of([]), np.empty(0, np.int64))
