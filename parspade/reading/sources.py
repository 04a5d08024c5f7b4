"""Finding the batches of a source, and reading them as tasks."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from parspade.errors import UsageError
from parspade.model.batch_record import BatchRecord
from parspade.reading.chunks import Chunk
from parspade.reading.columns.encoder import BYTES_PER_ROW, Encoder, Extract, most_chunk_rows
from parspade.reading.columns.roles import Columns
from parspade.reading.files import File, FileFinder
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers.dispatch import Dispatcher, Feed
from parspade.reading.parsers.text_file import LEGACY_ENCODINGS, NotSplittable
from parspade.reading.receipts import Receipts
from parspade.runtime.run import Run
from parspade.runtime.runner import Ticket
from parspade.runtime.tasks import OutOfReach, is_remote
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

# Each bucket takes a slice of each chunk, so pieces grow with the input, and their number doesn't.
_PIECES = 256
_TEXT_BYTES_PER_ROW = 14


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
        tables = (columns for extract in self.extracts for columns in extract.columns)
        return any(columns.customer is not None and not columns.time for columns in tables)


def find_batches(source: Any, finder: FileFinder) -> list[Batch]:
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
            batches += [
                Batch(file.name, file, is_named=file.name == os.fspath(part) or part == "-")
                for file in finder.find(part)
            ]
        else:
            batches.append(Batch("The data frame", part))
    return batches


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
        self._new_encoder = partial(Encoder, options, date_order, workspace)
        self._new_encoder()  # refuses bad options, even if there are no rows
        self.columns: list[Columns] = []  # one for each different choice

    def read(self, batches: list[Batch], receipts: Receipts) -> None:
        files = [batch.content for batch in batches if isinstance(batch.content, File)]
        while True:
            try:
                return self._read(batches, sum(file.text_size for file in files), receipts)
            except NotSplittable as error:
                for file in files:
                    file.in_order |= file.name == str(error)

    @property
    def encodings(self) -> set[str]:
        """Those that files were read in, other than Unicode's."""
        return self._dispatcher.said.intersection(LEGACY_ENCODINGS)

    def _read(self, batches: list[Batch], total: int, receipts: Receipts) -> None:
        run, most = self._run, most_chunk_rows(self._workspace) * _TEXT_BYTES_PER_ROW
        piece_bytes = max(1, min(max(total // _PIECES, run.tuning.piece_bytes), most))
        planned: list[tuple[Batch, str, float]] = []  # with its name among receipts, and its share of all
        done = 0.0

        def tickets() -> Iterator[Ticket]:
            for number, batch in enumerate(batches):
                file = batch.content if isinstance(batch.content, File) else None
                # Only one task can unpack a file. If that must be this thread, others parse what it gives.
                whole = file and (
                    file.text_size <= piece_bytes
                    or (file.compression and (run.on_cluster or file.text_size * run.width <= total))
                )
                share = piece_bytes / file.text_size if file and not whole else 1.0
                feeds = partial(self._dispatcher.feeds, batch.content, batch.name, share)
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
            for columns in extract.columns:
                self._announce(columns, batch.name)

    def _announce(self, columns: Columns, batch: str) -> None:
        if any(columns.names == earlier.names for earlier in self.columns):
            return
        chosen = ", ".join(f"{role} = {name}" for role, name in columns.names.items())
        if self.columns:
            log.warning("%s has other columns than the input before it: %s.", batch, chosen)
        else:
            log.info("Columns: %s.", chosen)
        for role, name in columns.replaced.items():
            log.warning(
                "%s lacks the store's %s column %r, so %r is used.", batch, role, name, columns.names[role]
            )
        self.columns.append(columns)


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
    return _is_path(source) or (hasattr(source, "__arrow_c_stream__") and getattr(source, "ndim", 2) != 1)
