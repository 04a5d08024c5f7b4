"""What each input is to a store, by its name and its content. docs/updates.md has the table of the rules."""

import copy
from dataclasses import replace

from parspade.errors import InputError
from parspade.model.batch_record import BatchRecord, InputMemory, salted
from parspade.model.intent import Intent
from parspade.model.reading import Reading
from parspade.reading.admitting import Admission, repeat_of
from parspade.reading.arrivals import Arrival, Examiner, Lookup, Verdict
from parspade.reading.departures import Departures
from parspade.reading.files import packed_namesakes
from parspade.reading.finding import FileFinder
from parspade.reading.input_options import InputOptions
from parspade.reading.manner import Manner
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
        once_each = {each.key or id(each): each for each in met}
        self.inputs = met if self._intent.reapply else list(once_each.values())
        self._is_alone = len(self.inputs) == 1 and batches[0].is_named
        lookup = Lookup(past, self.inputs)
        if past:  # a first mine takes its digests as it reads
            self._examiner.measure({each: _telling_sizes(each, lookup) for each in self.inputs})
        self._departures = departures = Departures(self.records, lookup, finder.folders, self._intent)
        self.has_moved = departures.follow_moves()
        departures.settle(self.inputs)
        self._lookup = Lookup(past, self.inputs)
        self._claimed = {own.number for each in self.inputs if (own := self._lookup.own(each))}
        for arrival in [each for each in self.inputs if each.verdict == Verdict.NEW]:
            try:
                self._decide(arrival)
            except InputError as error:
                arrival.refuse(error)
        self.inputs += departures.outcomes
        self.arrivals = [each for each in self.inputs if each.is_to_read and self._examiner.identify(each)]

    def remaining(self) -> list[Arrival]:
        """The arrivals that can be applied although the refused ones are set aside."""
        self._departures.hold_back(self.inputs)
        return [each for each in self.arrivals if each.is_to_read]

    def trial(self, arrivals: list[Arrival]) -> "Recogniser":
        """One for reading only some of the arrivals, which leaves this one as it is."""
        trial, fresh = copy.copy(self), {each: each.unread() for each in arrivals}
        trial.records, trial.memory = copy.deepcopy((self.records, self.memory))
        trial.inputs, trial.arrivals = [fresh.get(each, each) for each in self.inputs], list(fresh.values())
        return trial

    def admit(self, batches: list[Batch], remembered: Reading) -> list[Batch]:
        """Once they are read: those to apply, which get their records."""
        manner = replace(self._manner, remembered=remembered)
        admission = Admission(self.records, self.memory, self._intent, manner, self._round)
        admission.admit(self.arrivals, self._examiner)
        self.arrivals = [each for each in self.arrivals if each.is_to_read]
        for each in self.inputs:
            if each.state and each.content:
                self.memory.states[each.key] = each.state, each.content, each.size
        return [each.batch for each in self.arrivals]

    def _decide(self, arrival: Arrival) -> None:
        intent, name, own = self._intent, arrival.batch.name, self._lookup.own(arrival)
        same = self._lookup.by_content.get(arrival.content)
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
        elif same and not (intent.sync and self._lookup.is_outdated(same)):
            self._copy(arrival, same)
        else:
            self._add(arrival)

    def _stays_out(self, arrival: Arrival) -> bool:
        """A wrong file that still lies in an inbox. Given alone, or as its batch once more, it is wanted."""
        number, own = self.memory.withdrawn.get(arrival.content), self._lookup.own(arrival)
        if number is None or self._is_alone or (own and own.number == number):
            return False
        if not (number and self.records[number - 1].sequences):
            return True
        if not self._intent.reapply:
            raise InputError(
                f"{arrival.batch.name} has no ids, and is what batch {number} was before it was replaced. If "
                "it is a copy, leave it out. If it has other customers, give --reapply."
            )
        return False

    def _know(self, arrival: Arrival, record: BatchRecord) -> None:
        may_reread = self._intent.replace and (arrival.batch.is_named or not record.inherited)
        if may_reread and self._manner.differs_from(record):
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
        name, last = arrival.batch.name, self._lookup.last.get(arrival.key)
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
        is_wrong = last and last.retracted and last.size and last.content in self.memory.withdrawn
        if last and is_wrong and arrival.has_all_of(last) and not self._is_alone:
            raise InputError(
                f"{name} has grown, but still begins with batch {last.number}, which was retracted. "
                "Take those rows out of it, or give it alone to apply all of it."
            )
        if arrival.file and self.memory.has_packed_contents and not (last or self._is_alone):
            self._refuse_unpacked(name, arrival.file.location)

    def _refuse_unpacked(self, name: str, location: str) -> None:
        for other in sorted(packed_namesakes(location)):
            old = self._lookup.last.get(salted(self.memory.salt, other))
            if old and old.retracted and old.of_format_2 and old.content in self.memory.withdrawn:
                raise InputError(
                    f"{name} may be batch {old.number}, which was retracted, and which format 2 knew only as "
                    "it was compressed. If it is, remove it. To apply it, give it alone."
                )

    def _grow(self, arrival: Arrival, record: BatchRecord) -> None:
        arrival.take_for(Verdict.GROWN, record)
        arrival.adds_to = not self._manner.filters <= set(record.filters)
        arrival.corrects = not set(record.filters) <= self._manner.filters
        if record.erased and not self._manner.numbers_lines_like(record):
            raise _unmatched_line(arrival, record, "reading it another way")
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
        if record.erased and not (arrival.has_all_of(record) and self._manner.numbers_lines_like(record)):
            raise _unmatched_line(arrival, record, "a replacement")
        arrival.take_for(Verdict.REPLACEMENT, record)
        arrival.corrects, arrival.adds_to = True, False


def _unmatched_line(arrival: Arrival, record: BatchRecord, cause: str) -> InputError:
    return InputError(
        f"A customer of {arrival.batch.name} was forgotten and has no id, so {cause} could bring it back. "
        f"Take that line out of the file, and give it with --retract {record.number}."
    )


def _telling_sizes(arrival: Arrival, lookup: Lookup) -> list[int]:
    """Where it would end if it began with the last batch of its name."""
    last = lookup.last.get(arrival.key)
    return [last.size] if last and last.content != arrival.content else []
