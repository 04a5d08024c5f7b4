"""Reading a source into an `EventLog`. Tasks read; only their labels and facts are reconciled here."""

import logging
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.model.arrays import offsets_of, to_arrow, to_numpy
from parspade.model.clock import Clock
from parspade.model.remembered import Remembered
from parspade.reading.chunks import Chunk
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import LabelColumn, LabelFacts, find_doubtful, find_empty
from parspade.reading.columns.encoder import BYTES_PER_ROW
from parspade.reading.continuity import options_to_remember, warn_of_differences
from parspade.reading.files import FileFinder
from parspade.reading.input_options import InputOptions
from parspade.reading.receipts import Receipts
from parspade.reading.settling import IGNORED, MISSING, Decisions, number_sequences, settle
from parspade.reading.sources import Batch, BatchReader, find_batches
from parspade.reading.times.reconciling import chosen, settle_reading, settle_scale, warn_of_coded_dates
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

Codes = dict[Chunk, np.ndarray]  # for each of a chunk's own labels, its index in the log's, or below 0


@dataclass
class EventLog:
    """Items are distinct and clean, in no set order. Some may belong to no row."""

    items: pa.LargeStringArray
    item_names: pa.LargeStringArray | None  # null where unknown
    chunks: list[Chunk]  # in the order read, with final ids and times
    item_codes: list[np.ndarray]  # for each chunk, the indexes of its items in `items`
    clock: Clock
    remembered: Remembered  # for the store, and `InputOptions.over`
    batches: list[str]  # digests of the inputs that gave rows
    repeated: list[str]  # names of the inputs left out as already applied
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
    applied: Collection[str] = (),
    receipts: Receipts | None = None,
) -> EventLog:
    """Read paths, frames or nested lists.

    For an increment, `clock` is the store's, customers without ids are numbered after `last_number`, and
    inputs whose digests are in `applied` are left out.
    """
    with ExitStack() as cleanup:
        reader = BatchReader(options, clock.date_order if clock else None, clock is not None, run, workspace)
        batches = find_batches(source, FileFinder(workspace.scratch, cleanup))
        reader.read(batches, Receipts(workspace) if receipts is None else receipts)
        filled = [chunk for batch in batches for chunk in batch.chunks if chunk.size]
        settled, reading = settle_reading(filled, clock)
        if reader.columns and clock is None:
            warn_of_coded_dates(filled, reading, reader.columns[0].names["time"])
        settled = settle_scale(filled, reading, settled, workspace)
        del filled

    ids = _combined([chunk.ids for batch in batches for chunk in batch.chunks], options.remembered.text_ids)
    items, item_codes, has_text = _merge_labels(batches, "item", options.remembered.text_items, workspace)
    _ignore(items, item_codes, options.ignore_item, warn=clock is None)
    decisions = Decisions(reading, settled.decimals, ids.has_text)
    _settle(batches, decisions, item_codes, run, workspace)
    repeated = [batch for batch in batches if batch.digest in applied]
    kept = [batch for batch in batches if batch.digest not in applied]

    if ids.largest_number > last_number:
        # Rounded up, since the number goes into the lattice file and an id must not.
        last_number = 10 ** len(str(ids.largest_number))
    item_names = _item_names(kept, len(items), item_codes, workspace)
    chunks = [chunk for batch in kept for chunk in batch.chunks]
    numbered, last_number = _with_ids(chunks, last_number, run, workspace)
    named = [any(extract.item_names for extract in batch.extracts) for batch in batches if _is_spmf(batch)]
    warn_of_differences(reader.columns, named, options, is_increment=clock is not None)
    return EventLog(
        items=items,
        item_names=item_names,
        chunks=[chunk for chunk in numbered if chunk.size],
        item_codes=[item_codes[chunk] for chunk in chunks if chunk.size],
        clock=settled,
        remembered=options_to_remember(reader.columns, any(named), options, ids, has_text),
        batches=list(dict.fromkeys(batch.digest for batch in kept if batch.digest)),
        repeated=[batch.name for batch in repeated],
        rows=sum(chunk.size for chunk in chunks),
        skipped_rows=_report_dropped(kept),
        last_number=last_number,
    )


def _is_spmf(batch: Batch) -> bool:
    return any(extract.item_names is not None for extract in batch.extracts)


def _combined(facts: Sequence[LabelFacts], had_text: bool) -> LabelFacts:
    """Also gives the first notices, which other chunks would only repeat."""
    for notice in next((each.notices for each in facts if each.notices), ()):
        log.warning("%s", notice)
    return LabelFacts(
        has_text=had_text or any(each.has_text for each in facts),
        has_points=any(each.has_points for each in facts),
        largest_number=max((each.largest_number for each in facts), default=0),
    )


def _merge_labels(
    batches: list[Batch], code: str, had_text: bool, workspace: Workspace
) -> tuple[pa.LargeStringArray, Codes, bool]:
    """One list of the chunks' labels, their codes in it, and whether some is text."""
    column, chunks = LabelColumn(workspace, f"{code}s"), []
    for batch in batches:
        renaming = {old: new for extract in batch.extracts for old, new in (extract.item_names or {}).items()}
        for chunk in (chunk for chunk in batch.chunks if code in chunk.labels):
            if renaming:
                renamed = LabelColumn(workspace, "items")
                renamed.add(
                    cells.from_texts([renaming.get(label, label) for label in chunk.labels[code].to_pylist()])
                )
                labels, places, _ = renamed.clean()
                chunk.labels[code] = labels.take(to_arrow(places))
            column.add(chunk.labels[code])
            chunks.append(chunk)
    labels, codes, facts = column.clean()
    has_text = _combined([facts], had_text).has_text
    missing = find_empty(labels) | (find_doubtful(labels) & (not has_text))
    if missing.any():
        codes = np.where(missing, MISSING, np.cumsum(~missing, dtype=np.int32) - 1)[codes]
        labels = labels.filter(to_arrow(~missing))
    ends = np.cumsum([len(chunk.labels[code]) for chunk in chunks], dtype=np.int64)
    return labels, dict(zip(chunks, np.split(codes, ends[:-1]), strict=False)), has_text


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
            (chosen(chunk.decimals, decisions.reading) for chunk in batch.chunks if chunk.size), default=0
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
    chunks: list[Chunk], last_number: int, run: Run, workspace: Workspace
) -> tuple[list[Chunk], int]:
    """Number the customers that have no id."""
    firsts = (
        last_number + 1 + offsets_of(np.array([chunk.sequences for chunk in chunks], np.int64))
    ).tolist()
    pending = [place for place, chunk in enumerate(chunks) if chunk.sequences and chunk.size]
    tasks = [partial(number_sequences, chunks[place], firsts[place], workspace) for place in pending]
    largest = max((chunks[place].size for place in pending), default=0)
    numbered = dict(zip(pending, run.map("read", tasks, largest * BYTES_PER_ROW), strict=True))
    return [numbered.get(place, chunk) for place, chunk in enumerate(chunks)], firsts[-1] - 1


def _item_names(
    batches: list[Batch], count: int, item_codes: Codes, workspace: Workspace
) -> pa.LargeStringArray | None:
    """Each item's most frequent name and, of equally frequent ones, the first by code point."""
    if not any("name" in chunk.labels for batch in batches for chunk in batch.chunks):
        return None
    names, name_codes, _ = _merge_labels(
        [replace(batch, extracts=[]) for batch in batches], "name", False, workspace
    )
    found = [
        np.stack([item_codes[chunk][counts[0]], codes[counts[1]], counts[2]])
        for chunk, codes in name_codes.items()
        if (counts := chunk.name_counts) is not None
    ]
    triples = np.concatenate(found, axis=1).astype(np.int64)
    item, name, times_met = triples[:, (triples >= 0).all(axis=0)]
    pairs, inverse = np.unique(item << 32 | name, return_inverse=True)
    item, name = pairs >> 32, pairs & 0xFFFFFFFF
    rank = to_numpy(pc.rank(names), np.int64)
    order = np.lexsort((rank[name], -np.bincount(inverse, times_met), item))
    best = order[np.unique(item[order], return_index=True)[1]]
    picked = np.full(count, len(names))
    picked[item[best]] = name[best]
    return pa.concat_arrays([names, pa.nulls(1, pa.large_string())]).take(to_arrow(picked))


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
