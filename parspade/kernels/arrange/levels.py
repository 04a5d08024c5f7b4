"""Putting loose nodes in the order of a Tree, and linking the nodes of a guide."""

import numpy as np
from numba import float32, from_dtype, int32, int64, uint8

from parspade.kernels.common.pointers import address_of, int32s, int64s, prefetch
from parspade.kernels.common.records import guide_at
from parspade.kernels.declarations import inline, kernel, reads, writes
from parspade.model.layouts import (
    CEILING,
    CHILDREN,
    COLUMNS,
    FIRST_CHILD,
    ITEM_MASK,
    JOIN_SHIFT,
    KEY,
    NODE_FIELDS,
    ON_PATH,
    SUPPORT,
    UNCHANGED,
    UNCOUNTED,
)

_COLUMN_TYPES = [from_dtype(np.dtype(dtype)) for dtype in COLUMNS.values()]


@inline
def _first_from(values: int, stride: int, count: int, wanted: int) -> int:
    """`searchsorted` among int32 that lie `stride` words apart."""
    low = 0
    while low < count:
        middle = (low + count) >> 1
        if int32s(values)[stride * middle] < wanted:
            low = middle + 1
        else:
            count = middle
    return low


@inline
def _has_bit(bits: np.ndarray, index: int) -> bool:
    return bits[np.uint64(index >> 3)] >> (index & 7) & 1 != 0


@kernel(
    *(reads(int32, 2), int64, reads(int64, 2), reads(uint8), reads(int32, 2)),
    *(*map(reads, _COLUMN_TYPES), *map(writes, _COLUMN_TYPES), writes(int32, 2)),
)
def place_classes(
    classes: np.ndarray,
    target: int,
    parts: np.ndarray,
    patched: np.ndarray,
    patches: np.ndarray,
    old_parent: np.ndarray,
    old_item: np.ndarray,
    old_same_event: np.ndarray,
    old_support: np.ndarray,
    old_ceiling: np.ndarray,
    parent: np.ndarray,
    item: np.ndarray,
    same_event: np.ndarray,
    support: np.ndarray,
    ceiling: np.ndarray,
    below: np.ndarray,
) -> int:
    """Write the members of consecutive classes from `target` on, list their own classes, and count those.

    A class is (parent, first and count of its old members, their part, first and count of its new ones).
    Old classes that gain nothing may come as one, under the parent of the first.
    A part is (address, number of its first node). `patches` are sorted, and each ends in its part;
    `patched` has a bit for each node.
    """
    listed, cursor, place = 0, -1, np.uint64(target)
    for number in range(len(classes)):
        ahead = int32s(address_of(classes) + 24 * min(number + 12, len(classes) - 1))
        prefetch(int64s(address_of(parts))[2 * ahead[3]] + 4 * NODE_FIELDS * ahead[4])
        known = int32s(address_of(classes) + 24 * number)
        old, old_stop, part, new, new_stop = (
            np.int64(known[1]),
            known[1] + known[2],
            known[3],
            np.int64(known[4]),
            known[4] + known[5],
        )
        address, first_number = int64s(address_of(parts))[2 * part], int64s(address_of(parts))[2 * part + 1]
        above = known[0]
        shift = above - old_parent[old] if old < old_stop else 0
        while old < old_stop or new < new_stop:
            node, own = int32s(address + 4 * NODE_FIELDS * new), int32s(address_of(below) + 24 * listed)
            key = np.int64(old_same_event[old]) << JOIN_SHIFT | old_item[old] if old < old_stop else 1 << 31
            if new < new_stop and node[KEY] < key:
                key, support[place], ceiling[place] = node[KEY], node[SUPPORT], node[CEILING]
                own[1], own[2], own[3], own[4], own[5] = 0, 0, part, node[FIRST_CHILD], node[CHILDREN]
                which, new = first_number + new, new + 1
            else:
                stop = old + 1
                if new == new_stop and not _has_bit(patched, old):
                    while stop < old_stop and not _has_bit(patched, stop):
                        stop += 1
                # Old nodes come in their order, and so do their classes.
                cursor = (
                    _first_from(address_of(old_parent), 1, len(old_parent), old) if cursor < 0 else cursor
                )
                own[1] = cursor
                while cursor < len(old_parent) and old_parent[np.uint64(cursor)] < stop:
                    cursor += 1
                own[2], own[3], own[4], own[5] = cursor - own[1], 0, 0, 0
                if stop > old + 1:
                    own[0] = np.int64(place) + old_parent[min(own[1], len(old_parent) - 1)] - old
                    for i in range(np.uint64(old), np.uint64(stop)):
                        parent[place], item[place] = old_parent[i] + shift, old_item[i]
                        same_event[place], support[place] = old_same_event[i], old_support[i]
                        ceiling[place], place = old_ceiling[i], place + np.uint64(1)
                    listed, old = listed + (own[2] > 0), stop
                    continue
                support[place], ceiling[place] = old_support[old], old_ceiling[old]
                which, above, old = old, old_parent[old] + shift, stop
            if _has_bit(patched, which):
                patch = int32s(
                    address_of(patches) + 24 * _first_from(address_of(patches), 6, len(patches), which)
                )
                ceiling[place], own[3], own[4], own[5] = (
                    patch[CEILING],
                    patch[5],
                    patch[FIRST_CHILD],
                    patch[CHILDREN],
                )
            parent[place], item[place], same_event[place] = above, key & ITEM_MASK, key >> JOIN_SHIFT
            own[0], listed, place = place, listed + (own[2] + own[5] > 0), place + np.uint64(1)
    return listed


@kernel(reads(int32, 2), int64, int64)
def take_classes(classes: np.ndarray, first: int, wanted: int) -> tuple[int, int]:
    """Where the classes from `first` on have the wanted number of members, or end, and how many they have."""
    count = 0
    while first < len(classes) and count < wanted:
        known = int32s(address_of(classes) + 24 * first)
        first, count = first + 1, count + known[2] + known[5]
    return first, count


@kernel(reads(int32, 2), writes(int32), writes(int32))
def apply_patches(patches: np.ndarray, support: np.ndarray, ceiling: np.ndarray) -> None:
    for i in range(len(patches)):
        patch = int32s(address_of(patches) + 4 * NODE_FIELDS * i)
        node = np.uint32(patch[KEY])
        support[node] = support[node] if patch[SUPPORT] == UNCHANGED else patch[SUPPORT]
        ceiling[node] = ceiling[node] if patch[CEILING] == UNCHANGED else patch[CEILING]


@kernel(int64, int64, writes(float32))
def link_guide(guide: int, count: int, shares: np.ndarray) -> None:
    """Fill in each node's children and the ON_PATH flags, from its parent and the UNCOUNTED flags.

    Classes are contiguous and follow their parents. If `shares` isn't empty, it gets a guess at each
    node's part of the work in its parent class.
    """
    for index in range(count - 1, -1, -1):
        node = guide_at(guide, index)
        if node.parent >= 0:
            parent = guide_at(guide, node.parent)
            later_sibling = index + 1 < count and guide_at(guide, index + 1).parent == node.parent
            parent.first_child, parent.children = index, parent.children * later_sibling + 1
            parent.flags |= ON_PATH if node.flags & (UNCOUNTED | ON_PATH) else 0
    for index in range(len(shares)):
        node = guide_at(guide, index)
        if node.parent < 0:
            shares[index] = 1
        total = 0.0
        for child in range(node.first_child, node.first_child + node.children):
            shares[child] = (guide_at(guide, child).support / node.support) ** 4
            total += shares[child]
        for child in range(node.first_child, node.first_child + node.children):
            shares[child] *= shares[index] / total
