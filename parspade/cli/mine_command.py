"""The command `mine`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import parspade
from parspade.cli.input_flags import input_options
from parspade.cli.output import FORMATS, check_output, print_result
from parspade.cli.progress import ProgressDisplay
from parspade.cli.run_flags import constraint_options, limit_options, together, worker_options
from parspade.errors import UsageError

if TYPE_CHECKING:
    from parspade.lattice import Lattice

log = logging.getLogger(__name__)

SUPPORT_HELP = "A count of customers (250), a percentage (0.25%) or a fraction (0.0025)."
json_option = click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
repeat_options = together(
    click.option("--reapply", is_flag=True, help="Count an INPUT although an earlier one had its content."),
    click.option(
        "--overlap",
        type=click.Choice(("follow", "repeat")),
        help="What an INPUT's steps do where they meet those of an earlier one.",
    ),
)


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("--min-support", metavar="S", help=SUPPORT_HELP)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="K",
    help="Instead, the highest count that leaves K patterns.",
)
@click.option("--closed", is_flag=True, help="Search for the closed patterns only. They are far fewer.")
@click.option(
    "-o", "--output", "store", metavar="STORE", help="Keep the result in this folder, instead of printing it."
)
@click.option("--overwrite", is_flag=True, help="Replace an existing store, once the new one is complete.")
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="How to print the patterns, without -o. Default: table.",
)
@repeat_options
@json_option
@constraint_options
@input_options
@worker_options
@limit_options
def mine(inputs: tuple[str, ...], format: str | None, as_json: bool, **options: Any) -> None:
    """Find the frequent patterns of an event log, or of the data in a store."""
    if format and (as_json or options["store"]):
        raise UsageError("--format is for printed patterns, so it goes with neither -o nor --json.")
    store = Path(options["store"] or "")
    if store.suffix[1:].lower() in FORMATS and not store.is_dir():
        raise UsageError(
            f"-o names a store's folder. For a file of patterns, give --format {store.suffix[1:]} > {store}"
        )
    check_output(format)
    with ProgressDisplay() as progress:
        lattice = parspade.mine(list(inputs), progress=progress, **options)
    if not (as_json or options["store"]):
        print_result(lattice.select(), format)
    summarise(lattice, as_json)


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def summarise(lattice: "Lattice", as_json: bool) -> None:
    report, occurrences = lattice.report, lattice.snapshot.manifest.constraints.occurrences
    assert report is not None
    least = (
        f"{counted(report.min_count, 'occurrence')}, in" if occurrences else f"{report.min_count:,}, among"
    )
    phases = ", ".join(f"{name} {seconds:.2f}" for name, seconds in report.seconds.items() if name != "total")
    log.info(
        f"{counted(report.patterns, 'pattern')} at a minimum count of {least} "
        f"{counted(report.customers, lattice.snapshot.manifest.constraints.owner)}.\n"
        f"Took {report.seconds['total']:.2f} s on {counted(report.workers, 'worker')} ({phases})."
    )
    if as_json:
        click.echo(json.dumps(report.as_dict()))
