"""The command `compile`."""

import logging

import click

from parspade.cli.progress import ProgressDisplay
from parspade.cli.run_flags import jobs_option
from parspade.errors import ParspadeError

log = logging.getLogger(__name__)


@click.command()
@jobs_option
def compile(n_jobs: int) -> None:
    """Compile all kernels now, so that no later run has to.

    They go into the folder that PARSPADE_CACHE names, or else ~/.cache/parspade.
    """
    from parspade.kernels import cache
    from parspade.runtime.resources import resolve_jobs

    with ProgressDisplay() as progress:
        folder = cache.prepare(
            cache.all_units(), resolve_jobs(n_jobs), lambda done: progress("compile", done, 0)
        )
    if folder is None:
        raise ParspadeError("No folder can keep the kernels.")
    log.info("The kernels are in %s.", folder)
