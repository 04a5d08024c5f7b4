"""Lists that were saved as text: `['a', 'b']`, `[["a"], ["b", "c"]]`, `<{a}{b, c}>`, `a > b` or `a,b`."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.kernels.read import find_bracketed
from parspade.model.arrays import offsets_of, text_buffers, to_arrow, to_numpy
from parspade.reading.columns import cells
from parspade.reading.faults import refuse

ARROWS = "-+>|=+>|>|→"
SPACES = r"[\s\x{a0}]+"

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_NOTHING = ("None", "null", "NULL", "nan", "NaN", "NaT", "<NA>")
_TYPED = rf"(?:np\.\w+|Decimal|Timestamp)\((?:{_QUOTED}|[^()'\"])*\)"
_LITERAL = "|".join([_QUOTED, _TYPED, _NUMBER, *_NOTHING, "[Tt]rue|[Ff]alse"])
_WORDS = r"""[^\s,'"\[\]{}][^,\[\]{}]*"""
_PARENTHESIS = rf"""\((?:{_QUOTED}|[^'",]*)\)"""  # one value, which is no tuple without its comma
_BEGUN_LIST = r"""(?s)<\s*\{.*|\[+['"].*|\[+\d+, [^)\]]*|\[[\s\d.,-]+\s\.\.\.[\s\d.,-]+\]"""
# What pandas and Python write around a list.
_WRAPPED = (
    r"(?s)^(?:<\w+Array>\s*(\[.*\])\s*Length: \d+, dtype: .*|(\[.*\])\s*Categories \(.*|frozenset\((.*)\))$"
)
TEXTBOOK = r"<\s*(?:\{[^{}]*\}[\s,]*)+>"
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_END = "\x1f"


class _Grammar:
    """Regular expressions for a list that is at most two deep, and for one of its tokens."""

    def __init__(self, value: str, separator: str, *brackets: str) -> None:
        def list_of(element: str) -> str:
            content = rf"\s*(?:(?:{element})(?:{separator}(?:{element}))*[\s,]*)?"
            return "|".join(rf"\{left}{content}\{right}" for left, right in map(tuple, brackets))

        self.whole = list_of(f"{value}|{list_of(value)}")
        self.token = rf"({value}|[{re.escape(''.join(brackets))}])[\s,]*"


_LITERALS = _Grammar(_LITERAL, r"[\s,]+", "[]", "()", "{}")  # as Python, numpy and JSON write lists
_BARE = _Grammar(f"{_QUOTED}|{_WORDS}", r"\s*,\s*", "[]", "{}")  # as DuckDB, Spark and PostgreSQL do


def unpacked(column: pa.Array, separator: str | None = None, usual: str | None = None) -> pa.Array:
    """Text as lists, if some cells hold lists or it has a separator. Other columns stay as they are.

    A `separator` is the user's, and outranks a list's own unless they agree. The `usual` one, a regular
    expression, parts the cells that are no lists. With neither, only a cell that can hardly be a label is a
    list: `[deleted]` and `(1)` aren't.
    """
    grammars = [_LITERALS, _BARE] if usual else [_LITERALS]
    if separator:
        grammars = {",": [_LITERALS, _BARE], "": [_LITERALS] * (separator == " ")}.get(separator.strip(), [])
        usual = SPACES if separator == " " else "".join(rf"\x{{{ord(each):x}}}" for each in separator)
    return _unpacked(column, usual, grammars)


def _unpacked(column: pa.Array, separator: str | None, grammars: list[_Grammar]) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        if separator is None and not len(_bracketed(column.dictionary)):
            return column
        column = column.dictionary_decode()
    if not cells.is_text(column):
        return column
    rows = _bracketed(column if grammars else column[:0])
    if separator is None and not len(rows):
        return column
    column = column.cast(pa.large_string())
    texts, parts = _unwrapped(column.take(to_arrow(rows))), []
    plain, unsure = np.ones(len(column), np.bool_), np.zeros(len(column), np.bool_)
    for grammar in grammars:
        fits = plain[rows] & cells.matches(texts, grammar.whole) & ~cells.matches(texts, _PARENTHESIS)
        if separator is None:
            fits &= cells.matches(texts, r"""(?s)\[.*|.*['"].*""")
        if fits.any():
            plain[rows[fits]] = False
            parts.append((rows[fits], _parsed(texts.filter(to_arrow(fits)), grammar)))
    unsure[rows] = cells.matches(texts, _BEGUN_LIST) & ~cells.matches(texts, rf"\[{_QUOTED}\][^\[\]]+")
    refuse(unsure & plain, column, "is not a whole list of items, or of lists of items.")
    if separator is None and not parts:
        return column
    if plain.any() or not parts:
        parts.append((np.flatnonzero(plain), _split(column.filter(to_arrow(plain)), separator)))
    if len(parts) == 1:
        return parts[0][1]
    deep = any(cells.is_list(lists.type.value_type) for _, lists in parts)
    merged = pa.concat_arrays([_deepened(lists) if deep else lists for _, lists in parts])
    return merged.take(to_arrow(np.concatenate([rows for rows, _ in parts]).argsort()))


def is_list_text(text: str) -> bool:
    if re.fullmatch(TEXTBOOK, text.strip()):
        return True
    return text.lstrip().startswith(("[", "(", "<", "frozenset(")) and bool(
        cells.matches(_unwrapped(cells.from_texts([text])), _LITERALS.whole)[0]
        and re.search(r"^\s*[\[<f]|['\"]", text)
    )


def _unwrapped(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring_regex(cells.trimmed(texts), _WRAPPED, r"\1\2\3")
    if not (in_textbook := cells.matches(texts, TEXTBOOK)).any():
        return texts
    listed = pc.replace_substring_regex(texts, r"\}[\s,]*\{", "},{")
    return pc.if_else(
        to_arrow(in_textbook), pc.replace_substring_regex(listed, "(?s)^.(.*).$", r"[\1]"), texts
    )


def _bracketed(texts: pa.Array) -> np.ndarray:
    """The rows that may be lists, by their first letters. This is all that a plain column costs."""
    rows = np.empty(len(texts), np.int64)
    return rows[: find_bracketed(*text_buffers(texts), rows)]


def _split(texts: pa.Array, separator: str | None) -> pa.Array:
    if separator is None:
        return cells.lists_of(np.ones(len(texts), np.int64), texts)
    if separator == ARROWS and not cells.matches(texts, "(?s).*(?:->|=>|→).*").any():
        separator = r"\x{3e}"
    if single := re.fullmatch(r"\\x\{(\w+)\}", separator):
        lists = pc.split_pattern(texts, chr(int(single[1], 16)))
    elif separator == SPACES:
        lists = pc.utf8_split_whitespace(cells.trimmed(texts))
    else:
        lists = pc.split_pattern_regex(texts, separator)
    return cells.lists_of(cells.lengths(lists), lists.flatten())


def _deepened(lists: pa.Array) -> pa.Array:
    if cells.is_list(lists.type.value_type):
        return lists
    return cells.lists_of(cells.lengths(lists), _split(lists.flatten(), None))


def _parsed(texts: pa.Array, grammar: _Grammar) -> pa.Array:
    """Python sees each distinct token once."""
    marked = pc.replace_substring_regex(
        pc.replace_substring(texts, _END, r"\x1f"), grammar.token, rf"\1{_END}"
    )
    tokens = pc.dictionary_encode(pc.split_pattern(marked, _END).flatten())
    distinct, codes = tokens.dictionary.to_pylist(), to_numpy(tokens.indices, np.int32)
    rises = {"[": 1, "{": 1, "]": -1, "}": -1} | ({"(": 1, ")": -1} if grammar is _LITERALS else {})
    rise = np.array([rises.get(token, 0) for token in distinct], np.int8)[codes]
    is_value = np.array([bool(token) and token not in rises for token in distinct])[codes]
    depth = np.cumsum(rise, dtype=np.int8)
    values = cells.from_texts(list(map(_value, distinct))).take(to_arrow(codes[is_value]))
    elements = is_value
    if depth.max() > 1:
        elements = (is_value & (depth == 1)) | ((rise == 1) & (depth == 2))
        values = cells.lists_of(_counts(is_value, elements), values)
    return cells.lists_of(_counts(elements, (rise == 1) & (depth == 1)), values)


def _counts(counted: np.ndarray, opens: np.ndarray) -> np.ndarray:
    """How many tokens are counted from each opening to the next."""
    before = offsets_of(counted)
    return np.diff(before[np.flatnonzero(opens)], append=before[-1])


def _value(token: str) -> str | None:
    token = token.strip()
    if typed := re.fullmatch(rf"(?:np\.\w+|Decimal|Timestamp)\(({_QUOTED}|[^,]*).*\)", token):
        token = typed[1]
    if not token.startswith(("'", '"')):
        return None if token in _NOTHING else token.lower() if token in ("True", "False") else token
    text = _ESCAPE.sub(
        lambda found: chr(int(found[1][1:], 16)) if found[1][1:] else _ESCAPED.get(found[1], found[1]),
        token[1:-1],
    )
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON writes an emoji as two
