"""What a mine takes over from the store that it replaces: its erasures."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from parspade.errors import StoreError
from parspade.model.batch_record import InputMemory
from parspade.model.clock import Clock
from parspade.model.reading import Reading
from parspade.reading.event_log import EventLog
from parspade.store.lattice_file import LATTICE_NAME
from parspade.store.ledger import Ledger, may_have_erasures
from parspade.store.manifest import Manifest
from parspade.store.snapshot import open_snapshot
from parspade.store.writer import StoreWriter

log = logging.getLogger(__name__)


class Overwritten(NamedTuple):
    """Both are None unless there is a store with erasures."""

    manifest: Manifest | None = None
    ledger: Ledger | None = None

    @classmethod
    def at(cls, writer: StoreWriter) -> "Overwritten":
        ledgers = writer.blocks_folder.glob("ledger-*.arrow")
        if not ((writer.home / LATTICE_NAME).exists() and any(map(may_have_erasures, ledgers))):
            return cls()
        try:
            snapshot = open_snapshot(writer.path)
            ledger = snapshot.ledger("--overwrite")
        except StoreError as error:
            raise StoreError(
                f"{error} So --overwrite can't tell which customers were forgotten. Delete {writer.path} to "
                "start without its erasures."
            ) from error
        return cls(snapshot.manifest, ledger) if len(ledger.erasure_table) else cls()

    @property
    def last_number(self) -> int:
        """A forgotten id must not become another customer's number."""
        return self.manifest.last_number if self.manifest else 0

    def first_ledger(self) -> Ledger:
        if not (old := self.ledger):
            return Ledger()
        # A file that comes again is known by its former record, as one that was retracted is.
        past = [*old.memory.former, *old.batches]
        last = {each.key or each.content: each for each in past}
        kept = [each for each in past if each.erased or last[each.key or each.content] is each]
        former = [replace(each, name="", path="", rows=0, retracted=True) for each in kept]
        memory = InputMemory(
            old.memory.salt, former=former, has_packed_contents=old.memory.has_packed_contents
        )
        return Ledger(memory, erasure_table=old.erasure_table, latest=old.latest)

    def on_clock_of(self, events: EventLog, ledger: Ledger) -> Ledger:
        """An erasure's time means nothing on another clock."""
        old = self.manifest
        if not old or _times(old.clock, old.input_options) == _times(events.clock, events.remembered):
            return ledger
        log.warning("Times are read another way than before, so the forgotten customers stay out for good.")
        return replace(ledger, erasure_table=ledger.erasures.for_good().table, latest=None)

    def require_kept_in(self, ledger: Ledger, source: Path) -> None:
        if self.ledger and not ledger.erasures.covers(self.ledger.erasures):
            raise StoreError(
                f"The store to overwrite has forgotten customers that {source} hasn't, and they would be "
                "back. Mine that store itself, or give another folder."
            )


def _times(clock: Clock, options: Reading) -> tuple[object, ...]:
    return clock.kind, options.time, options.time_bucket, options.time_zone
