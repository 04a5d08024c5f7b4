"""Batches whose files are no longer where they were: they have another name, or have gone."""

import os

from parspade.errors import InputError
from parspade.model.batch_record import BatchRecord
from parspade.model.intent import Intent
from parspade.reading.arrivals import Arrival, Lookup, Verdict
from parspade.reading.finding import Folder, has_gone
from parspade.reading.sources import Batch


class Departures:
    """It renames and retracts the records that it is given."""

    def __init__(
        self, records: list[BatchRecord], lookup: Lookup, folders: list[Folder], intent: Intent
    ) -> None:
        self._records, self._lookup, self._folders, self._intent = records, lookup, folders, intent
        self._missing = {
            record.number: folder
            for folder in folders
            for record in records
            if record.key not in lookup.listed and _is_in(folder, record.path)
            if record.found or has_gone(record.path)
        }
        self.outcomes: list[Arrival] = []  # the files that have gone, and the folders that are refused

    def follow_moves(self) -> bool:
        """Give its new name to each batch whose file was renamed or packed, and say whether any was.

        Only --sync can tell that from another day's file of the same sequences, or from a correction.
        """
        lookup, moves = self._lookup, dict[int, Arrival]()
        for arrival in lookup.listed.values():
            record, own = lookup.by_content.get(arrival.content), lookup.own(arrival)
            if not record or record.content != arrival.content or record.key == arrival.key:
                continue
            is_synced = self._intent.sync and (record.key in lookup.listed or record.number in self._missing)
            if (
                (is_synced or not record.sequences)
                and self._is_lost(record)
                and (not own or self._is_lost(own))
            ):
                moves.setdefault(record.number, arrival)
        taken = {arrival.key for arrival in moves.values()}
        for displaced in (each for each in self._records if each.key in taken and each.number not in moves):
            if not displaced.retracted:
                self._retract(displaced)
            displaced.key = ""
        for number, arrival in moves.items():
            self._missing.pop(number, None)
            arrival.give_name(self._records[number - 1])
        return bool(moves)

    def settle(self, inputs: list[Arrival]) -> None:
        """Retract the batches that have gone from a folder, or refuse the folder with its new files."""
        for folder in self._folders:
            gone = [self._records[number - 1] for number, home in self._missing.items() if home is folder]
            is_table = _is_table(folder, gone)
            if self._intent.sync and not folder.files:
                reason = "has no event logs in it, so --sync would retract all that came from it"
                self._refuse(folder, inputs, f"{reason}. If you mean that, give --retract.")
            elif self._intent.sync:
                partitions = {os.path.dirname(each.path): each for each in reversed(gone) if is_table}
                for arrival in inputs:
                    if arrival.file and (old := partitions.get(os.path.dirname(arrival.file.location))):
                        arrival.supplants = [old]
                for record in gone:
                    self._retract(record)
            elif is_table and not self._intent.append:
                for record in [each for each in gone if each.rows][:1]:
                    reason = (
                        f"is a table, and its file {record.name} (batch {record.number}) has gone. Give "
                        "--sync to retract the files that have gone, or --append to keep their rows."
                    )
                    self._refuse(folder, inputs, reason)

    def _is_lost(self, record: BatchRecord) -> bool:
        if record.key in self._lookup.listed:
            return self._intent.sync and self._lookup.is_outdated(record)
        return record.number in self._missing or (bool(record.path) and has_gone(record.path))

    def _retract(self, record: BatchRecord) -> None:
        gone = Arrival(Batch(record.name, None), verdict=Verdict.GONE, number=record.number)
        self.outcomes.append(gone)
        try:
            record.require_traced()
            record.retract()
        except InputError as error:
            gone.refuse(error)

    def _refuse(self, folder: Folder, inputs: list[Arrival], reason: str) -> None:
        self.outcomes.append(whole := Arrival(Batch(folder.name, None)))
        whole.refuse(f"{folder.name} {reason}")
        for arrival in inputs:
            is_known = arrival.content in self._lookup.by_content
            if arrival.file and _is_in(folder, arrival.file.location) and not is_known:
                arrival.refuse(whole.reason)


def _is_table(folder: Folder, gone: list[BatchRecord]) -> bool:
    paths = [*(each.location for each in folder.files), *(each.path for each in gone)]
    above = os.path.dirname(folder.location)
    return folder.has_success_mark or any("=" in os.path.dirname(path).removeprefix(above) for path in paths)


def _is_in(folder: Folder, location: str) -> bool:
    return location.startswith(folder.location.rstrip("/") + "/")
