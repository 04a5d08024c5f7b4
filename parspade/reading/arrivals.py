"""An input as a store sees it: a name and a content."""

import os
from collections.abc import Collection, Container
from dataclasses import dataclass, field, replace
from enum import StrEnum

from parspade.errors import InputError
from parspade.model.batch_record import BatchRecord, InputMemory, salted
from parspade.reading.file_digests import WHOLE, digest_beginnings
from parspade.reading.files import File
from parspade.reading.finding import FileFinder
from parspade.reading.sources import Batch
from parspade.runtime.run import Run


class Verdict(StrEnum):
    NEW = "new"
    GROWN = "grown"
    REPLACEMENT = "replacement"
    KNOWN = "known"
    WITHDRAWN = "withdrawn"  # it has content that was retracted or replaced
    EMPTY = "empty"
    GONE = "gone"
    REFUSED = "refused"


@dataclass(eq=False, repr=False)
class Arrival:
    batch: Batch
    key: str = ""
    file_key: str = ""
    state: str = ""
    size: int = 0
    content: str = ""
    beginnings: dict[int, str] = field(default_factory=dict)  # the contents of its first bytes, by size
    packed: dict[int, str] = field(default_factory=dict)  # likewise, as format 2 saw them
    verdict: Verdict = Verdict.NEW
    number: int = 0  # of the batch that it is, or takes the place of
    reason: str = ""  # of a refusal
    supplants: list[BatchRecord] = field(default_factory=list)  # retracted batches of other names
    adds_to: bool = False  # it has grown but is read with more filters, so its batch's old rows stay
    corrects: bool = False  # it may have its batch's old rows at other times, or some that a filter hid

    @property
    def file(self) -> File | None:
        return self.batch.content if isinstance(self.batch.content, File) else None

    @property
    def is_to_read(self) -> bool:
        return self.verdict in (Verdict.NEW, Verdict.GROWN, Verdict.REPLACEMENT)

    def has_all_of(self, record: BatchRecord) -> bool:
        return record.content in (
            self.content,
            self.beginnings.get(record.size),
            self.packed.get(record.size),
        )

    def take_for(self, verdict: Verdict, record: BatchRecord | None = None) -> None:
        self.verdict, self.number = verdict, record.number if record else 0

    def give_name(self, record: BatchRecord) -> None:
        record.name, record.path = self.batch.name, self.file.location if self.file else ""
        record.key, record.file_key, record.found = self.key, self.file_key, not self.batch.is_named

    def refuse(self, reason: Exception | str) -> None:
        self.verdict, self.reason = Verdict.REFUSED, str(reason)

    def unread(self) -> "Arrival":
        return replace(self, batch=Batch(self.batch.name, self.batch.content, is_named=self.batch.is_named))


class Lookup:
    """Batches by name and by content, and a run's inputs by name."""

    def __init__(self, records: list[BatchRecord], inputs: list[Arrival]) -> None:
        live = [record for record in records if not record.retracted]
        self.last = {record.key: record for record in records if record.key}
        self.by_content = {content: record for record in live for content in record.earlier}
        self.by_content |= {record.content: record for record in live if record.content}
        self.listed = {each.key: each for each in inputs if each.key}

    def own(self, arrival: Arrival) -> BatchRecord | None:
        """The last batch of its name, unless that was retracted."""
        last = self.last.get(arrival.key)
        return last if last and not last.retracted else None

    def is_outdated(self, record: BatchRecord) -> bool:
        """Whether the input of its name has other content."""
        arrival = self.listed.get(record.key)
        return bool(
            arrival and arrival.content and record is self.own(arrival) and not arrival.has_all_of(record)
        )


class Examiner:
    """Finds out what arrivals hold, and opens a file only when it must. One that can't be read is refused."""

    def __init__(self, memory: InputMemory, known: Container[str], finder: FileFinder, run: Run) -> None:
        """`known` has the contents that the store has met."""
        self._memory, self._known, self._finder, self._run = memory, known, finder, run

    def meet(self, batch: Batch) -> Arrival:
        arrival, salt = Arrival(batch), self._memory.salt
        if (file := arrival.file) and file.location:
            arrival.key = salted(salt, file.location)
            arrival.file_key = salted(salt, os.path.basename(file.location))
            if state := file.state():
                arrival.state = salted(salt, *state, *file.partition.items())
                seen, content, size = self._memory.states.get(arrival.key, ("", "", 0))
                if seen == arrival.state:
                    arrival.content, arrival.size = content, size
        return arrival

    def identify(self, arrival: Arrival) -> bool:
        try:
            if arrival.file and arrival.file.stamp is None:
                self._finder.identify(arrival.file)
        except InputError as error:
            arrival.refuse(error)
        return arrival.verdict != Verdict.REFUSED

    def measure(self, wanted: dict[Arrival, Collection[int]]) -> None:
        """Find the content of each, and that of its first bytes at these sizes."""
        views: list[tuple[Arrival, File, set[int]]] = []
        for arrival, sizes in wanted.items():
            asked = {*sizes} - arrival.beginnings.keys() | (set() if arrival.content else {WHOLE})
            if (file := arrival.file) and asked and self.identify(arrival):
                views.append((arrival, file, asked))
                if file.compression and self._memory.has_packed_contents:
                    views.append((arrival, replace(file, compression=None, unpacked=None), asked))
        found = digest_beginnings([(file, asked) for _, file, asked in views], self._run)
        for (arrival, file, asked), digests in zip(views, found, strict=True):
            if isinstance(digests, InputError):
                arrival.refuse(digests)
                continue
            contents = arrival.beginnings if file is arrival.file else arrival.packed
            for size, digest in digests.items():
                contents[size] = salted(self._memory.salt, digest, *file.partition.items())
            if WHOLE in asked and (file is arrival.file or contents[max(digests)] in self._known):
                arrival.size, arrival.content = max(digests), contents[max(digests)]
