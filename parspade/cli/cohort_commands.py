"""The commands `funnel` and `contrast`."""

from pathlib import Path
from typing import Any

import click

import parspade
from parspade.cli.output import check_output, output_options, print_count, print_result
from parspade.cli.query_commands import (
    PATH,
    count_option,
    items_option,
    occurrence_options,
    pattern_filters,
    store_argument,
)
from parspade.cli.run_flags import run_options
from parspade.errors import import_extra
from parspade.runtime.drafts import check_destination

_cohorts = click.option(
    "--cohorts", metavar="FILE", type=PATH, help="A CSV or Parquet file of customer and cohort."
)
plot_option = click.option("--plot", metavar="FILE", type=PATH, help="Also draw it, as .png, .svg or .pdf.")


@click.command()
@store_argument
@click.argument("pattern")
@occurrence_options
@_cohorts
@plot_option
@output_options
@run_options
def funnel(
    store: Path, pattern: str, plot: Path | None, format: str | None, output: Path | None, **options: Any
) -> None:
    """Print how many customers reach each step of a pattern, and how soon.

    PATTERN looks like 'home -> cart -> pay', and needn't be frequent. `share` is of the step before,
    and q1, median and q3 are of the time since it.
    """
    check_outputs(plot, format, output, (store, options["cohorts"]))
    result = parspade.open(store).select_funnel(pattern, **options)
    if plot:
        result.plot(plot)
    print_result(result, format, output)


@click.command()
@store_argument
@_cohorts
@items_option("--outcome", "Compare those who have one of these with the others, on what came before.")
@click.option("--against", metavar="STORE_OR_INPUT", help="Compare with another store or log.")
@items_option("--cut-at", "End each history before the first of these; leave out those without.")
@click.option("--alpha", metavar="A", help="The accepted chance of any false finding. Default: 0.05.")
@click.option(
    "--any-length", is_flag=True, help="Also list patterns that differ only as the histories' lengths do."
)
@click.option("--all", is_flag=True, help="List every tested pattern, also those that fail or are redundant.")
@click.option("--top", metavar="K", type=int, help="Only the first K.")
@click.option("--min-support", metavar="S", help="Among the compared customers. Default: the store's.")
@pattern_filters
@count_option
@plot_option
@output_options
@run_options
def contrast(
    store: Path, count: bool, plot: Path | None, format: str | None, output: Path | None, **options: Any
) -> None:
    """Print the patterns that differ between cohorts of customers, strongest first.

    Give one of --cohorts, --outcome and --against. The filters narrow the patterns that are tested.
    """
    against = None if options["against"] is None else Path(options["against"])  # it may also be a URL
    check_outputs(plot, format, output, (store, options["cohorts"], against))
    result = parspade.open(store).select_contrast(**options)
    if plot:
        result.plot(plot)
    if count:
        print_count(result, output)
    else:
        print_result(result, format, output)


def check_outputs(
    plot: Path | None, format: str | None, output: Path | None, inputs: tuple[Path | None, ...]
) -> None:
    check_output(format, output, inputs)
    if plot:
        from parspade.queries.formats.pictures import check_picture

        check_picture(plot)
        check_destination(plot, (*inputs, output))
        import_extra("matplotlib", "plot")
