"""XES, the XML format of process logs. A trace is a row, and each key of its events a column of lists."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from xml.parsers import expat

import numpy as np

from parspade.errors import InputError
from parspade.model.labels import clean_customer_ids
from parspade.reading.columns import cells
from parspade.reading.columns.roles import Heading, NoColumnsError
from parspade.reading.parsers.excerpts import EXCERPT_ROWS, Excerpt, Piece, Table
from parspade.reading.parsers.text_file import TextFile

_CASE = "case:"  # before the keys of a trace's own attributes, as pm4py names them
_DEFAULTS = {"customer": "case:concept:name", "time": "time:timestamp", "item": "concept:name"}
_NAME, _SAMPLE_TRACES = "concept:name", 20
_FEED_BYTES = 1 << 16


@dataclass
class _Trace:
    line: int
    attributes: dict[str, str] = field(default_factory=dict)
    events: list[dict[str, str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


def read_xes(text: TextFile, named: list[str], whole: bool = False) -> Table:
    """The keys are those of the first traces or, if `whole`, of all. `named` are the columns asked for."""
    first: list[_Trace] = []
    of_traces: dict[str, str] = {_NAME: ""} if _CASE + _NAME in named else {}
    of_events: dict[str, str] = {}
    for trace in _traces(text):
        of_traces |= trace.attributes
        for event in trace.events:
            of_events |= event
        if len(first) < _SAMPLE_TRACES:
            first += [trace] if trace.events else []
        elif not whole:
            break
    keys = [(key, True) for key in of_traces] + [(key, False) for key in of_events]

    def sample() -> list[list[object]]:
        return [
            [
                trace.attributes.get(key) if own else [each.get(key) for each in trace.events]
                for trace in first
            ]
            for key, own in keys
        ]

    def pieces(wanted: list[int], share: float) -> Iterator[Piece]:
        return (partial(iter, [each]) for each in _excerpts(text, [keys[at] for at in wanted]))

    header = [_CASE * own + key for key, own in keys] if first else []
    return Table(
        Heading(header, sample, _DEFAULTS),
        pieces,
        widened=None if whole else partial(read_xes, text, named, True),
    )


def _excerpts(text: TextFile, keys: list[tuple[str, bool]]) -> Iterator[Excerpt]:
    traces, first = _named_apart(text), 0
    while True:
        columns: list[list[str | None]] = [[] for _ in keys]
        sizes, events = [], 0
        for trace in traces:
            for column, (key, own) in zip(columns, keys, strict=True):
                column += [trace.attributes.get(key)] if own else [each.get(key) for each in trace.events]
            sizes.append(len(trace.events))
            events += len(trace.events) + 1
            if events >= EXCERPT_ROWS // 4:
                break
        if not sizes:
            return
        arrays = [
            values if own else cells.lists_of(np.array(sizes, np.int64), values)
            for values, (_, own) in zip(map(cells.from_texts, columns), keys, strict=True)
        ]
        yield Excerpt(arrays, partial(_locate, text, first, False), partial(_locate, text, first, True))
        first += len(sizes)


def _named_apart(text: TextFile) -> Iterator[_Trace]:
    """A trace whose name is missing or taken gets its number, and a mark that tells its file from others."""
    taken, mark = {""}, zlib.crc32(text.head)
    for number, trace in enumerate(_traces(text), 1):
        (name,) = clean_customer_ids([trace.attributes.get(_NAME, "")])
        if name in taken:
            trace.attributes[_NAME] = f"{name}#{number}-{mark:08x}"
        taken.add(name)
        yield trace


def _locate(text: TextFile, first_trace: int, is_event: bool, row: int) -> str:
    for number, trace in enumerate(_traces(text)):
        if number >= first_trace:
            lines = trace.lines if is_event else [trace.line]
            if row < len(lines):
                return f"line {lines[row]}"
            row -= len(lines)
    return "near its end"


def _traces(text: TextFile) -> Iterator[_Trace]:
    parser, depth, done = expat.ParserCreate("utf-8"), 0, []
    trace: _Trace | None = None
    event: dict[str, str] | None = None

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth, trace, event
        depth += 1
        # Deeper elements describe attributes, and those beside the traces describe the log.
        if depth == 4:
            if event is not None and "value" in attributes:
                event[attributes.get("key", "")] = attributes["value"]
        elif depth == 3 and trace is not None:
            event = {} if name.rpartition(":")[2] == "event" else None
            if event is not None:
                trace.events.append(event)
                trace.lines.append(parser.CurrentLineNumber)
            elif "value" in attributes:
                trace.attributes[attributes.get("key", "")] = attributes["value"]
        elif depth == 2 and name.rpartition(":")[2] == "trace":
            trace = _Trace(parser.CurrentLineNumber)
        elif depth == 2 and name.rpartition(":")[2] == "event":
            raise InputError(f"{text.name}, line {parser.CurrentLineNumber}: This event is in no trace.")
        elif depth == 1 and name.rpartition(":")[2] != "log":
            raise NoColumnsError(f"{text.name} is XML, but not XES: it holds <{name[:60]}>, not <log>.")

    def end(_: str) -> None:
        nonlocal depth, trace, event
        depth -= 1
        if depth == 1 and trace is not None:
            done.append(trace)
            trace = event = None

    def declare(name: str, system_id: str | None, public_id: str | None, has_subset: int) -> None:
        if system_id or has_subset:
            raise InputError(
                f"{text.name}, line {parser.CurrentLineNumber}: XES needs no DOCTYPE, and parspade reads "
                "none, since its entities could name other files. Remove it."
            )

    parser.StartElementHandler, parser.EndElementHandler, parser.StartDoctypeDeclHandler = start, end, declare
    try:
        for data in _slices(text.again()):
            parser.Parse(data, not data)
            yield from done
            done.clear()
    except expat.ExpatError as error:
        problem = expat.ErrorString(error.code)
        raise InputError(
            f"{text.name}, line {error.lineno}: This is not whole, valid XML ({problem})."
        ) from None


def _slices(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Small ones, so that few traces are held at once, and an empty one at the end."""
    for block in blocks:
        yield from (block[at : at + _FEED_BYTES] for at in range(0, len(block), _FEED_BYTES))
    yield b""
