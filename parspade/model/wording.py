"""Messages are written once, with the command line's flags. For a caller in Python, those become keywords."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile

from parspade.errors import ParspadeError

NAMES_FLAGS = ContextVar("names_flags", default=False)  # set by the command line and the page
IS_SWITCH: dict[str, bool] = {}  # for each keyword of a public function: whether it is only on or off

_SHORT_FLAGS = {"-j": "n_jobs", "-o": "store"}
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")"""
_WORD = r"""[^\s'"`]*[^\s'"`.,;:)]"""
_CHOICES = "any|events|excel|follow|label|lines|missing|ordered|repeat|together|unix|UTC"
# What follows a flag is its value, unless it is a plain word, with which the sentence goes on.
_VALUE = rf"{_QUOTED}|,(?=$)|::|(?:{_CHOICES})\b(?!-)|(?!--)(?=[^\s\d@/_-]*[\d@/_-]){_WORD}"
_FLAG = (
    rf"(?P<command>`\w+ |^mine |parspade update (?:{_QUOTED}|\S+) )?(?<![^\s(])(?P<flag>--[a-z][a-z-]*|-[jo])"
    rf"(?![\w/-]|\.\w)(?: (?P<value>{_VALUE}|(?:(?<=give --sequence )|(?<=--without )){_WORD}(?=[.;]|$)))?`?"
)
_LIKE_A_FLAG = re.compile(r"(?<![^\s(])(--[a-z]|-[jo]\b)")
_calls: dict[object, set[str]] = {}  # for each in progress, the user's texts that could be taken for flags
_logger = logging.getLogger("parspade")


def keep_as_typed(values: Iterable[object]) -> None:
    """Note users' texts that a message may have without quotes, as it has paths."""
    texts = map(str, takewhile(lambda each: isinstance(each, str | os.PathLike), values))
    for text in filter(_LIKE_A_FLAG.search, texts if _calls else ()):
        for kept in list(_calls.values()):
            kept.add(text)


def reworded(message: str) -> str:
    if NAMES_FLAGS.get() or not _calls:
        return message
    theirs = sorted(set[str]().union(*list(_calls.values())), key=len, reverse=True)
    return re.sub("|".join([*map(re.escape, theirs), _QUOTED, _FLAG]), _as_keyword, message)


def _as_keyword(found: re.Match[str]) -> str:
    command, flag, value = found.group("command", "flag", "value")
    name = _SHORT_FLAGS.get(flag) or (flag or "")[2:].replace("-", "_")
    if name not in IS_SWITCH:
        return found[0]
    if IS_SWITCH[name]:
        keyword, rest = f"{name}=True", f" {value}" if value else ""
    elif value:
        is_literal = re.fullmatch(rf"{_QUOTED}|-?[1-9]\d*|0|\d*\.\d+", value)
        keyword, rest = f"{name}={value if is_literal else repr(value)}", ""
    else:
        keyword, rest = f"{name}=..." if command else f"`{name}`", ""
    method = command and command.removeprefix("parspade").strip("` ").split()[0]
    return (f"{method}({keyword})" if method else keyword) + rest


class _Rewording(logging.Handler):
    """The first handler of a notice, which changes it for those that follow."""

    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = reworded(record.getMessage()), ()
        is_heard = _logger.handlers != [self] or (_logger.propagate and logging.root.handlers)
        if not is_heard and logging.lastResort and record.levelno >= logging.lastResort.level:
            logging.lastResort.handle(record)  # as `logging` would, if this handler weren't there


_rewording = _Rewording()


@contextmanager
def naming_keywords(arguments: Iterable[object] = ()) -> Iterator[None]:
    """Around a call from Python with these arguments."""
    if NAMES_FLAGS.get():
        yield
        return
    if _rewording not in _logger.handlers:
        _logger.handlers = [_rewording, *_logger.handlers]
    _calls[call := object()] = set()
    for given in arguments:
        keep_as_typed(given if isinstance(given, list | tuple) else [given])
    try:
        yield
    except ParspadeError as error:
        error.args = (reworded(str(error)),)
        raise
    finally:
        del _calls[call]
