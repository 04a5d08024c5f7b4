"""Where a command's rows go, and in which format."""

import contextlib
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from parspade.errors import UsageError
from parspade.runtime.drafts import check_destination, draft_of

if TYPE_CHECKING:
    from parspade.queries.results import Result

log = logging.getLogger(__name__)

FORMATS = ("table", "csv", "jsonl", "spmf", "parquet")
TERMINAL_ROWS = 50

format_option = click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="By default the ending of -o, or else table.",
)


def output_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the parameters `format` and `output`."""
    target = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)
    command = click.option("-o", "--output", type=target, help="Write to this file.")(command)
    return format_option(command)


def check_output(format: str | None, output: Path | None = None, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a destination before any work is done. `inputs` are the stores and files being read."""
    if output is None or str(output) == "-":
        if format == "parquet" and sys.stdout.isatty():
            raise UsageError("Parquet is not text. Send it to a file or a pipe.")
        return
    check_destination(output, inputs)


def print_result(result: "Result", format: str | None = None, output: Path | None = None) -> None:
    from parspade.queries.formats import format_for, write

    limit = None
    if format is None:
        format = format_for(output, FORMATS) if output else "table"
        if output is None and result.top is None and sys.stdout.isatty() and len(result) > TERMINAL_ROWS:
            limit = TERMINAL_ROWS
    with _destination(output) as file:
        write(result, file, format, limit)
        file.flush()
        result.report_cut()
        if limit:
            total = f"{len(result):,} {result.noun}"
            log.warning("Showing the first %d of %s. For all of them, give --format table.", limit, total)
        elif format == "table" and not result.top and not len(result) and not result.explains_itself:
            log.warning("No %s.", result.noun)


def print_count(result: "Result", output: Path | None = None) -> None:
    with _destination(output) as file:
        file.write(b"%d\n" % len(result))
        file.flush()


@contextlib.contextmanager
def _destination(output: Path | None) -> Iterator[BinaryIO]:
    if output is None or str(output) == "-":
        try:
            yield sys.stdout.buffer
        except BrokenPipeError:
            # The reader has seen enough. Python would otherwise complain as it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    else:
        with draft_of(output) as draft, contextlib.suppress(BrokenPipeError), draft.open("wb") as file:
            yield file
