"""The commands `query`, `rules` and `match`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import parspade
from parspade.cli.output import check_output, output_options, print_count, print_result
from parspade.cli.run_flags import run_options, together
from parspade.errors import UsageError

if TYPE_CHECKING:
    from parspade.queries.results import Result

PATH = click.Path(path_type=Path)
store_argument = click.argument("store", type=PATH)
count_option = click.option("--count", is_flag=True, help="Print only the number of rows.")


def items_option(name: str, help: str) -> Callable[..., Any]:
    return click.option(name, metavar="ITEM", multiple=True, help=f"{help} Repeatable.")


def _size(name: str, help: str) -> Callable[..., Any]:
    return click.option(name, metavar="K", type=int, help=help)


time_limit_options = together(
    click.option("--max-gap", metavar="T", help="At most T between successive steps. Default: the store's."),
    click.option("--max-window", metavar="T", help="At most T from the first step to the last. Likewise."),
    click.option("--gap-unit", type=click.Choice(["time", "events"]), help="Measure T in time or positions."),
)
occurrence_options = together(
    time_limit_options, items_option("--without", "None of these between two successive steps.")
)
pattern_filters = together(
    click.option("--closed", is_flag=True, help="No super-pattern has the same support."),
    click.option("--maximal", is_flag=True, help="No super-pattern is frequent."),
    items_option("--include", "Has all of these."),
    items_option("--include-any", "Has at least one of these."),
    items_option("--exclude", "Has none of these."),
    items_option("--exclude-together", "Doesn't have all of these at once."),
    items_option("--starts-with", "The first event has one of these."),
    items_option("--ends-with", "The last event has one of these."),
    _size("--min-length", "At least K items."),
    _size("--max-length", "At most K items."),
    _size("--min-events", "At least K events."),
    click.option("--no-repeats", is_flag=True, help="Has no item twice."),
)
_filters = together(
    click.option("--min-support", metavar="S", help="A count or a share, at or above the stored one."),
    _size("--top", "Only the first K that pass the filters."),
    pattern_filters,
    click.option("--since", metavar="OLD_LATTICE", type=PATH, help="Is not frequent there."),
    click.option(
        "--group", metavar="NAME=ITEM,ITEM", multiple=True, help="Treat these items as one. Repeatable."
    ),
    click.option(
        "--taxonomy", metavar="FILE", type=PATH, help="Groups, from a CSV or Parquet file of item and group."
    ),
)


@click.command()
@store_argument
@_filters
@click.option("--border", is_flag=True, help="The negative border instead of the frequent patterns.")
@count_option
@output_options
@run_options
def query(store: Path, count: bool, format: str | None, output: Path | None, **options: Any) -> None:
    """Print frequent patterns, by support descending."""
    check_output(format, output, (store, options["since"], options["taxonomy"]))
    _print(parspade.open(store).select(**options), count, format, output)


@click.command()
@store_argument
@click.option(
    "--kind",
    type=click.Choice(["next", "any"]),
    default="next",
    help="next (default): the last event follows from the rest. any: any subsequence implies the pattern.",
)
@click.option("--min-confidence", metavar="C", help="From 0 to 1, or a percentage.")
@click.option("--min-lift", metavar="L", help="Confidence over the last event's frequency.")
@click.option("--min-improvement", metavar="D", help="Beats every simpler rule for its outcome by this much.")
@items_option("--then", "The last event has one of these.")
@click.option(
    "--sort", type=click.Choice(["confidence", "lift", "support"]), default="confidence", show_default=True
)
@click.option("--timing", is_flag=True, help="Add the quartiles of each step's duration.")
@_filters
@count_option
@output_options
@run_options
def rules(store: Path, count: bool, format: str | None, output: Path | None, **options: Any) -> None:
    """Print rules with their support, confidence and lift.

    The filters of `query` apply to a rule's whole pattern.
    """
    check_output(format, output, (store, options["since"], options["taxonomy"]))
    _print(parspade.open(store).select_rules(**options), count, format, output)


@click.command()
@store_argument
@click.argument("pattern", required=False)
@click.option(
    "--patterns", metavar="FILE", type=PATH, help="Many instead: one a line, or a saved query or rules."
)
@click.option("--every", is_flag=True, help="All occurrences that don't overlap, not only the first.")
@click.option(
    "--data", metavar="INPUT", multiple=True, help="Look in this log, read as the store's was. Repeatable."
)
@occurrence_options
@click.option("--totals", is_flag=True, help="Print each pattern's number of matches instead.")
@click.option("--timing", is_flag=True, help="Print the quartiles of each step's duration instead.")
@click.option("--count", is_flag=True, help="Print only the number of matches.")
@output_options
@run_options
def match(
    store: Path, data: tuple[str, ...], count: bool, format: str | None, output: Path | None, **options: Any
) -> None:
    """Print the customers that contain a pattern, or all of its occurrences.

    PATTERN looks like 'tea, milk -> bread', and needn't be frequent. Each customer comes with the
    times of the occurrence that ends first.
    """
    check_output(format, output, (store, options["patterns"], *map(Path, data)))
    lattice, pattern = parspade.open(store), options["pattern"]
    if pattern and os.path.isfile(pattern) and not (data or lattice.view.has(pattern)):
        raise UsageError(f"{pattern} is a file, and no item of the store. Give it as --patterns or --data.")
    _print(lattice.select_matches(count=count, data=list(data) or None, **options), count, format, output)


def _print(result: "Result", count: bool, format: str | None, output: Path | None) -> None:
    if count:
        print_count(result, output)
    else:
        print_result(result, format, output)
