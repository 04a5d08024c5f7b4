"""What a query logs while it answers a request belongs on the page, not in the server's terminal."""

import logging

from flask import g, has_request_context


class _Diverter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not has_request_context():
            logging.getLogger("parspade").handle(record)
        elif record.levelno >= logging.WARNING:
            request_notices().append(record.getMessage())


def divert_notices() -> None:
    logger = logging.getLogger("parspade.queries")
    logger.handlers, logger.propagate = [_Diverter()], False


def request_notices() -> list[str]:
    return g.setdefault("notices", [])
