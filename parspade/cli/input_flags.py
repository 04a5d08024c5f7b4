"""The options that say how to read an event log. Their names are the fields of `InputOptions`."""

import click

from parspade.cli.run_flags import together
from parspade.model.input_formats import INPUT_FORMATS

input_options = together(
    click.option(
        "--customer", metavar="COL", help="Column of customer ids, A+B or @file. Default: found by its name."
    ),
    click.option("--no-customer", is_flag=True, help="The log is one stream of times and items."),
    click.option(
        "--time", metavar="COL", help="Column of times, or several as DATE+TIME. Default: likewise."
    ),
    click.option(
        "--item", metavar="COL", help="Column of items or lists of them, or A+B. Default: likewise."
    ),
    click.option("--item-separator", metavar="TEXT", help="What parts the items of a basket in one cell."),
    click.option(
        "--sequence", metavar="COL", help="Column that holds a customer's steps, or FIRST..LAST for one each."
    ),
    click.option("--step-separator", metavar="TEXT", help="What parts those steps. Default: > or ->."),
    click.option("--weight", metavar="COL", help="Column of how many customers each sequence stands for."),
    click.option("--no-header", is_flag=True, help="Columns go by number. Default: customer, time, item."),
    click.option("--item-name", metavar="COL", help="Column of readable names to show beside the items."),
    click.option(
        "--input-format",
        metavar="FORMAT",
        help=f"{', '.join(INPUT_FORMATS)}. Default: told by content and name.",
    ),
    click.option(
        "--time-format",
        metavar="FORMAT",
        help="day-first, month-first, unix, unix-ms, or a pattern such as '%d/%m/%Y %H:%M'.",
    ),
    click.option(
        "--time-bucket", metavar="T", help="Make one event of the rows in each period, as 1d or 1mo."
    ),
    click.option(
        "--time-zone", metavar="ZONE", help="Where those periods begin. Default: each time's offset."
    ),
    click.option(
        "--ties",
        metavar="together|ordered",
        help="Rows with equal times are one event (the default), or steps in the file's order.",
    ),
    click.option(
        "--na-customers",
        metavar="label|missing",
        help="What ids like NA are. Default: missing only among numbers.",
    ),
    click.option("--na-items", metavar="label|missing", help="Likewise for items."),
    click.option("--encoding", metavar="NAME", help="Of text. Default: told by content."),
    click.option("--delimiter", metavar="TEXT", help="Field separator. Default: found in the header."),
    click.option(
        "--where",
        metavar="TEST",
        multiple=True,
        help="Keep only rows that pass, as 'Quantity>0'. Repeatable.",
    ),
    click.option("--ignore-item", metavar="ITEM", multiple=True, help="Leave this item out. Repeatable."),
)
