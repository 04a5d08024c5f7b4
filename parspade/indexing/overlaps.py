"""Comparing inputs with earlier batches, before anything is written: is one a correction, or a repeat?"""

import os
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parspade.errors import InputError
from parspade.indexing.buckets import Bucket, Buckets
from parspade.indexing.merging import stored_delivery
from parspade.indexing.sorting import sort_rows
from parspade.indexing.steps import Steps, steps_of
from parspade.model.arrays import offsets_of
from parspade.model.fingerprints import run_sums, tuple_hashes
from parspade.model.histories import Histories
from parspade.reading.chunks import Chunk
from parspade.reading.event_log import EventLog
from parspade.reading.recognising import Arrival
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.store.idlists import Idlists
from parspade.store.supplies import Supplies

_SAMPLED_LINES = 50_000
_SERIES_BACK = 4  # a series is compared with so many before it
_REPEATED_SHARE = 0.75

Span = tuple[int, int]  # the first and the last tick


class Overlaps:
    def __init__(
        self,
        idlists: Idlists,
        events: EventLog,
        numbers: np.ndarray,
        withdrawn: Collection[int],
        run: Run,
        workspace: Workspace,
    ) -> None:
        """`numbers` are those of the log's items. The stored rows of the `withdrawn` batches don't count."""
        self._idlists, self._events, self._numbers, self._withdrawn = idlists, events, numbers, withdrawn
        self._run, self._workspace = run, workspace
        self._repeated: set[tuple[int, int]] = set()

    def find_repeats(self) -> None:
        """Under --ties ordered, mark the batches that have most of an earlier one's steps of their time."""
        arrivals = {each.batch.number: each for each in self._events.arrivals if not each.batch.sequences}
        if len(arrivals) + bool(self._idlists.blocks) < 2:
            return
        agreed = self._survey(_Survey.agreements, ())
        pairs = [pair for pair in agreed if pair[0] in arrivals]
        spans = {later: self._span(later) for later in {later for later, _ in pairs}}
        asked = [(later, earlier, spans[later]) for later, earlier in pairs]
        inside = self._survey(_Survey.steps_inside, {earlier for _, earlier in pairs}, asked) if pairs else {}
        for later, earlier in pairs:
            arrival, steps = arrivals[later], agreed[later, earlier]
            related = earlier in [each.number for each in (arrival.earlier, arrival.twin) if each]
            # A single step may well be the same by chance.
            if steps >= _REPEATED_SHARE * inside[later, earlier] and (steps > 1 or related):
                self._repeated.add((later, earlier))
        for later, arrival in arrivals.items():
            assert arrival.batch.record
            arrival.batch.record.repeats = any(pair[0] == later for pair in self._repeated)

    def refuse_corrections(self, arrivals: list[Arrival], ignored: np.ndarray) -> None:
        """These have the name of an earlier batch. `ignored` flags the items that they would lack anyway."""
        pairs, suspects = [], {}
        for arrival in arrivals:
            batch, earlier = arrival.batch, arrival.earlier
            assert earlier
            pair = _Pair(batch.number, earlier.number, self._span(batch.number), batch.sequences)
            if bool(earlier.sequences) == bool(batch.sequences) and self._may_meet(pair):
                pairs.append(pair)
                suspects[batch.number] = arrival
        if not pairs:
            return
        found = self._survey(_Survey.differences, {pair.earlier for pair in pairs}, pairs, ignored)
        facts: dict[int, Counter[Any]] = {pair.later: Counter() for pair in pairs}
        for (later, fact), count in found.items():
            facts[later][fact] = count
        for pair in pairs:
            arrival = suspects[pair.later]
            if reason := self._reason(pair, arrival, facts[pair.later]):
                raise InputError(
                    f"{arrival.batch.name} looks like a correction of batch {pair.earlier}, "
                    f"which has its name: {reason}. "
                    "Give it alone, with --replace to swap it in or --reapply to keep both."
                )

    def _reason(self, pair: "_Pair", arrival: Arrival, facts: Counter[Any]) -> str | None:
        if pair.sequences:
            is_old = _mostly_old(facts, weighted=bool(self._events.remembered.weight))
            return "they have most of their lines in common" if is_old else None
        assert arrival.earlier
        # Files of one name in two folders may be two sources, which share a customer and a day by chance.
        is_other = arrival.earlier.path != arrival.path and os.path.exists(arrival.earlier.path)
        if not facts["shared events"] or (is_other and 2 * facts["shared rows"] <= facts["rows"]):
            return None
        # An export of the last so many rows may begin in the middle of an event.
        ends_later = not facts["at end"]
        is_cut = arrival.has_moved_on or ((facts["before"] or ends_later) and not facts["new at start"])
        # The first rows may not have left a rolling export, but have had their times corrected.
        is_retimed = 0 < facts["before"] == facts["retimed"] and not facts["new at end"]
        if facts["lacking"] or is_retimed or (facts["lacking at start"] and not is_cut):
            return "it has some of the same events, yet lacks rows that that one had"
        if self._idlists.stepped and pair[:2] not in self._repeated:
            return "it has some of the same events, yet other steps"
        return None

    def _may_meet(self, pair: "_Pair") -> bool:
        """Tonight's file is mostly later than all that was stored with last night's."""
        return any(
            block.entry.ticks[1] * 10 ** (self._idlists.decimals - block.entry.decimals) >= pair.span[0]
            and block.supplier_sets().sets_with([pair.earlier]).any()
            for block in self._idlists.blocks
        )

    def _span(self, batch: int) -> Span:
        chunks = zip(self._events.chunks, self._events.chunk_batches, strict=True)
        spans = self._run.map("index", [partial(_span_of, chunk) for chunk, own in chunks if own == batch])
        return min(first for first, _ in spans), max(last for _, last in spans)

    def _survey(
        self, look: Callable[..., Counter[Any]], earlier: Collection[int], *more: Any
    ) -> Counter[Any]:
        """Add up what `look` finds in each bucket of the log's and the `earlier` batches' customers."""
        stored = self._idlists.customers_from(earlier)
        buckets = Buckets.for_change(
            self._idlists, self._events, self._numbers, stored, self._run, self._workspace
        )
        survey = _Survey(self._idlists, buckets, tuple(earlier), tuple(self._withdrawn))
        tasks = [partial(look, survey, bucket, *more) for bucket in range(len(buckets))]
        total: Counter[Any] = Counter()
        for found in self._run.map("index", tasks, buckets.bytes_each):
            total.update(found)
        return total


class _Pair(NamedTuple):
    later: int
    earlier: int
    span: Span  # of the later
    sequences: int  # its customers without ids


class _Survey(NamedTuple):
    idlists: Idlists
    buckets: Buckets
    earlier: tuple[int, ...]
    withdrawn: tuple[int, ...]

    def differences(self, number: int, pairs: list[_Pair], ignored: np.ndarray) -> Counter[Any]:
        (bucket, stored, supplies), facts = self._gather(number), Counter[Any]()
        for pair in pairs:
            old = stored.where(
                supplies.sets_with([pair.earlier]).take(supplies.codes) & ~ignored[stored.item]
            )
            new = sort_rows(bucket.customers, bucket.runs_from(pair.later))
            found = _lines(old, new, pair.sequences) if pair.sequences else _rows(old, new, pair.span)
            facts.update({(pair.later, fact): count for fact, count in found.items()})
        return facts

    def agreements(self, number: int) -> Counter[Any]:
        """For (later, earlier) batches, the steps of the earlier's series that the later's begin with."""
        steps, agreed = self._steps(number), Counter[Any]()
        start, sizes = steps.series_start, np.diff(steps.series_start)
        sums = offsets_of(tuple_hashes(np.arange(start[-1]) - start[:-1].repeat(sizes), steps.hashes()))
        for back in range(1, _SERIES_BACK + 1):
            first = np.flatnonzero((steps.tie[back:] == steps.tie[:-back]) & (sizes[back:] >= sizes[:-back]))
            beginnings = [
                sums[start[each] + sizes[first]] - sums[start[each]] for each in (first, first + back)
            ]
            first = first[beginnings[0] == beginnings[1]]
            pairs, index = np.unique(
                steps.batch[first + back] << 32 | steps.batch[first], return_inverse=True
            )
            counts = np.bincount(index, sizes[first]).astype(np.int64)
            agreed.update({divmod(int(pair), 1 << 32): int(n) for pair, n in zip(pairs, counts, strict=True)})
        return agreed

    def steps_inside(self, number: int, asked: list[tuple[int, int, Span]]) -> Counter[Any]:
        steps = self._steps(number)
        sizes, time = np.diff(steps.series_start), steps.time
        return Counter(
            {
                (later, earlier): int(
                    sizes[(steps.batch == earlier) & (time >= first) & (time <= last)].sum()
                )
                for later, earlier, (first, last) in asked
            }
        )

    def _gather(self, number: int) -> tuple[Bucket, Histories, Supplies]:
        idlists = self.idlists
        bucket = self.buckets.gather(
            number, idlists.supplied_by(self.earlier, self.buckets.hash_range(number))
        )
        current = idlists.current(idlists.find(bucket.customers, bucket.hashes))
        stored = idlists.read(bucket.customers, current)
        return bucket, stored, idlists.supplies(stored, current).without(self.withdrawn)

    def _steps(self, number: int) -> Steps:
        bucket, stored, supplies = self._gather(number)
        old = [stored_delivery(stored, supplies, len(self.idlists.item_ids))] if len(stored.item) else []
        return steps_of(bucket.customers, [*old, bucket.delivery])


def _span_of(chunk: Chunk) -> Span:
    (ticks,) = chunk.readings.values()
    return int(ticks.values.min()), int(ticks.values.max())


def _rows(old: Histories, new: Histories, span: Span) -> dict[Any, int]:
    old_events, new_events = (tuple_hashes(side.owners(), side.time) for side in (old, new))
    old_rows, new_rows = tuple_hashes(old_events, old.item), tuple_hashes(new_events, new.item)
    old_pairs, new_pairs = (tuple_hashes(side.owners(), side.item) for side in (old, new))
    stays, is_new, (first, last) = np.isin(old_rows, new_rows), ~np.isin(new_rows, old_rows), span
    masks = {
        "rows": np.ones_like(stays),
        "shared rows": stays,
        "shared events": np.isin(old_events, new_events),
        "before": old.time < first,
        "lacking": ~stays & (old.time > first),
        "at end": old.time >= last,
        "lacking at start": ~stays & (old.time == first),
        "new at start": is_new & (new.time == first),
        "new at end": is_new & (new.time == last),
        "retimed": (old.time < first) & np.isin(old_pairs, new_pairs[is_new]),
    }
    return {fact: int(np.count_nonzero(mask)) for fact, mask in masks.items()}


def _lines(old: Histories, new: Histories, sequences: int) -> dict[Any, int]:
    """How often each of a sample of whole histories occurs, by (is new, hash, length)."""
    found: dict[Any, int] = {}
    for is_new, side in enumerate((old.without_empty(), new.without_empty())):
        hashes, sizes = run_sums(tuple_hashes(side.time, side.item), side.start), np.diff(side.start)
        sampled = hashes % (1 + sequences // _SAMPLED_LINES) == 0
        lines = zip(hashes[sampled].tolist(), sizes[sampled].tolist(), strict=True)
        found |= Counter((is_new, *line) for line in lines)
    return found


def _mostly_old(lines: Counter[Any], weighted: bool) -> bool:
    new = {line[1:]: count for line, count in lines.items() if line[0]}
    shared = {line: min(count, lines[0, *line]) for line, count in new.items() if lines[0, *line]}
    if weighted:  # the same paths come each night, with other counts
        shared = {line: count for line, count in new.items() if count == lines[0, *line]}
    old = {line[1:]: count for line, count in lines.items() if not line[0]}
    # Short lines recur from night to night, so some of the distinct and long ones must be old too.
    is_telling = 4 * sum(size for _, size in shared) > sum(size for _, size in new)
    has_all = len(old) > 1 and shared == old
    return has_all or (is_telling and 2 * sum(shared.values()) > sum(new.values()))
