"""Batches whose files are no longer where they were: they have another name, or have gone."""

import os
from collections import defaultdict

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
            if record.key not in lookup.listed and folder.holds(record.path)
            if record.found or has_gone(record.path)
        }
        self.outcomes: list[Arrival] = []  # the files that have gone, and the folders that are refused
        self._places = {
            number: (records[number - 1].name, records[number - 1].path) for number in self._missing
        }
        self._rewritten: list[tuple[list[BatchRecord], list[Arrival]]] = []  # partitions: old and new files

    def follow_moves(self) -> bool:
        """Give its new name to each batch whose file was renamed or packed, and say whether any was.

        Only --sync can tell that from another day's file of the same sequences, or from a correction.
        """
        lookup, moves, by_content = self._lookup, dict[int, Arrival](), defaultdict(list)
        for record in (each for each in self._records if each.content and not each.retracted):
            by_content[record.content].append(record)
        for arrival in lookup.listed.values():
            if (own := lookup.own(arrival)) and not self._is_lost(own):
                continue
            for record in (each for each in by_content[arrival.content] if each.number not in moves):
                is_synced = self._intent.sync and (
                    record.key in lookup.listed or record.number in self._missing
                )
                if (
                    record.key != arrival.key
                    and (is_synced or not record.sequences)
                    and self._is_lost(record)
                ):
                    moves[record.number] = arrival
                    break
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
            if self._intent.sync:
                self._sync(folder, gone, inputs)
            elif _is_table(folder, gone) and not self._intent.append:
                for record in [each for each in gone if each.rows][:1]:
                    reason = (
                        f"is a table, and its file {record.name} (batch {record.number}) has gone. Give "
                        "--sync to retract the files that have gone, or --append to keep their rows."
                    )
                    self._refuse(folder, inputs, reason)

    def hold_back(self, inputs: list[Arrival]) -> None:
        """Leave a partition as it was while one of its files is set aside.

        Otherwise that file would later come as a new batch, and could bring a forgotten customer back.
        """
        for old, new in self._rewritten:
            if broken := next((each for each in new if each.verdict == Verdict.REFUSED), None):
                for record in old:
                    record.retracted, (record.name, record.path) = False, self._places[record.number]
                kept = {record.number for record in old}
                inputs[:] = [
                    each for each in inputs if each.verdict != Verdict.GONE or each.number not in kept
                ]
                for arrival in (each for each in new if each.verdict == Verdict.NEW):
                    arrival.refuse(f"Its partition stays as it was until {broken.batch.name} can be applied.")

    def _sync(self, folder: Folder, gone: list[BatchRecord], inputs: list[Arrival]) -> None:
        erased = next((each for each in gone if each.erased and not self._intent.reapply), None)
        new = erased and [each for each in self._unknown_in(folder, inputs) if not self._lookup.own(each)]
        if not folder.files:
            reason = "has no event logs in it, so --sync would retract all that came from it"
            self._refuse(folder, inputs, f"{reason}. If you mean that, give --retract.")
        elif erased and new:
            reason = (
                f"has lost {erased.name}, which had a forgotten customer without an id, and has gained "
                f"{new[0].batch.name}. See that no new file has that customer's line, and give --reapply too."
            )
            self._refuse(folder, inputs, reason)
        else:
            partitions = defaultdict[str, tuple[list[BatchRecord], list[Arrival]]](lambda: ([], []))
            for record in gone if _is_table(folder, gone) else ():
                partitions[os.path.dirname(record.path)][0].append(record)
            for arrival in inputs:
                if arrival.file and (both := partitions.get(os.path.dirname(arrival.file.location))):
                    arrival.supplants = both[0]
                    both[1].append(arrival)
            self._rewritten += partitions.values()
            for record in gone:
                self._retract(record)

    def _unknown_in(self, folder: Folder, inputs: list[Arrival]) -> list[Arrival]:
        inside = (each for each in inputs if each.file and folder.holds(each.file.location))
        return [each for each in inside if each.content not in self._lookup.by_content]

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
        for arrival in self._unknown_in(folder, inputs):
            arrival.refuse(whole.reason)


def _is_table(folder: Folder, gone: list[BatchRecord]) -> bool:
    paths = [*(each.location for each in folder.files), *(each.path for each in gone)]
    above = os.path.dirname(folder.location.rstrip("/"))
    return folder.has_success_mark or any("=" in os.path.dirname(path).removeprefix(above) for path in paths)
