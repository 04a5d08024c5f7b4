"""Finding the batches of a source, and reading them as tasks."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from parspade.errors import InputError, UsageError
from parspade.model.batch_record import BatchRecord
from parspade.model.reading import Reading
from parspade.reading.chunks import Chunk
from parspade.reading.columns.encoder import BYTES_PER_ROW, Encoder, Extract, most_chunk_rows
from parspade.reading.columns.roles import ColumnChooser
from parspade.reading.files import File
from parspade.reading.finding import FileFinder
from parspade.reading.first_table import settle_columns
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers.dispatch import Dispatcher, Feed
from parspade.reading.parsers.text_file import BLOCK_BYTES, LEGACY_ENCODINGS, NotSplittable
from parspade.reading.receipts import Receipts
from parspade.runtime.run import Run
from parspade.runtime.runner import Ticket
from parspade.runtime.tasks import OutOfReach, is_remote
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

# Each bucket takes a slice of each chunk, so pieces grow with the input, and their number doesn't.
_PIECES = 256
_TEXT_BYTES_PER_ROW = 14
# Of Arrow's streams, pyarrow's Dataset and Scanner, and Polars' LazyFrame.
_FRAME_METHODS = ("__arrow_c_stream__", "scanner", "projected_schema", "collect_batches")


@dataclass(eq=False, repr=False)
class Batch:
    """One file, frame or list, and what was read of it, in its order."""

    name: str
    content: File | list[Any] | Any
    extracts: list[Extract] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    digest: str | None = None  # of its rows, if it has any
    sequences: int = 0  # its customers without ids
    is_named: bool = True  # by itself, rather than found in a folder or by a wildcard
    record: BatchRecord | None = None  # once it is to be applied

    @property
    def number(self) -> int:
        assert self.record
        return self.record.number

    @property
    def numbers_steps(self) -> bool:
        """Whether it has ids but no times, so that each customer's steps count from 1."""
        return any(extract.numbers_steps for extract in self.extracts)


def find_batches(source: Any, finder: FileFinder, options: InputOptions) -> list[Batch]:
    """All paths are looked up first, so that a typing error in the last doesn't wait for the others."""
    if _is_single(source):
        source = [source]
    elif isinstance(source, bytes | dict) or hasattr(source, "read") or not isinstance(source, Iterable):
        raise UsageError(
            f"{type(source).__name__} is not a source of events. Give a path, a list of paths, "
            "a data frame, or a list of sequences such as [[['a', 'b'], ['c']], ...]."
        )
    parts = list(source)
    if not all(map(_is_single, parts)):
        return [Batch("The list", parts)]
    batches = []
    for part in parts:
        if _is_path(part):
            batches += [Batch(file.name, file, is_named=file.is_named) for file in finder.find(part)]
        else:
            batches.append(Batch("The data frame", part))
    _add_names([each.content for each in batches if isinstance(each.content, File)], options)
    return batches


def _add_names(files: list[File], options: InputOptions) -> None:
    """As columns, which also keeps a store from taking two customers' equal files for one."""
    wanted = [name for name in ColumnChooser(options).mentioned if name.startswith("@")]
    seen: dict[object, File] = {}
    for file in files if wanted else ():
        file.partition |= (names := file.names(wanted))
        first = seen.setdefault(tuple(names.values()), file)
        if "@file" in names and os.path.dirname(first.location) != os.path.dirname(file.location):
            raise InputError(
                f"{first.name} and {file.name} have the same name. In place of @file, give @folder+@file "
                "if they are two customers, or @stem if they are one."
            )


class BatchReader:
    def __init__(
        self,
        options: InputOptions,
        date_order: str | None,
        is_increment: bool,
        run: Run,
        workspace: Workspace,
    ) -> None:
        self._run, self._workspace, self._dispatcher = run, workspace, Dispatcher(options, is_increment)
        self._encoder_for = partial(Encoder, date_order=date_order, workspace=workspace)
        self._new_encoder = partial(self._encoder_for, options)
        self._new_encoder()  # refuses bad options, even if there are no rows

    def read(self, batches: list[Batch], receipts: Receipts) -> None:
        files = [batch.content for batch in batches if isinstance(batch.content, File)]
        settle_columns(self._dispatcher, [batch.content for batch in batches], self._encoder_for)
        for file in files:
            file.in_order |= len(files) < len(batches)  # a frame may be a stream, which allows no second try
        while True:
            try:
                return self._read(batches, sum(file.text_size for file in files), receipts)
            except NotSplittable as error:
                for file in files:
                    file.in_order |= file.name == str(error)

    @property
    def reading(self) -> Reading:
        """With the columns, and the encoding of any text that wasn't Unicode, as they were found."""
        reading, found = (
            self._dispatcher.chooser.reading,
            self._dispatcher.said.intersection(LEGACY_ENCODINGS),
        )
        if not self._dispatcher.chooser.is_settled:  # no table has borne out the options for columns
            old = self._dispatcher.chooser.options.remembered
            reading = replace(
                reading,
                customer=old.customer,
                time=old.time,
                item=old.item,
                sequence=old.sequence,
                no_header=old.no_header,
            )
        return replace(reading, encoding=reading.encoding or min(found, default=None))

    def _read(self, batches: list[Batch], total: int, receipts: Receipts) -> None:
        run, most = self._run, most_chunk_rows(self._workspace) * _TEXT_BYTES_PER_ROW
        piece_bytes = max(1, min(max(total // _PIECES, run.tuning.piece_bytes), most))
        planned: list[tuple[Batch, str, float]] = []  # with its name among receipts, and its share of all
        done = 0.0
        bytes(2 * BLOCK_BYTES)  # glibc then reuses the memory of a block, and doesn't map each anew

        def tickets() -> Iterator[Ticket]:
            for number, batch in enumerate(batches):
                file = batch.content if isinstance(batch.content, File) else None
                # Only one task can unpack a file. If that must be this thread, others parse what it gives.
                whole = file and (
                    file.text_size <= piece_bytes
                    or (file.compression and (run.on_cluster or file.text_size * run.width <= total))
                )
                share = piece_bytes / file.text_size if file and not whole else 1.0
                feeds = partial(self._dispatcher.feeds, batch.content, share)
                for place, feed in enumerate([Feed(partial(_feed_all, feeds), True)] if whole else feeds()):
                    name = f"{number}-{place}-{share}-{file and file.in_order}"
                    planned.append((batch, name, share * file.text_size / max(total, 1) if file else 0))
                    task = partial(
                        _extract, self._new_encoder, feed.run, file_state(file.path) if file else None
                    )
                    yield receipts.ticket(name) or Ticket(task, portable=feed.portable)

        def take_in(place: int, extract: Extract) -> float | None:
            nonlocal done
            _, name, share = planned[place]
            receipts.keep(name, extract)
            done += share * bool(extract.chunks)
            return min(done, 1) or None

        extracts = run.map(
            "read", tickets(), piece_bytes // _TEXT_BYTES_PER_ROW * BYTES_PER_ROW, each=take_in
        )
        for (batch, _, _), extract in zip(planned, extracts, strict=True):
            batch.extracts.append(extract)
            batch.chunks += extract.chunks
            batch.sequences += sum(chunk.sequences for chunk in extract.chunks)
            extract.chunks = []


def _feed_all(feeds: Callable[[], Iterable[Feed]], encoder: Encoder) -> None:
    for feed in feeds():
        feed.run(encoder)


def _extract(
    new_encoder: Callable[[], Encoder], feed: Callable[[Encoder], None], state: tuple[Path, int, int] | None
) -> Extract:
    if state:
        require_reach(state)
    feed(encoder := new_encoder())
    return encoder.finish()


def require_reach(state: tuple[Path, int, int]) -> None:
    """A task on another machine needs the same file there."""
    if is_remote() and not (state[0].exists() and file_state(state[0]) == state):
        raise OutOfReach


def file_state(path: Path) -> tuple[Path, int, int]:
    """Tells a file from another machine's file of the same name."""
    status = path.stat()
    return path, status.st_size, status.st_mtime_ns


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_single(source: object) -> bool:
    """A pandas Series streams to Arrow too, but is a list of sequences."""
    return _is_path(source) or (
        any(hasattr(source, name) for name in _FRAME_METHODS) and getattr(source, "ndim", 2) != 1
    )
