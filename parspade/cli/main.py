"""The `parspade` command: its subcommands, and how failures and signals end it."""

import importlib
import logging
import signal
import sys
from types import FrameType

import click

from parspade.cli.streams import drop_unwritten_output, guard_streams
from parspade.errors import IncompleteUpdate, ParspadeError, UsageError
from parspade.model.wording import NAMES_FLAGS
from parspade.runtime.startup import keep_lean
from parspade.runtime.ulimits import is_out_of_space, space_advice
from parspade.store.commits import has_committed
from parspade.version import VERSION

_MODULES = {
    "summary": "summary_command",
    "mine": "mine_command",
    "update": "update_command",
    **dict.fromkeys(("query", "rules", "match"), "query_commands"),
    **dict.fromkeys(("funnel", "contrast"), "cohort_commands"),
    **dict.fromkeys(("info", "verify"), "store_commands"),
    **{name: f"{name}_command" for name in ("explore", "generate", "scaling", "compile")},
}
# Messages quote users' labels and file names, which must not steer the terminal.
_CONTROL_CODES = {code: f"\\x{code:02x}" for code in (*range(10), *range(11, 32), *range(127, 160))}


class _Stopped(BaseException):
    """A signal, raised past click, which would turn KeyboardInterrupt into a bare 'Aborted!'."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        return getattr(importlib.import_module(f"parspade.cli.{_MODULES[cmd_name]}"), cmd_name)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell(record.getMessage())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="parspade")
def commands() -> None:
    """Mine frequent sequences from event logs, keep them up to date, and query them."""


def main() -> None:
    keep_lean()
    NAMES_FLAGS.set(True)
    guard_streams()
    logger = logging.getLogger("parspade")
    logger.addHandler(_Notices())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    received: list[int] = []

    def stop(number: int, _: FrameType | None) -> None:
        # A second signal must not interrupt the clean-up after the first, and a commit is seen through.
        if not received and not _has_committed():
            received.append(number)
            raise _Stopped

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    try:
        try:
            commands(prog_name="parspade")
        except SystemExit as ending:
            if not ending.code:
                sys.stdout.flush()
            raise
        finally:
            if "parspade.runtime.processes" in sys.modules:
                sys.modules["parspade.runtime.processes"].stop_idle_pool()
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:
            raise
        drop_unwritten_output()
        if isinstance(error, IncompleteUpdate):
            _fail(str(error), 3)
        if _has_committed() and isinstance(error, OSError | SystemExit):  # click exits on a broken pipe
            cause = error if isinstance(error, OSError) else error.__context__
            _fail(f"The store is committed, but then this failed: {cause}", 0)
        if received:
            _fail(f"Interrupted by {signal.Signals(received[0]).name}. No store is left half-written.")
        if (advice := space_advice()) and is_out_of_space(error):
            _fail(f"Error: Out of memory. {advice}")
        if isinstance(error, ParspadeError):
            _fail(f"Error: {error}", 2 if isinstance(error, UsageError) else 1)
        if isinstance(error, OSError):
            _fail(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
        if isinstance(error, MemoryError):
            _fail("Error: Out of memory. Give --memory-limit, so that large arrays go to disk.")
        raise


def _has_committed() -> bool:
    """Then the command has done what it is for."""
    return sys.argv[1:2] in (["mine"], ["update"]) and has_committed()


def _tell(message: str) -> None:
    print(message.translate(_CONTROL_CODES), file=sys.stderr, flush=True)


def _fail(message: str, status: int = 1) -> None:
    _tell(message)
    sys.exit(status)
