"""Finding the batches of a source, and reading them as tasks."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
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
from parspade.reading.parsers.dispatch import Dispatcher
from parspade.reading.parsers.text_file import BLOCK_BYTES, LEGACY_ENCODINGS, NotSplittable
from parspade.reading.receipts import Harvest, Receipts
from parspade.runtime.run import MOST_THREADS_WITH_LOCK, Run
from parspade.runtime.runner import Ticket
from parspade.runtime.tasks import OutOfReach, is_remote
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

# Each bucket takes a slice of each chunk, so pieces grow with the input, and their number doesn't.
_PIECES = 256
_TEXT_BYTES_PER_ROW = 14
_FILE_BYTES = 128 << 10  # the work for each file equals reading so much text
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
        self._run, self._workspace, self._dispatcher = (
            run,
            workspace,
            Dispatcher(options, is_increment, workspace),
        )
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
        planned: list[
            tuple[list[Batch], str, float]
        ] = []  # with its name among receipts, and its share of all
        done = 0.0
        bytes(2 * BLOCK_BYTES)  # glibc then reuses the memory of a block, and doesn't map each anew

        def is_whole(batch: Batch) -> bool:
            """Only one task can unpack a file. If that must be this thread, others parse what it gives."""
            return isinstance(file := batch.content, File) and (
                file.text_size <= piece_bytes
                or bool(file.compression and (run.on_cluster or file.text_size * run.width <= total))
            )

        def ticket(
            some: list[Batch], name: str, size: float, task: Callable[[], Harvest], portable: bool
        ) -> Ticket:
            planned.append((some, name, size / max(total, 1)))
            return receipts.ticket(name) or Ticket(task, portable=portable)

        def tickets() -> Iterator[Ticket]:
            for number, some in _runs(batches, is_whole, piece_bytes):
                files = [batch.content for batch in some if isinstance(batch.content, File)]
                size, in_order = sum(file.text_size for file in files), any(file.in_order for file in files)
                if is_whole(some[0]):
                    task = partial(_read_files, self._new_encoder, self._dispatcher, files, self._workspace)
                    yield ticket(some, f"{number}-to-{number + len(some)}-{in_order}", size, task, True)
                    continue
                share = piece_bytes / size if files else 1.0
                for place, feed in enumerate(self._dispatcher.feeds(some[0].content, share)):
                    task = partial(_read_piece, self._new_encoder, feed.run, files)
                    yield ticket(
                        some, f"{number}-{place}-{share}-{in_order}", share * size, task, feed.portable
                    )

        def take_in(place: int, harvest: Harvest) -> float | None:
            nonlocal done
            _, name, share = planned[place]
            receipts.keep(name, harvest)
            self._dispatcher.said |= harvest.said
            done += share * any(extract.chunks for extract in harvest.extracts)
            return min(done, 1) or None

        harvests = run.map(
            "read",
            tickets(),
            piece_bytes // _TEXT_BYTES_PER_ROW * BYTES_PER_ROW,
            each=take_in,
            apart=self._workspace,
            most_threads=_most_threads(batches, total),
        )
        for (some, _, _), harvest in zip(planned, harvests, strict=True):
            for batch, unpacked in zip(some, harvest.unpacked, strict=False):
                batch.content.unpacked = unpacked  # type: ignore[union-attr]
            for batch, extract in zip(some, harvest.extracts, strict=True):
                batch.extracts.append(extract)
                batch.chunks += extract.chunks
                batch.sequences += sum(chunk.sequences for chunk in extract.chunks)
                extract.chunks = []


def _runs(
    batches: list[Batch], is_whole: Callable[[Batch], bool], piece_bytes: int
) -> Iterator[tuple[int, list[Batch]]]:
    """Small files that can share a task, and the other batches one by one. Each with the first's place."""
    first, size = 0, 0
    for number, batch in enumerate(batches):
        own = batch.content.text_size + _FILE_BYTES if is_whole(batch) else piece_bytes + 1  # type: ignore[union-attr]
        if size and size + own > piece_bytes:
            yield first, batches[first:number]
            first, size = number, 0
        size += own
    if size:
        yield first, batches[first:]


def _most_threads(batches: list[Batch], total: int) -> int:
    """Opening a file and closing its chunk is nearly all Python."""
    files = sum(isinstance(batch.content, File) for batch in batches)
    if files < max(2, len(batches)):
        return MOST_THREADS_WITH_LOCK
    return min(MOST_THREADS_WITH_LOCK, 1 + total // (2 * _FILE_BYTES * files))


def _read_piece(
    new_encoder: Callable[..., Encoder], feed: Callable[[Encoder], None], files: list[File]
) -> Harvest:
    require_reach(files)
    feed(encoder := new_encoder())
    return Harvest([encoder.finish()], [], set())


def _read_files(
    new_encoder: Callable[..., Encoder], dispatcher: Dispatcher, files: list[File], workspace: Workspace
) -> Harvest:
    require_reach(files)
    extracts = []
    with workspace.packing("chunk") if files[1:] else nullcontext(workspace) as own:
        for file in files:
            encoder = new_encoder(workspace=own)
            for feed in dispatcher.feeds(file, 1.0):
                feed.run(encoder)
            extracts.append(encoder.finish())
    return Harvest(extracts, [file.unpacked for file in files], set(dispatcher.said))


def require_reach(files: list[File]) -> None:
    """A task on another machine needs the same files there, and not others of the same names."""
    for file in files if is_remote() else ():
        status = file.path.stat() if file.path.exists() else None
        if not (status and file.stamp and (status.st_size, status.st_mtime_ns) == file.stamp[:2]):
            raise OutOfReach


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_single(source: object) -> bool:
    """A pandas Series streams to Arrow too, but is a list of sequences."""
    return _is_path(source) or (
        any(hasattr(source, name) for name in _FRAME_METHODS) and getattr(source, "ndim", 2) != 1
    )
