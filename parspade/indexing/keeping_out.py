"""Dropping the rows of forgotten customers as they arrive."""

import logging
from typing import NamedTuple

import numpy as np

from parspade.indexing.buckets import Bucket
from parspade.indexing.sorting import Delivery
from parspade.model.arrays import distinct
from parspade.model.fingerprints import tuple_hashes
from parspade.model.histories import Histories
from parspade.model.instants import tick_of, time_of
from parspade.reading.event_log import EventLog
from parspade.store.erasures import Erasures
from parspade.store.ledger import Ledger

log = logging.getLogger(__name__)


class Barrier(NamedTuple):
    erasures: Erasures
    decimals: int
    replacements: dict[int, tuple[int, int]]  # by batch: its first round of erasures, and its last tick

    @classmethod
    def before(cls, events: EventLog | None, ledger: Ledger, decimals: int) -> "Barrier":
        """Also notes in their records how far the replacements of batches older than an erasure reach."""
        replacements = {}
        for arrival in events.arrivals if events else ():
            record = ledger.batches[arrival.number - 1]
            if arrival.corrects and record.since < ledger.erasures.next_round:
                last = last_tick(events, record.number)
                record.replaced_until = "" if last is None else time_of(last, decimals)
            if record.replaced_until:
                replacements[record.number] = record.since, tick_of(record.replaced_until, decimals)
        return cls(ledger.erasures, decimals, replacements)

    def passing(self, bucket: Bucket, held: Histories | None = None) -> Delivery:
        """The bucket's new rows, less the erased. `held` is what the store has of its customers."""
        erased, runs = self.erasures.of(bucket.customers, bucket.hashes, self.decimals), bucket.delivery.runs
        if erased.round.max(initial=-1) < 0:
            return bucket.delivery
        sizes = np.diff(runs.start)
        customer, batch = runs.customer.repeat(sizes), bucket.batches.repeat(sizes)
        kept = runs.time > erased.until[customer]
        for number in set(distinct(bucket.batches).tolist()) & self.replacements.keys():
            since, last = self.replacements[number]
            rows = np.flatnonzero((batch == number) & (erased.round[customer] >= since) & (runs.time <= last))
            if held is not None and len(rows):  # an id that has begun anew keeps what it has
                keys = tuple_hashes(customer[rows], runs.time[rows], runs.numbers[runs.item[rows]])
                rows = rows[~np.isin(keys, tuple_hashes(held.owners(), held.time, held.item))]
            kept[rows] = False
        return bucket.delivery.where(kept)


def last_tick(events: EventLog | None, batch: int | None = None) -> int | None:
    """Of all the log's rows, or of one batch's."""
    chunks = zip(events.chunks, events.chunk_batches, strict=True) if events else ()
    by_style = (ticks for chunk, own in chunks if batch in (None, own) for ticks in chunk.by_style.values())
    return max((int(ticks.values.max()) for ticks in by_style), default=None)


def report_kept_out(rows: int) -> None:
    if rows:
        log.info("Left out %s of forgotten customers.", "1 row" if rows == 1 else f"{rows:,} rows")
