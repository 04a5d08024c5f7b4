"""Which batches supplied each row, and under which of its item's names."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from parspade.model.arrays import distinct, joined, offsets_of, owners, ranges
from parspade.model.fingerprints import run_sums, tuple_hashes

BATCH_SHIFT = 32  # a supplier is `batch << BATCH_SHIFT | name`, where the name 0 is none
NAME_MASK = (1 << BATCH_SHIFT) - 1


class Supplies(NamedTuple):
    """Row `r` has the set of suppliers `codes[r]`, and set `s` is `suppliers[start[s]:start[s + 1]]`.

    Sets are few, however many batches overlap, so nearly all the work is on them and not on rows.
    """

    codes: np.ndarray
    start: np.ndarray
    suppliers: np.ndarray  # int64, ascending within a set

    @classmethod
    def single(cls, suppliers: np.ndarray, codes: np.ndarray) -> "Supplies":
        """Each row has one of these suppliers."""
        return cls(codes, np.arange(len(suppliers) + 1), suppliers)

    @classmethod
    def stacked(cls, parts: Sequence["Supplies"]) -> "Supplies":
        """The rows of each, one after the other."""
        firsts = offsets_of(np.array([part.sets for part in parts], np.int64)).tolist()
        codes = [part.codes + np.int32(first) for part, first in zip(parts, firsts, strict=False)]
        sizes = joined([part.sizes for part in parts], np.int64)
        suppliers = joined([part.suppliers for part in parts], np.int64)
        return cls(joined(codes, np.int32), offsets_of(sizes), suppliers)

    @property
    def sets(self) -> int:
        return len(self.start) - 1

    @property
    def sizes(self) -> np.ndarray:
        return self.start[1:] - self.start[:-1]

    def take(self, rows: np.ndarray) -> "Supplies":
        return self._replace(codes=self.codes[rows])

    def set_hashes(self) -> np.ndarray:
        return run_sums(tuple_hashes(self.suppliers), self.start)

    def sets_with(self, batches: Collection[int]) -> np.ndarray:
        """A mask of the sets that have one of the batches."""
        return run_sums(np.isin(self.suppliers >> BATCH_SHIFT, list(batches)), self.start) > 0

    def supplied(self) -> np.ndarray:
        """A mask of the rows that have some supplier."""
        return (self.sizes > 0).take(self.codes)

    def without(self, batches: Collection[int]) -> "Supplies":
        stays = ~np.isin(self.suppliers >> BATCH_SHIFT, list(batches))
        return Supplies(self.codes, offsets_of(stays)[self.start], self.suppliers[stays])

    def batches(self) -> np.ndarray:
        """The batch of each row, where each has one supplier."""
        return (self.suppliers >> BATCH_SHIFT).take(self.codes)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row once for each of its suppliers, and those."""
        if (self.sizes == 1).all():
            return np.arange(len(self.codes)), self.suppliers.take(self.codes)
        sizes = self.sizes.take(self.codes)
        return owners(sizes), self.suppliers.take(ranges(self.start.take(self.codes), sizes))

    def united(self, further: np.ndarray) -> "Supplies":
        """With further sets for some rows, each given as `row << 32 | code`."""
        if not len(further):
            return self
        codes, rows = self.codes.copy(), further >> 32
        keys = distinct(np.concatenate([further, rows << 32 | codes[rows]]))
        place, code = keys >> 32, keys & 0xFFFFFFFF
        bounds = np.append(np.flatnonzero(np.diff(place, prepend=-1)), len(keys))
        # Many rows unite the same sets, so one of them is worked out for all.
        _, examples, union = np.unique(
            run_sums(tuple_hashes(code), bounds), return_index=True, return_inverse=True
        )
        counts = np.diff(bounds)[examples]
        united = Supplies(code[ranges(bounds[examples], counts)], self.start, self.suppliers)
        part, supplier = united.pairs()
        known, rank = np.unique(supplier, return_inverse=True)
        members = distinct(owners(counts)[part] << 32 | rank)
        codes[place[bounds[:-1]]] = self.sets + union
        sizes = np.concatenate([self.sizes, np.bincount(members >> 32)])
        return Supplies(
            codes, offsets_of(sizes), np.concatenate([self.suppliers, known[members & 0xFFFFFFFF]])
        )

    def tidy(self) -> "Supplies":
        """With each set that is in use just once, and no other."""
        if self.sets == 1 and len(self.codes):
            return self
        used = np.flatnonzero(np.bincount(self.codes, minlength=self.sets))
        _, first, same = np.unique(self.set_hashes()[used], return_index=True, return_inverse=True)
        code_of, kept = np.zeros(self.sets, np.int32), used[first]
        code_of[used], sizes = same, self.sizes[kept]
        suppliers = self.suppliers[ranges(self.start[kept], sizes)]
        return Supplies(code_of.take(self.codes), offsets_of(sizes), suppliers)

    def rows_by_batch(self) -> Counter[int]:
        rows = np.array([len(self.codes)]) if self.sets == 1 else np.bincount(self.codes, minlength=self.sets)
        pairs = distinct(self.suppliers & ~NAME_MASK | owners(self.sizes))
        batches, index = np.unique(pairs >> BATCH_SHIFT, return_inverse=True)
        counts = np.bincount(index, rows[pairs & NAME_MASK]).astype(np.int64)
        return +Counter(dict(zip(batches.tolist(), counts.tolist(), strict=True)))

    def namings(self, item_ids: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Each `item id << 32 | name` that the rows have, and under it how often."""
        if not (self.suppliers & NAME_MASK).any():
            return np.empty((2, 0), np.int64)
        row, supplier = self.pairs()
        keys = item_ids.astype(np.int64).take(item.take(row)) << 32 | supplier & NAME_MASK
        return np.stack(np.unique(keys[keys & NAME_MASK > 0], return_counts=True))
