"""Digests of the beginnings of files' unpacked bytes."""

from collections import deque
from collections.abc import Collection, Iterator
from functools import partial

import xxhash

from parspade.errors import InputError
from parspade.model import fingerprints
from parspade.reading.files import File
from parspade.reading.sources import require_reach
from parspade.runtime.run import Run

WHOLE = 1 << 62  # a size that stands for all of a file
_READ_BYTES = 1 << 18  # stays in the cache


def digest_beginnings(
    wanted: list[tuple[File, Collection[int]]], run: Run
) -> list[dict[int, str] | InputError]:
    """For each file, the digests of so many bytes, by size, or why it can't be read.

    A size beyond the file's end gives the digest of the whole, under its true size.
    """
    plans = [
        [] if file.unpacked and set(sizes) == {WHOLE} else _stretches(file, sizes) for file, sizes in wanted
    ]
    tasks = [
        partial(_hash_stretch, file, *stretch)
        for (file, _), plan in zip(wanted, plans, strict=True)
        for stretch in plan
    ]
    # Beside reading the rows, this is no progress.
    results = iter(run.map("read", tasks, each=lambda *_: 0))
    return [
        _joined([next(results) for _ in plan] or [dict([file.unpacked] if file.unpacked else [])])
        for (file, _), plan in zip(wanted, plans, strict=True)
    ]


def _stretches(file: File, sizes: Collection[int]) -> list[tuple[int, list[int]]]:
    """Where each task begins, and the sizes that it passes. Only one task can unpack a file."""
    if file.compression:
        return [(0, sorted(sizes))]
    cuts, step = sorted({min(size, file.size) for size in sizes}), fingerprints.STRETCH_BYTES
    return [
        (first, [*(cut for cut in cuts if first <= cut < stop), stop])
        for first in range(0, max(cuts[-1], 1), step)
        for stop in [min(first + step, cuts[-1])]
    ]


def _joined(stretches: list[dict[int, bytes] | InputError]) -> dict[int, str] | InputError:
    digests, before = dict[int, str](), b""
    for hashes in stretches:
        if isinstance(hashes, InputError):
            return hashes
        digests |= {size: xxhash.xxh3_128_hexdigest(before + own) for size, own in hashes.items()}
        before += hashes[max(hashes)]
    return digests


def _hash_stretch(file: File, first: int, cuts: list[int]) -> dict[int, bytes] | InputError:
    require_reach([file])
    digester, hashes, ahead = fingerprints.Digester(), {}, deque(cuts)
    try:
        with file.unchanged():
            for data in _blocks(file, first, cuts[-1]):
                block = memoryview(data)
                while ahead and (room := ahead[0] - first - digester.size) <= len(block):
                    digester.update(block[:room])
                    block, hashes[ahead.popleft()] = block[room:], digester.hashes()
                if not ahead:
                    return hashes
                digester.update(block)
    except InputError as error:
        return error
    return hashes | {first + digester.size: digester.hashes()}


def _blocks(file: File, first: int, stop: int) -> Iterator[bytes]:
    with file.reporting_damage(), file.open() as stream:
        if file.compression:
            yield from iter(partial(stream.read, _READ_BYTES), b"")
        else:
            stream.seek(first)
            yield from file.exactly(stream, stop - first, _READ_BYTES)
