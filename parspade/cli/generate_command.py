"""The `generate` command."""

from typing import Any

import click


@click.command()
@click.option("--customers", type=int, required=True, metavar="N", help="Number of customers.")
@click.option(
    "-o", "--output", required=True, metavar="FILE", help="A .csv, .parquet or .spmf file; text may be .gz."
)
@click.option("--events", type=float, help="Mean events per customer.  [default: 10]")
@click.option("--seed", type=int, help="The same seed gives the same file.  [default: 0]")
@click.option("--increment", metavar="FILE", help="Write the last events of some customers here instead.")
@click.option("--increment-customers", metavar="SHARE", help="Customers in the increment.  [default: 1%]")
@click.option(
    "--increment-events", metavar="SHARE", help="How many of their events it takes.  [default: 20%]"
)
@click.option("--event-size", type=float, help="Mean items per event.  [default: 2.5]")
@click.option("--items", type=int, help="Number of items.  [default: 1000]")
@click.option("--itemsets", type=int, help="Number of itemsets that patterns are made of.  [default: 25000]")
@click.option("--itemset-size", type=float, help="Mean items per itemset.  [default: 1.25]")
@click.option("--patterns", type=int, help="Number of planted patterns.  [default: 5000]")
@click.option("--pattern-events", type=float, help="Mean itemsets per pattern.  [default: 4]")
@click.option(
    "--correlation", type=float, help="Mean share that a pattern takes from the one before.  [default: 0.25]"
)
@click.option(
    "--corruption", type=float, help="Mean chance that a planted copy may lose parts.  [default: 0.25]"
)
def generate(**options: Any) -> None:
    """Write a synthetic event log, by the Quest procedure.

    The defaults are those of the ISM paper: --customers 100000 gives its C100.T10.
    """
    from parspade import quest

    written = quest.generate(**{name: value for name, value in options.items() if value is not None})
    summary = f"Wrote {written.rows:,} rows to {click.format_filename(options['output'])}"
    if options["increment"]:
        summary += f" and {written.increment_rows:,} to {click.format_filename(options['increment'])}"
    click.echo(f"{summary}.", err=True)
