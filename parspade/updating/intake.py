"""Finding, judging and reading an update's inputs, and setting aside those that can't be applied."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from parspade.errors import InputError, UsageError
from parspade.indexing.overlaps import settle_overlaps
from parspade.model.batch_record import BatchRecord
from parspade.model.clock import MAX_TICK
from parspade.model.reports import InputReport, UpdateReport
from parspade.reading.arrivals import Arrival, Verdict
from parspade.reading.event_log import EventLog, read_batches
from parspade.reading.files import File
from parspade.reading.finding import FileFinder
from parspade.reading.recognising import Recogniser
from parspade.reading.sources import Batch, find_batches
from parspade.reading.urls import without_secrets
from parspade.runtime.run import Run
from parspade.runtime.workspace import Workspace
from parspade.store.idlists import Idlists
from parspade.store.ledger import Ledger
from parspade.store.manifest import Manifest
from parspade.store.snapshot import is_store
from parspade.updating.request import UpdateRequest

log = logging.getLogger(__name__)

_MOST_NAMED = 3
_NOTICES = {
    Verdict.KNOWN: (
        "{name} was applied before, so it is skipped. To count it again, give --reapply. To read it with "
        "other options, give --replace."
    ),
    Verdict.WITHDRAWN: "{name} was retracted or replaced, so it stays out. To apply it, give it alone.",
    Verdict.REPLACEMENT: "{name} replaces batch {number}.",
    Verdict.GONE: "{name} has gone, so batch {number} is retracted.",
    Verdict.REFUSED: "{name} is set aside.\n  {reason}",
}


class Intake:
    def __init__(
        self, request: UpdateRequest, manifest: Manifest, stored: Idlists, run: Run, workspace: Workspace
    ) -> None:
        self._request, self._manifest, self._stored = request, manifest, stored
        self._run, self._workspace = run, workspace
        self._options = request.options.over(manifest.input_options)
        self._sets_aside = request.keep_going or request.dry_run
        self.has_moved = False  # whether some batch has another name now

    def read(
        self, ledger: Ledger, retracted: list[BatchRecord], report: UpdateReport
    ) -> tuple[EventLog, Ledger]:
        """The rows to apply, and the ledger with their batches."""
        intent, erasure_round = self._request.intent, ledger.erasures.next_round
        recogniser = Recogniser(self._options, ledger.batches, ledger.memory, intent, erasure_round)
        with ExitStack() as cleanup:
            finder = FileFinder(self._workspace.scratch, cleanup, is_increment=True)
            batches, unfound = self._find(finder)
            recogniser.judge(batches, finder, self._run, retracted)
            recogniser.inputs += unfound
            reasons = dict.fromkeys(each.reason for each in recogniser.inputs if each.reason)
            if reasons and not self._sets_aside:
                raise InputError("\n".join(reasons))
            events, recogniser = self._read_good(recogniser) if self._sets_aside else self._read(recogniser)
        self.has_moved = recogniser.has_moved
        report.rows, report.skipped_rows = events.rows, events.skipped_rows
        _report(recogniser.inputs, report, quietly=self._request.dry_run)
        return events, replace(ledger, batches=recogniser.records, memory=recogniser.memory)

    def _find(self, finder: FileFinder) -> tuple[list[Batch], list[Arrival]]:
        source: Any = self._request.source
        paths = [source] if isinstance(source, str | os.PathLike) else source
        is_list = isinstance(paths, list | tuple)
        for path in paths if is_list else ():
            if isinstance(path, str | os.PathLike) and is_store(path):
                raise UsageError(f"{path} is a store, and an update takes event logs. Give the new logs.")
        if not (self._sets_aside and is_list and all(isinstance(each, str | os.PathLike) for each in paths)):
            batches = find_batches(source, finder, self._options)
            # A stream can't be read again without the bad inputs.
            has_frames = not all(isinstance(each.content, File) for each in batches)
            if self._sets_aside and has_frames and len(batches) > 1:
                raise UsageError("--keep-going and --dry-run take paths, or one frame.")
            return batches, []
        batches, unfound = [], []
        for path in paths:
            try:
                batches += find_batches([path], finder, self._options)
            except InputError as error:
                unfound.append(arrival := Arrival(Batch(without_secrets(os.fspath(path)), None)))
                arrival.refuse(error)
        return batches, unfound

    def _read(self, recogniser: Recogniser) -> tuple[EventLog, Recogniser]:
        manifest, run, workspace, stored = self._manifest, self._run, self._workspace, self._stored
        batches = [each.batch for each in recogniser.arrivals]
        events = read_batches(
            batches, self._options, run, workspace, manifest.clock, manifest.last_number, recogniser
        )
        for block in manifest.blocks:
            if max(map(abs, block.ticks)) * 10 ** (events.clock.decimals - block.decimals) > MAX_TICK:
                raise InputError(
                    f"The increment's times have {events.clock.decimals} decimals, too many for the size of "
                    "the store's times. Round them."
                )
        stored = Idlists(stored.blocks, stored.item_ids, events.clock.decimals)
        settle_overlaps(stored, events, recogniser.records, self._request.intent, run, workspace)
        return events, recogniser

    def _read_good(self, recogniser: Recogniser) -> tuple[EventLog, Recogniser]:
        """A fault may lie between two files, as with their kinds of time, so the bad are found by halving."""

        def failure_of(arrivals: list[Arrival]) -> Exception | None:
            try:
                self._read(recogniser.trial(arrivals))
            except (InputError, UsageError) as error:
                return error.with_traceback(None)
            return None

        def sift(good: list[Arrival], suspects: list[Arrival], error: Exception | None) -> list[Arrival]:
            if error is None:
                return good + suspects
            if len(suspects) == 1:
                suspects[0].refuse(error)
                return good
            for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]):
                good = sift(good, half, failure_of(good + half))
            return good

        arrivals = recogniser.remaining()
        try:
            return self._read(recogniser.trial(arrivals))
        except (InputError, UsageError) as error:  # an option may suit some files and not others
            if not arrivals:
                raise
            failure = error.with_traceback(None)  # which would keep the rows
        with _without_notices():
            sift([], arrivals, failure)
        return self._read(recogniser.trial(recogniser.remaining()))


@contextmanager
def _without_notices() -> Iterator[None]:
    logger = logging.getLogger("parspade")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _report(inputs: list[Arrival], report: UpdateReport, quietly: bool) -> None:
    def having(*verdicts: Verdict) -> list[Arrival]:
        return [each for each in inputs if each.verdict in verdicts]

    report.inputs = [
        InputReport(
            name=each.batch.name,
            taken_for=each.verdict.value,
            batch=each.number or None,
            reason=each.reason or None,
        )
        for each in inputs
    ]
    report.skipped_batches = [each.batch.name for each in having(Verdict.KNOWN, Verdict.WITHDRAWN)]
    report.set_aside = [each.batch.name for each in having(Verdict.REFUSED)]
    report.new_batches = [each.number for each in having(Verdict.NEW)]
    report.grown_batches = [each.number for each in having(Verdict.GROWN)]
    report.replaced_batches = [each.number for each in having(Verdict.REPLACEMENT)]
    report.retracted_batches += [each.number for each in having(Verdict.GONE)]
    if quietly:
        return
    named = [each for each in having(Verdict.KNOWN) if each.batch.is_named]
    named = named if len(named) <= _MOST_NAMED else []
    if others := len(having(Verdict.KNOWN)) - len(named):
        log.warning(
            "Skipped %s applied before.",
            "1 input that was" if others == 1 else f"{others:,} inputs that were",
        )
    for each in (*named, *having(*_NOTICES.keys() - {Verdict.KNOWN})):
        log.warning("%s", _NOTICES[each.verdict].format(name=each.batch.name, **vars(each)))
