"""Synthetic event logs by Agrawal and Srikant's Quest procedure, as in section 6 of the ISM paper."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Annotated, NamedTuple, TypedDict, Unpack

from parspade.errors import UsageError
from parspade.quest.database import SCHEMA, batches, split_batches
from parspade.quest.parameters import Quest, Split
from parspade.quest.saving import format_of, writer
from parspade.runtime.drafts import draft_of
from parspade.signatures import public

__all__ = ["SCHEMA", "Generated", "Quest", "Split", "batches", "generate", "split_batches"]


class Generated(NamedTuple):
    """The number of rows written to each file."""

    rows: int
    increment_rows: int = 0


class QuestKeywords(TypedDict, total=False):
    events: Annotated[float, Quest.events]
    seed: Annotated[int, Quest.seed]
    event_size: Annotated[float, Quest.event_size]
    items: Annotated[int, Quest.items]
    itemsets: Annotated[int, Quest.itemsets]
    itemset_size: Annotated[float, Quest.itemset_size]
    patterns: Annotated[int, Quest.patterns]
    pattern_events: Annotated[float, Quest.pattern_events]
    correlation: Annotated[float, Quest.correlation]
    corruption: Annotated[float, Quest.corruption]


@public
def generate(
    output: str | PathLike[str],
    customers: int,
    *,
    increment: str | PathLike[str] | None = None,
    increment_customers: str | float | None = None,
    increment_events: str | float | None = None,
    **parameters: Unpack[QuestKeywords],
) -> Generated:
    """Write a synthetic event log as CSV, Parquet or SPMF, by the extension of `output`.

    The keywords from `events` on are the means and sizes of `Quest`. Given an `increment` file,
    a share of the customers (1%) have a share of their events (20%), the last ones, written there
    instead. Existing files are replaced once the new ones are complete.
    """
    quest = Quest(customers, **parameters)
    split = Split.parse(increment_customers, increment_events)
    paths = [Path(path) for path in (output, increment) if path is not None]
    formats = [format_of(path) for path in paths]
    if increment is None:
        if (increment_customers, increment_events) != (None, None):
            raise UsageError("--increment-customers and --increment-events need --increment FILE.")
    elif paths[0].resolve() == paths[1].resolve():
        raise UsageError(f"The output and the increment must be two files, but both are {paths[0]}.")
    elif "spmf" in formats and split.events < 1:
        raise UsageError(
            "SPMF has no customer ids, so an increment can't extend the customers of the original. "
            "Write both as CSV or Parquet, or give --increment-events 100% to move whole customers."
        )

    rows = [0] * len(paths)
    with ExitStack() as stack:
        # Drafts are entered first, so that neither is published until both are closed.
        drafts = [stack.enter_context(draft_of(path)) for path in paths]
        writers = [stack.enter_context(writer(draft)) for draft in drafts]
        for parts in zip(batches(quest)) if increment is None else split_batches(quest, split):
            for index, part in enumerate(parts):
                writers[index](part)
                rows[index] += len(part)
    return Generated(*rows)
