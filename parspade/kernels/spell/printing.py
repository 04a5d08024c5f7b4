"""From a tree's nodes to lines of text."""

import numpy as np
from numba import boolean, int32, int64, uint8

from parspade.kernels.common.pointers import address_of, int32s, int64s, uint8s
from parspade.kernels.declarations import inline, kernel, reads, writes

_ABREAST = 128


@kernel(reads(int32), reads(int32), reads(uint8), reads(int32), reads(int64), writes(int32), writes(boolean))
def spell_nodes(
    parent: np.ndarray,
    item: np.ndarray,
    same_event: np.ndarray,
    nodes: np.ndarray,
    start: np.ndarray,
    items: np.ndarray,
    joined: np.ndarray,
) -> None:
    """Write each node's pattern from its `start` on.

    Neighbours of one length go to the root abreast, so that their cache misses overlap. Until an item is
    written, its place holds the node that has it.
    """
    places, joins, first = int32s(address_of(items)), uint8s(address_of(joined)), 0
    while first < len(nodes):
        length, stop = start[first + 1] - start[first], first
        while stop < min(first + _ABREAST, len(nodes)) and start[stop + 1] - start[stop] == length:
            places[start[stop]] = nodes[stop]
            stop += 1
        for depth in range(length):
            place, end = start[first] + depth, start[stop]
            while place < end:
                node = np.uint32(places[place])
                places[place], joins[place] = item[node], same_event[node]
                if depth + 1 < length:
                    places[place + 1] = parent[node]
                place += length
        first = stop


@inline
def _copy(text: int, starts: int, number: int, target: int, end: int) -> int:
    """Copy a text 16 bytes at a time if there is room, and return where it ends either way."""
    source, size = text + int64s(starts)[number], int64s(starts)[number + 1] - int64s(starts)[number]
    done = 0
    while target + size + 16 <= end:
        int64s(target + done)[0], int64s(target + done)[1] = (
            int64s(source + done)[0],
            int64s(source + done)[1],
        )
        done += 16
        if done >= size:
            break
    return target + size


@kernel(
    *(reads(int64), reads(int32), reads(boolean), reads(int64)),
    *(reads(uint8), reads(int64), reads(uint8), reads(int64), int64, writes(uint8)),
)
def write_lines(
    start: np.ndarray,
    item: np.ndarray,
    joined: np.ndarray,
    run_start: np.ndarray,
    tokens: np.ndarray,
    token_start: np.ndarray,
    fillers: np.ndarray,
    filler_start: np.ndarray,
    spellings: int,
    lines: np.ndarray,
) -> int:
    """Write a line for each pattern: its spellings, with its run's fillers around and between them.

    Fillers come position by position, then run by run. Tokens come spelling by spelling, then as in
    `spell_out`. All three texts need 16 spare bytes. Returns the lines' size, even if they didn't fit.
    """
    runs, labels = len(run_start) - 1, (len(token_start) - 1) // (3 * spellings)
    at, end = address_of(lines), address_of(lines) + len(lines)
    items, joins = int32s(address_of(item)), uint8s(address_of(joined))
    for run in range(runs):
        for row in range(run_start[run], run_start[run + 1]):
            first, last = start[row], start[row + 1] - 1
            at = _copy(address_of(fillers), address_of(filler_start), run, at, end)
            for spelling in range(spellings):
                starts = address_of(token_start) + 8 * 3 * labels * spelling
                for place in range(first, last):
                    at = _copy(address_of(tokens), starts, items[place] + labels * joins[place], at, end)
                at = _copy(address_of(tokens), starts, items[last] + 2 * labels, at, end)
                at = _copy(
                    address_of(fillers), address_of(filler_start), (spelling + 1) * runs + run, at, end
                )
    return at - address_of(lines)
