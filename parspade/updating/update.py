"""An update from start to end: input, idlists, both phases, commit."""

import logging
import math
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from pathlib import Path

from parspade.errors import InputError
from parspade.indexing.increment import Change, apply_change
from parspade.indexing.keeping_out import Barrier
from parspade.indexing.merging import Overlaps
from parspade.indexing.naming import number_names
from parspade.indexing.numbering import renumbered, without_unused_items
from parspade.model.arrays import texts_of
from parspade.model.clock import MAX_TICK
from parspade.model.reports import UpdateReport
from parspade.reading.arrivals import Verdict
from parspade.reading.event_log import EventLog
from parspade.reading.times.any_column import read_instant
from parspade.runtime.allocator import uncounted
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.search.scheduler import Context
from parspade.store.compaction import compact
from parspade.store.idlists import Idlists
from parspade.store.lattice_file import Catalog
from parspade.store.ledger import Ledger
from parspade.store.manifest import FORMAT_VERSION, Manifest
from parspade.store.snapshot import Snapshot, open_snapshot
from parspade.store.writer import StoreWriter
from parspade.updating import bookkeeping
from parspade.updating.afresh import mine_afresh
from parspade.updating.effort import Effort
from parspade.updating.intake import Intake
from parspade.updating.ism import occurrence_limits, phase_one, phase_two
from parspade.updating.moves import find_moves
from parspade.updating.request import UpdateRequest

log = logging.getLogger(__name__)


def update_store(folder: Path, request: UpdateRequest) -> tuple[Snapshot, UpdateReport]:
    report = UpdateReport()
    run, writer = Run(request.run_options, report), StoreWriter.for_updating(folder)
    try:
        if request.dry_run:
            with run.temporary_folder() as scratch, run:
                _take_in(snapshot := open_snapshot(folder), request, run, run.workspace(scratch), report)
            report.customers, report.patterns = snapshot.manifest.customers, snapshot.manifest.patterns
            report.min_count = snapshot.tree.min_count
        else:
            with writer, run:
                workspace = run.workspace(writer.work_folder)
                with workspace.spilling():
                    snapshot = _update(writer, open_snapshot(folder), request, run, workspace, report)
    except InputError as error:
        raise InputError(f"{error}\nNothing was changed.") from error
    report.finish()
    return snapshot, report


def _take_in(
    old: Snapshot, request: UpdateRequest, run: Run, workspace: Workspace, report: UpdateReport
) -> tuple[EventLog | None, Ledger, Manifest, bool]:
    """All that can be refused. Gives the new rows, the ledger and manifest, and whether those changed."""
    old.manifest.constraints.require_count(request.threshold)
    bookkeeping.require_ids(request.forget, old.manifest.input_options)
    with run.stage("read"):
        ledger, before, events = old.ledger("An update"), old.whole_manifest("An update"), None
        batches, has_moved = len(ledger.batches), False
        retracted = bookkeeping.retract(ledger, request.retract, report)
        bookkeeping.mark_erased_lines(ledger, request.forget)
        if request.source is not None:
            intake = Intake(request, before, old.idlists("An update"), run, workspace)
            events, ledger = intake.read(ledger, retracted, report)
            has_moved = intake.has_moved
    manifest = _next_manifest(before, events, request)
    touched = (
        report.replaced_batches or report.retracted_batches or len(ledger.batches) > batches or has_moved
    )
    return events, ledger, manifest, bool(touched) or manifest.input_options != before.input_options


def _update(
    writer: StoreWriter,
    old: Snapshot,
    request: UpdateRequest,
    run: Run,
    workspace: Workspace,
    report: UpdateReport,
) -> Snapshot:
    writer.begin(old.manifest)
    # Reading keeps to the limit by itself, and its chunks would take the room of all later steps.
    events, known, manifest, touched = uncounted(_take_in, old, request, run, workspace, report)
    with run.stage("index"):
        tree, item_ids, numbers = renumbered(old, events)
        stored = Idlists(old.idlists("An update").blocks, item_ids, manifest.clock.decimals)
        names, chunk_names = number_names(events, item_ids[numbers], known.names)
        arrivals = events.arrivals if events else []
        read_again = [each.number for each in arrivals if each.verdict != Verdict.NEW and not each.adds_to]
        change = Change(
            events=events,
            numbers=numbers,
            forget=texts_of(request.forget),
            cutoff=_cutoff(manifest),
            expires=manifest.expired_before != old.manifest.expired_before,
            names=chunk_names,
            withdrawn=report.retracted_batches + read_again,
            overlaps=Overlaps.of(known.batches),
            barrier=Barrier.before(events, known, stored.decimals),
            occurrences=occurrence_limits(tree, manifest, request.record_moves is not None),
        )
        ledger = bookkeeping.with_erasures(known, request.forget, events, stored.decimals)
        judge = Effort.of(tree, manifest, run.tuning).remining_is_quicker
        applied = apply_change(
            stored, change, writer, run, workspace, judge, request.record_moves is not None
        )
        # A change of the threshold alone has no bucket to judge by, and streams' buckets must be added up.
        as_a_whole = not applied.affected or manifest.constraints.occurrences
        remine = report.remined = bool(applied.too_large) or (as_a_whole and judge(applied, 1))
        del events, change, arrivals
    forgotten_before = bookkeeping.report_erasures(request.forget, known, applied)
    is_retry = not applied.affected and _is_retry(request, old.manifest, manifest, forgotten_before, report)
    report.affected_customers, report.patterns = applied.affected, manifest.patterns
    report.customers = manifest.customers + applied.customer_gain
    report.min_count = manifest.threshold.min_count(report.customers)
    erases = bool(applied.purge) or ledger is not known
    if is_retry and manifest.format_version == FORMAT_VERSION and not (touched or erases):
        report.remined = False
        return old

    with report.phase("compact"):
        used_ids = item_ids[tree.support[: len(item_ids)] + applied.gains > 0]
        ledger = replace(ledger, names=names, where=manifest.input_options.where)
        ledger = ledger.counted(applied.row_gains, applied.namings, used_ids)
        if erases or applied.kept_out:
            ledger = ledger.without_names_of_empty_batches()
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


def _is_retry(
    request: UpdateRequest, old: Manifest, new: Manifest, forgotten_before: set[str], report: UpdateReport
) -> bool:
    """Whether all that is asked was done before. Then the first run's list of changes must stay."""
    if (old.threshold, old.expired_before) != (new.threshold, new.expired_before):
        return False
    if report.grown_batches or report.new_batches:
        return False
    settings = request.threshold or request.expire_before is not None
    return bool(report.inputs or request.retract or forgotten_before or settings)


def _next_manifest(manifest: Manifest, events: EventLog | None, request: UpdateRequest) -> Manifest:
    manifest = replace(
        manifest, threshold=request.threshold or manifest.threshold, updates=manifest.updates + 1
    )
    if events:
        manifest = replace(manifest, clock=events.clock, input_options=events.remembered)
    last_number = bookkeeping.last_number_after(request.forget, (events or manifest).last_number)
    manifest = replace(manifest, last_number=last_number)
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
