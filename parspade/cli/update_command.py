"""The command `update`."""

import json
import logging
from typing import Any

import click

import parspade
from parspade.cli.input_flags import input_options
from parspade.cli.mine_command import SUPPORT_HELP, counted, json_option, repeat_options, summarise
from parspade.cli.progress import ProgressDisplay
from parspade.cli.run_flags import limit_options, worker_options
from parspade.cli.store_commands import shown
from parspade.errors import IncompleteUpdate, UsageError
from parspade.model.reports import UpdateReport

log = logging.getLogger(__name__)


@click.command()
@click.argument("store")
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
@click.option("--min-support", metavar="S", help=f"A new threshold. {SUPPORT_HELP}")
@click.option(
    "--forget", multiple=True, metavar="CUSTOMER", help="Erase this customer from the store. Repeatable."
)
@click.option("--forget-file", metavar="FILE", help="Erase the customers listed in FILE, one a line.")
@click.option("--expire-before", metavar="TIME", help="Drop events before TIME, now and in later increments.")
@click.option(
    "--changes", metavar="FILE", help="List the patterns that entered or left: .csv, .jsonl or .parquet."
)
@click.option("--replace", is_flag=True, help="A file that has changed takes its batch's place.")
@click.option("--append", is_flag=True, help="A file that has changed is a new batch.")
@click.option(
    "--sync", is_flag=True, help="Like --replace, and files that have gone from a folder are retracted."
)
@repeat_options
@click.option(
    "--retract",
    multiple=True,
    metavar="BATCH",
    help="Take back a batch, by file name or by its number in `info --batches`. Repeatable.",
)
@click.option("--keep-going", is_flag=True, help="Set bad inputs aside, apply the rest, and exit with 3.")
@click.option("--dry-run", is_flag=True, help="Say what each INPUT would be taken for, and change nothing.")
@json_option
@input_options
@worker_options
@limit_options
def update(store: str, inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Apply new events, removals or a new threshold to a store."""
    changes = ("min_support", "forget", "forget_file", "expire_before", "retract", "replace", "sync")
    if not (inputs or any(options[name] for name in changes)):
        raise UsageError(
            "Nothing to do. Give input files, --min-support, --forget, --expire-before or --retract."
        )
    with ProgressDisplay() as progress:
        report = (lattice := parspade.open(store)).update(list(inputs) or None, progress=progress, **options)
    if options["dry_run"]:
        _list_inputs(report, as_json)
        return
    how = "Mined afresh" if report.remined else f"{report.promoted:,} promoted"
    affected = counted(report.affected_customers, lattice.snapshot.manifest.constraints.owner)
    log.info(
        f"{affected} affected. {how}, {report.added:,} added, "
        f"{report.dropped:,} dropped; {counted(report.recounts, 'class', 'es')} recounted."
    )
    try:
        summarise(lattice, as_json)
    finally:  # the status says so even if the report can't be printed
        if report.set_aside:
            raise IncompleteUpdate(
                f"The rest is applied, but this was set aside: {', '.join(report.set_aside)}"
            )


def _list_inputs(report: UpdateReport, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(report.as_dict()))
    else:
        click.echo(f"{'taken for':<11}  {'batch':>5}  name")
        for each in report.inputs:
            reason = f"\n{'':20}{shown(each['reason'])}" if each["reason"] else ""
            click.echo(f"{each['taken_for']:<11}  {each['batch'] or '-':>5}  {shown(each['name'])}{reason}")
    log.info("This was a dry run, so nothing was changed.")
