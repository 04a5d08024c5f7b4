"""Which cohort each of a store's customers is in, from a file, a mapping or a frame."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import InputError, UsageError
from parspade.model.arrays import offsets_of, text_buffers, texts_of, to_arrow, to_numpy
from parspade.model.labels import WHOLE_NUMBER_WITH_POINT, spell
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
    view.allowance.workspace.require(_BYTES_PER_CUSTOMER * view.customers, "every customer's id and cohort")
    source, ids, labels, may_have_header = _columns(cohorts)
    if (text_buffers(ids)[0] == ord(".")).any():
        ids = pc.replace_substring_regex(ids, WHOLE_NUMBER_WITH_POINT, r"\1")
    current = (block.customers(idlists.current_places(number)) for number, block in enumerate(idlists.blocks))
    stored = pa.concat_arrays([texts_of([]), *current])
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


def _columns(cohorts: Any) -> tuple[str, pa.Array, pa.Array, bool]:
    """A name for messages, the ids and the cohorts as clean text, and whether a header may lead them."""
    from parspade.reading.side_files import read_columns

    source = "cohorts"
    if isinstance(cohorts, str | PathLike):
        source, path = str(cohorts), Path(cohorts).expanduser()
        if path.suffix.lower() != ".parquet":
            return source, *read_columns(path, "customer", "cohort")
        import pyarrow.parquet as pq

        try:
            cohorts = pq.ParquetFile(path).read()
        except pa.ArrowInvalid as error:
            raise InputError(f"Can't read {source}: {error}") from None
    if isinstance(cohorts, Mapping):
        named = {"customer": list(cohorts), "cohort": list(cohorts.values())}
    elif hasattr(cohorts, "iloc"):  # pandas, whose index holds the ids if no column does
        named = dict(cohorts.items()) if cohorts.ndim == 2 else {"cohort": cohorts}
        if len(named) == 1 or ("customer" in cohorts.index.names and "customer" not in named):
            if cohorts.index.name is None and type(cohorts.index).__name__ == "RangeIndex":
                raise InputError("cohorts has only row numbers. Give it the customers' ids as a named index.")
            named = {"customer": cohorts.index} | named
    elif hasattr(cohorts, "__arrow_c_stream__") and hasattr(cohorts, "columns"):
        table = pa.table(cohorts)
        named = {name: table[name].combine_chunks() for name in table.column_names}
    else:
        raise UsageError("cohorts must be a mapping of customer to cohort, a frame of the two, or a path.")
    named = {str(name).casefold(): column for name, column in named.items()}
    names = ["customer", "cohort"] if {"customer", "cohort"} <= named.keys() else list(named)
    if len(names) != 2:
        raise InputError(f"{source} needs just two columns, or two named 'customer' and 'cohort'.")
    return source, _texts(named[names[0]]), _texts(named[names[1]]), False


def _texts(values: Any) -> pa.LargeStringArray:
    """Values as the input reader spells them. A missing one is empty."""
    from parspade.reading.side_files import clean_column

    column = values
    with suppress(pa.ArrowException, OverflowError):  # values of several types
        column = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    kind = column.type if isinstance(column, pa.Array) else pa.null()
    if kind not in (pa.string(), pa.large_string()) and not pa.types.is_integer(kind):
        values = column.to_pylist() if isinstance(column, pa.Array) else column
        column = texts_of(["" if value is None or value != value else spell(value) for value in values])
    return clean_column(pc.coalesce(column.cast(pa.large_string()), texts_of([""])[0]))
