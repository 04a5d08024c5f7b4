"""Digests of files' bytes, by stretches, so that tasks share the work."""

from functools import partial
from itertools import islice
from pathlib import Path

import xxhash

from parspade.reading.files import File
from parspade.reading.sources import file_state, require_reach
from parspade.runtime.run import Run

_STRETCH_BYTES = 16 << 20
_READ_BYTES = 1 << 18  # stays in the cache


def digest_files(beginnings: list[tuple[File, int]], run: Run) -> list[str]:
    """The digest of so many bytes of each file. Two beginnings of one file share their stretches."""
    plans = [
        [(id(file), first, min(first + _STRETCH_BYTES, size)) for first in range(0, size, _STRETCH_BYTES)]
        for file, size in beginnings
    ]
    tasks = {
        stretch: partial(_digest, file, file_state(file.path), *stretch[1:])
        for (file, _), plan in zip(beginnings, plans, strict=True)
        for stretch in plan
    }
    # Beside reading the rows, this is no progress.
    digests = dict(zip(tasks, run.map("read", list(tasks.values()), each=lambda *_: 0), strict=True))
    return [xxhash.xxh3_128_hexdigest(b"".join(digests[stretch] for stretch in plan)) for plan in plans]


def digest_unpacked(file: File, size: int) -> str:
    """What `digest_files` gave for its first bytes, before it was packed."""
    stretches = islice(file.blocks(_STRETCH_BYTES), -(-size // _STRETCH_BYTES))
    digests = (
        xxhash.xxh3_128_digest(each[: size - at * _STRETCH_BYTES]) for at, each in enumerate(stretches)
    )
    return xxhash.xxh3_128_hexdigest(b"".join(digests))


def _digest(file: File, found: tuple[Path, int, int], first: int, stop: int) -> bytes:
    require_reach(found)
    state = xxhash.xxh3_128()
    with file.reporting_damage(), file.path.open("rb") as stream:
        stream.seek(first)
        for block in file.exactly(stream, stop - first, _READ_BYTES):
            state.update(block)
    return state.digest()
