"""The commands `info` and `verify`."""

import json
import logging
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from parspade.cli.run_flags import run_options

log = logging.getLogger(__name__)

_COLUMNS = ("customer", "time", "item", "item_name")


@click.command()
@click.argument("store")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--batches", is_flag=True, help="List the inputs that the store has applied.")
def info(store: str, as_json: bool, batches: bool) -> None:
    """Show a store's size and settings."""
    from parspade.model.clock import KIND_NAMES, ZONED
    from parspade.model.reading import STREAM_COLUMN
    from parspade.reading.input_options import InputOptions
    from parspade.store.snapshot import StaleSnapshot, open_snapshot

    while True:
        with suppress(StaleSnapshot):
            snapshot = open_snapshot(store)
            listed: dict[str, Any] = {"batches": snapshot.batches()} if batches else {}
            break
    facts, clock = snapshot.describe() | listed, snapshot.manifest.clock
    if as_json:
        click.echo(json.dumps(facts))
        return
    if batches:
        _list_batches(listed["batches"])
        if snapshot.manifest.ledger is None or any(each["rows"] is None for each in listed["batches"]):
            log.warning("Rows that were applied in format 1 aren't traced to a file, and can't be retracted.")
        return
    constraints, remembered = facts.pop("constraints"), facts.pop("input_options")
    if not any(constraints[name] for name in ("min_gap", "max_gap", "max_window")):
        del constraints["gap_unit"]
    if constraints.pop("occurrences"):
        facts = {
            "streams": facts.pop("customers"),
            "support counts": "occurrences that don't overlap",
        } | facts
    if remembered.get("customer") == STREAM_COLUMN:
        remembered |= {"customer": None, "na_customers": None, "no_customer": True}
    facts |= constraints
    # The rest of what is remembered is the reader's own notes.
    for option in fields(InputOptions):
        facts[option.name + " column" * (option.name in _COLUMNS)] = remembered.get(option.name)
    facts["times"] = KIND_NAMES[clock.kind] + (f", {clock.date_order}" if clock.date_order else "")
    if facts["expired_before"] and clock.is_timestamp:
        moment = datetime(1970, 1, 1, tzinfo=UTC if clock.kind == ZONED else None)
        facts["expired_before"] = str(moment + timedelta(seconds=float(facts["expired_before"])))
    for name, value in facts.items():
        if value not in (None, [], (), {}):
            click.echo(f"{name.replace('_', ' '):<17}{shown(value)}")


def _list_batches(batches: list[dict[str, Any]]) -> None:
    click.echo(f"{'batch':>5}  {'rows':>13}  {'bytes':>15}  {'applied':<25}  name")
    for batch in batches:
        rows, size = ("-" if batch[name] is None else shown(batch[name]) for name in ("rows", "bytes"))
        name = shown(batch["name"] or "(erased)")
        click.echo(f"{batch['number']:>5}  {rows:>13}  {size:>15}  {batch['applied']:<25}  {name}")


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, list | tuple):
        return ", ".join(map(repr, value))
    text = str(value)
    return text if text.strip() and text.isprintable() else repr(text)


@click.command()
@click.argument("store", type=click.Path(path_type=Path))
@click.option("--recount", is_flag=True, help="Also mine the idlists afresh, and compare.")
@run_options
def verify(store: Path, recount: bool, **options: Any) -> None:
    """Check a store's checksums and invariants."""
    from parspade.mining.verify import verify_store
    from parspade.runtime.allowance import Allowance

    snapshot = verify_store(store, recount, Allowance().changed(options))
    blocks = len(snapshot.manifest.blocks)
    checked = f"{blocks} blocks of idlists" if snapshot.has_idlists else "no idlists beside it"
    recounted = " A fresh mine agrees." if recount else ""
    log.info("%s is intact: %s patterns, %s.%s", store, f"{snapshot.manifest.patterns:,}", checked, recounted)
