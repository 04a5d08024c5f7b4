"""The command `summary`."""

from pathlib import Path
from typing import Any

import click

from parspade.cli.cohort_commands import check_outputs, plot_option
from parspade.cli.input_flags import input_options
from parspade.cli.output import output_options, print_result
from parspade.cli.query_commands import time_limit_options
from parspade.cli.run_flags import run_options
from parspade.errors import UsageError


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="STORE | INPUT...")
@click.option("--top", metavar="K", type=click.IntRange(min=1), default=20, help="At most K. Default: 20.")
@time_limit_options
@click.option("--every", is_flag=True, help="List each row's occurrences, with their customers and times.")
@click.option("--all", is_flag=True, help="List the patterns in the order found, with the fragments.")
@plot_option
@output_options
@input_options
@run_options
def summary(
    inputs: tuple[str, ...], plot: Path | None, format: str | None, output: Path | None, **options: Any
) -> None:
    """Print the few patterns whose order is least likely to be chance. It needs no support.

    `expected` is the number of occurrences by chance. `gap` is the most events from one step to the next,
    and `median` is of the time from the first step to the last.
    """
    from parspade.api import select_summary

    check_outputs(plot, format, output, tuple(map(Path, inputs)))
    if plot and (options["every"] or options["all"]):
        raise UsageError("--plot draws the summary's rows, so it goes with neither --every nor --all.")
    result = select_summary(list(inputs), **options)
    if plot:
        result.plot(plot)
    print_result(result, format, output)
