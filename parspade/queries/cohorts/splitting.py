"""Who is compared with whom, and where their histories end."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from parspade.errors import ParspadeError, StoreError, UsageError
from parspade.kernels.hashes import hash_labels
from parspade.model.clock import KIND_NAMES
from parspade.queries.cohorts.population import NEVER, Population, first_times, slices_of
from parspade.queries.customers.membership import (
    NO_COHORT,
    Membership,
    everyone,
    read_membership,
)
from parspade.queries.customers.other_log import read_like
from parspade.queries.query_options import Filters
from parspade.queries.view import View
from parspade.search.scheduler import Context
from parspade.store.lattice_file import LATTICE_NAME
from parspade.store.snapshot import Snapshot, open_snapshot

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    cohorts: Any
    outcome: tuple[str, ...]
    against: Any
    cut_at: tuple[str, ...]
    alpha: float
    all: bool
    any_length: bool
    top: int | None
    filters: Filters

    def __post_init__(self) -> None:
        if (self.cohorts is not None) + bool(self.outcome) + (self.against is not None) != 1:
            raise UsageError("Give one of --cohorts, --outcome and --against.")
        if not self.alpha:
            raise UsageError("--alpha must be more than zero.")
        if self.filters.group or self.filters.taxonomy or self.filters.since:
            raise UsageError("contrast can't be combined with --group, --taxonomy or --since.")
        for label in set(self.outcome) & set(self.cut_at):
            raise UsageError(
                f"{label!r} is both --outcome and --cut-at, so everyone left would have the outcome."
            )


def other_side(view: View, against: Any) -> View:
    """The data of --against: a store, or a log that is read as the store's own was."""
    ours = view.snapshot.whole_manifest("--against")
    path = Path(against).expanduser() if isinstance(against, str | PathLike) else None
    if path and (path.name == LATTICE_NAME or (path / LATTICE_NAME).exists()):
        against = open_snapshot(path)
    elif path and path.suffix == ".arrow":
        with suppress(StoreError):  # a log, unless it is a copy of a lattice file
            against = open_snapshot(path)
    other = against if isinstance(against, Snapshot) else read_like(ours, against, view.allowance)
    other.idlists("--against")
    clock, limits = other.manifest.clock, ours.constraints
    if limits.timed and limits.gap_unit == "time" and clock.is_timestamp != ours.clock.is_timestamp:
        raise ParspadeError(
            f"The store's limits on time are for {KIND_NAMES[ours.clock.kind]}, "
            f"but --against has {KIND_NAMES[clock.kind]}."
        )
    if other.manifest.input_options.time_bucket != ours.input_options.time_bucket:
        log.warning(
            "The two stores were mined with different --time-bucket, which alone makes patterns differ."
        )
    return View(other, view.allowance)


def shared_customers(views: list[View]) -> int:
    if len(views) == 1:
        return 0
    if not all(view.snapshot.manifest.input_options.has_ids for view in views):
        log.info("Customers without ids are taken to be different ones on the two sides.")
        return 0
    (ours, theirs), shared = (view.snapshot.idlists("contrast") for view in views), 0
    for number, block in enumerate(theirs.blocks):
        ids = block.customers(theirs.current_places(number))
        shared += sum(len(copies.places) for copies in ours.current(ours.find(ids, hash_labels(ids))))
    return shared


def split(context: Context, views: list[View], question: Comparison) -> Population:
    endings, cuts = set(context.constraints.ends_with), (*question.outcome, *question.cut_at)
    if endings and endings <= set(cuts):
        raise UsageError(
            "The store's patterns all end with the item before which contrast cuts the histories. "
            "Mine without --ends-with."
        )
    views[0].explain_items(cuts)
    names: list[str] = []
    slices = []
    for view, side in zip(views, ("store", "against"), strict=False):
        idlists, ends = view.snapshot.idlists("contrast"), None
        members = (
            everyone(idlists, side)
            if question.cohorts is None
            else read_membership(view, idlists, question.cohorts)
        )
        if question.outcome:
            ends = first_times(context, view, question.outcome)
            for cohort, end in zip(members.blocks, ends, strict=True):
                cohort[(cohort == 0) & (end == NEVER)] = 1
            members = Membership(["outcome", "others"], members.blocks)
        if question.cut_at:
            outcomes, ends = ends, first_times(context, view, question.cut_at)
            _leave_out(members, [end == NEVER for end in ends], "they never reach --cut-at")
            if outcomes:
                _leave_out(members, [*map(np.less, outcomes, ends)], "they had the outcome before --cut-at")
        slices += slices_of(view, members, ends, len(names))
        names += members.names
    if len(names) < 2:
        raise ParspadeError(f"A contrast needs two or more cohorts, and there is only {names[0]!r}.")
    peopled = sorted({each.cohort for each in slices})
    for name in (name for cohort, name in enumerate(names) if cohort not in peopled):
        if len(peopled) < 2:
            raise ParspadeError(f"The cohort {name!r} has no customers, so there is nothing to compare.")
        log.warning("The cohort %r has no customers left.", name)
    slices = [each._replace(cohort=peopled.index(each.cohort)) for each in slices]
    return Population(context, views, [names[cohort] for cohort in peopled], slices)


def _leave_out(members: Membership, masks: list[np.ndarray], reason: str) -> None:
    before = members.sizes().sum()
    for cohort, mask in zip(members.blocks, masks, strict=True):
        cohort[mask] = NO_COHORT
    if count := before - members.sizes().sum():
        log.warning("Left out, as %s: %s of the customers.", reason, f"{count:,}")
