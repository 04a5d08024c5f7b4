"""Telling how each input stands to the batches that a store has had: the same, grown, corrected or new."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

import numpy as np

from parspade.errors import InputError, UsageError
from parspade.model.batch_record import BatchRecord, last_of_name, salted
from parspade.model.remembered import Remembered
from parspade.reading.chunks import Chunk
from parspade.reading.columns.conditions import conditions_of
from parspade.reading.file_digests import digest_files
from parspade.reading.files import File, FileFinder
from parspade.reading.input_options import InputOptions
from parspade.reading.sources import Batch
from parspade.runtime.run import Run

log = logging.getLogger(__name__)

# With other values of these, the same bytes are another batch.
_COLUMN_OPTIONS = ("customer", "time", "item", "sequence")
_MOST_STAMPS, _MOST_ROTATIONS = 8, 3
# A file that is written again within one tick of its file system's clock keeps its times.
_FINE_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * 10**9


@dataclass(eq=False, repr=False)
class Arrival:
    """An input, and what is known of it."""

    batch: Batch
    path: str = ""
    keys: list[str] = field(default_factory=list)
    stamp: str = ""
    size: int = 0
    content: str = ""
    earlier: BatchRecord | None = None  # the last batch of its name
    begins_alike: bool = False  # with all the bytes of `earlier`
    succeeds: bool = False  # it takes the place of `earlier`, which it corrects or continues
    adds_to: bool = False  # it is `earlier` under other filters, so the rows of both readings stay
    lifts_filters: bool = False  # it is `earlier`, and may have rows that a --where kept from that
    has_moved_on: bool = False  # under --time-bucket: it begins and ends later than `earlier`
    twin: BatchRecord | None = None  # has the same rows, though maybe in another order

    @property
    def may_correct(self) -> bool:
        """Whether only its rows can tell it from a correction of `earlier`."""
        is_same_file = self.begins_alike and not self.batch.sequences  # read with other options
        return bool(self.earlier and not self.succeeds and not is_same_file)


class Recogniser:
    """It changes the records that it is given, and adds to their list."""

    def __init__(
        self,
        options: InputOptions,
        records: list[BatchRecord],
        salt: str = "",
        inherited_digests: Collection[str] = (),
        *,
        reapply: bool = False,
        replace: bool = False,
    ) -> None:
        """Without a salt, nothing will be kept, so files' bytes aren't looked at."""
        self.records, self.skipped, self.held_back = records, list[str](), list[str]()
        self.arrivals: list[Arrival] = []  # those that are applied, once `admit` has run
        self._options, self._salt, self._inherited = options, salt, set(inherited_digests)
        self._replace, self._skips = replace, not (reapply or replace)
        self._conditions = sorted(salted(salt, *each.meaning) for each in conditions_of(options))
        self._filters = {*self._conditions, *(salted(salt, item) for item in options.ignore_item)}
        self._choices = _choices(options, Remembered())
        self._marked, self._named = defaultdict(list), defaultdict(list)
        for record in records:
            for mark in (*record.marks, *record.stamps):
                self._marked[mark].append(record)
            for key in () if record.retracted else record.keys:
                self._named[key].append(record)

    def unread(self, batches: list[Batch], finder: FileFinder, run: Run) -> list[Batch]:
        """Those that can't be told from their bytes to be applied already."""
        arrivals = [each for each in map(self._meet, batches) if not self._skip(each, each.stamp)]
        files = [(each, file) for each in arrivals if isinstance(file := each.batch.content, File)]
        for _, file in files:
            finder.identify(file)
        if self._salt:
            self._digest(files, run)
        arrivals = [each for each in arrivals if not self._skip(each, each.content)]
        self.arrivals = self._without_withdrawn(arrivals)
        self._find_successors()
        return [each.batch for each in self.arrivals]

    def admit(self, batches: list[Batch], remembered: Remembered) -> list[Batch]:
        """Once they are read: skip those whose rows are known, and give the others their records."""
        arrivals, self.arrivals = self.arrivals, []
        for arrival in arrivals:
            batch, is_new = arrival.batch, not (arrival.succeeds or arrival.adds_to)
            arrival.twin = next(
                (each for each in self._marked[batch.digest or ""] if not each.retracted), None
            )
            # A digest of rows ignores their order.
            order_counts = self._options.ties == "ordered" and not batch.sequences
            if is_new and self._skips and arrival.twin and not order_counts:
                self.skipped.append(batch.name)
                self._note(arrival, arrival.twin)
            elif is_new and self._skips and batch.digest in self._inherited:
                self.skipped.append(batch.name)
                record = self._record(arrival, remembered)
                record.inherited, record.sequences = True, [[0, batch.sequences]] if batch.sequences else []
                self._marked[batch.digest or ""].append(record)
            elif batch.digest or not is_new:
                batch.record = self._record(arrival, remembered)
                if is_new and self._skips and (known := self._inherited_sequences(batch)):
                    batch.record.inherited, batch.record.sequences = True, [[0, known]]
                    log.warning(
                        "The first %s sequences of %s were applied before, so only the rest are added. "
                        "To add them all, give --reapply.",
                        f"{known:,}",
                        batch.name,
                    )
                self.arrivals.append(arrival)
        return [each.batch for each in self.arrivals]

    def _inherited_sequences(self, batch: Batch) -> int:
        """How many of its first sequences were an input in format 1, which kept no names to know it by."""
        if not (self._inherited and batch.sequences):
            return 0
        firsts = accumulate((chunk.sequences for chunk in batch.chunks), initial=0)
        digests = np.concatenate(list(map(Chunk.sequence_digests, batch.chunks, firsts))).cumsum()
        known = np.flatnonzero(
            np.isin(digests, np.array([int(each, 16) for each in self._inherited], np.uint64))
        )
        return int(known[-1]) + 1 if len(known) else 0

    def _meet(self, batch: Batch) -> Arrival:
        arrival, file = Arrival(batch), batch.content
        if self._salt and isinstance(file, File) and _is_named(file):
            arrival.path, status = os.path.abspath(file.path), file.path.stat()
            own_name = os.path.basename(arrival.path), *file.partition.items()
            arrival.keys = [salted(self._salt, arrival.path), salted(self._salt, *own_name)]
            changed = max(status.st_ctime_ns, status.st_mtime_ns)
            if time.time_ns() - changed > (_FINE_TICK_NS if changed % 10**9 else _COARSE_TICK_NS):
                state = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
                arrival.stamp = salted(self._salt, arrival.path, *state, *own_name)
        if self._replace:
            arrival.earlier = self._replaced_by(arrival)
        elif arrival.keys:
            arrival.earlier = next(
                reversed(self._named[arrival.keys[0]] or self._named[arrival.keys[1]]), None
            )
        return arrival

    def _replaced_by(self, arrival: Arrival) -> BatchRecord:
        name = arrival.batch.name
        if not arrival.keys:
            raise UsageError(
                f"{name} has no file name for --replace to go by. Give --retract NUMBER with it."
            )
        record = last_of_name(name, *(self._named[key] for key in arrival.keys))
        if record is None:
            raise InputError(
                f"The store has no batch named like {name} to replace. Leave out --replace to add it. "
                "If it corrects a batch of another name, --retract that. `info --batches` lists them."
                + " Inputs from before format 2 can't be replaced."
                * bool(self._inherited)
            )
        record.require_traced()
        if record.erased:
            raise InputError(
                f"A customer of {name} was forgotten and has no id, so --replace can't tell its line. "
                f"Take that line out of the file, and give --retract {record.number} in place of --replace."
            )
        return record

    def _digest(self, files: list[tuple[Arrival, File]], run: Run) -> None:
        beginnings = [
            (arrival, file, size)
            for arrival, file in files
            for size in {file.size, min(file.size, arrival.earlier.size if arrival.earlier else file.size)}
        ]
        digests = digest_files([(file, size) for _, file, size in beginnings], run)
        for (arrival, file, size), digest in zip(beginnings, digests, strict=True):
            content = salted(self._salt, digest, *file.partition.items())
            if size == file.size:
                arrival.size, arrival.content = size, content
                arrival.earlier = arrival.earlier or self._copied(content)
            arrival.begins_alike |= bool(arrival.earlier and arrival.earlier.content == content)

    def _copied(self, content: str) -> BatchRecord | None:
        """The batch that has these bytes under another name."""
        records = self._marked[content] if self._skips else ()
        return next((each for each in records if each.content == content and self._has_choices(each)), None)

    def _skip(self, arrival: Arrival, mark: str) -> bool:
        for record in self._marked[mark] if mark and self._skips else ():
            # A further --where finds no new rows.
            if self._has_choices(record) and set(record.conditions) <= set(self._conditions):
                self.skipped.append(arrival.batch.name)
                self._note(arrival, record)
                return True
        return False

    def _without_withdrawn(self, arrivals: list[Arrival]) -> list[Arrival]:
        """A wrong file that still lies in an inbox stays out. Given by itself, it is wanted again."""
        withdrawn = {mark for record in self.records if self._skips for mark in record.withdrawn}
        held = [
            each
            for each in arrivals
            if each.keys
            and each.keys[0] + each.content in withdrawn
            and (self.skipped or not each.batch.is_named)
        ]
        self.held_back = [each.batch.name for each in held]
        wanted = [each for each in arrivals if each not in held]
        erased = tuple(
            mark for each in self.records if each.erased and self._skips for mark in each.withdrawn
        )
        for arrival in wanted:
            if arrival.content and any(mark.endswith(arrival.content) for mark in erased):
                raise InputError(
                    f"A customer of {arrival.batch.name} was forgotten and has no id, so it would come back. "
                    "Take that line out of the file."
                )
        return wanted

    def _find_successors(self) -> None:
        taken: dict[int, Arrival] = {}
        for arrival in sorted(
            self.arrivals, key=lambda each: not (each.earlier and each.earlier.keys == each.keys)
        ):
            if not (record := arrival.earlier):
                continue
            is_again = arrival.begins_alike and self._has_choices(record)
            has_grown = arrival.size > record.size and self._has_all_rows(record)
            if not (self._replace or (is_again and (self._skips or has_grown))):
                continue
            first = taken.setdefault(record.number, arrival)
            if first is arrival:
                arrival.succeeds = self._replace or self._has_all_rows(record)
                arrival.adds_to = not arrival.succeeds
                self._require_fitting(arrival, record)
            elif first.content == arrival.content:
                self.arrivals.remove(arrival)
            elif self._replace:
                raise UsageError(f"{first.batch.name} and {arrival.batch.name} would replace the same batch.")

    def _has_all_rows(self, record: BatchRecord) -> bool:
        """Whether these options let through every row that the batch has supplied."""
        return self._filters <= set(record.filters)

    def _require_fitting(self, arrival: Arrival, record: BatchRecord) -> None:
        """Steps, and customers without ids, are known by their places, which differ between readings."""
        name = arrival.batch.name
        if record.erased and record.conditions != self._conditions:
            raise InputError(
                f"A customer of {name} was forgotten and has no id, so another --where could bring it back. "
                f"Take that line out of the file, and give it with --retract {record.number}."
            )
        if arrival.adds_to and (record.sequences or self._options.ties == "ordered"):
            raise InputError(
                f"{name} is batch {record.number}, which was read with another --where or --ignore-item. "
                "Give the options that it had, or --replace to read all of it with these."
            )

    def _has_choices(self, record: BatchRecord) -> bool:
        return all(record.choices.get(name) == value for name, value in self._choices.items())

    def _record(self, arrival: Arrival, remembered: Remembered) -> BatchRecord:
        batch, record = arrival.batch, arrival.earlier
        if record:
            arrival.lifts_filters = arrival.begins_alike and not set(record.conditions) <= set(
                self._conditions
            )
        if not (record and (arrival.succeeds or arrival.adds_to)):
            self.records.append(record := BatchRecord(len(self.records) + 1))
        elif self._replace:
            record.withdraw(remember=record.keys != arrival.keys)
        record.name, record.path, record.keys = batch.name, arrival.path, arrival.keys
        record.size, record.content = arrival.size, arrival.content
        record.applied = datetime.now(UTC).isoformat(timespec="seconds")
        record.choices, record.conditions = _choices(self._options, remembered), self._conditions
        record.filters = sorted(self._filters & set(record.filters) if arrival.adds_to else self._filters)
        self._note(arrival, record)
        return record

    def _note(self, arrival: Arrival, record: BatchRecord) -> None:
        marks = (arrival.content, arrival.batch.digest)
        record.marks += [mark for mark in marks if mark and mark not in record.marks]
        if arrival.stamp and arrival.stamp not in record.stamps:
            record.stamps = [*record.stamps, arrival.stamp][-_MOST_STAMPS:]


def _is_named(file: File) -> bool:
    """What a pipe gave is in a copy, which has no name to know it by."""
    return str(file.path) == file.name or file.path == Path(os.path.expanduser(file.name))


def _choices(options: InputOptions, remembered: Remembered) -> dict[str, str]:
    """The options that say which cells make a row: as given, or else as remembered."""
    values = {name: getattr(options, name) or getattr(remembered, name) for name in _COLUMN_OPTIONS}
    return {name: str(value) for name, value in values.items() if value}
