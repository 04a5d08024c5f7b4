"""The list of patterns that entered or left in an update."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from parspade.errors import ParspadeError, UsageError
from parspade.model.arrays import chunks, texts_of, to_arrow
from parspade.queries.formats import format_for, write
from parspade.queries.patterns.ordering import standard_order
from parspade.queries.patterns.spelling import lengths_of, spell
from parspade.queries.patterns.vocabulary import Vocabulary
from parspade.queries.results import PAGE_ITEMS, Page, Result, readable
from parspade.runtime.drafts import check_destination, draft_of

if TYPE_CHECKING:
    from parspade.updating.moves import Moves

_CHANGES = texts_of(["entered", "left"])


def moves_writer(path: Path, inputs: Iterable[Path | None]) -> Callable[["Moves", "Moves"], None]:
    """Check the file now, and give the function that writes it before the update commits."""
    if str(path) == "-":
        raise UsageError("--changes needs the name of a file. To print them, give /dev/stdout.")
    check_destination(path, inputs)
    format = format_for(path, ("csv", "jsonl", "parquet"))

    def write_moves(entered: "Moves", left: "Moves") -> None:
        try:
            with draft_of(path) as draft, draft.open("wb") as file:
                write(_MovesResult(entered, left), file, format)
        except BrokenPipeError:
            raise ParspadeError(f"{path} was not read to its end, so the store is not updated.") from None
        except OSError as error:
            raise ParspadeError(f"Can't write {path}: {error.strerror or error}.") from error

    return write_moves


class _MovesResult(Result):
    """Those that entered, by their new support, then those that left, by their old one. It is read whole."""

    def __init__(self, *moves: "Moves") -> None:
        self._moves = moves

    def _total(self) -> int:
        return sum(len(moves.nodes) for moves in self._moves)

    def _pages(self, start: int, stop: int | None) -> Iterator[Page]:
        for change, (tree, nodes, old_support, new_support, names) in enumerate(self._moves):
            vocabulary = Vocabulary(tree.labels, tree.targets, names)
            rows = standard_order(tree, vocabulary, nodes)
            for some in chunks(lengths_of(tree, rows), PAGE_ITEMS) if len(rows) else [slice(None)]:
                places, patterns = nodes.searchsorted(rows[some]), spell(tree, vocabulary, rows[some])
                yield {
                    "pattern": patterns,
                    "change": _CHANGES.take(to_arrow(np.full(len(places), change))).cast(pa.string()),
                    "old_support": to_arrow(old_support[places].astype(np.int64)),
                    "new_support": to_arrow(new_support[places].astype(np.int64)),
                } | readable(names=patterns)
