"""Batches whose steps meet, so that the user must say whether the later one's follow or repeat."""

from collections.abc import Collection
from functools import partial

import numpy as np

from parspade.errors import InputError, UndeclaredRepeat
from parspade.indexing.buckets import Buckets
from parspade.indexing.merging import stored_delivery
from parspade.indexing.sorting import lone_rows
from parspade.model.arrays import ascending, distinct
from parspade.model.batch_record import BatchRecord
from parspade.model.fingerprints import tuple_hashes
from parspade.model.intent import FOLLOW, Intent
from parspade.reading.arrivals import Verdict
from parspade.reading.event_log import EventLog
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.store.idlists import Idlists


def settle_overlaps(
    idlists: Idlists,
    events: EventLog,
    records: list[BatchRecord],
    intent: Intent,
    run: Run,
    workspace: Workspace,
) -> None:
    """Note the user's word in the records that need it, or refuse."""
    arrivals = {each.number: each for each in events.arrivals if not each.batch.sequences}
    by_customer = any(each.batch.numbers_steps for each in arrivals.values())
    if not arrivals or not (by_customer or events.remembered.ties == "ordered"):
        return
    declared = intent.overlap or (FOLLOW if intent.reapply else "")
    for number in arrivals if declared else ():
        records[number - 1].overlap = declared
    live = [each for each in records if not each.retracted]
    may_be_later = live if idlists.blocks else live[1:]
    if all(each.overlap for each in may_be_later if each.number >= min(arrivals)):
        return
    withdrawn = [each.number for each in records if each.retracted]
    withdrawn += [number for number, each in arrivals.items() if each.verdict != Verdict.NEW]
    buckets = Buckets.for_change(idlists, events, np.arange(len(events.items)), 0, run, workspace)
    tasks = buckets.tasks(partial(_meetings, idlists, buckets, withdrawn, by_customer))
    for later, earlier in sorted(set().union(*run.map("index", tasks, buckets.bytes_each))):
        own, other = (later, earlier) if later in arrivals else (earlier, later)
        if own in arrivals and not records[later - 1].overlap:
            if not declared:
                raise _undeclared(records[own - 1].name, other, by_customer)
            records[later - 1].overlap = declared


def _meetings(
    idlists: Idlists, buckets: Buckets, withdrawn: Collection[int], by_customer: bool, number: int
) -> set[tuple[int, int]]:
    """The (later, earlier) batches that have a customer and a time, or just a customer, in common."""
    bucket = buckets.gather(number)
    current = idlists.current(idlists.find(bucket.customers, bucket.hashes))
    stored = idlists.read(bucket.customers, current)
    had = stored_delivery(stored, idlists.supplies(stored, current), len(idlists.item_ids))
    runs, supplies, _ = lone_rows([had.without(withdrawn), bucket.delivery])
    ties = runs.customer if by_customer else tuple_hashes(runs.customer, runs.time)
    batch = supplies.batches()
    order = ascending(batch, ties)
    ties, batch = ties[order], batch[order]
    meets = np.flatnonzero((ties[1:] == ties[:-1]) & (batch[1:] != batch[:-1]))
    return {divmod(pair, 1 << 32) for pair in distinct(batch[meets + 1] << 32 | batch[meets]).tolist()}


def _undeclared(name: str, other: int, by_customer: bool) -> InputError:
    shared = "a customer" if by_customer else "a customer and a time"
    return UndeclaredRepeat(
        f"{name} shares {shared} with {f'batch {other}' if other else 'the store'}. Give --overlap follow "
        "(or --reapply) if the later input has further steps, or --overlap repeat if it has the earlier "
        "one's again."
    )
