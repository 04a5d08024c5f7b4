from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

import parspade
from parspade.indexing.chunk_columns import ChunkColumn
from parspade.model.arrays import narrowest

EDGES = [0, 255, 256, 2**16 - 1, 2**16, 2**31 - 1, 2**31, -1, -(2**31), -(2**31) - 1, 2**61]


@pytest.mark.parametrize("seed", range(10))
def test_joining_equals_slicing(seed):
    rng = np.random.default_rng(seed)
    plain = [rng.choice([0, 1, edge], 40) for edge in rng.permutation(EDGES)]
    column = ChunkColumn([*map(narrowest, plain), None])
    plain.append(np.zeros(40, np.int64))
    (first, stop), added = (
        np.sort(rng.integers(0, 41, (2, len(plain))), axis=0),
        rng.integers(0, 2, len(plain)),
    )
    expected = np.concatenate(
        [each[a:b] + c for each, a, b, c in zip(plain, first, stop, added, strict=True)]
    )
    assert column.joined(first, stop, np.int64, added).tolist() == expected.tolist()
    assert column.joined(first, stop, np.int32, added).tolist() == expected.astype(np.int32).tolist()


def test_searching_equals_numpy():
    rng = np.random.default_rng(0)
    shapes = [(0, 1), (1, 2**16), (5000, 2**16), (5000, 300), (200_000, 2**16)]
    arrays = [np.sort(rng.integers(0, top, size)).astype(np.uint16) for size, top in shapes]
    for prefix in (0, 1, 299, 2**15, 2**16 - 1, 2**16, *rng.integers(0, 2**16, 50).tolist()):
        expected = [(each.astype(int) < prefix).sum() for each in arrays]
        assert ChunkColumn(arrays).searchsorted(prefix).tolist() == expected


def test_chunks_of_unlike_widths_make_one_history():
    frames = [pa.table({"customer": ["a"], "time": [time], "item": [str(time)]}) for time in EDGES]
    found = (
        parspade.mine(frames, 1, max_length=2, max_gap=1, gap_unit="events").query()["pattern"].to_pylist()
    )
    assert sorted(each for each in found if len(each) == 2) == sorted(
        [[str(first)], [str(second)]] for first, second in pairwise(sorted(EDGES))
    )
