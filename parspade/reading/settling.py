"""The tasks that go over a chunk again, once something is decided that only the whole log can tell."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.model.arrays import offsets_of, to_arrow
from parspade.reading.chunks import Chunk
from parspade.reading.columns.cleaning import find_doubtful, find_empty
from parspade.reading.times.calendar_text import ONLY_STYLE
from parspade.reading.times.decimals import Ticks
from parspade.reading.times.reconciling import chosen
from parspade.runtime.workspace import Workspace

MISSING, IGNORED = -1, -2  # in place of an item's code


class Decisions(NamedTuple):
    style: str
    decimals: int
    text_ids: bool  # so words like NA are ids too

    def hold_for(self, chunk: Chunk, item_codes: np.ndarray) -> bool:
        """Whether a chunk with one style on one scale can stay as it is."""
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
    ticks = chosen(rows.by_style, decisions.style)
    rows, stays = rows._replace(by_style={ONLY_STYLE: ticks}), decisions.hold_for(chunk, item_codes)
    if not stays:
        items = item_codes.take(rows.codes["item"])
        kept, ignored = items >= 0, int(np.count_nonzero(items == IGNORED))
        if rows.customers is not None and not decisions.text_ids:
            kept &= ~find_doubtful(rows.customers).take(rows.customer)
        rows = rows.where(kept)
    ticks = rows.by_style[ONLY_STYLE]
    on_scale = isinstance(ticks.decimals, int) and ticks.decimals == scale
    digest = chunk.digest_of(
        rows, ticks.values if on_scale else ticks.wrapped(scale), rows.hashes(first_sequence)
    )
    if stays and isinstance(ticks.decimals, int):
        return None, digest, 0
    final = Ticks(ticks.rescaled(decisions.decimals), decisions.decimals)
    return (
        chunk.holding(rows._replace(by_style={ONLY_STYLE: final}), workspace, with_digest=False),
        digest,
        ignored,
    )


def number_sequences(chunk: Chunk, first: int, id_ranges: list[list[int]], workspace: Workspace) -> Chunk:
    """The chunk begins with its batch's sequence `first`. A range from 0 is in the store already."""
    (first_ids, sizes), places = np.array(id_ranges).T, np.arange(first, first + chunk.sequences)
    bounds = offsets_of(sizes)
    part = bounds.searchsorted(places, "right") - 1
    ids, rows = first_ids[part] + places - bounds[part], chunk.rows()
    if not first_ids.all():
        is_new = first_ids[part] > 0
        ids, rows = ids[is_new], rows.where(is_new[rows.customer])
        rows = rows._replace(customer=rows.customer - np.int32(len(is_new) - len(ids)))
    return chunk.holding(
        rows._replace(customers=to_arrow(ids).cast(pa.large_string())), workspace, with_digest=False
    )
