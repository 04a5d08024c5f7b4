"""A mine from start to end: input, idlists, search, store."""

import logging
import sys
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from parspade.errors import InputError, LimitError, UsageError
from parspade.indexing.first_blocks import index_log
from parspade.mining.checkpoint import fingerprint, load_start, save_start
from parspade.mining.top import grow_top
from parspade.model.settings import Constraints, Threshold
from parspade.model.tree import reseeded
from parspade.reading.event_log import EventLog, read_events
from parspade.reading.files import regular_files
from parspade.reading.hints import give_hints
from parspade.reading.input_options import InputOptions
from parspade.reading.receipts import Receipts
from parspade.reading.recognising import Recogniser
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.search.completion import grow
from parspade.search.scheduler import Context
from parspade.store.ledger import Ledger
from parspade.store.manifest import Manifest
from parspade.store.snapshot import Snapshot
from parspade.store.writer import StoreWriter, now
from parspade.version import VERSION

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MineRequest:
    options: InputOptions
    constraints: Constraints
    threshold: Threshold | None
    top: int | None


def mine_into(writer: StoreWriter, source: Any, request: MineRequest, run: Run, keep: bool) -> Snapshot:
    """Mine in the writer's folder, and commit there if the result is to be kept."""
    workspace = run.workspace(writer.work_folder)
    files = regular_files(source) if keep else None
    name = fingerprint(files, request) if files else None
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
            ledger = Ledger()
            recogniser = Recogniser(request.options, ledger.batches, ledger.salt if keep else "")
            events = _read(source, request, run, workspace, recogniser, receipts)
            start = _index(events, ledger, request, writer, run, workspace, keep)
            del events, recogniser
        finally:
            writer.keep_unfinished = bool(receipts) and not isinstance(
                sys.exception(), InputError | UsageError
            )
        if name:
            save_start(writer, name, start, run)
        receipts.clear()
    mined = _search(start, request, writer, run, workspace, keep)
    if not keep:
        return mined
    with run.stage("write"):
        return writer.commit(mined.tree, mined.catalog, mined.manifest, run)


def _read(
    source: Any,
    request: MineRequest,
    run: Run,
    workspace: Workspace,
    recogniser: Recogniser,
    receipts: Receipts,
) -> EventLog:
    with run.stage("read"):
        events = read_events(
            source, request.options, run, workspace, recogniser=recogniser, receipts=receipts
        )
    run.report.rows, run.report.skipped_rows = events.rows, events.skipped_rows
    if events.rows == 0:
        files, options = regular_files(source), request.options
        kept = " that --where and --ignore-item keep" if options.where or options.ignore_item else ""
        named = ", ".join(map(str, files[:3])) if files else "The input"
        raise InputError(f"{named} has no events: no row{kept} has a customer, a time and an item.")
    request.constraints.gaps(events.clock)  # refuses a wrong unit before the long part
    return events


def _index(
    events: EventLog,
    ledger: Ledger,
    request: MineRequest,
    writer: StoreWriter,
    run: Run,
    workspace: Workspace,
    keep: bool,
) -> Snapshot:
    targets, threshold = request.constraints.ends_with, request.threshold or Threshold(1)
    with run.stage("index"):
        idlists, seed, catalog, ledger = index_log(events, targets, ledger, writer, run, workspace, keep)
    customers = sum(block.entry.customers for block in idlists.blocks)
    manifest = Manifest(
        threshold=threshold,
        constraints=request.constraints,
        clock=events.clock,
        input_options=events.remembered,
        written_by=VERSION,
        created=now(),
        updated=now(),
        customers=customers,
        last_number=events.last_number,
        blocks=[block.entry for block in idlists.blocks],
        ledger=writer.add_ledger(ledger) if keep else None,
    )
    return Snapshot(reseeded(seed, threshold.min_count(customers)), catalog, manifest, opened_idlists=idlists)


def _search(
    start: Snapshot, request: MineRequest, writer: StoreWriter, run: Run, workspace: Workspace, keep: bool
) -> Snapshot:
    idlists, manifest, report = start.idlists("Mining"), start.manifest, run.report
    give_hints(start.tree, request.threshold, manifest.customers, manifest.input_options)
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
