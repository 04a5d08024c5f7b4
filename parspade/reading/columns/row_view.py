"""The rows of an excerpt as they are filtered and unfolded, and where each came from."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import InputError
from parspade.model.arrays import offsets_of, owners, text_array, to_arrow
from parspade.reading.columns import cells
from parspade.reading.columns.roles import Columns
from parspade.reading.faults import BadValueError
from parspade.reading.parsers.excerpts import Excerpt

Result = TypeVar("Result")

ITEM, CUSTOMER = -1, -2  # the places of these among the arrays, once they are put together


class RowView:
    def __init__(self, excerpt: Excerpt, columns: Columns, source: str) -> None:
        self._locate, self._locate_inner, self._source = excerpt.locate, excerpt.locate_inner, source
        self._header = (*columns.header, columns.title("customer"), columns.title("item"))
        # Numbers that go with the rows. None stands for 0, 1, 2 and so on.
        self.marks: dict[str, np.ndarray | None] = {"origin": None}
        self.arrays = dict(zip(columns.needed, excerpt.columns, strict=True))
        for at in self.arrays:
            self.change(at, _plain)

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def marked(self, name: str) -> np.ndarray:
        numbers = self.marks[name]
        return np.arange(len(self)) if numbers is None else numbers

    def place(self, row: int) -> Callable[[], str]:
        """It travels with each chunk, and a closure would be slow to pickle."""
        origins = self.marks["origin"]
        return partial(_place, self._source, self._locate, row if origins is None else int(origins[row]))

    def apply(self, at: int, function: Callable[[pa.Array], Result]) -> Result:
        try:
            return function(self.arrays[at])
        except BadValueError as error:
            raise InputError(f"{self.place(error.row)()}, column {self._header[at]!r}: {error}") from None
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise InputError(
                f"{self._source}: The column {self._header[at]!r} can't be used: {error}"
            ) from error

    def change(self, at: int, function: Callable[[pa.Array], pa.Array]) -> None:
        self.arrays[at] = self.apply(at, function)

    def lists(self, places: Sequence[int | None]) -> list[int]:
        """Those of the columns that hold lists."""
        return [at for at in dict.fromkeys(places) if at is not None and cells.is_list(self.arrays[at].type)]

    def require_single(self, places: Sequence[int | None]) -> None:
        for at in places:
            if at is not None and pa.types.is_nested(self.arrays[at].type):
                raise InputError(
                    f"{self._source}: The column {self._header[at]!r} holds objects or lists where single "
                    "values are needed. Name a field of an object with a dot, as in 'user.id'."
                )

    def keep(self, mask: np.ndarray) -> int:
        """Returns the number of rows dropped."""
        dropped = len(mask) - int(np.count_nonzero(mask))
        if dropped:
            self._take(np.flatnonzero(mask), {})
        return dropped

    def spread(self, places: list[int], positions: str | None = None) -> int:
        """Make a row of each element of lists that run side by side. Returns the count of empty ones.

        The elements' places in their lists, from 1, are kept as the mark `positions`.
        """
        lengths = cells.lengths(self.arrays[places[0]])
        for at in places[1:]:
            differs = cells.lengths(self.arrays[at]) != lengths
            if differs.any():
                raise InputError(
                    f"{self.place(int(differs.argmax()))()}: The lists in {self._header[places[0]]!r} and "
                    f"{self._header[at]!r} differ in length."
                )
        parents = owners(lengths)
        is_whole = self.marks["origin"] is None
        self._take(parents, {at: _plain(self.arrays[at].flatten()) for at in places})
        if self._locate_inner and is_whole:
            self._locate, self._locate_inner, self.marks["origin"] = self._locate_inner, None, None
        if positions:
            self.marks[positions] = np.arange(1, len(parents) + 1) - offsets_of(lengths)[parents]
        return int(np.count_nonzero(lengths == 0))

    def _take(self, rows: np.ndarray, ready: dict[int, pa.Array]) -> None:
        indices = to_arrow(rows)
        self.arrays = {
            at: ready[at] if at in ready else column.take(indices) for at, column in self.arrays.items()
        }
        self.marks = {name: rows if each is None else each[rows] for name, each in self.marks.items()}


def _plain(column: pa.Array) -> pa.Array:
    """The column in a layout that the rest of the reader takes."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return _uuids(column.storage) if kind == pa.uuid() else _plain(column.storage)
    if pa.types.is_run_end_encoded(kind):
        return _plain(pc.run_end_decode(column))
    if pa.types.is_dictionary(kind):
        values = _plain(column.dictionary)
        if (
            cells.is_text(values)
            and len(values) <= len(column)
            and not values.null_count
            and not column.null_count
        ):
            return pa.DictionaryArray.from_arrays(column.indices, values)
        return values.take(column.indices)
    if pa.types.is_fixed_size_binary(kind) and kind.byte_width == 16:
        return _uuids(column)
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    if kind in (pa.string_view(), pa.binary_view(), pa.binary(), pa.large_binary(), pa.null()):
        return column.cast(pa.large_string())
    if cells.is_list(kind):
        return cells.lists_of(cells.lengths(column), _plain(column.flatten()))
    return column


def _uuids(column: pa.FixedSizeBinaryArray) -> pa.Array:
    """The usual spelling, so that a later CSV names the same customers."""
    data = np.frombuffer(column.buffers()[1], np.uint8, 16 * len(column), 16 * column.offset)
    digits = np.frombuffer(data.tobytes().hex().encode(), np.uint8).reshape(-1, 32)
    text = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)
    texts = text_array(text.tobytes(), np.arange(len(column) + 1, dtype=np.int64) * 36)
    return pc.if_else(column.is_valid(), texts, pa.nulls(len(column), texts.type))


def _place(source: str, locate: Callable[[int], str], row: int) -> str:
    return f"{source}, {locate(row)}"
