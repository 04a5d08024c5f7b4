"""Turning excerpts of a table into chunks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parspade.model.arrays import joined, offsets_of, to_arrow
from parspade.model.clock import NUMBER, ZONED
from parspade.reading.chunks import Chunk, Rows, Witness
from parspade.reading.columns import cells
from parspade.reading.columns.cleaning import LabelColumn, find_empty, spans_of
from parspade.reading.columns.conditions import conditions_of
from parspade.reading.columns.dictionary import Dictionary
from parspade.reading.columns.roles import Columns
from parspade.reading.columns.row_view import CUSTOMER, ITEM, RowView
from parspade.reading.columns.unfolding import Unfolder, copies, read_weights, refuse_excess
from parspade.reading.continuity import refuse_reformatted_ids
from parspade.reading.faults import BadValueError
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers.excerpts import Excerpt
from parspade.reading.times.any_column import TimeParser, Times
from parspade.reading.times.calendar_text import ONLY_STYLE
from parspade.reading.times.decimals import Ticks
from parspade.reading.times.parts import joined_times
from parspade.reading.times.periods import bucketed, zone_offsets
from parspade.runtime.parcels import Parcel
from parspade.runtime.tasks import give_up_if_cancelled
from parspade.runtime.workspace import Workspace

BYTES_PER_ROW = 80  # while a chunk is made
_MOST_CHUNK_ROWS = 1 << 22


def most_chunk_rows(workspace: Workspace) -> int:
    return min(_MOST_CHUNK_ROWS, workspace.memory // 3 // workspace.threads // BYTES_PER_ROW)


@dataclass(eq=False, repr=False)
class Extract:
    """What one task read, all from one batch."""

    chunks: list[Chunk] = field(default_factory=list)
    skipped: int = 0  # rows that lack a customer, a time or an item
    filtered: int = 0  # and those that options leave out
    joins_ids: bool = False
    numbers_steps: bool = False  # it has ids but no times, so each customer's steps count from 1
    item_names: dict[str, str] | None = None  # those of SPMF's @ITEM lines


class Encoder:
    """Gathers what one task reads into chunks."""

    def __init__(self, options: InputOptions, date_order: str | None, workspace: Workspace) -> None:
        self.extract, self._options, self._workspace = Extract(), options, workspace
        self._parser = TimeParser(options.time_format, date_order, options.time_bucket)
        self._conditions = conditions_of(options)
        self._step_counts: _StepCounts | None = None
        if options.time_zone:
            zone_offsets(np.zeros(1, np.int64), options.time_zone)
        self._begin()

    def encode(self, excerpt: Excerpt, columns: Columns, source: str) -> None:
        """`excerpt` holds the needed columns, in their order."""
        view, extract = RowView(excerpt, columns, source), self.extract
        count, unfolder = len(view), Unfolder(view, columns, self._options)
        if not columns.customer:
            view.marks["sequence"] = None
        extract.joins_ids |= len(columns.customer) > 1
        extract.skipped += unfolder.to_rows(self._workspace)
        waiting = view.lists(columns.tested)  # until their lists are opened
        self._test(view, columns, set(columns.tested) - set(waiting))
        self._skip_lacking(
            view, [CUSTOMER if columns.customer else None, *columns.time, *columns.item[: _is_plain(columns)]]
        )
        if columns.weight is not None:
            view.marks["weight"] = view.apply(columns.weight, read_weights)
        times = self._read_times(view, columns) if columns.time and len(view) else None
        view.marks["row"] = None
        extract.skipped += unfolder.to_steps()
        if self._options.ties == "ordered":
            view.marks["step"] = None
        extract.skipped += unfolder.to_items(partial(self._test, view, columns, set(waiting)))
        if "position" in view.marks and not columns.time and columns.customer:
            extract.numbers_steps = True
            self._step_counts = self._step_counts or _StepCounts(self._workspace)
            view.marks["position"] = self._step_counts.continued(view)
        if "position" in view.marks and cells.is_text(view.arrays[ITEM]):
            view.keep(~cells.is_blank(view.arrays[ITEM]))  # gaps between steps
        if times is None:
            positions = view.marked("position") if len(view) else np.empty(0, np.int64)
            times = self._numbered_times(positions, source)
        elif (rows := view.marks["row"]) is not None:
            times = times.take(rows)
        self._add_view(view, columns, times, count)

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
        self._add_times(self._numbered_times(times, source), ("sequence", True))
        self._number(count, sequence)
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

    def _test(self, view: RowView, columns: Columns, places: set[int]) -> None:
        for condition, at in zip(self._conditions, columns.tested, strict=False):
            if at in places:
                view.require_single([at])
                parser = self._parser if at in columns.time else TimeParser()
                self.extract.filtered += view.keep(view.apply(at, partial(condition.passes, parser=parser)))

    def _skip_lacking(self, view: RowView, places: list[int | None]) -> None:
        required = [view.arrays[at] for at in places if at is not None]
        if present := [cells.has_value(column) for column in required if _may_lack(column)]:
            self.extract.skipped += view.keep(reduce(np.logical_and, present))

    def _add_view(self, view: RowView, columns: Columns, times: "_RowTimes", count: int) -> None:
        """`count` is how many rows the table had here."""
        shape = ("customer" if columns.customer else "sequence", columns.item_name is None)

        def add_labels(rows: np.ndarray | None, sequence: np.ndarray | None) -> None:
            def taken(column: pa.Array) -> pa.Array:
                return column if rows is None else column.take(to_arrow(rows))

            view.apply(ITEM, lambda column: self._labels["item"].add(taken(column)))
            if columns.item_name is not None:
                names = self._labels.setdefault("name", LabelColumn(self._workspace, "item names"))
                view.apply(columns.item_name, lambda column: names.add(taken(column).cast(pa.large_string())))
            if self._options.ties == "ordered":
                opens = _opens(view.marked("step") if rows is None else view.marked("step")[rows])
                self._steps.append(opens if sequence is None else opens | _opens(sequence))

        if columns.weight is not None:
            weights = view.marked("weight")
            view.apply(columns.weight, partial(refuse_excess, weights))
            firsts = np.flatnonzero(_opens(view.marked("sequence")))
            for number, sequence, rows in copies(weights[firsts], np.diff(firsts, append=len(view))):
                self._add_times(times.take(rows), shape)
                self._number(number, sequence)
                add_labels(rows, sequence)
        elif not columns.customer or len(view):
            self._add_times(times, shape)
            if not columns.customer:
                self._number(count, view.marked("sequence").astype(np.int32))
            else:
                view.apply(CUSTOMER, self._customers.add)
            add_labels(None, None)

    def _number(self, count: int, sequence: np.ndarray) -> None:
        self._sequence.append(sequence + np.int32(self._sequences))
        self._sequences += count

    def _add_times(self, times: "_RowTimes", shape: tuple[object, ...]) -> None:
        """Rows join the open chunk if they are like its own, and their times have one style and scale."""
        give_up_if_cancelled()
        kind, by_style, witness = times
        (style, ticks), *others = by_style.items()
        shape = (
            *shape,
            kind,
            style,
            object() if others or not isinstance(ticks.decimals, int) else ticks.decimals,
        )
        if shape != self._shape or self._size + len(ticks.values) > most_chunk_rows(self._workspace):
            self._flush()
            self._shape, self._kind, self._witness = shape, kind, witness
        self._times.append(by_style)
        self._size += len(ticks.values)

    def _flush(self) -> None:
        if not self._times:
            return
        by_style = {
            name: Ticks(joined([each[name].values for each in self._times], np.int64), ticks.decimals)
            for name, ticks in self._times[0].items()
        }
        cleaned = {name: column.clean() for name, column in self._labels.items()}
        codes, ids = {name: column.codes for name, column in cleaned.items()}, self._customers.clean()
        if self._sequence:
            rows, lacking = Rows(None, joined(self._sequence, np.int32), by_style, codes), []
        else:
            refuse_reformatted_ids(ids, self._options)
            rows, lacking = Rows(ids.labels, ids.codes, by_style, codes), [ids]
        present = [
            ~find_empty(each.labels)[each.codes] for each in (*lacking, cleaned["item"]) if each.has_empty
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

    def _numbered_times(self, numbers: np.ndarray, source: str) -> "_RowTimes":
        witness = Witness(str(numbers[0]) if len(numbers) else "", partial(str, f"{source}, first event"))
        times = _RowTimes(NUMBER, {ONLY_STYLE: Ticks(numbers)}, witness)
        return self._bucketed(times, None) if len(numbers) else times

    def _read_times(self, view: RowView, columns: Columns) -> "_RowTimes | None":
        """Also skips the rows whose times turn out to be missing."""
        at, parser = columns.time[0], self._parser
        parts = [view.arrays[each] for each in columns.time]
        column = view.apply(at, lambda _: joined_times(parts, parser.has_pattern)) if parts[1:] else parts[0]

        def parse(_: pa.Array) -> Times:
            times = parser.parse(column, columns.header[at])
            if parts[1:] and times.kind == NUMBER and times.by_style:
                raise BadValueError(times.witness, column[times.witness], "is not a date or a timestamp.")
            return parser.with_thousands(times, column)

        times = view.apply(at, parse)
        value = column.slice(times.witness, 1)
        if pa.types.is_timestamp(value.type):
            value = value.cast(pa.timestamp(value.type.unit))  # spelling a zone needs its database
        witness = Witness(value.cast(pa.large_string())[0].as_py(), view.place(times.witness))
        if times.present is not None:
            self.extract.skipped += view.keep(times.present)
            column = column.filter(to_arrow(times.present))
        return self._bucketed(_RowTimes(times.kind, times.by_style, witness), column) if len(view) else None

    def _bucketed(self, times: "_RowTimes", column: pa.Array | None) -> "_RowTimes":
        bucket, by_style = self._options.time_bucket, {}
        if bucket is None:
            return times
        for name, ticks in times.by_style.items():
            offsets = None
            if times.kind == ZONED and column is not None:
                zone = self._options.time_zone or getattr(column.type, "tz", None)
                offsets = (
                    zone_offsets(ticks.rescaled(0, False), zone) if zone else self._parser.own_offsets(column)
                )
            by_style[name] = bucketed(ticks, times.kind, bucket, offsets, times.witness)
        return times._replace(by_style=by_style)


class _RowTimes(NamedTuple):
    kind: str
    by_style: dict[str, Ticks]
    witness: Witness

    def take(self, rows: np.ndarray) -> "_RowTimes":
        return self._replace(by_style={name: ticks.take(rows) for name, ticks in self.by_style.items()})


class _StepCounts:
    """How far each customer's sequence has come, so that a further row of that customer continues it."""

    def __init__(self, workspace: Workspace) -> None:
        self._ids, self._counts = Dictionary(workspace, "the distinct customer ids"), np.zeros(0, np.int64)

    def continued(self, view: RowView) -> np.ndarray:
        positions = view.marked("position")
        if not len(view):
            return positions
        firsts = np.flatnonzero(_opens(view.marked("row")))
        sizes = np.diff(firsts, append=len(view))
        ids = cells.tidied(view.arrays[CUSTOMER].take(to_arrow(firsts)).cast(pa.large_string()), are_ids=True)
        codes = np.empty(len(ids), np.int32)
        self._ids.encode_spans(*spans_of(ids, as_ids=True), codes)
        if len(self._counts) < len(self._ids):
            self._counts = np.pad(self._counts, (0, 2 * len(self._ids) - len(self._counts)))
        order, lengths = codes.argsort(kind="stable"), positions[firsts + sizes - 1]
        totals, before = offsets_of(lengths[order])[:-1], self._counts[codes]
        before[order] += totals - np.maximum.accumulate(totals * _opens(codes[order]))
        np.add.at(self._counts, codes, lengths)
        return positions + before.repeat(sizes)


def _opens(numbers: np.ndarray) -> np.ndarray:
    """A mask of the first of each run of equal numbers."""
    return np.diff(numbers, prepend=numbers[:1] - 1) != 0


def _is_plain(columns: Columns) -> bool:
    return len(columns.item) == 1 and not columns.is_sequence


def _may_lack(column: pa.Array) -> bool:
    return column.null_count > 0 or pa.types.is_floating(column.type)
