"""Patterns as text: `A, B -> C`. What is printed parses back."""

import re
from collections.abc import Iterable

from parspade.errors import UsageError

ITEM_SEPARATOR = ", "
EVENT_SEPARATOR = " -> "

# These expressions are also given to Arrow, so they keep to what `re` and RE2 share.
# Control codes, and the characters that break a line or reverse the text after them.
CONTROL = "[\\x00-\\x1f\\x7f-\\x9f\u2028-\u202e\u2066-\u2069]"
NEEDS_ESCAPE = rf'["\\]|{CONTROL}'
# A spreadsheet would run a cell that starts with one of = + - @. A table puts => between a rule's sides.
NEEDS_QUOTES = rf"""^$|^[=+\-@' ]| $|[,"→]|[-=]>|{CONTROL}"""

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()} | {'""': '"'}
_ESCAPE = re.compile(r'""|\\["\\nrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}')
_ITEM = re.compile(
    r'\s*(?:"(?P<quoted>(?:[^"\\]|\\.|"")*)"\s*|(?P<bare>(?!\s*")(?:(?!->)[^,→])*))(?P<after>,|->|→|\Z)',
    re.DOTALL,
)


def escape(text: str, characters: str = NEEDS_ESCAPE) -> str:
    """Write the given characters as JSON does."""
    return re.sub(characters, lambda found: _ESCAPES.get(found[0], f"\\u{ord(found[0]):04x}"), text)


def quote(label: str) -> str:
    return f'"{escape(label)}"'


def format_label(label: str) -> str:
    return quote(label) if re.search(NEEDS_QUOTES, label) else label


def format_pattern(pattern: Iterable[Iterable[str]]) -> str:
    return EVENT_SEPARATOR.join(ITEM_SEPARATOR.join(map(format_label, event)) for event in pattern)


def parse_pattern(text: str) -> list[list[str]]:
    """The labels of each event, as typed."""
    events: list[list[str]] = [[]]
    position = 0
    while True:
        found = _ITEM.match(text, position)
        if found is None:
            raise UsageError(
                f"Can't read {text!r}: a quoted label needs its closing quote, and then a comma, "
                'an arrow or the end. Inside quotes, write a quote as \\".'
            )
        label = found["bare"].strip() if found["quoted"] is None else _unescape(found["quoted"])
        if not label:
            raise UsageError(f"Can't read {text!r}: an item is missing. A pattern looks like 'A, B -> C'.")
        events[-1].append(label)
        if not found["after"]:
            return events
        if found["after"] != ",":
            events.append([])
        position = found.end()


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: _UNESCAPES.get(found[0]) or chr(int(found[0][2:], 16)), text)
