"""The options that several mining commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from parspade.cli.progress import ProgressDisplay
from parspade.model.settings import DEFAULT_MAX_PATTERNS

Command = Callable[..., Any]
_SIZE = click.IntRange(min=1)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


constraint_options = together(
    click.option(
        "--occurrences",
        is_flag=True,
        help="Count occurrences that don't overlap, not customers. Needs --max-window or --max-gap.",
    ),
    click.option("--max-length", type=_SIZE, metavar="K", help="At most K items in a pattern."),
    click.option("--max-events", type=_SIZE, metavar="K", help="At most K events in a pattern."),
    click.option("--max-event-size", type=_SIZE, metavar="K", help="At most K items in an event."),
    click.option(
        "--ends-with", multiple=True, metavar="ITEM", help="Only patterns that end in ITEM. Repeatable."
    ),
    click.option("--min-gap", metavar="T", help="At least T between consecutive events: 5, 30m, 7d."),
    click.option("--max-gap", metavar="T", help="At most T between consecutive events."),
    click.option("--max-window", metavar="T", help="At most T from the first event to the last."),
    click.option(
        "--gap-unit",
        type=click.Choice(["time", "events"]),
        default="time",
        help="Measure T in time (default) or positions.",
    ),
)

limit_options = together(
    click.option(
        "--max-patterns",
        type=_SIZE,
        default=DEFAULT_MAX_PATTERNS,
        metavar="N",
        help=f"Fail past N patterns. Default: {DEFAULT_MAX_PATTERNS:,}.",
    ),
    click.option(
        "--memory-limit",
        metavar="SIZE",
        help="Private memory of all processes, such as 2G. Default: what the job may use.",
    ),
    click.option(
        "--scratch",
        metavar="FOLDER",
        help="Where data goes that doesn't fit. Default: in a store that is written, or else TMPDIR.",
    ),
)

jobs_option = click.option(
    "-j",
    "--jobs",
    "n_jobs",
    type=int,
    default=-1,
    metavar="N",
    help="Cores. Default: all that the job may use.",
)
worker_options = together(
    jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run the tasks on this Dask scheduler."),
    click.option("--scheduler-file", metavar="FILE", help="The same, from Dask's scheduler file."),
)


def run_options(command: Command) -> Command:
    """Add the keywords that say how to run, `progress` among them."""

    @functools.wraps(command)
    def with_progress(**options: Any) -> Any:
        with ProgressDisplay() as progress:
            return command(progress=progress, **options)

    return worker_options(limit_options(with_progress))
