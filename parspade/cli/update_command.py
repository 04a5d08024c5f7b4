"""The command `update`."""

import logging
from typing import Any

import click

import parspade
from parspade.cli.input_flags import input_options
from parspade.cli.mine_command import SUPPORT_HELP, counted, json_option, summarise
from parspade.cli.progress import ProgressDisplay
from parspade.cli.run_flags import limit_options, worker_options
from parspade.errors import UsageError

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
@click.option("--reapply", is_flag=True, help="Apply an input even if it was applied before.")
@click.option("--replace", is_flag=True, help="Each INPUT takes the place of the last batch of its name.")
@click.option(
    "--retract",
    multiple=True,
    metavar="BATCH",
    help="Take back a batch, by file name or by its number in `info --batches`. Repeatable.",
)
@json_option
@input_options
@worker_options
@limit_options
def update(store: str, inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Apply new events, removals or a new threshold to a store."""
    changes = ("min_support", "forget", "forget_file", "expire_before", "retract", "replace")
    if not (inputs or any(options[name] for name in changes)):
        raise UsageError(
            "Nothing to do. Give input files, --min-support, --forget, --expire-before or --retract."
        )
    with ProgressDisplay() as progress:
        report = parspade.open(store).update(list(inputs) or None, progress=progress, **options)
    how = "Mined afresh" if report.remined else f"{report.promoted:,} promoted"
    log.info(
        f"{counted(report.affected_customers, 'customer')} affected. {how}, {report.added:,} added, "
        f"{report.dropped:,} dropped; {counted(report.recounts, 'class', 'es')} recounted."
    )
    summarise(report, as_json)
