"""The `scaling` command."""

from pathlib import Path
from typing import Any

import click

from parspade.cli.input_flags import input_options
from parspade.cli.mine_command import repeat_options
from parspade.cli.run_flags import constraint_options, limit_options


def _core_counts(context: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    return [click.IntRange(1, 100_000)(word, option, context) for word in text.split(",")]


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--min-support", required=True, metavar="S", help="A count, a percentage or a fraction.")
@click.option(
    "-j",
    "--jobs",
    callback=_core_counts,
    metavar="1,2,4",
    help="Core counts. Those that the job lacks are projected. Default: 1, 2, 4... up to all that it has.",
)
@click.option("--increment", multiple=True, metavar="FILE", help="Also time an update with FILE. Repeatable.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Also write scaling.txt, .csv, .json and .png here.",
)
@click.option("--overwrite", is_flag=True, help="Replace those four files.")
@click.option(
    "--repeats", type=click.IntRange(min=1), default=3, metavar="N", help="Runs at each count. Default: 3."
)
@click.option("--project", is_flag=True, help="Project the measured counts too, to compare the two.")
@constraint_options
@input_options
@repeat_options
@limit_options
def scaling(
    inputs: tuple[str, ...],
    jobs: list[int] | None,
    increment: tuple[str, ...],
    output: Path | None,
    overwrite: bool,
    repeats: int,
    project: bool,
    **options: Any,
) -> None:
    """Time a mine, and an update, at several core counts."""
    from parspade.scaling import machine
    from parspade.scaling.folder import prepare_folder, write_report
    from parspade.scaling.summary import Summary, rows_of
    from parspade.scaling.summary_text import as_text
    from parspade.scaling.sweep import Workload, points_for, sweep

    workload = Workload(list(inputs), list(increment), options)
    files, points = workload.files(), points_for(jobs, len(machine.usable_cpus()), project)
    if output:
        prepare_folder(output, overwrite, files)
    timings, costs = sweep(workload, points, repeats, output)
    summary = Summary(machine.hardware(), machine.versions(), repeats, rows_of(timings, costs), costs)
    # The table last: a closed pipe must not cost the files. And in any case: nor a full disk the table.
    try:
        if output:
            write_report(output, overwrite, summary, workload)
    finally:
        click.echo(as_text(summary), nl=False)
