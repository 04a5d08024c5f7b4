"""Settling the columns, once, on the first table of an input."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from parspade.model.reading import STREAM_COLUMN
from parspade.reading.advice import Changes, separator_advice, shape_advice
from parspade.reading.chunks import Chunk
from parspade.reading.columns import cells
from parspade.reading.columns.encoder import Encoder
from parspade.reading.columns.evidence import Values
from parspade.reading.columns.roles import Columns, ColumnsError, Heading, NoColumnsError
from parspade.reading.columns.usual_names import key_of
from parspade.reading.files import File
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers.dispatch import Dispatcher, name_of
from parspade.reading.parsers.excerpts import Excerpt, Table, numbered
from parspade.reading.parsers.text_file import HEAD_BYTES, NotTextError

log = logging.getLogger(__name__)

NewEncoder = Callable[[InputOptions], Encoder]


def settle_columns(dispatcher: Dispatcher, contents: Sequence[Any], new_encoder: NewEncoder) -> None:
    """Tasks then only apply them, so no file's reading depends on which task came first."""
    chooser = dispatcher.chooser
    if chooser.is_settled and not chooser.options.names_columns:
        return
    for content in contents:
        file = content if isinstance(content, File) else None
        # Such a file is named when its turn comes to be read.
        no_logs = (NoColumnsError, NotTextError) if file and file.optional else ()
        with suppress(*no_logs), file.unchanged() if file else nullcontext():
            if table := dispatcher.first_table(content, content is contents[-1]):
                return _settle_on(dispatcher, table, content, len(contents) > 1, new_encoder)


def _settle_on(
    dispatcher: Dispatcher, table: Table, content: Any, has_fellows: bool, new_encoder: NewEncoder
) -> None:
    chooser, is_text = dispatcher.chooser, isinstance(content, File) and not content.binary_format
    trial = partial(_read_first_rows, dispatcher, content if is_text else None, table.heading, new_encoder)
    try:
        _, heading, columns = dispatcher.choose(table, content)
    except NoColumnsError as error:
        advice = "" if chooser.is_settled else shape_advice(table.heading, is_text, has_fellows, trial)
        raise NoColumnsError(f"{error} {advice}".strip()) from None
    is_new_path = not chooser.is_settled and chooser.options.sequence and not chooser.reading.step_separator
    if is_new_path and columns.joins_items and (advice := separator_advice(trial)):
        raise ColumnsError(
            f"{name_of(content)}: None of the first rows has > or -> between its steps. {advice} "
            "If each does hold one step, give --step-separator '>'."
        )
    was_settled = chooser.is_settled
    chooser.settle(columns, heading)
    _announce(dispatcher, was_settled)
    if not was_settled:
        _explain_lifecycles(heading, columns)


def _announce(dispatcher: Dispatcher, was_settled: bool) -> None:
    reading, options = dispatcher.chooser.reading, dispatcher.chooser.options
    names = {name: getattr(reading, name) for name in ("customer", "time", "item", "sequence", "weight")}
    is_guess = any(each and each != name and not getattr(options, name) for name, each in names.items())
    names |= {"customer": reading.customer or "each row", "time": reading.time or "the step's number"}
    if reading.customer == STREAM_COLUMN:
        del names["customer"]
    # Python shows only warnings, unless its logging was set up.
    level = logging.WARNING if is_guess and not was_settled else logging.INFO
    log.log(level, "Columns: %s.", ", ".join(f"{name} = {each}" for name, each in names.items() if each))
    if reading.unused_id and not was_settled:
        log.warning(
            "Each row is a customer, numbered from 1. To keep the ids in %r, give it as --customer.",
            reading.unused_id,
        )


def _explain_lifecycles(heading: Heading, columns: Columns) -> None:
    for at, (name, values) in enumerate(zip(columns.header, heading.sample(), strict=False)):
        if key_of(name) in ("lifecycle", "lifecycletransition") and at not in columns.needed:
            flat = [each for value in values for each in (value if isinstance(value, list) else [value])]
            stages = {each.lower(): each for each in Values(name, flat).distinct}
            if {"start", "complete"} <= stages.keys():
                log.warning(
                    "An activity's start and its completion are the same item here. To tell them apart, "
                    "give --item %r. To keep only completions, give --where %r.",
                    f"{columns.title('item')}+{name}",
                    f"{name}={stages['complete']}",
                )


def _read_first_rows(
    dispatcher: Dispatcher, text: File | None, heading: Heading, new_encoder: NewEncoder, changes: Changes
) -> list[Chunk]:
    """With some options changed. Unless they concern the file, its sample stands in: it may be a stream."""
    options = dispatcher.chooser.options.changed(weight="", **changes)
    other, encoder = Dispatcher(options, False), new_encoder(options)
    other.said = dispatcher.said
    if text and "input_format" in changes:
        other.said.add(text.name)  # the user didn't choose that format, so needn't hear what it ignores
    if text and changes.keys() & {"no_header", "input_format", "customer"}:
        text = replace(
            text,
            partition=text.partition | text.names(other.chooser.mentioned),
            optional=False,
            in_order=True,
        )
        feeds = other.feeds(text, HEAD_BYTES / max(text.text_size, HEAD_BYTES))
    else:
        sample = heading.sample()

        def pieces(wanted: list[int], share: float) -> Any:
            columns = [cells.from_objects(sample[at]) for at in wanted]
            return [partial(iter, [Excerpt(columns, numbered("row", 1))])]

        feeds = iter(other.table_feeds(Table(heading, pieces), None, 1))
    for feed in islice(feeds, 1):
        feed.run(encoder)
    return [chunk for chunk in encoder.finish().chunks if chunk.size]
