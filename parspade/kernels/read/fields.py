"""The byte-level steps of reading a table: where rows end, lists, and exact decimal numbers."""

import numpy as np
from numba import int16, int64, uint8

from parspade.kernels.common.pointers import eight_bytes
from parspade.kernels.declarations import inline, kernel, reads, writes
from parspade.model.layouts import NOT_A_NUMBER, TOO_LONG

_QUOTE, _SPACE, _LINE_FEED, _RETURN, _ZERO, _NINE, _POINT, _MINUS, _PLUS = b'" \n\r09.-+'
_ROUND, _CURLY, _ANGLE = b"({<"
_FROZENSET = int.from_bytes(b"frozense", "little")
_EXPONENT_MARKS = tuple(b"eE")
_ONES, _HIGH_BITS = 0x0101010101010101, 0x8080808080808080 - 2**64
_LARGEST = 2**62 - 1


@inline
def _has_quote(word: int) -> bool:
    """`b'"' in word.to_bytes(8)`: only a byte that has become zero borrows and had no high bit."""
    others = word ^ _QUOTE * _ONES
    return (others - _ONES) & ~others & _HIGH_BITS != 0


@kernel(reads(uint8), int64)
def last_row_end(data: np.ndarray, delimiter: int) -> tuple[int, int]:
    """The end of the last whole CSV row, and the offset of a quote that can't be a field's (or -1).

    Such a quote opens a field that runs over a line end and is closed in the middle of another field.
    """
    end = at = 0
    while at < len(data):
        plain = at
        while at + 8 <= len(data) and not _has_quote(eight_bytes(data, at)):
            at += 8
        while at < len(data) and data[at] != _QUOTE:
            at += 1
        line = at
        while line > plain and data[line - 1] != _LINE_FEED and data[line - 1] != _RETURN:
            line -= 1
        end = line if line > plain else end
        at += 1
        if at <= len(data):
            opening = at - 1
            before = opening - 1
            while before >= end and data[before] == _SPACE and delimiter != _SPACE:
                before -= 1
            if before >= end and data[before] != delimiter:
                continue  # an inch mark, say
            spans_lines = False
            while at + 1 < len(data) and (data[at] != _QUOTE or data[at + 1] == _QUOTE):
                spans_lines |= data[at] == _LINE_FEED or data[at] == _RETURN
                at += 2 if data[at] == _QUOTE else 1
            at += 1
            if spans_lines and at < len(data) and data[at] > _SPACE and data[at] != delimiter:
                return end, opening
    return end, -1


@kernel(reads(uint8), reads(int64), writes(int64))
def find_bracketed(text: np.ndarray, offsets: np.ndarray, rows: np.ndarray) -> int:
    """List the texts that begin with a bracket or `frozenset`, after any spaces. Returns their count."""
    count = 0
    for row in range(len(rows)):
        at, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        while at < stop and text[at] == _SPACE:
            at += np.uint64(1)
        is_wrapped = at + np.uint64(10) < stop and eight_bytes(text, np.int64(at)) == _FROZENSET
        opens = at < stop and (text[at] in (_ROUND, _ANGLE) or text[at] | _SPACE == _CURLY)  # or square
        if is_wrapped or opens:
            rows[count] = row
            count += 1
    return count


@kernel(reads(uint8), reads(int64), writes(int64), writes(int16))
def parse_decimals(text: np.ndarray, offsets: np.ndarray, values: np.ndarray, decimals: np.ndarray) -> None:
    """Read each text, such as `-1.50` or `2e3`, as `value / 10**decimals` with the fewest decimals."""
    for row in range(len(values)):
        at, stop = offsets[row], offsets[row + 1]
        negative = at < stop and text[at] == _MINUS
        if negative or (at < stop and text[at] == _PLUS):
            at += 1
        value = digits = places = 0
        zeros = 0  # those that overflowed `value`, and may yet cancel against `places`
        pointed = too_long = False
        while at < stop:
            byte = text[np.uint64(at)]
            if _ZERO <= byte <= _NINE:
                digits += 1
                places += pointed
                if value <= _LARGEST // 10:
                    value = 10 * value + byte - _ZERO
                else:
                    zeros += 1
                    too_long |= byte != _ZERO
            elif byte == _POINT and not pointed:
                pointed = True
            else:
                break
            at += 1
        places -= zeros
        if at + 1 < stop and text[at] in _EXPONENT_MARKS:
            sign = -1 if text[at + 1] == _MINUS else 1
            at += 2 if at + 2 < stop and (sign < 0 or text[at + 1] == _PLUS) else 1
            exponent = 0
            while at < stop and exponent < 100 and _ZERO <= text[at] <= _NINE:
                exponent = 10 * exponent + text[at] - _ZERO
                at += 1
            places -= sign * exponent
        while places > 0 and value % 10 == 0:
            value //= 10
            places -= 1
        while places < 0 and value <= _LARGEST // 10:
            value *= 10
            places += 1
        values[row] = -value if negative else value
        if at < stop or digits == 0:
            decimals[row] = NOT_A_NUMBER
        else:
            decimals[row] = TOO_LONG if too_long or value > _LARGEST or not 0 <= places < 2000 else places
