"""`parspade.mine`, `parspade.open` and `parspade.summary`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from parspade import signatures
from parspade.errors import UsageError
from parspade.lattice import Lattice
from parspade.model.intent import Intent
from parspade.model.keywords import split_keywords, whole_number
from parspade.model.labels import clean_labels, several
from parspade.model.reports import Report
from parspade.model.settings import NEVER_REACHED, Constraints, Threshold
from parspade.reading.input_options import InputOptions
from parspade.runtime.allowance import Allowance
from parspade.runtime.run import Run, RunOptions, StrPath
from parspade.signatures import GapUnit, Items, Overlap, Share, Span, public, take
from parspade.store.snapshot import open_snapshot
from parspade.store.writer import StoreWriter

if TYPE_CHECKING:
    import pyarrow as pa

    from parspade.queries.summary.result import SummaryResult


@public
def open(store: StrPath, **options: Unpack[signatures.RunKeywords]) -> Lattice:
    """Open a store's folder, or a lattice file on its own.

    Keywords say how to run, as for `mine`. They hold for every query and update through this handle.
    """
    return Lattice(open_snapshot(store), allowance=Allowance().changed(dict(options)))


@public
def mine(
    source: Any,
    min_support: Share = None,
    *,
    top: int | None = None,
    closed: bool = False,
    occurrences: bool = False,
    store: StrPath | None = None,
    overwrite: bool = False,
    reapply: bool = False,
    overlap: Overlap = None,
    max_length: int | None = None,
    max_events: int | None = None,
    max_event_size: int | None = None,
    ends_with: Items = None,
    min_gap: Span = None,
    max_gap: Span = None,
    max_window: Span = None,
    gap_unit: GapUnit = "time",
    **options: Unpack[signatures.ReadKeywords],
) -> Lattice:
    """Find every frequent pattern of an event log.

    source: a path, a list of paths, anything with Arrow's stream interface, or a list of sequences.
        The path of a store mines its data again, and keeps its batches, erasures and input options.
    min_support: a count (250), a percentage ("0.25%") or a fraction (0.0025).
    top: instead of min_support, use the highest count that leaves this many patterns.
    closed: search for the closed patterns only, which may be few where all patterns would never fit.
    occurrences: count a pattern's occurrences that don't overlap, and not its customers. It is for long
        streams, and needs max_window or max_gap, and a min_support that is a count.
    store: the folder to keep the result in. With None, nothing is kept and it can't be updated.
    overwrite: replace an existing store, once the new one is complete. Its erasures stay in force.
    reapply, overlap: what it means that one input repeats another, as for `Lattice.update`.
    max_length, max_events, max_event_size: limits on a pattern's items, events, and items per event.
    ends_with: mine only patterns with one of these items in their last event.
    min_gap, max_gap, max_window: inclusive limits between consecutive events, and from first to last.
    gap_unit: "time", or "events" to count positions.

    The keywords from `customer` on say how to read the log, and those from `n_jobs` on how to run.
    """
    if (min_support is None) == (top is None):
        raise UsageError("Give either --min-support or --top.")
    if store == "":
        raise UsageError("-o needs the name of a folder, and it is empty.")
    top = whole_number("top", top)
    threshold = None if min_support is None else Threshold.parse(min_support)
    gaps = (None if gap is None else str(gap).strip() for gap in (min_gap, max_gap, max_window))
    targets = tuple(sorted(set(clean_labels(several(ends_with)))))
    shape = max_length, max_events, max_event_size, targets
    constraints = Constraints(*shape, *gaps, gap_unit, bool(closed), bool(occurrences))  # type: ignore[call-arg,arg-type]
    constraints.require_count(threshold)
    run_options, input_options = split_keywords(dict(options), RunOptions, InputOptions)
    report = Report()
    run = Run(run_options, report, constraints.units)
    with ExitStack() as stack:
        folder = stack.enter_context(run.temporary_folder()) if store is None else Path(store)
        writer = stack.enter_context(StoreWriter.for_mining(folder, overwrite))
        stack.enter_context(run)
        from parspade.mining.mine import MineRequest, mine_into

        request = MineRequest(
            input_options, constraints, threshold, top, Intent(reapply=reapply, overlap=overlap)
        )
        snapshot = mine_into(writer, source, request, run, keep=store is not None)
    report.finish()
    # A cluster or a progress bar may be gone by the time that the handle is asked something.
    kept = RunOptions(run_options.n_jobs, memory_limit=run_options.memory_limit, scratch=run_options.scratch)
    return Lattice(snapshot, report, Allowance(kept))


@public
def summary(
    source: Any,
    *,
    as_text: bool = False,
    int_ids: bool = False,
    **options: Unpack[signatures.LogSummaryKeywords],
) -> "pa.Table":
    """The few patterns of a log whose order is least likely to be chance. It needs no mine.

    source: whatever `mine` takes, such as a path, a frame or the path of a store.

    The keywords are those of `Lattice.summary`, and those of `mine` that say how to read and to run.
    """
    return select_summary(source, **options).table(as_text=as_text, int_ids=int_ids)


@public
def select_summary(source: Any, **keywords: Unpack[signatures.LogSummaryKeywords]) -> "SummaryResult":
    """The answer of `summary`, to show, plot or turn into a data frame."""
    from parspade.mining.remining import store_among

    options: dict[str, Any] = dict(keywords)
    asked = take(options, signatures.SummaryKeywords, but=signatures.RunKeywords)
    run_options, input_options = split_keywords(options, RunOptions, InputOptions)
    store = store_among(source, input_options)
    # No pattern reaches this count, so the mine only makes the idlists.
    lattice = open(store) if store else mine(source, NEVER_REACHED, **options)
    return lattice.select_summary(**asked, **vars(run_options))
