"""What a query logs while it answers a request belongs on the page, not in the server's terminal."""

import logging
import pkgutil

from flask import g, has_request_context

from parspade import queries


def divert_notices() -> None:
    # A logger's filter doesn't see what the loggers below it pass on.
    for module in pkgutil.walk_packages(queries.__path__, f"{queries.__name__}."):
        logging.getLogger(module.name).addFilter(_divert)


def _divert(record: logging.LogRecord) -> bool:
    if not has_request_context():
        return True
    if record.levelno >= logging.WARNING:
        request_notices().append(record.getMessage())
    return False


def request_notices() -> list[str]:
    return g.setdefault("notices", [])
