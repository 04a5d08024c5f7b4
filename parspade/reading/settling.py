"""The tasks that go over a chunk again, once something is decided that only the whole log can tell."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.model.arrays import to_arrow
from parspade.reading.chunks import Chunk
from parspade.reading.columns.cleaning import find_doubtful, find_empty
from parspade.reading.times.calendar_text import ONLY_READING
from parspade.reading.times.decimals import Ticks
from parspade.reading.times.reconciling import chosen
from parspade.runtime.workspace import Workspace

MISSING, IGNORED = -1, -2  # in place of an item's code


class Decisions(NamedTuple):
    reading: str
    decimals: int
    text_ids: bool  # so words like NA are ids too

    def hold_for(self, chunk: Chunk, item_codes: np.ndarray) -> bool:
        """Whether a chunk with one reading on one scale can stay as it is."""
        return (
            list(chunk.decimals.values()) == [self.decimals]
            and (self.text_ids or not chunk.ids.has_doubtful)
            and (
                item_codes.min(initial=0) >= 0
                or bool((find_empty(chunk.labels["item"]) | (item_codes >= 0)).all())
            )
        )


def settle(
    chunk: Chunk,
    decisions: Decisions,
    item_codes: np.ndarray,
    scale: int,
    first_sequence: int,
    workspace: Workspace,
) -> tuple[Chunk | None, int, int]:
    """The chunk as decided if that differs, its digest with times on `scale`, and its ignored rows."""
    rows, ignored = chunk.rows(), 0
    ticks = chosen(rows.readings, decisions.reading)
    rows, stays = rows._replace(readings={ONLY_READING: ticks}), decisions.hold_for(chunk, item_codes)
    if not stays:
        items = item_codes.take(rows.codes["item"])
        kept, ignored = items >= 0, int(np.count_nonzero(items == IGNORED))
        if rows.customers is not None and not decisions.text_ids:
            kept &= ~find_doubtful(rows.customers).take(rows.customer)
        rows = rows if kept.all() else rows.take(np.flatnonzero(kept))
    ticks = rows.readings[ONLY_READING]
    on_scale = isinstance(ticks.decimals, int) and ticks.decimals == scale
    digest = chunk.digest_of(
        rows, ticks.values if on_scale else ticks.wrapped(scale), rows.hashes(first_sequence)
    )
    if stays and isinstance(ticks.decimals, int):
        return None, digest, 0
    final = Ticks(ticks.rescaled(decisions.decimals), decisions.decimals)
    return (
        chunk.holding(rows._replace(readings={ONLY_READING: final}), workspace, with_digest=False),
        digest,
        ignored,
    )


def number_sequences(chunk: Chunk, first: int, workspace: Workspace) -> Chunk:
    ids = to_arrow(np.arange(first, first + chunk.sequences)).cast(pa.large_string())
    return chunk.holding(chunk.rows()._replace(customers=ids), workspace, with_digest=False)
