"""Whether this process has changed a store, so that a command's exit status can say so truly."""

from collections.abc import Iterator
from contextlib import contextmanager

_begun = 0


@contextmanager
def publishing() -> Iterator[None]:
    """Around the rename that commits. It counts from just before, as a signal may come just after."""
    global _begun
    _begun += 1
    try:
        yield
    except OSError:
        _begun -= 1
        raise


def has_committed() -> bool:
    return _begun > 0
