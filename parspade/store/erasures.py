"""What keeps forgotten customers out when their old rows arrive again."""

import hashlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.model.arrays import to_arrow
from parspade.model.clock import MAX_TICK
from parspade.model.fingerprints import mixed

# `sieve` spares most ids the slow hash. `until` is the last event's tick, unreadable without the id.
ERASURE = np.dtype([("sieve", np.int64), ("key", np.int64), ("until", np.int64), ("decimals", np.int64)])
NEVER_ERASED = -MAX_TICK - 1
_SIEVE_BITS = 24


class Erasures(NamedTuple):
    salt: str
    table: np.ndarray  # of ERASURE, in order; an id may be in it more than once

    def of(
        self, ids: pa.LargeStringArray, hashes: np.ndarray, ticks: np.ndarray, decimals: int
    ) -> np.ndarray:
        """Lines for the table, for customers whose last events are at these ticks."""
        lines = np.empty(len(ids), ERASURE)
        lines["key"], masks = self._secrets(ids)
        lines["sieve"], lines["until"], lines["decimals"] = self._sieve(hashes), ticks ^ masks, decimals
        return lines

    def with_lines(self, lines: list[np.ndarray]) -> "Erasures":
        if not lines:
            return self
        table = np.concatenate([self.table, *lines])
        return self._replace(table=table[table["sieve"].argsort(kind="stable")])

    def until(self, ids: pa.LargeStringArray, hashes: np.ndarray, decimals: int) -> np.ndarray:
        """For each customer, the tick up to which its rows stay out."""
        ticks = np.full(len(ids), NEVER_ERASED)
        if not len(self.table):
            return ticks
        sieve, known = self._sieve(hashes), self.table["sieve"]
        firsts, stops = known.searchsorted(sieve), known.searchsorted(sieve, "right")
        suspects = np.flatnonzero(firsts < stops)
        keys, masks = self._secrets(ids.take(to_arrow(suspects))).tolist()
        for customer, key, mask in zip(suspects.tolist(), keys, masks, strict=True):
            for _, known_key, until, scale in self.table[firsts[customer] : stops[customer]].tolist():
                if key == known_key:
                    tick = min((until ^ mask) * 10 ** (decimals - scale), MAX_TICK)
                    ticks[customer] = max(tick, int(ticks[customer]))
        return ticks

    def _sieve(self, hashes: np.ndarray) -> np.ndarray:
        return mixed(hashes ^ np.uint64(int(self.salt[:16], 16))) & (1 << _SIEVE_BITS) - 1

    def _secrets(self, ids: pa.LargeStringArray) -> np.ndarray:
        """Each id's key, and under it the mask of its time."""
        salt = self.salt.encode()
        digests = (
            hashlib.blake2s(each.encode(), digest_size=16, key=salt).digest() for each in ids.to_pylist()
        )
        return np.frombuffer(b"".join(digests), "<i8").reshape(-1, 2).T
