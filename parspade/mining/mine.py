"""A mine from start to end: input, idlists, search, store."""

import logging
import sys
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from parspade.errors import InputError, LimitError, NoEvents, UsageError
from parspade.indexing.first_blocks import index_log
from parspade.indexing.overlaps import settle_overlaps
from parspade.mining.checkpoint import fingerprint, load_start, save_start
from parspade.mining.overwriting import Overwritten
from parspade.mining.remining import adopt, store_among
from parspade.mining.top import grow_top
from parspade.model.intent import Intent
from parspade.model.settings import Constraints, Threshold
from parspade.model.tree import reseeded
from parspade.reading.event_log import read_events
from parspade.reading.finding import regular_files
from parspade.reading.hints import give_hints
from parspade.reading.input_options import InputOptions
from parspade.reading.receipts import Receipts
from parspade.reading.recognising import Recogniser
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.search.completion import grow
from parspade.search.scheduler import Context
from parspade.store.idlists import Idlists
from parspade.store.ledger import Ledger
from parspade.store.manifest import Manifest
from parspade.store.snapshot import Snapshot, lattice_path
from parspade.store.writer import StoreWriter, now
from parspade.version import VERSION

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MineRequest:
    options: InputOptions
    constraints: Constraints
    threshold: Threshold | None
    top: int | None
    intent: Intent = field(default_factory=Intent)


def mine_into(writer: StoreWriter, source: Any, request: MineRequest, run: Run, keep: bool) -> Snapshot:
    """Mine in the writer's folder, and commit there if the result is to be kept."""
    workspace = run.workspace(writer.work_folder)
    store, overwritten = store_among(source, request.options), Overwritten.at(writer)
    files = [lattice_path(store)] if store else regular_files(source)
    name = fingerprint(files, request) if files and keep else None
    start = load_start(writer, name) if name else None
    # With --scratch, the user wants no rows in the store's folder that needn't be there.
    folder = writer.work_folder if name and not run.options.scratch else None
    receipts = Receipts(workspace, folder, name or "", run.tuning.reading_at_risk_seconds)
    if start or receipts:
        run.report.resumed = True
        log.info("Resuming the unfinished mine of the same input.")
        writer.resume()
    else:
        writer.begin()
    if not start:
        try:
            if store:
                start = _from_store(store, overwritten, request, writer, run, keep)
            else:
                start = _from_log(source, overwritten, request, writer, run, workspace, receipts, keep)
        finally:
            writer.keep_unfinished = bool(receipts) and not isinstance(
                sys.exception(), InputError | UsageError
            )
        if name:
            save_start(writer, name, start, run)
        receipts.clear()
    with workspace.spilling():
        mined = _search(start, request, writer, run, workspace, keep)
    if not keep:
        return mined
    with run.stage("write"):
        return writer.commit(mined.tree, mined.catalog, mined.manifest, run)


def _from_store(
    store: Path, overwritten: Overwritten, request: MineRequest, writer: StoreWriter, run: Run, keep: bool
) -> Snapshot:
    with run.stage("index"):
        start, ledger = adopt(store, request.constraints, writer, run, keep)
    overwritten.require_kept_in(ledger, store)
    return _started(start, ledger, request, writer, keep)


def _from_log(
    source: Any,
    overwritten: Overwritten,
    request: MineRequest,
    writer: StoreWriter,
    run: Run,
    workspace: Workspace,
    receipts: Receipts,
    keep: bool,
) -> Snapshot:
    ledger, options, intent = overwritten.first_ledger(), request.options, request.intent
    recogniser = Recogniser(
        options, ledger.batches, ledger.memory if keep else None, intent, ledger.erasures.next_round
    )
    with run.stage("read"):
        events = read_events(
            source,
            options,
            run,
            workspace,
            last_number=overwritten.last_number,
            recogniser=recogniser,
            receipts=receipts,
        )
    run.report.rows, run.report.skipped_rows = events.rows, events.skipped_rows
    if events.rows == 0:
        files = regular_files(source)
        kept = " that --where and --ignore-item keep" if options.where or options.ignore_item else ""
        named = ", ".join(map(str, files[:3])) if files else "The input"
        raise NoEvents(f"{named} has no events: no row{kept} has a customer, a time and an item.")
    request.constraints.gaps(events.clock)  # refuses a wrong unit before the long part
    ledger, targets = overwritten.on_clock_of(events, ledger), request.constraints.ends_with
    with run.stage("index"):
        nothing = Idlists([], np.empty(0, np.int32), events.clock.decimals)
        settle_overlaps(nothing, events, ledger.batches, intent, run, workspace)
        idlists, seed, catalog, ledger = index_log(events, targets, ledger, writer, run, workspace, keep)
    manifest = Manifest(
        threshold=Threshold(1),
        constraints=request.constraints,
        clock=events.clock,
        input_options=events.remembered,
        written_by=VERSION,
        created=now(),
        updated=now(),
        customers=sum(block.entry.customers for block in idlists.blocks),
        last_number=events.last_number,
    )
    if request.constraints.occurrences:
        seed.support[:] = idlists.current_supports(occurrences=True)
    return _started(Snapshot(seed, catalog, manifest, opened_idlists=idlists), ledger, request, writer, keep)


def _started(
    start: Snapshot, ledger: Ledger, request: MineRequest, writer: StoreWriter, keep: bool
) -> Snapshot:
    """The items alone, under the request's threshold."""
    threshold, seed = request.threshold or Threshold(1), start.tree
    for label, support in zip(request.constraints.ends_with, seed.support[seed.first_root :], strict=False):
        if support == 0:
            log.warning("--ends-with %r: the data has no such item, so no pattern ends with it.", label)
    manifest = replace(
        start.manifest,
        threshold=threshold,
        blocks=[block.entry for block in start.idlists("Mining").blocks],
        ledger=writer.add_ledger(ledger) if keep else None,
    )
    return replace(start, tree=reseeded(seed, threshold.min_count(manifest.customers)), manifest=manifest)


def _search(
    start: Snapshot, request: MineRequest, writer: StoreWriter, run: Run, workspace: Workspace, keep: bool
) -> Snapshot:
    idlists, manifest, report = start.idlists("Mining"), start.manifest, run.report
    rows = sum(block.entry.layout["entries"][1] for block in idlists.blocks)
    give_hints(
        start.tree, request.threshold, manifest.customers, rows, manifest.input_options, manifest.constraints
    )
    ahead = partial(writer.draft.ahead, start.catalog, manifest) if keep and not request.top else None
    context = Context(run, workspace, writer.work_folder, manifest.constraints, manifest.clock, ahead)
    try:
        tree = (
            grow_top(context, idlists, start.tree, request.top)
            if request.top
            else grow(context, idlists, start.tree)
        )
    except LimitError:
        writer.keep_unfinished = False
        raise
    report.customers, report.min_count = manifest.customers, tree.min_count
    report.patterns = tree.count_patterns()
    threshold = request.threshold or Threshold(tree.min_count)
    return replace(
        start, tree=tree, manifest=replace(manifest, threshold=threshold, patterns=report.patterns)
    )
