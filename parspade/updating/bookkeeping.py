"""The ledger's side of an update: retractions and erasures."""

import logging
import os
import re
from dataclasses import replace

import numpy as np

from parspade.errors import InputError
from parspade.indexing.increment import Applied
from parspade.indexing.keeping_out import last_tick
from parspade.kernels.hashes import hash_labels
from parspade.model.arrays import texts_of, to_arrow
from parspade.model.batch_record import BatchRecord, salted
from parspade.model.clock import MAX_TICK
from parspade.model.instants import tick_of
from parspade.model.reading import Reading
from parspade.model.reports import UpdateReport
from parspade.reading.admitting import CUSTOMER_NUMBER
from parspade.reading.event_log import EventLog
from parspade.reading.finding import location_of
from parspade.reading.urls import without_secrets
from parspade.store.erasures import NEVER_ERASED
from parspade.store.ledger import Ledger

log = logging.getLogger(__name__)

_MOST_NAMED = 20


def retract(ledger: Ledger, names: tuple[str, ...], report: UpdateReport) -> list[BatchRecord]:
    """Mark these batches, and give their records."""
    records = {(record := _find(ledger, name)).number: record for name in names}
    for number, record in records.items():
        record.require_traced()
        if record.retracted:
            log.warning("Batch %d was retracted before. Give any other of its name by its number.", number)
        else:
            log.info("Retracting batch %d: %s", number, record.name or "its name was erased.")
            record.retract()
            ledger.memory.withdraw(record)
            report.retracted_batches.append(number)
    return list(records.values())


def _find(ledger: Ledger, name: str) -> BatchRecord:
    """The last of its name. Retracted ones count, or a retry would go on to the one before."""
    if name.isascii() and name.isdigit() and len(name) < 19 and 0 < int(name) <= len(ledger.batches):
        return ledger.batches[int(name) - 1]
    keys = [salted(ledger.memory.salt, each) for each in (name, location_of(name))]
    name = without_secrets(name)
    files = [each for each in ledger.batches if each.key]
    if by_path := [each for each in files if each.key in keys or each.name == name]:
        return by_path[-1]
    by_name = {
        each.key: each for each in files if each.file_key == keys[0] or os.path.basename(each.path) == name
    }
    if len(by_name) > 1:
        numbers = ", ".join(str(record.number) for record in list(by_name.values())[-5:])
        raise InputError(
            f"Batches from several folders are named like {name}, such as {numbers}. Give the path that the "
            "one you mean had, or its number. `info --batches` lists them."
        )
    if not (by_name and name):
        raise InputError(
            f"--retract {name!r}: the store has no such batch. `info --batches` lists them."
            + " Rows from before format 2 can't be retracted by file." * bool(ledger.memory.inherited_digests)
        )
    return by_name.popitem()[1]


def require_ids(forget: tuple[str, ...], remembered: Reading) -> None:
    unused = remembered.unused_id
    if forget and unused and not remembered.has_ids:
        raise InputError(
            f"The store numbers its customers by row and hasn't kept the ids in {unused!r}, so --forget "
            "could erase the wrong one. Take the row out of its file and give --replace, or mine again with "
            "--customer."
        )


def mark_erased_lines(ledger: Ledger, forget: tuple[str, ...]) -> np.ndarray:
    """Mark the batches that numbered one of these customers, and give a mask of those customers."""
    numbers = _numbers(forget)
    numbered = (numbers > 0) & (numbers <= ledger.memory.inherited_numbers)
    from_format_1 = bool(numbered.any())
    for record in (*ledger.memory.former, *ledger.batches) if numbers.any() else ():
        for first, count in record.sequences:
            own = (numbers >= first) & (numbers < first + count) & (first > 0)
            record.erased |= bool(own.any()) or (from_format_1 and not first)
            numbered |= own
    return numbered


def last_number_after(forget: tuple[str, ...], last_number: int) -> int:
    """No later customer may get a forgotten id as its number. The lattice file shows it, so round up."""
    largest = int(_numbers(forget).max(initial=0))
    return last_number if largest <= last_number else 10 ** len(str(largest))


def _numbers(ids: tuple[str, ...]) -> np.ndarray:
    return np.array([int(each) if re.match(CUSTOMER_NUMBER, each) else 0 for each in ids], np.int64)


def with_erasures(ledger: Ledger, forget: tuple[str, ...], events: EventLog | None, decimals: int) -> Ledger:
    """Keep these ids out up to the latest time that the store has held, or is given with them.

    The number of a step or a line doesn't say when it was, so such a customer stays out for good.
    """
    if not forget:
        return ledger
    ids, erasures = texts_of(forget), ledger.erasures
    known = erasures.of(ids, hash_labels(ids), decimals)
    ticks = last_tick(events), tick_of(ledger.latest, decimals) if ledger.latest else NEVER_ERASED
    until = np.maximum(known.until, max(tick for tick in ticks if tick is not None))
    until[mark_erased_lines(ledger, forget) | any(each.numbers_steps for each in ledger.batches)] = MAX_TICK
    is_news = (until > known.until) | (known.round < max((each.since for each in ledger.batches), default=0))
    if not is_news.any():
        return ledger
    return replace(
        ledger, erasure_table=erasures.with_ids(ids.filter(to_arrow(is_news)), until[is_news], decimals).table
    )


def report_erasures(asked: tuple[str, ...], before: Ledger, applied: Applied) -> set[str]:
    """Gives those that were forgotten before, and had no rows since."""
    absent = texts_of(sorted(set(asked) - applied.forgotten))
    was_erased = before.erasures.of(absent, hash_labels(absent), 0).round >= 0
    again, unknown = (absent.filter(to_arrow(mask)).to_pylist() for mask in (was_erased, ~was_erased))
    for customers, words in (
        (again, "it was forgotten before"),
        (unknown, "the store has no such customer. Its rows so far will stay out if they arrive"),
    ):
        if customers:
            more = f" and {len(customers) - _MOST_NAMED:,} more" * (len(customers) > _MOST_NAMED)
            log.warning("--forget %s%s: %s.", ", ".join(map(repr, customers[:_MOST_NAMED])), more, words)
    return set(again)
