"""Splitting SPMF text into items."""

from typing import Any

import numpy as np
from numba import boolean, int32, int64, uint8, uint64

from parspade.kernels.declarations import kernel, reads, writes
from parspade.model.layouts import BAD_TIME, FINE, MISPLACED_TIME, NEGATIVE_ITEM, TEXT_AFTER_END, UNFINISHED

_SPACE, _LINE_FEED, _RETURN, _MINUS, _ZERO, _ONE, _TWO, _NINE, _OPEN, _CLOSE = b" \n\r-0129<>"
_COMMENT_MARKS = tuple(b"#%@")
_VALUE_STARTS, _VALUE_ENDS = tuple(b"(["), tuple(b")]")  # 1(2) and 1[5] are item 1
_TOTAL = tuple(b"SU")  # SUtility:7 may follow the -2


@kernel(reads(uint8), boolean, writes(int64), writes(int64), writes(int32), writes(int64))
def scan_sequences(
    data: np.ndarray,
    needs_end: bool,
    starts: np.ndarray,
    stops: np.ndarray,
    customers: np.ndarray,
    times: np.ndarray,
) -> tuple[Any, int, int, Any]:
    """Write a row for each item in `data`, which ends with a line end. Sequences count from 0.

    Unless `needs_end`, a line may lack its -2.

    Returns the rows, the sequences, and either FINE and the number of values that were ignored, or a fault
    and the offset of its token.
    """
    one = uint64(1)  # unsigned indexes spare numba's check for negative ones
    rows = at = start = uint64(0)
    customer, time, values = 0, 1, 0
    begun = ended = timed = stamped = False
    event_rows = rows
    while at < uint64(len(data)):
        byte = data[at]
        if byte > _SPACE:
            start = at
            if not begun and byte in _COMMENT_MARKS:
                while data[at] != _LINE_FEED and data[at] != _RETURN:
                    at += one
                continue
            at += one
            while data[at] > _SPACE:
                at += one
            if byte == _MINUS and _ZERO <= data[start + one] <= _NINE:
                if at - start != 2 or not _ONE <= data[start + one] <= _TWO:
                    return 0, 0, NEGATIVE_ITEM, int64(start)
                if ended:
                    return 0, 0, TEXT_AFTER_END, int64(start)
                ended = data[start + one] == _TWO
                time += 1
                stamped = False
                event_rows = rows
            elif ended:
                if byte != _TOTAL[0] or data[start + one] != _TOTAL[1]:
                    return 0, 0, TEXT_AFTER_END, int64(start)
                while data[at] != _LINE_FEED and data[at] != _RETURN:
                    at += one
            elif byte == _OPEN and data[at - one] == _CLOSE:
                if stamped or rows != event_rows or (begun and not timed):
                    return 0, 0, MISPLACED_TIME, int64(start)
                negative = data[start + one] == _MINUS
                first, last = int64(start) + 1 + negative, int64(at) - 1
                if not 0 < last - first <= 18:
                    return 0, 0, BAD_TIME, int64(start)
                time = 0
                while first < last:
                    if not _ZERO <= data[first] <= _NINE:
                        return 0, 0, BAD_TIME, int64(start)
                    time = 10 * time + data[first] - _ZERO
                    first += 1
                time = -time if negative else time
                timed = stamped = True
            elif timed and not stamped:
                return 0, 0, MISPLACED_TIME, int64(start)
            else:
                starts[rows], stops[rows], customers[rows], times[rows] = start, at, customer, time
                if data[at - one] in _VALUE_ENDS:
                    stop = start
                    while _ZERO <= data[stop] <= _NINE:
                        stop += one
                    if stop > start and data[stop] in _VALUE_STARTS and _MINUS <= data[stop + one] <= _NINE:
                        stops[rows] = stop
                        values += 1
                rows += one
            begun = True
            byte = data[at]
        if byte != _SPACE and begun and byte in (_LINE_FEED, _RETURN):
            if needs_end and not ended:
                return 0, 0, UNFINISHED, int64(start)
            customer += 1
            time = 1
            begun = ended = timed = False
        at += one
    return int64(rows), customer, FINE, values
