"""Inputs that have been read: the rules that need their rows, and their records."""

from collections import defaultdict
from datetime import UTC, datetime
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import InputError, UndeclaredRepeat
from parspade.kernels.hashes import hash_labels
from parspade.model.arrays import to_numpy
from parspade.model.batch_record import BatchRecord, InputMemory, salted
from parspade.model.fingerprints import tuple_hashes
from parspade.model.intent import Intent
from parspade.reading.arrivals import Arrival, Examiner, Verdict
from parspade.reading.chunks import Chunk
from parspade.reading.manner import Manner
from parspade.reading.sources import Batch

# Only batches with the same first bytes can begin an input, which spares comparing all with all.
_OPENING_BYTES = 256
CUSTOMER_NUMBER = r"^[1-9][0-9]{0,16}$"  # an id that a customer without one might be given


def repeat_of(arrival: Arrival, record: BatchRecord) -> InputError:
    return UndeclaredRepeat(
        f"{arrival.batch.name} has no ids, and has all of batch {record.number} ({record.name or 'erased'}), "
        "so those customers could count twice. If it is a copy, leave it out. If they are other customers, "
        "give --reapply."
    )


class Admission:
    def __init__(
        self,
        records: list[BatchRecord],
        memory: InputMemory,
        intent: Intent,
        manner: Manner,
        erasure_round: int,
    ) -> None:
        self._records, self._memory, self._intent = records, memory, intent
        self._manner, self._round = manner, erasure_round
        past = [*memory.former, *records]
        self._last = {record.key: record for record in past if record.key}
        self._retracted = {record.content: record for record in past if record.retracted}
        self._erased = [record for record in past if record.erased]
        self._has_ordered_steps = manner.options.ties == "ordered"

    def admit(self, arrivals: list[Arrival], examiner: Examiner) -> None:
        """Give a record to each that is to be applied, and another verdict to the others."""
        replaced = {each.number for each in arrivals if each.verdict == Verdict.REPLACEMENT}
        live = [each for each in self._records if not each.retracted and each.number not in replaced]
        self._by_content = {each.content: each for each in live}
        self._by_digest = {each.digest: each for each in live}
        self._without_ids = {
            each.content: each for each in live if each.sequences and (each.rows or each.inherited)
        }
        self._without_ids |= {
            mark: each for each in self._erased for mark in (each.content, each.digest, *each.earlier)
        }
        self._refuse_taken_ids(arrivals)
        if self._memory.salt or len(arrivals) > 1:
            self._measure(arrivals, examiner)
        for arrival in sorted(arrivals, key=lambda each: each.verdict == Verdict.NEW):
            if arrival.verdict == Verdict.REFUSED:
                raise InputError(arrival.reason)
            if not arrival.file:
                arrival.content = self._frame_content(arrival.batch)
            if arrival.verdict != Verdict.NEW:
                self._succeed(arrival, self._records[arrival.number - 1])
            elif not arrival.batch.digest:
                arrival.take_for(Verdict.EMPTY)
            elif twin := self._twin(arrival):
                arrival.take_for(Verdict.KNOWN, twin)
            else:
                self._add(arrival)

    def _measure(self, arrivals: list[Arrival], examiner: Examiner) -> None:
        """Each one's content and, without ids, its beginnings at the sizes of others without."""
        examiner.measure({each: () for each in arrivals})
        without_ids = [each for each in arrivals if each.batch.sequences and each.file]
        examiner.measure({each: [_OPENING_BYTES] for each in without_ids})
        sizes = defaultdict(set)
        for record in self._without_ids.values():
            sizes[record.opening].add(record.size)
        for each in without_ids:
            sizes[_opening(each)].add(each.size)
        examiner.measure(
            {
                each: [size for size in sizes[""] | sizes[_opening(each)] if size < each.size]
                for each in without_ids
            }
        )

    def _frame_content(self, batch: Batch) -> str:
        """A digest of rows ignores their order, which counts under --ties ordered."""
        if not self._has_ordered_steps or batch.sequences:
            return batch.digest or ""
        hashes = []
        for chunk in (each for each in batch.chunks if each.size):
            rows = chunk.rows()
            items = hash_labels(chunk.labels["item"]).view(np.int64)[rows.codes["item"]]
            ticks = next(iter(rows.by_style.values())).values
            hashes.append(int(tuple_hashes(np.arange(chunk.size), items, ticks, rows.codes["step"]).sum()))
        return salted(self._memory.salt, batch.digest, *hashes)

    def _twin(self, arrival: Arrival) -> BatchRecord | None:
        """The batch that a new input turns out to be: an earlier one of this run, or a frame's."""
        batch, twin = arrival.batch, self._by_content.get(arrival.content) if arrival.content else None
        if not (twin or arrival.file or self._has_ordered_steps):
            twin = self._by_digest.get(batch.digest or "")
        may_be_others = twin and batch.sequences and (twin.key or arrival.key)
        return None if may_be_others or self._intent.insists_on(batch.is_named) else twin

    def _begun_by(self, arrival: Arrival) -> list[BatchRecord]:
        """The other batches without ids whose content it has."""
        if not (arrival.batch.sequences and arrival.batch.digest):
            return []
        contents = (
            arrival.content,
            arrival.batch.digest,
            *arrival.beginnings.values(),
            *arrival.packed.values(),
        )
        found = [*map(self._without_ids.get, contents), self._by_digest.get(arrival.batch.digest)]
        return [each for each in found if each and each.number != arrival.number]

    def _refuse_repeats(self, arrival: Arrival, begun_by: list[BatchRecord]) -> None:
        for record in begun_by:
            if record.erased:
                raise _comes_back(arrival)
            if not self._intent.reapply:
                raise repeat_of(arrival, record)

    def _refuse_taken_ids(self, arrivals: list[Arrival]) -> None:
        """An id that is the number of a customer without one would make two people one."""
        records = [*self._erased, *(each for each in self._records if not each.retracted)]
        spans = [(first, first + count) for each in records for first, count in each.sequences if first]
        spans += [(1, self._memory.inherited_numbers + 1)] * bool(self._memory.inherited_numbers)
        firsts, stops = (np.sort([span[end] for span in spans]) for end in (0, 1))
        for arrival in arrivals if spans else ():
            for ids in (chunk.rows().customers for chunk in arrival.batch.chunks if chunk.customers):
                assert ids is not None
                digits = ids.filter(pc.match_substring_regex(ids, CUSTOMER_NUMBER))
                numbers = to_numpy(digits.cast(pa.int64()))
                is_taken = firsts.searchsorted(numbers, "right") > stops.searchsorted(numbers, "right")
                for number in numbers[is_taken][:1]:
                    raise InputError(
                        f"{arrival.batch.name} has the customer {number}, but the store gave that number "
                        "to a customer that came without an id. Give the table other ids, such as "
                        f"c{number}, or mine both inputs together into a new store."
                    )

    def _succeed(self, arrival: Arrival, record: BatchRecord) -> None:
        if arrival.verdict == Verdict.GROWN:
            record.earlier.append(record.content)
        elif record.content != arrival.content:
            self._refuse_repeats(arrival, self._begun_by(arrival))
            if not self._intent.sync:
                self._memory.withdraw(record)
            record.earlier = []
        self._fill(record, arrival)

    def _add(self, arrival: Arrival) -> None:
        begun_by, corrected = self._begun_by(arrival), arrival.supplants
        record = BatchRecord(len(self._records) + 1, since=self._round)
        last = self._last.get(arrival.key)
        before = next((each for each in begun_by if each.retracted), self._retracted.get(arrival.content))
        if not before and last and last.retracted:
            before, corrected = (last, corrected) if arrival.has_all_of(last) else (None, [*corrected, last])
        if before:
            self._resume(record, before, arrival)
        if corrected:
            record.since, arrival.corrects = min(record.since, *(each.since for each in corrected)), True
        is_resumed = bool(record.sequences)
        self._refuse_repeats(arrival, [each for each in begun_by if not (each.retracted and is_resumed)])
        self._records.append(record)
        self._fill(record, arrival)
        arrival.number = record.number
        if self._memory.inherited_digests and not self._intent.reapply:
            self._trace_to_format_1(record, arrival)

    def _resume(self, record: BatchRecord, before: BatchRecord, arrival: Arrival) -> None:
        """A retracted batch that comes again is as old as it was, and a forgotten line keeps its number."""
        record.since, record.replaced_until = before.since, before.replaced_until
        if before.erased:
            live = (each.sequences[:1] for each in self._records if not each.retracted)
            can_match = arrival.batch.sequences and self._manner.numbers_lines_like(before)
            if before.sequences[:1] in live or before.inherited or not can_match:
                raise _comes_back(arrival)
            record.sequences, record.erased = [list(each) for each in before.sequences], True

    def _trace_to_format_1(self, record: BatchRecord, arrival: Arrival) -> None:
        """It kept no names, but a digest of each input's rows."""
        batch, digests = arrival.batch, self._memory.inherited_digests
        if batch.digest in digests:
            record.inherited, record.sequences = True, [[0, batch.sequences]] if batch.sequences else []
            arrival.verdict, batch.record = Verdict.KNOWN, None
        elif batch.sequences:
            firsts = accumulate((chunk.sequences for chunk in batch.chunks), initial=0)
            sums = np.concatenate(list(map(Chunk.sequence_digests, batch.chunks, firsts))).cumsum()
            known = np.flatnonzero(np.isin(sums, np.array([int(each, 16) for each in digests], np.uint64)))
            if len(known):
                record.inherited, record.sequences = True, [[0, int(known[-1]) + 1]]
                arrival.verdict, arrival.adds_to = Verdict.GROWN, True

    def _fill(self, record: BatchRecord, arrival: Arrival) -> None:
        batch, manner = arrival.batch, self._manner
        arrival.give_name(record)
        record.applied = datetime.now(UTC).isoformat(timespec="seconds")
        record.size, record.content, record.digest = arrival.size, arrival.content, batch.digest or ""
        record.opening = _opening(arrival) if batch.sequences else ""
        record.numbers_steps, record.of_format_2 = batch.numbers_steps, False
        record.choices, record.conditions = manner.choices, manner.conditions
        record.filters = sorted(manner.filters & set(record.filters) if arrival.adds_to else manner.filters)
        self._memory.withdrawn.pop(record.content, None)
        self._by_content[record.content] = self._by_digest[record.digest] = batch.record = record
        if batch.sequences and record.content:
            self._without_ids[record.content] = record


def _opening(arrival: Arrival) -> str:
    return arrival.beginnings.get(_OPENING_BYTES, "")


def _comes_back(arrival: Arrival) -> InputError:
    return InputError(
        f"A customer of {arrival.batch.name} was forgotten and has no id, so it would come back. "
        "Take that line out of the file."
    )
