"""What keeps forgotten customers out when their old rows arrive again."""

import hashlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.kernels.hashes import hash_labels
from parspade.model.arrays import to_arrow
from parspade.model.clock import MAX_TICK
from parspade.model.fingerprints import mixed

# `sieve` spares most ids the slow hash. `until` is a tick, unreadable without the id. The erasures of one
# update share a `round`, which tells the batches that are older.
ERASURE = np.dtype([(name, np.int64) for name in ("sieve", "key", "until", "decimals", "round")])
NEVER_ERASED = -MAX_TICK - 1
_FOR_GOOD = -1  # in place of decimals
_SIEVE_BITS = 24


class Erased(NamedTuple):
    """For each of some customers."""

    until: np.ndarray  # the tick up to which its rows stay out
    round: np.ndarray  # of its last erasure, or -1


class Erasures(NamedTuple):
    salt: str
    table: np.ndarray  # of ERASURE, by sieve; an id may be in it more than once

    @property
    def next_round(self) -> int:
        return int(self.table["round"].max(initial=-1)) + 1

    def with_ids(self, ids: pa.LargeStringArray, ticks: np.ndarray, decimals: int) -> "Erasures":
        """With one more round, which supersedes these ids' earlier lines. MAX_TICK means for good."""
        lines = np.empty(len(ids), ERASURE)
        lines["key"], masks = self._secrets(ids)
        lines["sieve"], lines["until"] = self._sieve(hash_labels(ids)), ticks ^ masks
        lines["decimals"], lines["round"] = np.where(ticks == MAX_TICK, _FOR_GOOD, decimals), self.next_round
        table = np.concatenate([self.table[~np.isin(self.table["key"], lines["key"])], lines])
        return self._replace(table=table[table["sieve"].argsort(kind="stable")])

    def for_good(self) -> "Erasures":
        table = self.table.copy()
        table["decimals"] = _FOR_GOOD
        return self._replace(table=table)

    def covers(self, other: "Erasures") -> bool:
        """Whether it has each of the other's ids, from the same round or a later one."""
        rounds = dict(np.sort(self.table, order="round")[["key", "round"]].tolist())
        return all(rounds.get(key, -1) >= number for key, number in other.table[["key", "round"]].tolist())

    def of(self, ids: pa.LargeStringArray, hashes: np.ndarray, decimals: int) -> Erased:
        erased = Erased(np.full(len(ids), NEVER_ERASED), np.full(len(ids), -1))
        if not len(self.table):
            return erased
        sieve, known = self._sieve(hashes), self.table["sieve"]
        firsts, stops = known.searchsorted(sieve), known.searchsorted(sieve, "right")
        suspects = np.flatnonzero(firsts < stops)
        keys, masks = self._secrets(ids.take(to_arrow(suspects))).tolist()
        for customer, key, mask in zip(suspects.tolist(), keys, masks, strict=True):
            for _, known_key, until, scale, number in self.table[firsts[customer] : stops[customer]].tolist():
                if key == known_key:
                    tick = MAX_TICK if scale == _FOR_GOOD else (until ^ mask) * 10**decimals // 10**scale
                    erased.until[customer] = max(min(tick, MAX_TICK), int(erased.until[customer]))
                    erased.round[customer] = max(number, erased.round[customer])
        return erased

    def _sieve(self, hashes: np.ndarray) -> np.ndarray:
        return mixed(hashes ^ np.uint64(int(self.salt[:16], 16))) & (1 << _SIEVE_BITS) - 1

    def _secrets(self, ids: pa.LargeStringArray) -> np.ndarray:
        """Each id's key, and under it the mask of its time."""
        salt = self.salt.encode()
        digests = (
            hashlib.blake2s(each.encode(), digest_size=16, key=salt).digest() for each in ids.to_pylist()
        )
        return np.frombuffer(b"".join(digests), "<i8").reshape(-1, 2).T
