"""The commands `query`, `rules` and `match`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import parspade
from parspade.cli.output import check_output, output_options, print_count, print_result
from parspade.cli.run_flags import together

if TYPE_CHECKING:
    from parspade.queries.results import Result

_PATH = click.Path(path_type=Path)
_store = click.argument("store", type=_PATH)
_count = click.option("--count", is_flag=True, help="Print only the number of rows.")


def _items(name: str, help: str) -> Callable[..., Any]:
    return click.option(name, metavar="ITEM", multiple=True, help=f"{help} Repeatable.")


def _size(name: str, help: str) -> Callable[..., Any]:
    return click.option(name, metavar="K", type=int, help=help)


_filters = together(
    click.option("--min-support", metavar="S", help="A count or a share, at or above the stored one."),
    _size("--top", "Only the first K that pass the filters."),
    click.option("--closed", is_flag=True, help="No super-pattern has the same support."),
    click.option("--maximal", is_flag=True, help="No super-pattern is frequent."),
    _items("--include", "Has all of these."),
    _items("--include-any", "Has at least one of these."),
    _items("--exclude", "Has none of these."),
    _items("--exclude-together", "Doesn't have all of these at once."),
    _items("--starts-with", "The first event has one of these."),
    _items("--ends-with", "The last event has one of these."),
    _size("--min-length", "At least K items."),
    _size("--max-length", "At most K items."),
    _size("--min-events", "At least K events."),
    click.option("--no-repeats", is_flag=True, help="Has no item twice."),
    click.option("--since", metavar="OLD_LATTICE", type=_PATH, help="Is not frequent there."),
    click.option(
        "--group", metavar="NAME=ITEM,ITEM", multiple=True, help="Treat these items as one. Repeatable."
    ),
    click.option("--taxonomy", metavar="FILE", type=_PATH, help="Groups, from a CSV of item and group."),
)


@click.command()
@_store
@_filters
@click.option("--border", is_flag=True, help="The negative border instead of the frequent patterns.")
@_count
@output_options
def query(store: Path, count: bool, format: str | None, output: Path | None, **options: Any) -> None:
    """Print frequent patterns, by support descending."""
    check_output(format, output, (store, options["since"], options["taxonomy"]))
    _print(parspade.open(store).select(**options), count, format, output)


@click.command()
@_store
@click.option(
    "--kind",
    type=click.Choice(["next", "any"]),
    default="next",
    help="next (default): the last event follows from the rest. any: any subsequence implies the pattern.",
)
@click.option("--min-confidence", metavar="C", help="From 0 to 1, or a percentage.")
@click.option("--min-lift", metavar="L", help="Confidence over the last event's frequency.")
@click.option("--min-improvement", metavar="D", help="Beats every simpler rule for its outcome by this much.")
@_items("--then", "The last event has one of these.")
@click.option(
    "--sort", type=click.Choice(["confidence", "lift", "support"]), default="confidence", show_default=True
)
@click.option("--timing", is_flag=True, help="Add the quartiles of each step's duration.")
@_filters
@_count
@output_options
def rules(store: Path, count: bool, format: str | None, output: Path | None, **options: Any) -> None:
    """Print rules with their support, confidence and lift.

    The filters of `query` apply to a rule's whole pattern.
    """
    check_output(format, output, (store, options["since"], options["taxonomy"]))
    _print(parspade.open(store).select_rules(**options), count, format, output)


@click.command()
@_store
@click.argument("pattern")
@click.option("--timing", is_flag=True, help="Print the quartiles of each step's duration instead.")
@click.option("--count", is_flag=True, help="Print only the number of customers.")
@output_options
def match(
    store: Path, pattern: str, timing: bool, count: bool, format: str | None, output: Path | None
) -> None:
    """Print the customers that contain a pattern.

    PATTERN looks like 'tea, milk -> bread', and needn't be frequent. Each customer comes with the
    times of the occurrence that ends first.
    """
    check_output(format, output, (store,))
    _print(parspade.open(store).select_matches(pattern, timing=timing and not count), count, format, output)


def _print(result: "Result", count: bool, format: str | None, output: Path | None) -> None:
    if count:
        print_count(result, output)
    else:
        print_result(result, format, output)
