"""Numbering distinct labels.

Labels are spans `data[starts[row]:stops[row]]` of UTF-8 bytes. Each has an int64 key. A label of up to
seven bytes is its own key, so most look-ups never touch the text. A longer one has a negative hash.
"""

from typing import Any

import numpy as np
from numba import boolean, int32, int64, uint8, uint64

from parspade.kernels.common.hashing import hash_span, mix
from parspade.kernels.common.pointers import eight_bytes, prefetch_item
from parspade.kernels.declarations import inline, kernel, reads, writes
from parspade.model.layouts import FREE, NUMERIC, POINTED, SHORT_WORD, UNTIDY

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LOOKAHEAD = 16
_CACHED_SLOTS = 1 << 17
_ZERO, _NINE, _POINT, _MINUS, _PLUS, _SPACE, _CAPITAL_E, _SMALL_E = b"09.-+ Ee"


@inline
def _home(key: int, shift: int) -> Any:
    return int64((uint64(key) * _GOLDEN) >> uint64(shift))


@kernel(reads(uint8), reads(int64), reads(int64), writes(int64))
def make_keys(data: np.ndarray, starts: np.ndarray, stops: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        start, stop = starts[row], stops[row]
        length = stop - start
        if length >= 8:
            state = uint64(length)
            while start + 8 < stop:
                state = mix(state ^ uint64(eight_bytes(data, start)))
                start += 8
            keys[row] = int64(mix(state ^ uint64(eight_bytes(data, stop - 8))) | uint64(1 << 63))
        elif start + 8 <= len(data):
            keys[row] = (eight_bytes(data, start) & ((1 << 8 * length) - 1)) | (length << 56)
        else:
            key = length << 56
            for index in range(length):
                key |= int64(data[start + index]) << 8 * index
            keys[row] = key


@kernel(
    *(reads(int64), boolean, reads(uint8), reads(int64), reads(int64)),
    *(writes(int32), int64, writes(int64), writes(uint8), writes(int64), int64),
    *(int64, writes(int32)),
)
def assign_codes(
    keys: np.ndarray,
    spelled: bool,
    data: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    slots: np.ndarray,
    shift: int,
    known_keys: np.ndarray,
    text: np.ndarray,
    offsets: np.ndarray,
    count: int,
    first_row: int,
    codes: np.ndarray,
) -> tuple[Any, int]:
    """Look labels up from `first_row` on, adding new ones to the `count` known, until `known_keys` is full.

    `slots` is a linear-probing table of 2**(64 - shift) codes, and `text` has room for all new labels.
    Unless `spelled`, the labels are integers and are their own keys. Returns the next row and the new count.
    """
    last_slot = len(slots) - 1
    prefetch_until = len(keys) - 2 * _LOOKAHEAD if len(slots) > _CACHED_SLOTS else 0
    previous_key, code = 0, FREE
    for row in range(uint64(first_row), uint64(len(keys))):
        key = keys[row]
        if key == previous_key and code != FREE and (key >= 0 or not spelled):
            codes[row] = code  # logs are often grouped by customer
            continue
        previous_key = key
        if int64(row) < prefetch_until:
            prefetch_item(slots, _home(keys[row + uint64(2 * _LOOKAHEAD)], shift))
            prefetch_item(known_keys, slots[uint64(_home(keys[row + uint64(_LOOKAHEAD)], shift))])
        slot = _home(key, shift)
        while True:
            code = int64(slots[uint64(slot)])
            if code == FREE:
                if count == len(known_keys):
                    return int64(row), count
                code = count
                count += 1
                slots[slot] = code
                known_keys[code] = key
                if spelled:
                    end = offsets[code]
                    for index in range(starts[row], stops[row]):
                        text[end] = data[index]
                        end += 1
                    offsets[count] = end
                break
            if known_keys[uint64(code)] == key:
                if key >= 0 or not spelled:
                    break
                start, known, length = starts[row], offsets[code], stops[row] - starts[row]
                if offsets[code + 1] - known == length:
                    difference = eight_bytes(data, start + length - 8) ^ eight_bytes(text, known + length - 8)
                    index = 0
                    while difference == 0 and index + 8 < length:
                        difference = eight_bytes(data, start + index) ^ eight_bytes(text, known + index)
                        index += 8
                    if difference == 0:
                        break
            slot = (slot + 1) & last_slot
        codes[row] = code
    return len(keys), count


@kernel(reads(int64), int64, writes(int32))
def place_keys(known_keys: np.ndarray, shift: int, slots: np.ndarray) -> None:
    """Fill a new table of free slots."""
    for code in range(len(known_keys)):
        slot = _home(known_keys[code], shift)
        while slots[slot] != FREE:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = code


@kernel(reads(uint8), reads(int64), writes(uint8))
def survey_labels(text: np.ndarray, offsets: np.ndarray, traits: np.ndarray) -> int:
    """Note which labels need a closer look. Returns the largest one that is an integer of up to 18 digits."""
    largest = 0
    for label in range(len(traits)):
        start, stop = offsets[label], offsets[label + 1]
        digits = points = marks = value = 0
        untidy = False
        for index in range(start, stop):
            byte = text[index]
            if _ZERO <= byte <= _NINE:
                digits += 1
                value = 10 * value + byte - _ZERO
            elif byte == _POINT:
                points += 1
            elif byte in (_MINUS, _PLUS):
                marks += index == start or text[index - 1] == _SMALL_E or text[index - 1] == _CAPITAL_E
            elif byte in (_SMALL_E, _CAPITAL_E):
                marks += digits > 0 and index + 1 < stop and text[index + 1] < _ZERO
            elif byte > 127 or (byte <= _SPACE and (index == start or index == stop - 1)):
                untidy = True
        length = stop - start
        if digits == length and length <= 18 and value > largest:
            largest = value
        numeric = digits > 0 and points <= 1 and digits + points + marks == length
        traits[label] = (
            UNTIDY * untidy
            + POINTED * (numeric and points == 1)
            + NUMERIC * numeric
            + SHORT_WORD * (digits == 0 and length <= 4)
        )
    return largest


@kernel(reads(uint8), reads(int64), writes(int64))
def drop_zero_fractions(text: np.ndarray, offsets: np.ndarray, stops: np.ndarray) -> None:
    """Where each label ends once `WHOLE_NUMBER_WITH_POINT` has made 17850 of 17850.0."""
    for label in range(len(stops)):
        stops[label] = stop = offsets[label + 1]
        first = offsets[label] + (offsets[label] < stop and text[offsets[label]] == _MINUS)
        point = first
        while point < stop and _ZERO <= text[point] <= _NINE:
            point += 1
        at = point + 1
        while at < stop and text[at] == _ZERO:
            at += 1
        is_pointed = first < point < at - 1 and at == stop and text[point] == _POINT
        if is_pointed and (text[first] != _ZERO or point == first + 1):
            stops[label] = point


@kernel(reads(uint8), reads(int64), writes(uint64))
def hash_spans(text: np.ndarray, offsets: np.ndarray, hashes: np.ndarray) -> None:
    for label in range(len(hashes)):
        hashes[label] = hash_span(text, offsets[label], offsets[label + 1])
