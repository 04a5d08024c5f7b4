"""Turning excerpts of a table into chunks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import InputError
from parspade.model.arrays import joined, text_array, to_arrow, to_numpy
from parspade.model.clock import NUMBER
from parspade.reading.chunks import Chunk, Rows, Witness
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import LabelColumn, find_empty
from parspade.reading.columns.conditions import conditions_of
from parspade.reading.columns.roles import Columns
from parspade.reading.continuity import refuse_reformatted_ids
from parspade.reading.faults import BadValueError
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers.excerpts import Excerpt
from parspade.reading.times.any_column import TimeParser, Times
from parspade.reading.times.calendar_text import ONLY_READING
from parspade.reading.times.decimals import Ticks
from parspade.reading.times.reconciling import bucketed
from parspade.runtime.bundle import Parcel
from parspade.runtime.tasks import give_up_if_cancelled
from parspade.runtime.workspace import Workspace

Result = TypeVar("Result")

BYTES_PER_ROW = 80  # while a chunk is made
_MOST_CHUNK_ROWS = 1 << 22


def most_chunk_rows(workspace: Workspace) -> int:
    return min(_MOST_CHUNK_ROWS, workspace.memory // 3 // workspace.threads // BYTES_PER_ROW)


@dataclass
class Extract:
    """What one task read, all from one batch."""

    chunks: list[Chunk] = field(default_factory=list)
    skipped: int = 0  # rows that lack a customer, a time or an item
    filtered: int = 0  # and those that options leave out
    columns: list[Columns] = field(default_factory=list)  # as chosen in each table
    item_names: dict[str, str] | None = None  # those of SPMF's @ITEM lines


class Encoder:
    """Gathers what one task reads into chunks."""

    def __init__(self, options: InputOptions, date_order: str | None, workspace: Workspace) -> None:
        self.extract, self._options, self._workspace = Extract(), options, workspace
        self._parser = TimeParser(options.time_format, date_order)
        self._conditions = conditions_of(options)
        self._begin()

    def encode(self, excerpt: Excerpt, columns: Columns, source: str) -> None:
        """`excerpt` holds the needed columns, in their order."""
        view, extract = _View(excerpt, columns, source), self.extract
        for condition, at in zip(self._conditions, columns.tested, strict=False):
            parser = self._parser if at in columns.time else TimeParser()
            extract.filtered += view.keep(view.apply(at, partial(condition.passes, parser=parser)))
        required = [view.arrays[at] for at in (columns.customer, *columns.time, columns.item)]
        lacking = [column.is_null(nan_is_null=True) for column in required if _may_lack(column)]
        if lacking:
            extract.skipped += view.keep(~np.logical_or.reduce(list(map(cells.flags, lacking))))
        if not len(view):
            return
        times, witness = self._read_times(view, columns)
        if times.present is not None:
            extract.skipped += view.keep(times.present)
        readings, parents = times.readings, None
        if _is_list(view.arrays[columns.item].type):
            parents, empty = view.explode(columns.item, columns.item_name)
            extract.skipped += empty
            readings = {name: ticks.take(parents) for name, ticks in readings.items()}
        if not len(view):
            return
        self._add_times(times.kind, readings, witness, ("customer", columns.item_name is None))
        if self._options.ties == "ordered":
            self._steps.append(np.ones(len(view), np.bool_) if parents is None else _opens(parents))
        view.apply(columns.customer, self._customers.add)
        view.apply(columns.item, self._labels["item"].add)
        if columns.item_name is not None:
            names = self._labels.setdefault("name", LabelColumn(self._workspace, "item names"))
            view.apply(columns.item_name, lambda column: names.add(column.cast(pa.large_string())))

    def add_sequences(
        self,
        count: int,
        sequence: np.ndarray,
        times: np.ndarray,
        add_items: Callable[[LabelColumn], None],
        source: str,
        events: Callable[[], np.ndarray] | None = None,
    ) -> None:
        """Add the rows of `count` customers that have no ids. `sequence` numbers them from 0.

        `events` gives a number for each row's event, where a sequence's times may not tell them apart.
        """
        witness = Witness(str(times[0]) if len(times) else "", partial(str, f"{source}, first event"))
        self._add_times(NUMBER, {ONLY_READING: Ticks(times)}, witness, ("sequence",))
        self._sequence.append(sequence + np.int32(self._sequences))
        self._sequences += count
        if self._options.ties == "ordered":
            self._steps.append(_opens(sequence) | _opens(events() if events else times))
        add_items(self._labels["item"])

    def finish(self) -> Extract:
        self._flush()
        return self.extract

    def _begin(self) -> None:
        self._customers = LabelColumn(self._workspace, "customer ids", are_ids=True)
        self._labels = {"item": LabelColumn(self._workspace, "items")}
        self._times: list[dict[str, Ticks]] = []
        self._sequence: list[np.ndarray] = []
        self._steps: list[np.ndarray] = []  # whether each row opens a step, under --ties ordered
        self._sequences = self._size = 0
        self._shape: object = None

    def _add_times(
        self, kind: str, readings: dict[str, Ticks], witness: Witness, shape: tuple[object, ...]
    ) -> None:
        """Rows join the open chunk if they are like its own, and their times have one reading and scale."""
        give_up_if_cancelled()
        if self._options.time_bucket is not None:
            readings = {
                name: bucketed(ticks, kind, self._options.time_bucket, witness)
                for name, ticks in readings.items()
            }
        (reading, ticks), *others = readings.items()
        shape = (
            *shape,
            kind,
            reading,
            object() if others or not isinstance(ticks.decimals, int) else ticks.decimals,
        )
        if shape != self._shape or self._size >= most_chunk_rows(self._workspace):
            self._flush()
            self._shape, self._kind, self._witness = shape, kind, witness
        self._times.append(readings)
        self._size += len(ticks.values)

    def _flush(self) -> None:
        if not self._times:
            return
        readings = {
            name: Ticks(joined([each[name].values for each in self._times], np.int64), ticks.decimals)
            for name, ticks in self._times[0].items()
        }
        cleaned = {name: column.clean() for name, column in self._labels.items()}
        codes, ids = {name: column.codes for name, column in cleaned.items()}, self._customers.clean()
        if self._sequence:
            rows, lacking = Rows(None, joined(self._sequence, np.int32), readings, codes), []
        else:
            refuse_reformatted_ids(ids, self._options)
            rows, lacking = Rows(ids.labels, ids.codes, readings, codes), [ids]
        present = [
            ~empty[each.codes]
            for each in (*lacking, cleaned["item"])
            if (empty := find_empty(each.labels)).any()
        ]
        labels = {name: column.labels for name, column in cleaned.items()}
        if present:
            rows = rows.take(found := np.flatnonzero(np.logical_and.reduce(present)))
            self.extract.skipped += self._size - len(found)
        if self._steps:
            steps = np.cumsum(joined(self._steps, np.bool_))
            rows.codes["step"] = _opens(steps[found] if present else steps).astype(np.int32)
            labels["step"] = cells.from_texts([])
        chunk = Chunk(Parcel({}), labels, self._kind, self._witness, ids.facts, self._sequences)
        self._begin()
        self.extract.chunks.append(chunk.holding(rows, self._workspace))

    def _read_times(self, view: "_View", columns: Columns) -> tuple[Times, Witness]:
        at = columns.time[0]
        column = (
            view.arrays[at] if len(columns.time) == 1 else _joined(*(view.arrays[at] for at in columns.time))
        )
        times = view.apply(at, lambda _: self._parser.parse(column, columns.header[at]))
        value = column.slice(times.witness, 1)
        if pa.types.is_timestamp(value.type):
            value = value.cast(pa.timestamp(value.type.unit))  # spelling a zone needs its database
        return times, Witness(value.cast(pa.large_string())[0].as_py(), view.place(times.witness))


class _View:
    """The rows of an excerpt that are still in play, and where each came from."""

    def __init__(self, excerpt: Excerpt, columns: Columns, source: str) -> None:
        self._locate = excerpt.locate
        self._header = columns.header
        self._source = source
        self._origins: np.ndarray | None = None
        self.arrays = dict(zip(columns.needed, excerpt.columns, strict=True))
        for at, column in self.arrays.items():
            self.arrays[at] = column = self.apply(at, _plain)
            holds_lists = at in (columns.item, columns.item_name) and _is_list(column.type)
            if pa.types.is_nested(column.type.value_type if holds_lists else column.type):
                raise InputError(
                    f"{source}: The column {columns.header[at]!r} holds objects or lists. It must hold "
                    "single values, though the item column may hold lists of them."
                )

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def place(self, row: int) -> Callable[[], str]:
        source, locate = self._source, self._locate
        origin = row if self._origins is None else self._origins[row]
        return lambda: f"{source}, {locate(int(origin))}"

    def apply(self, at: int, function: Callable[[pa.Array], Result]) -> Result:
        try:
            return function(self.arrays[at])
        except BadValueError as error:
            raise InputError(f"{self.place(error.row)()}, column {self._header[at]!r}: {error}") from None
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise InputError(
                f"{self._source}: The column {self._header[at]!r} can't be used: {error}"
            ) from error

    def keep(self, mask: np.ndarray) -> int:
        """Returns the number of rows dropped."""
        dropped = len(mask) - int(np.count_nonzero(mask))
        if dropped:
            self._take(np.flatnonzero(mask), {})
        return dropped

    def explode(self, items: int, names: int | None) -> tuple[np.ndarray, int]:
        """Make a row of each listed item. Returns the rows they come from, and the count of empty lists."""
        lengths = _lengths(self.arrays[items])
        flat = {items: _plain(self.arrays[items].flatten())}
        if names is not None and _is_list(self.arrays[names].type):
            if not np.array_equal(_lengths(self.arrays[names]), lengths):
                raise InputError(
                    f"{self._source}: The lists of item names differ in length from those of items."
                )
            flat[names] = _plain(self.arrays[names].flatten())
        parents = np.repeat(np.arange(len(lengths)), lengths)
        self._take(parents, flat)
        return parents, int(np.count_nonzero(lengths == 0))

    def _take(self, rows: np.ndarray, ready: dict[int, pa.Array]) -> None:
        indices = to_arrow(rows)
        self.arrays = {
            at: ready[at] if at in ready else column.take(indices) for at, column in self.arrays.items()
        }
        self._origins = rows if self._origins is None else self._origins[rows]


def _opens(numbers: np.ndarray) -> np.ndarray:
    """A mask of the first of each run of equal numbers."""
    return np.diff(numbers, prepend=numbers[:1] - 1) != 0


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
    if kind in (pa.string_view(), pa.binary_view(), pa.binary(), pa.large_binary(), pa.null()):
        return column.cast(pa.large_string())
    if _is_list(kind) and kind.value_type == pa.string_view():
        return column.cast(pa.large_list(pa.large_string()))
    return column


def _uuids(column: pa.FixedSizeBinaryArray) -> pa.Array:
    """The usual spelling, so that a later CSV names the same customers."""
    data = np.frombuffer(column.buffers()[1], np.uint8, 16 * len(column), 16 * column.offset)
    digits = np.frombuffer(data.tobytes().hex().encode(), np.uint8).reshape(-1, 32)
    text = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1)
    texts = text_array(text.tobytes(), np.arange(len(column) + 1, dtype=np.int64) * 36)
    return pc.if_else(column.is_valid(), texts, pa.nulls(len(column), texts.type))


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _lengths(lists: pa.Array) -> np.ndarray:
    return to_numpy(pc.list_value_length(lists).cast(pa.int64())) * cells.flags(lists.is_valid())


def _may_lack(column: pa.Array) -> bool:
    return column.null_count > 0 or pa.types.is_floating(column.type)


def _joined(dates: pa.Array, times: pa.Array) -> pa.Array:
    """A date and a time of day as one text. Spreadsheets pad one with midnight, the other with a date."""
    dates = pc.replace_substring_regex(dates.cast(pa.large_string()), r" 00:00:00(\.0+)?$", "")
    times = pc.replace_substring_regex(times.cast(pa.large_string()), "^1899-12-3[01] ", "")
    return pc.binary_join_element_wise(dates, times, cells.from_texts([" "])[0])
