"""Which cohort each of a store's customers is in, from a file, a mapping or a frame."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from parspade.errors import InputError
from parspade.model.arrays import offsets_of, text_buffers, to_arrow, to_numpy
from parspade.model.labels import WHOLE_NUMBER_WITH_POINT
from parspade.queries.view import View

if TYPE_CHECKING:
    from parspade.store.idlists import Idlists

log = logging.getLogger(__name__)

NO_COHORT = -1
MOST_COHORTS = 100
_BYTES_PER_CUSTOMER = 120


class Membership(NamedTuple):
    names: list[str]
    blocks: list[np.ndarray]  # the cohort of each history of each block

    def sizes(self) -> np.ndarray:
        counts = (np.bincount(block + 1, minlength=len(self.names) + 1)[1:] for block in self.blocks)
        return sum(counts, np.zeros(len(self.names), np.int64))


def everyone(idlists: "Idlists", name: str) -> Membership:
    return Membership([name], [np.where(old, NO_COHORT, 0).astype(np.int8) for old in idlists.replaced])


def read_membership(view: View, idlists: "Idlists", cohorts: Any) -> Membership:
    """Cohorts come in the order of their names. One that has none of the store's customers is dropped."""
    from parspade.reading.side_files import Columns, two_columns

    view.allowance.workspace.require(_BYTES_PER_CUSTOMER * view.customers, "every customer's id and cohort")
    if isinstance(cohorts, Mapping):
        cohorts = Columns(customer=list(cohorts), cohort=list(cohorts.values()))
    source, ids, labels, may_have_header = two_columns(cohorts, "cohorts", "customer", "cohort")
    if (text_buffers(ids)[0] == ord(".")).any():
        ids = pc.replace_substring_regex(ids, WHOLE_NUMBER_WITH_POINT, r"\1")
    stored = idlists.current_customers()
    found = pc.index_in(ids, value_set=stored)
    strangers = found.null_count - (may_have_header and not found[0].is_valid)
    kept = pc.and_(found.is_valid(), to_arrow(to_numpy(pc.binary_length(labels)) > 0))
    customers, labels = to_numpy(found.filter(kept)), labels.filter(kept).dictionary_encode()
    if not len(customers):
        example = f", whose ids look like {stored[0].as_py()!r}" if len(stored) else ""
        raise InputError(f"{source} gives a cohort to none of the store's customers{example}.")
    if len(labels.dictionary) > MOST_COHORTS:
        raise InputError(f"{source} has {len(labels.dictionary):,} cohorts, and the limit is {MOST_COHORTS}.")
    names = sorted(labels.dictionary.to_pylist())
    numbers = np.array([*map(names.index, labels.dictionary.to_pylist())], np.int8)[to_numpy(labels.indices)]
    cohort = np.full(len(stored), NO_COHORT, np.int8)
    cohort[customers] = numbers
    for row in np.flatnonzero(cohort[customers] != numbers):
        raise InputError(
            f"{source} puts {stored[customers[row]].as_py()!r} in two cohorts: "
            f"{names[numbers[row]]!r} and {names[cohort[customers[row]]]!r}."
        )
    if strangers:
        log.warning("Ignored, as the store has no such customer: %s of the cohorts' rows.", f"{strangers:,}")
    if missing := np.count_nonzero(cohort == NO_COHORT):
        log.warning("Left out, as they are in no cohort: %s of the customers.", f"{missing:,}")
    blocks = everyone(idlists, "").blocks
    starts = offsets_of(np.array([np.count_nonzero(block == 0) for block in blocks], np.int64))
    for block, start, stop in zip(blocks, starts, starts[1:], strict=False):
        block[block == 0] = cohort[start:stop]
    return Membership(names, blocks)
