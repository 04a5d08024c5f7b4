"""The failures that parspade reports. Each message is written for the user and stands alone."""

import importlib
from types import ModuleType


class ParspadeError(Exception):
    """Base of every failure that is not a bug. The command line exits with status 1."""


class UsageError(ParspadeError, ValueError):
    """An option has a value that makes no sense. The command line exits with status 2."""


class InputError(ParspadeError):
    """The event log can't be read, or could be read in more than one way."""


class NoEvents(InputError):
    """The log was read, and none of its rows counts."""


class UndeclaredRepeat(InputError):
    """An input may repeat another, and only --reapply or --overlap can say whether it does."""


class IncompleteUpdate(ParspadeError):
    """The command line exits with status 3: --keep-going has set some inputs aside."""


class StoreError(ParspadeError):
    """The store is missing, busy, or lacks what was asked of it."""


class DamagedStoreError(StoreError):
    """A file of the store isn't as it was written."""


class NewerStoreError(StoreError):
    """The store was written in a format that this version doesn't know."""


class LimitError(ParspadeError):
    """The run met a safety limit on patterns or memory."""


class WorkerError(ParspadeError):
    """A worker died or can't do its tasks."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ParspadeError(
            f"This needs the '{extra}' extra ({module} is not installed). "
            f"In parspade's source folder, run: pip install '.[{extra}]'"
        ) from error
