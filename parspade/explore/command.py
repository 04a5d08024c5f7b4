"""The command line that gives the same rows as the page."""

import os
import shlex
from typing import Any

from parspade.explore.question import Question
from parspade.model.labels import several


def equivalent_command(question: Question, store: str) -> str:
    verb = "query" if question.view == "patterns" else question.view
    # Patterns may start with a space, and then can't pass for an option.
    pattern = [_quote(" " * question.pattern.startswith("-") + question.pattern)] if question.pattern else []
    return " ".join(["parspade", verb, quote_path(store), *pattern, *as_options(question.options)])


def as_options(keywords: dict[str, Any]) -> list[str]:
    words = []
    for name, value in keywords.items():
        option = "--" + name.replace("_", "-")
        if value is True:
            words.append(option)
        else:
            # Joined by "=", a label that starts with a dash can't pass for an option.
            words += [f"{option}={_quote(str(each))}" for each in several(value)]
    return words


def quote_path(path: str) -> str:
    return _quote(f"./{path}" if path.startswith("-") else path)


def _quote(text: str) -> str:
    if text.isprintable():
        return shlex.quote(text)
    # A pasted control code reaches the terminal before the shell sees its quotes.
    plain = (
        chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:03o}" for byte in os.fsencode(text)
    )
    return f"$'{''.join(plain)}'"
