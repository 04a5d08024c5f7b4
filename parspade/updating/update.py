"""An update from start to end: input, idlists, both phases, commit."""

import logging
import math
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from parspade.errors import InputError
from parspade.indexing.increment import Change, apply_change
from parspade.indexing.numbering import (
    renumbered,
    without_unused_items,
)
from parspade.model.arrays import texts_of
from parspade.model.clock import MAX_TICK
from parspade.model.reports import UpdateReport
from parspade.reading.event_log import EventLog, read_events
from parspade.reading.times.any_column import read_instant
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.search.scheduler import Context
from parspade.store.compaction import compact
from parspade.store.idlists import Idlists
from parspade.store.manifest import Manifest
from parspade.store.snapshot import Snapshot, open_snapshot
from parspade.store.writer import StoreWriter
from parspade.updating.afresh import mine_afresh
from parspade.updating.effort import remining_is_quicker
from parspade.updating.ism import phase_one, phase_two
from parspade.updating.moves import find_moves
from parspade.updating.request import UpdateRequest

log = logging.getLogger(__name__)


def update_store(folder: Path, request: UpdateRequest) -> tuple[Snapshot, UpdateReport]:
    report = UpdateReport()
    run = Run(request.run_options, report)
    with StoreWriter.for_updating(folder) as writer, run:
        snapshot = _update(writer, open_snapshot(folder), request.source, request, run, report)
    report.finish()
    return snapshot, report


def _update(
    writer: StoreWriter, old: Snapshot, source: Any, request: UpdateRequest, run: Run, report: UpdateReport
) -> Snapshot:
    workspace = run.workspace(writer.work_folder)
    writer.begin(old.manifest)
    with run.stage("read"):
        events = _read(source, request, old.manifest, run, workspace, report)
    manifest = _next_manifest(old.manifest, events, request)
    with run.stage("index"):
        tree, catalog, numbers = renumbered(old, events)
        stored = Idlists(old.idlists("An update").blocks, catalog.ids, manifest.clock.decimals)
        expires = manifest.expired_before != old.manifest.expired_before
        change = Change(events, numbers, texts_of(request.forget), _cutoff(manifest), expires)
        judge = partial(remining_is_quicker, tree, manifest, tuning=run.tuning)
        applied = apply_change(
            stored, change, writer, run, workspace, judge, request.record_moves is not None
        )
        # A change of the threshold alone has no bucket to judge by.
        remine = report.remined = bool(applied.too_large) or (not applied.affected and judge(applied, 1))
        del events, change
    for customer in set(request.forget) - applied.forgotten:
        log.warning("--forget %r: the store has no such customer.", customer)
    report.affected_customers, report.patterns = applied.affected, manifest.patterns
    report.customers = manifest.customers + applied.customer_gain
    report.min_count = manifest.threshold.min_count(report.customers)
    same_settings = not expires and manifest.threshold == old.manifest.threshold
    is_retry = report.skipped_batches and manifest.batches == old.manifest.batches and same_settings
    if is_retry and not (applied.affected or applied.purge):
        return old

    with report.phase("compact"):
        idlists = Idlists(stored.blocks + applied.blocks, catalog.ids, stored.decimals)
        idlists = compact(idlists, writer, run.tuning.block_entries, applied.purge)
    context = Context(run, workspace, writer.work_folder, manifest.constraints, manifest.clock)
    gained = phase_one(context, tree, applied, idlists) if not remine or request.record_moves else tree
    if remine:
        new = mine_afresh(context, idlists, tree, applied, report)
    else:
        new = phase_two(context, idlists, tree, gained, report.min_count, report)
    if request.record_moves:
        request.record_moves(*find_moves(context, tree, gained, new, applied, idlists))
    report.patterns = int(np.count_nonzero(new.patterns()))
    report.added = report.patterns - manifest.patterns + report.dropped - report.promoted
    with run.stage("write"):
        blocks = [block.entry for block in idlists.blocks]
        manifest = replace(manifest, customers=report.customers, patterns=report.patterns, blocks=blocks)
        return writer.commit(*without_unused_items(new, catalog), manifest, run)


def _read(
    source: Any,
    request: UpdateRequest,
    manifest: Manifest,
    run: Run,
    workspace: Workspace,
    report: UpdateReport,
) -> EventLog | None:
    if source is None:
        return None
    events = read_events(
        source,
        request.options.over(manifest.input_options),
        run,
        workspace,
        clock=manifest.clock,
        last_number=manifest.last_number,
        applied=() if request.reapply else set(manifest.batches),
    )
    report.rows, report.skipped_rows = events.rows, events.skipped_rows
    report.skipped_batches = list(events.repeated)
    for name in events.repeated:
        log.warning("%s was applied before, so it is skipped. To apply it again, give --reapply.", name)
    for block in manifest.blocks:
        if max(map(abs, block.ticks)) * 10 ** (events.clock.decimals - block.decimals) > MAX_TICK:
            raise InputError(
                f"The increment's times have {events.clock.decimals} decimals, too many for the size of the "
                "store's times. Round them."
            )
    return events


def _next_manifest(manifest: Manifest, events: EventLog | None, request: UpdateRequest) -> Manifest:
    manifest = replace(
        manifest, threshold=request.threshold or manifest.threshold, updates=manifest.updates + 1
    )
    if events:
        batches = sorted({*manifest.batches, *events.batches})
        manifest = replace(manifest, clock=events.clock, input_options=events.remembered)
        manifest = replace(manifest, batches=batches, last_number=events.last_number)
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
