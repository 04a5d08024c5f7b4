"""The record that an allocator's functions share. It is plain numpy, as Python fills it in."""

import numpy as np

NUMPY_FUNCTIONS = ("context", "malloc", "calloc", "realloc", "free")  # numpy's own PyDataMemAllocator
C_FUNCTIONS = (
    "strdup",
    "mkstemp",
    "unlink",
    "ftruncate",
    "posix_fallocate",
    "mmap",
    "munmap",
    "close",
    "c_free",
    "malloc_trim",
)
_FACTS = (
    "held",  # private bytes in use
    "budget",
    "least",  # smaller arrays are always private
    "template",  # a C string for mkstemp, or 0 if there is nowhere to spill to
    "wanted",  # the bytes of the last array that was refused
)
STATE = np.dtype([(name, np.int64) for name in (*NUMPY_FUNCTIONS, *C_FUNCTIONS, *_FACTS)])
