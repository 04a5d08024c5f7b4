"""Hashing a column of labels."""

import numpy as np
import pyarrow as pa

from parspade.kernels.read import hash_spans
from parspade.model.arrays import text_buffers


def hash_labels(labels: pa.Array) -> np.ndarray:
    hashes = np.empty(len(labels), np.uint64)
    hash_spans(*text_buffers(labels), hashes)
    return hashes
