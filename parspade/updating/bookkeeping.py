"""The ledger's side of an update."""

import logging
import os
from dataclasses import replace

import numpy as np
import pyarrow as pa

from parspade.errors import InputError
from parspade.indexing.increment import Applied
from parspade.model.batch_record import BatchRecord, last_of_name, salted
from parspade.model.remembered import Remembered
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import find_doubtful
from parspade.store.ledger import Ledger

log = logging.getLogger(__name__)

_MOST_NAMED = 3


def retract(ledger: Ledger, names: tuple[str, ...]) -> list[int]:
    """Mark these batches, and give the numbers of those that weren't retracted before."""
    records = {(record := _find(ledger, name)).number: record for name in names}
    numbers = []
    for number, record in records.items():
        record.require_traced()
        if record.retracted:
            log.warning("Batch %d was retracted before. Give any other of its name by its number.", number)
        else:
            log.info("Retracting batch %d: %s", number, record.name or "its name was erased.")
            record.withdraw(remember=True)
            record.retracted, record.name, record.path, record.sequences = True, "", "", []
            record.span = []
            numbers.append(number)
    return numbers


def _find(ledger: Ledger, name: str) -> BatchRecord:
    """Retracted ones count, or a retry would go on to the one before."""
    if name.isascii() and name.isdigit() and len(name) < 19 and 0 < int(name) <= len(ledger.batches):
        return ledger.batches[int(name) - 1]
    path = os.path.abspath(os.path.expanduser(name))
    keys = salted(ledger.salt, path), salted(ledger.salt, os.path.basename(path))
    by_path = [each for each in ledger.batches if each.keys and (keys[0] in each.keys or each.name == name)]
    by_name = [
        each
        for each in (ledger.batches if name == os.path.basename(name) else ())
        if keys[1] in each.keys or (each.path and name == os.path.basename(each.path))
    ]
    record = last_of_name(name, by_path, by_name)
    if record is None:
        raise InputError(
            f"--retract {name!r}: the store has no such batch. `info --batches` lists them."
            + " Rows from before format 2 can't be retracted by file." * bool(ledger.inherited_digests)
        )
    return record


def report_skipped(names: list[str], held_back: list[str]) -> None:
    if len(names) > _MOST_NAMED:
        log.warning("%s inputs were applied before, so they are skipped.", f"{len(names):,}")
    for name in names if len(names) <= _MOST_NAMED else ():
        log.warning("%s was applied before, so it is skipped. To apply it again, give --reapply.", name)
    for name in held_back:
        log.warning("%s was retracted or replaced, so it is skipped. To apply it again, give it alone.", name)


def require_ids(forget: tuple[str, ...], remembered: Remembered) -> None:
    unused = remembered.unused_id
    if forget and unused and not remembered.has_ids:
        raise InputError(
            f"The store numbers its customers by row and hasn't kept the ids in {unused!r}, so --forget "
            "could erase the wrong one. Take the row out of its file and give --replace, or mine again with "
            "--customer."
        )


def report_erasures(asked: tuple[str, ...], applied: Applied) -> None:
    for customer in sorted(set(asked) - applied.forgotten):
        was = (
            "it was forgotten before"
            if customer in applied.erased_before
            else "the store has no such customer"
        )
        log.warning("--forget %r: %s.", customer, was)
    if rows := applied.kept_out:
        log.info("Left out %s of forgotten customers.", "1 row" if rows == 1 else f"{rows:,} rows")


def unread_items(ledger: Ledger, labels: pa.LargeStringArray) -> np.ndarray:
    """A mask of the items that were once left out, so that an erasure may not have seen their rows."""
    if not len(ledger.erasures.table):
        return np.zeros(len(labels), np.bool_)
    return among(labels, ledger.once_ignored) | (find_doubtful(labels) & ledger.once_numeric)


def among(labels: pa.LargeStringArray, wanted: list[str]) -> np.ndarray:
    return cells.among(labels, wanted) if wanted else np.zeros(len(labels), np.bool_)


def after(ledger: Ledger, applied: Applied, remembered: Remembered, used_ids: np.ndarray) -> Ledger:
    ledger = ledger.counted(applied.row_gains, applied.namings, used_ids).reading_as(remembered)
    for record in ledger.batches if applied.erasures or applied.kept_out else ():
        record.erased |= bool(record.sequences) and record.number in applied.erased_from
        if record.number in applied.erased_from:
            record.span = []  # these may be the customer's times
        if not record.rows and not record.inherited:
            record.name = record.path = ""  # it may be the customer's
    return replace(ledger, erasures=ledger.erasures.with_lines(applied.erasures))
