"""An update from start to end: input, idlists, both phases, commit."""

import logging
import math
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np

from parspade.errors import InputError
from parspade.indexing.increment import Applied, Change, apply_change
from parspade.indexing.naming import number_names
from parspade.indexing.numbering import (
    renumbered,
    without_unused_items,
)
from parspade.model.arrays import texts_of
from parspade.model.clock import MAX_TICK
from parspade.model.reports import UpdateReport
from parspade.reading.event_log import EventLog, read_events
from parspade.reading.recognising import Recogniser
from parspade.reading.times.any_column import read_instant
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.search.scheduler import Context
from parspade.store.compaction import compact
from parspade.store.idlists import Idlists
from parspade.store.lattice_file import Catalog
from parspade.store.ledger import Ledger
from parspade.store.manifest import Manifest
from parspade.store.snapshot import Snapshot, open_snapshot
from parspade.store.writer import StoreWriter
from parspade.updating import bookkeeping
from parspade.updating.afresh import mine_afresh
from parspade.updating.effort import Effort
from parspade.updating.ism import phase_one, phase_two
from parspade.updating.moves import find_moves
from parspade.updating.request import UpdateRequest

log = logging.getLogger(__name__)


def update_store(folder: Path, request: UpdateRequest) -> tuple[Snapshot, UpdateReport]:
    report = UpdateReport()
    run = Run(request.run_options, report)
    with StoreWriter.for_updating(folder) as writer, run:
        snapshot = _update(writer, open_snapshot(folder), request, run, report)
    report.finish()
    return snapshot, report


def _update(
    writer: StoreWriter, old: Snapshot, request: UpdateRequest, run: Run, report: UpdateReport
) -> Snapshot:
    workspace = run.workspace(writer.work_folder)
    bookkeeping.require_ids(request.forget, old.manifest.input_options)
    writer.begin(old.manifest)
    with run.stage("read"):
        ledger = old.ledger("An update")
        known_batches = len(ledger.batches)
        before = old.whole_manifest("An update")
        report.retracted_batches = bookkeeping.retract(ledger, request.retract)
        events = _read(request, before, ledger, run, workspace, report)
    manifest = _next_manifest(before, events, request)
    with run.stage("index"):
        tree, item_ids, numbers = renumbered(old, events)
        stored = Idlists(old.idlists("An update").blocks, item_ids, manifest.clock.decimals)
        ignored = bookkeeping.among(tree.labels, manifest.input_options.ignore_item)
        if events:
            _compare(stored, events, numbers, ignored, request, run, workspace, report)
        names, chunk_names = number_names(events, item_ids[numbers], ledger.names)
        change = Change(
            events=events,
            numbers=numbers,
            forget=texts_of(request.forget),
            cutoff=_cutoff(manifest),
            expires=manifest.expired_before != old.manifest.expired_before,
            names=chunk_names,
            withdrawn=report.retracted_batches + report.replaced_batches,
            grown=report.grown_batches,
            refiltered=[each.batch.number for each in events.arrivals if each.lifts_filters]
            if events
            else [],
            repeating=ledger.repeating,
            erasures=ledger.erasures,
            ignored=ignored,
            once_unread=bookkeeping.unread_items(ledger, tree.labels),
        )
        judge = Effort.of(tree, manifest, run.tuning).remining_is_quicker
        applied = apply_change(
            stored, change, writer, run, workspace, judge, request.record_moves is not None
        )
        # A change of the threshold alone has no bucket to judge by.
        remine = report.remined = bool(applied.too_large) or (not applied.affected and judge(applied, 1))
        is_retry = _is_retry(request, old.manifest, manifest, events, applied, report)
        del events, change
    bookkeeping.report_erasures(request.forget, applied)
    report.affected_customers, report.patterns = applied.affected, manifest.patterns
    report.customers = manifest.customers + applied.customer_gain
    report.min_count = manifest.threshold.min_count(report.customers)
    touched = report.replaced_batches or report.retracted_batches or len(ledger.batches) > known_batches
    erases = bool(applied.purge or applied.erasures)
    if (
        is_retry
        and manifest.ledger
        and not (touched or erases or manifest.input_options != before.input_options)
    ):
        report.remined = False
        return old

    with report.phase("compact"):
        used_ids = item_ids[tree.support[: len(item_ids)] + applied.gains > 0]
        ledger = bookkeeping.after(replace(ledger, names=names), applied, manifest.input_options, used_ids)
        manifest = replace(manifest, ledger=writer.add_ledger(ledger), batches=[])
        catalog = Catalog.of(item_ids, ledger.names.shown(item_ids))
        idlists = Idlists(stored.blocks + applied.blocks, item_ids, stored.decimals)
        idlists = compact(idlists, writer, run.tuning.block_entries, applied.purge)
    if not erases:
        writer.spare_readers()
    manifest = replace(manifest, customers=report.customers, blocks=[block.entry for block in idlists.blocks])
    ahead = partial(writer.draft.ahead, catalog, manifest)
    context = Context(run, workspace, writer.work_folder, manifest.constraints, manifest.clock, ahead)
    gained = phase_one(context, tree, applied, idlists) if not remine or request.record_moves else tree
    if remine:
        new = mine_afresh(context, idlists, tree, applied, report)
    else:
        new = phase_two(context, idlists, tree, gained, report.min_count, report)
    if request.record_moves and not is_retry:
        request.record_moves(*find_moves(context, tree, gained, new, applied, idlists, catalog.names))
    report.patterns = new.count_patterns()
    report.added = report.patterns - manifest.patterns + report.dropped - report.promoted
    with run.stage("write"):
        manifest = replace(manifest, patterns=report.patterns)
        return writer.commit(*without_unused_items(new, catalog), manifest, run)


def _read(
    request: UpdateRequest,
    manifest: Manifest,
    ledger: Ledger,
    run: Run,
    workspace: Workspace,
    report: UpdateReport,
) -> EventLog | None:
    if request.source is None:
        return None
    options = request.options.over(manifest.input_options)
    recogniser = Recogniser(
        options,
        ledger.batches,
        ledger.salt,
        ledger.inherited_digests,
        reapply=request.reapply,
        replace=request.replace,
    )
    events = read_events(
        request.source,
        options,
        run,
        workspace,
        clock=manifest.clock,
        last_number=manifest.last_number,
        recogniser=recogniser,
    )
    report.rows, report.skipped_rows = events.rows, events.skipped_rows
    report.skipped_batches = recogniser.skipped + recogniser.held_back
    bookkeeping.report_skipped(recogniser.skipped, recogniser.held_back)
    succeeded = report.replaced_batches if request.replace else report.grown_batches
    for arrival in events.arrivals:
        (succeeded if arrival.succeeds else report.new_batches).append(arrival.batch.number)
    for block in manifest.blocks:
        if max(map(abs, block.ticks)) * 10 ** (events.clock.decimals - block.decimals) > MAX_TICK:
            raise InputError(
                f"The increment's times have {events.clock.decimals} decimals, too many for the size of the "
                "store's times. Round them."
            )
    return events


def _compare(
    stored: Idlists,
    events: EventLog,
    numbers: np.ndarray,
    ignored: np.ndarray,
    request: UpdateRequest,
    run: Run,
    workspace: Workspace,
    report: UpdateReport,
) -> None:
    """Find the inputs that repeat earlier steps, and refuse those that seem to be corrections."""
    is_ordered = events.remembered.ties == "ordered"
    suspects = [each for each in events.arrivals if each.may_correct and not request.reapply]
    if is_ordered or suspects:
        from parspade.indexing.overlaps import Overlaps

        withdrawn = report.retracted_batches + report.replaced_batches + report.grown_batches
        overlaps = Overlaps(stored, events, numbers, withdrawn, run, workspace)
        if is_ordered:
            overlaps.find_repeats()
        overlaps.refuse_corrections(suspects, ignored)


def _is_retry(
    request: UpdateRequest,
    old: Manifest,
    new: Manifest,
    events: EventLog | None,
    applied: Applied,
    report: UpdateReport,
) -> bool:
    """Whether all that is asked was done before. Then the first run's list of changes must stay."""
    if applied.affected or (old.threshold, old.expired_before) != (new.threshold, new.expired_before):
        return False
    arrivals = events.arrivals if events else []
    if report.grown_batches or any(not (each.succeeds or each.twin) for each in arrivals):
        return False
    settings = request.threshold or request.expire_before is not None
    return bool(report.skipped_batches or arrivals or request.retract or applied.erased_before or settings)


def _next_manifest(manifest: Manifest, events: EventLog | None, request: UpdateRequest) -> Manifest:
    manifest = replace(
        manifest, threshold=request.threshold or manifest.threshold, updates=manifest.updates + 1
    )
    if events:
        manifest = replace(manifest, clock=events.clock, input_options=events.remembered)
        manifest = replace(manifest, last_number=events.last_number)
    if request.expire_before is not None:
        time_format = request.options.over(manifest.input_options).time_format
        cutoff = read_instant(request.expire_before, manifest.clock, time_format, "--expire-before")
        if manifest.expired_before is None or cutoff > Decimal(manifest.expired_before):
            manifest = replace(manifest, expired_before=f"{cutoff:f}")
        elif cutoff < Decimal(manifest.expired_before):
            log.warning("The store already expires events up to a later time, and keeps that cutoff.")
    return manifest


def _cutoff(manifest: Manifest) -> int | None:
    if manifest.expired_before is None:
        return None
    tick = math.ceil(Fraction(manifest.expired_before) * 10**manifest.clock.decimals)
    return max(-MAX_TICK, min(tick, MAX_TICK + 1))
