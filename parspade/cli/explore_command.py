"""The command `explore`."""

import logging
import secrets
import signal
import socket
from pathlib import Path
from typing import Any

import click

import parspade
from parspade.cli.run_flags import limit_options, worker_options

log = logging.getLogger(__name__)


@click.command()
@click.argument("store", type=click.Path(path_type=Path))
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default a free one.")
@click.option(
    "--cohorts",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file of customer and cohort, for contrasts and funnels.",
)
@worker_options
@limit_options
def explore(store: Path, port: int, cohorts: Path | None, **options: Any) -> None:
    """Explore a store's patterns, rules, contrasts and funnels in the browser.

    Prints the address to open. The page is served to this machine only, and needs the token in
    that address.
    """
    from parspade.errors import import_extra

    import_extra("flask", "explore")
    from parspade.explore.app import create_app
    from parspade.explore.server import LOOPBACK, listen

    token = secrets.token_hex(24)
    server = listen(create_app(parspade.open(store, **options), token, cohorts), port)
    # A signal is this command's normal end, and the server returns on KeyboardInterrupt.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    forwarding = f"ssh -N -L {server.port}:{LOOPBACK}:{server.port} {socket.gethostname()}"
    log.info("Exploring %s. Press Ctrl-C to stop.", store)
    log.info("If your browser is on another machine, first run this there:\n  %s", forwarding)
    log.info("Open this address, and keep it to yourself:")
    # No browser is started: other users could read the token in its command line.
    click.echo(f"http://{LOOPBACK}:{server.port}/?token={token}")
    server.serve_forever()
