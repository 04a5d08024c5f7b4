"""What each input is to a store, by its name and its content. docs/updates.md has the table of the rules."""

import copy
import os
from dataclasses import replace

from parspade.errors import InputError
from parspade.model.batch_record import BatchRecord, InputMemory
from parspade.model.intent import Intent
from parspade.model.remembered import Remembered
from parspade.reading.admitting import Admission, Manner, repeat_of
from parspade.reading.arrivals import Arrival, Examiner, Verdict
from parspade.reading.files import FileFinder, Folder, has_gone
from parspade.reading.input_options import InputOptions
from parspade.reading.sources import Batch
from parspade.runtime.run import Run


class Recogniser:
    """It changes the records and the memory that it is given, and adds to the list of records."""

    def __init__(
        self,
        options: InputOptions,
        records: list[BatchRecord],
        memory: InputMemory | None = None,
        intent: Intent | None = None,
        erasure_round: int = 0,
    ) -> None:
        self.records, self.memory, self._intent = records, memory or InputMemory(), intent or Intent()
        self._manner, self._round = Manner(options, self.memory.salt), erasure_round
        self.inputs: list[Arrival] = []  # all of them, with the files that have gone and refused folders
        self.arrivals: list[Arrival] = []  # those to read and, once `admit` has run, those to apply
        self.has_moved = False  # whether some batch has another name now
        self._retracted: list[BatchRecord] = []
        self._overwritten: dict[str, BatchRecord] = {}  # a batch that has gone from each folder of a table

    def unread(self, batches: list[Batch], finder: FileFinder, run: Run) -> list[Batch]:
        """Those that must be read. A refusal of any is raised."""
        self.judge(batches, finder, run)
        for arrival in self.inputs:
            if arrival.verdict == Verdict.REFUSED:
                raise InputError(arrival.reason)
        return [each.batch for each in self.arrivals]

    def judge(
        self, batches: list[Batch], finder: FileFinder, run: Run, retracted: list[BatchRecord] | None = None
    ) -> None:
        """Give each input its verdict, as far as its bytes tell. --retract has named `retracted`."""
        past = [*self.memory.former, *self.records]
        self._retracted = retracted or []
        known = {*self.memory.withdrawn, *(each for old in past for each in (old.content, *old.earlier))}
        self._examiner = Examiner(self.memory, known, finder, run)
        met = [self._examiner.meet(batch) for batch in batches]
        self.inputs = (
            met if self._intent.reapply else list({each.key or id(each): each for each in met}.values())
        )
        self._listed = {each.key: each for each in self.inputs}
        self._is_alone = len(self.inputs) == 1 and batches[0].is_named
        self._index()
        if past:  # a first mine takes its digests as it reads
            self._examiner.measure({each: self._telling_sizes(each) for each in self.inputs})
        files = [each for each in self.inputs if each.content]
        missing = self._missing(finder.folders)
        self._follow_moves(files, missing)
        refusals = self._settle_gone(finder.folders, missing)
        self._index()
        self._claimed = {own.number for each in files if (own := self._own(each))}
        for arrival in [each for each in self.inputs if each.verdict == Verdict.NEW]:
            try:
                self._decide(arrival)
            except InputError as error:
                arrival.refuse(error)
        for folder, reason in refusals:
            for arrival in self.inputs:
                if arrival.is_to_read and arrival.file and _is_in(folder, arrival.file.location):
                    arrival.refuse(reason)
            self.inputs.append(Arrival(Batch(folder.name, None), verdict=Verdict.REFUSED, reason=reason))
        self.arrivals = [each for each in self.inputs if each.is_to_read and self._examiner.identify(each)]

    def trial(self, arrivals: list[Arrival]) -> "Recogniser":
        """One for reading only some of the arrivals, which leaves this one as it is."""
        trial, fresh = copy.copy(self), {each: each.unread() for each in arrivals}
        trial.records, trial.memory = copy.deepcopy((self.records, self.memory))
        trial.inputs, trial.arrivals = [fresh.get(each, each) for each in self.inputs], list(fresh.values())
        return trial

    def admit(self, batches: list[Batch], remembered: Remembered) -> list[Batch]:
        """Once they are read: those to apply, which get their records."""
        manner = replace(self._manner, remembered=remembered)
        admission = Admission(self.records, self.memory, self._intent, manner, self._round)
        admission.admit(self.arrivals, self._examiner)
        self.arrivals = [each for each in self.arrivals if each.is_to_read]
        for each in self.inputs:
            if each.state and each.content:
                self.memory.states[each.key] = each.state, each.content, each.size
        return [each.batch for each in self.arrivals]

    def _index(self) -> None:
        live = [record for record in self.records if not record.retracted]
        self._last = {record.key: record for record in (*self.memory.former, *self.records) if record.key}
        self._by_content = {content: record for record in live for content in record.earlier}
        self._by_content |= {record.content: record for record in live}

    def _own(self, arrival: Arrival) -> BatchRecord | None:
        """The last batch of its name, unless that was retracted."""
        last = self._last.get(arrival.key)
        return last if last and not last.retracted else None

    def _telling_sizes(self, arrival: Arrival) -> list[int]:
        last = self._last.get(arrival.key)
        return [last.size] if last and last.content != arrival.content else []

    def _missing(self, folders: list[Folder]) -> dict[int, Folder]:
        """The batches whose files have gone from a given folder."""
        return {
            record.number: folder
            for folder in folders
            for record in self.records
            if record.key not in self._listed
            and _is_in(folder, record.path)
            and (record.found or has_gone(record.path))
        }

    def _follow_moves(self, files: list[Arrival], missing: dict[int, Folder]) -> None:
        """A batch whose file was renamed or packed gets the new name.

        Only --sync can tell that from another day's file of the same sequences, or from a correction.
        """
        sync, listed = self._intent.sync, self._listed

        def is_lost(record: BatchRecord) -> bool:
            if arrival := listed.get(record.key):
                return arrival.verdict != Verdict.REFUSED and self._is_outdated(record)
            return record.number in missing or (bool(record.path) and has_gone(record.path))

        moves: dict[int, Arrival] = {}
        for arrival in files:
            record, own = self._by_content.get(arrival.content), self._own(arrival)
            if not (record and arrival.key) or record.key == arrival.key or (own and not is_lost(own)):
                continue
            may_move = not record.sequences or (sync and (record.key in listed or record.number in missing))
            if may_move and record.content == arrival.content and is_lost(record):
                moves.setdefault(record.number, arrival)
        taken = {arrival.key for arrival in moves.values()}
        for displaced in (each for each in self.records if each.key in taken and each.number not in moves):
            if not displaced.retracted:
                self._retract_gone(displaced)
            displaced.key = ""
        for number, arrival in moves.items():
            missing.pop(number, None)
            Admission.rename(self.records[number - 1], arrival)
            self.has_moved = True

    def _settle_gone(self, folders: list[Folder], missing: dict[int, Folder]) -> list[tuple[Folder, str]]:
        refusals = []
        for folder in folders:
            gone = [self.records[number - 1] for number, home in missing.items() if home is folder]
            paths = [*(each.location for each in folder.files), *(each.path for each in gone)]
            is_table = folder.has_success_mark or any(
                "=" in os.path.dirname(path).removeprefix(os.path.dirname(folder.location)) for path in paths
            )
            if self._intent.sync and not folder.files:
                reason = (
                    f"{folder.name} has no event logs in it, so --sync would retract all that came from it. "
                    "If you mean that, give --retract."
                )
                refusals.append((folder, reason))
            elif self._intent.sync:
                for record in gone:
                    if is_table:
                        self._overwritten.setdefault(os.path.dirname(record.path), record)
                    self._retract_gone(record)
            elif is_table and not self._intent.append:
                for record in [each for each in gone if each.rows][:1]:
                    reason = (
                        f"{folder.name} is a table, and its file {record.name} (batch {record.number}) "
                        "has gone. Give --sync to retract the files that have gone, or --append to keep "
                        "their rows."
                    )
                    refusals.append((folder, reason))
        return refusals

    def _retract_gone(self, record: BatchRecord) -> None:
        self.inputs.append(
            gone := Arrival(Batch(record.name, None), verdict=Verdict.GONE, number=record.number)
        )
        try:
            record.require_traced()
            record.retract()
        except InputError as error:
            gone.refuse(error)

    def _decide(self, arrival: Arrival) -> None:
        intent, name, own = self._intent, arrival.batch.name, self._own(arrival)
        same = self._by_content.get(arrival.content) if arrival.content else None
        if own and own.content == arrival.content:
            same = own
        elif own and arrival.has_all_of(own) and not self._stays_out(arrival):
            self._grow(arrival, own)
            return
        if intent.insists_on(arrival.batch.is_named):
            return
        is_its_own = same and same.content == arrival.content and same.key == arrival.key
        if same and is_its_own and own in (None, same):
            self._know(arrival, same)
        elif self._stays_out(arrival):
            arrival.take_for(Verdict.WITHDRAWN)
        elif own and intent.corrects:
            self._replace(arrival, own)
        elif own and not (intent.append or intent.reapply or is_its_own):
            raise InputError(
                f"{name} has changed since it was applied as batch {own.number}. Give --replace if it is a "
                "correction, --append if it is more data under the same name, or --sync to follow a folder."
            )
        elif same and not self._is_outdated(same):
            self._copy(arrival, same)
        else:
            self._add(arrival)

    def _stays_out(self, arrival: Arrival) -> bool:
        """A wrong file that still lies in an inbox. Given alone, it is wanted again."""
        may_return_as = self.memory.withdrawn.get(arrival.content)
        if may_return_as is None or self._is_alone:
            return False
        return may_return_as != arrival.key or not self._own(arrival)

    def _is_outdated(self, record: BatchRecord) -> bool:
        """Whether --sync is about to put other content in its place."""
        arrival = self._listed.get(record.key)
        return bool(
            self._intent.sync and arrival and record is self._own(arrival) and not arrival.has_all_of(record)
        )

    def _know(self, arrival: Arrival, record: BatchRecord) -> None:
        if (
            self._intent.replace
            and (arrival.batch.is_named or not record.inherited)
            and self._manner.differs_from(record)
        ):
            self._replace(arrival, record)
        else:
            arrival.take_for(Verdict.KNOWN, record)

    def _copy(self, arrival: Arrival, record: BatchRecord) -> None:
        if record.sequences:
            if not self._intent.reapply:
                raise repeat_of(arrival, record)
        elif record.number in self._claimed or record.content != arrival.content:
            arrival.take_for(Verdict.KNOWN, record)
        else:
            self._claimed.add(record.number)
            self._know(arrival, record)

    def _add(self, arrival: Arrival) -> None:
        name, last = arrival.batch.name, self._last.get(arrival.key)
        if self._intent.replace and arrival.batch.is_named and not self._retracted:
            raise InputError(
                f"The store has no batch named {name} to replace. Leave out --replace to add it. If it "
                "corrects a batch of another name, also give --retract NUMBER. `info --batches` lists them."
                + " Inputs from before format 2 can't be replaced."
                * bool(self.memory.inherited_digests)
            )
        is_edited = last and last.retracted and last.erased and not arrival.has_all_of(last)
        if is_edited and not (self._intent.reapply or last in self._retracted):
            raise InputError(
                f"A customer of {name} was forgotten and has no id, and the file has changed since. "
                "Take that line out of it, and give --reapply."
            )
        if self._intent.replace and arrival.batch.is_named:
            arrival.supplants = self._retracted
        elif arrival.file and (partition := self._overwritten.get(os.path.dirname(arrival.file.location))):
            arrival.supplants = [partition]
        is_wrong = last and last.retracted and last.size and last.content in self.memory.withdrawn
        if last and is_wrong and arrival.has_all_of(last) and not self._is_alone:
            raise InputError(
                f"{name} has grown, but still begins with batch {last.number}, which was retracted. "
                "Take those rows out of it, or give it alone to apply all of it."
            )

    def _grow(self, arrival: Arrival, record: BatchRecord) -> None:
        arrival.take_for(Verdict.GROWN, record)
        arrival.adds_to = not self._manner.filters <= set(record.filters)
        arrival.corrects = not set(record.filters) <= self._manner.filters
        if record.erased and not self._manner.numbers_lines_like(record):
            raise _unmatched_line(arrival, record, "another --where or --weight")
        # Steps, and customers without ids, are known by their places, which differ between readings.
        has_places = record.sequences or record.numbers_steps or self._manner.options.ties == "ordered"
        has_other_columns = self._manner.takes_other_columns(record)
        if has_other_columns or (arrival.adds_to and has_places):
            if not self._intent.replace:
                raise InputError(
                    f"{arrival.batch.name} is batch {record.number}, which was read with other columns, "
                    "--where or --ignore-item. Give the options that it had, or --replace to read all of "
                    "it with these."
                )
            self._replace(arrival, record)

    def _replace(self, arrival: Arrival, record: BatchRecord) -> None:
        record.require_traced()
        if record.erased:
            raise _unmatched_line(arrival, record, "a replacement")
        arrival.take_for(Verdict.REPLACEMENT, record)
        arrival.corrects, arrival.adds_to = True, False


def _unmatched_line(arrival: Arrival, record: BatchRecord, cause: str) -> InputError:
    return InputError(
        f"A customer of {arrival.batch.name} was forgotten and has no id, so {cause} could bring it back. "
        f"Take that line out of the file, and give it with --retract {record.number}."
    )


def _is_in(folder: Folder, location: str) -> bool:
    return location.startswith(folder.location.rstrip("/") + "/")
