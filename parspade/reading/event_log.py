"""Reading a source into an `EventLog`. Tasks read; only their labels and facts are reconciled here."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from parspade.model.arrays import offsets_of, to_arrow
from parspade.model.clock import Clock
from parspade.model.reading import LABEL, Reading
from parspade.reading.chunks import Chunk
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import LabelColumn, LabelFacts, find_doubtful, find_empty
from parspade.reading.columns.conditions import conditions_of
from parspade.reading.columns.encoder import BYTES_PER_ROW
from parspade.reading.continuity import meaning_of_na, warn_of_differences
from parspade.reading.finding import FileFinder
from parspade.reading.input_options import InputOptions
from parspade.reading.receipts import Receipts
from parspade.reading.recognising import Arrival, Recogniser
from parspade.reading.settling import IGNORED, MISSING, Decisions, number_sequences, settle
from parspade.reading.sources import Batch, BatchReader, find_batches
from parspade.reading.times.any_column import NUMBER_STYLES
from parspade.reading.times.reconciling import chosen, settle_scale, settle_style, warn_of_coded_dates
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

Codes = dict[Chunk, np.ndarray]  # for each of a chunk's own labels, its index in the log's, or below 0


@dataclass(eq=False, repr=False)
class EventLog:
    """Items are distinct and clean, in no set order. Some may belong to no row."""

    items: pa.LargeStringArray
    names: pa.LargeStringArray | None  # of items
    chunks: list[Chunk]  # in the order read, with final ids and times
    item_codes: list[np.ndarray]  # for each chunk, the indexes of its items in `items`
    name_codes: dict[int, np.ndarray]  # likewise in `names`, by the places of the chunks that have any
    chunk_batches: list[int]  # for each chunk, its batch's number
    clock: Clock
    remembered: Reading  # for the store, and `InputOptions.over`
    arrivals: list[Arrival]  # the inputs to apply, each with its record
    rows: int
    skipped_rows: int  # lacking a customer, a time or an item
    last_number: int


def read_events(
    source: Any,
    options: InputOptions,
    run: Run,
    workspace: Workspace,
    *,
    clock: Clock | None = None,
    last_number: int = 0,
    recogniser: Recogniser | None = None,
    receipts: Receipts | None = None,
) -> EventLog:
    """Read paths, frames or nested lists.

    For an increment, `clock` is the store's, customers without ids are numbered after `last_number`, and
    `recogniser` leaves out the inputs that were applied before.
    """
    recogniser = recogniser or Recogniser(options, [])
    with ExitStack() as cleanup:
        finder = FileFinder(workspace.scratch, cleanup, is_increment=clock is not None)
        batches = recogniser.unread(find_batches(source, finder, options), finder, run)
        return read_batches(batches, options, run, workspace, clock, last_number, recogniser, receipts)


def read_batches(
    batches: list[Batch],
    options: InputOptions,
    run: Run,
    workspace: Workspace,
    clock: Clock | None,
    last_number: int,
    recogniser: Recogniser,
    receipts: Receipts | None = None,
) -> EventLog:
    """Under --keep-going, an update calls this again with fewer of the same files."""
    reader = BatchReader(options, clock.date_order if clock else None, clock is not None, run, workspace)
    reader.read(batches, Receipts(workspace) if receipts is None else receipts)
    filled = [chunk for batch in batches for chunk in batch.chunks if chunk.size]
    settled, style = settle_style(filled, clock)
    remembered = reader.reading
    if remembered.time and clock is None:
        warn_of_coded_dates(filled, style, remembered.time)
    settled = settle_scale(filled, style, settled, workspace)
    del filled

    ids = _combined([chunk.ids for batch in batches for chunk in batch.chunks])
    # Joined ids are text whatever their parts are, so they say nothing about NA.
    plain_ids = LabelFacts() if any(each.joins_ids for batch in batches for each in batch.extracts) else ids
    na_customers = meaning_of_na(remembered.na_customers, plain_ids, "customers")
    items, item_codes, na_items = _merge_labels(batches, "item", remembered.na_items, workspace)
    _ignore(items, item_codes, options.ignore_item, warn=clock is None)
    _settle(batches, Decisions(style, settled.decimals, na_customers == LABEL), item_codes, run, workspace)
    named = [any(extract.item_names for extract in batch.extracts) for batch in batches if _is_spmf(batch)]
    warn_of_differences(named, options)
    remembered = replace(
        remembered,
        time_format=remembered.time_format or (style if style in NUMBER_STYLES else None),
        na_customers=na_customers,
        na_items=na_items,
        where=[each.text for each in conditions_of(options)],
        has_ids=remembered.has_ids or any(batch.digest and not batch.sequences for batch in batches),
        whole_ids=ids.are_whole and (remembered.whole_ids or options.remembered == Reading()),
        named_items=remembered.named_items or any(named),
        tested_customers=remembered.tested_customers and not options.where,
    )
    kept = recogniser.admit(batches, remembered)

    if ids.largest_number > last_number:
        # Rounded up, since the number goes into the lattice file and an id must not.
        last_number = 10 ** len(str(ids.largest_number))
    names, name_codes = _merge_names(kept, workspace)
    numbered, last_number = _with_ids(kept, last_number, run, workspace)
    filled = [chunk for chunk, final in numbered.items() if final.size]
    numbers = {chunk: batch.number for batch in kept for chunk in batch.chunks}
    events = EventLog(
        items=items,
        names=names,
        chunks=[numbered[chunk] for chunk in filled],
        item_codes=[item_codes[chunk] for chunk in filled],
        name_codes={place: name_codes[chunk] for place, chunk in enumerate(filled) if chunk in name_codes},
        chunk_batches=[numbers[chunk] for chunk in filled],
        clock=settled,
        remembered=remembered,
        arrivals=recogniser.arrivals,
        rows=sum(chunk.size for chunk in numbered.values()),
        skipped_rows=_report_dropped([batch for batch in batches if batch.record or not batch.digest]),
        last_number=last_number,
    )
    for batch in batches:
        batch.chunks = []  # so that clearing the log's frees the rows
    return events


def _is_spmf(batch: Batch) -> bool:
    return any(extract.item_names is not None for extract in batch.extracts)


def _combined(facts: Sequence[LabelFacts]) -> LabelFacts:
    """Also gives the first notices, which other chunks would only repeat."""
    for notice in next((each.notices for each in facts if each.notices), ()):
        log.warning("%s", notice)
    return LabelFacts(
        has_text=any(each.has_text for each in facts),
        has_doubtful=any(each.has_doubtful for each in facts),
        has_points=any(each.has_points for each in facts),
        largest_number=max((each.largest_number for each in facts), default=0),
    )


def _merge_labels(
    batches: list[Batch], code: str, na: str | None, workspace: Workspace
) -> tuple[pa.LargeStringArray, Codes, str | None]:
    """One list of the chunks' labels, their codes in it, and what words like NA are among them."""
    column, chunks = LabelColumn(workspace, f"{code}s"), []
    for batch in batches:
        renaming = {old: new for extract in batch.extracts for old, new in (extract.item_names or {}).items()}
        for chunk in (chunk for chunk in batch.chunks if code in chunk.labels):
            if renaming:
                renamed = LabelColumn(workspace, "items")
                renamed.add(
                    cells.from_texts([renaming.get(label, label) for label in chunk.labels[code].to_pylist()])
                )
                labels, places, *_ = renamed.clean()
                chunk.labels[code] = labels.take(to_arrow(places))
            column.add(chunk.labels[code])
            chunks.append(chunk)
    labels, codes, facts, _ = column.clean()
    na = meaning_of_na(na, _combined([facts]), "items")
    missing = find_empty(labels) | (find_doubtful(labels) & (na != LABEL))
    if missing.any():
        codes = np.where(missing, MISSING, np.cumsum(~missing, dtype=np.int32) - 1)[codes]
        labels = labels.filter(to_arrow(~missing))
    ends = np.cumsum([len(chunk.labels[code]) for chunk in chunks], dtype=np.int64)
    return labels, dict(zip(chunks, np.split(codes, ends[:-1]), strict=False)), na


def _ignore(items: pa.LargeStringArray, item_codes: Codes, ignored: tuple[str, ...], warn: bool) -> None:
    if not ignored:
        return
    found = cells.among(items, ignored)
    for codes in item_codes.values():
        codes[np.isin(codes, np.flatnonzero(found))] = IGNORED
    if warn:
        for label in sorted(set(ignored) - set(items.filter(to_arrow(found)).to_pylist())):
            log.warning("--ignore-item %r matches no item.", label)


def _settle(
    batches: list[Batch], decisions: Decisions, item_codes: Codes, run: Run, workspace: Workspace
) -> None:
    """Go over the chunks again that don't agree with the decisions yet, and find each batch's digest.

    A digest takes times on the batch's own scale, and a sequence's place in the batch for its id.
    """
    scales, sums, pending, tasks = {}, dict.fromkeys(batches, 0), [], []
    for batch in batches:
        scales[batch] = max(
            (chosen(chunk.decimals, decisions.style) for chunk in batch.chunks if chunk.size), default=0
        )
        firsts = offsets_of(np.array([chunk.sequences for chunk in batch.chunks], np.int64)).tolist()
        for place, chunk in enumerate(batch.chunks):
            if chunk.digest is not None and decisions.hold_for(chunk, item_codes[chunk]):
                sums[batch] += chunk.digest
            elif chunk.size:
                pending.append((batch, place))
                tasks.append(
                    partial(
                        settle, chunk, decisions, item_codes[chunk], scales[batch], firsts[place], workspace
                    )
                )

    def take_in(number: int, settled: tuple[Chunk | None, int, int]) -> None:
        (batch, place), (chunk, digest, ignored) = pending[number], settled
        sums[batch] += digest
        if chunk:
            batch.extracts[0].filtered += ignored
            batch.extracts[0].skipped += batch.chunks[place].size - chunk.size - ignored
            item_codes[chunk] = item_codes.pop(batch.chunks[place])
            batch.chunks[place], tasks[number] = chunk, partial(tuple)  # frees the old rows

    largest = max((batch.chunks[place].size for batch, place in pending), default=0)
    run.map("read", tasks, largest * BYTES_PER_ROW, each=take_in)
    for batch in batches:
        if any(chunk.size for chunk in batch.chunks):
            batch.digest = f"{(sums[batch] + scales[batch]) % 2**64:016x}"


def _with_ids(
    batches: list[Batch], last_number: int, run: Run, workspace: Workspace
) -> tuple[dict[Chunk, Chunk], int]:
    """Each chunk, with ids for the customers that had none. A batch's lines keep those that they had."""
    chunks, tasks = {chunk: chunk for batch in batches for chunk in batch.chunks}, {}
    for batch in batches:
        assert batch.record
        last_number, first = batch.record.number_sequences(batch.sequences, last_number), 0
        for chunk in batch.chunks:
            if chunk.sequences and chunk.size:
                tasks[chunk] = partial(number_sequences, chunk, first, batch.record.sequences, workspace)
            first += chunk.sequences
    largest = max((chunk.size for chunk in tasks), default=0)
    numbered = run.map("read", list(tasks.values()), largest * BYTES_PER_ROW)
    return chunks | dict(zip(tasks, numbered, strict=True)), last_number


def _merge_names(batches: list[Batch], workspace: Workspace) -> tuple[pa.LargeStringArray | None, Codes]:
    if not any("name" in chunk.labels for batch in batches for chunk in batch.chunks):
        return None, {}
    return _merge_labels([replace(batch, extracts=[]) for batch in batches], "name", None, workspace)[:2]


def _report_dropped(batches: list[Batch]) -> int:
    extracts = [extract for batch in batches for extract in batch.extracts]
    skipped, filtered = sum(each.skipped for each in extracts), sum(each.filtered for each in extracts)
    if skipped:
        rows = "1 row that lacks" if skipped == 1 else f"{skipped:,} rows that lack"
        log.warning("Skipped %s a customer, a time or an item.", rows)
    if filtered:
        log.info(
            "Left out %s by --where or --ignore-item.", "1 row" if filtered == 1 else f"{filtered:,} rows"
        )
    return skipped
