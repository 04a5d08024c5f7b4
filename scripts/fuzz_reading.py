"""Coverage-guided fuzzing of the parsers and the reading kernels. It needs `pip install atheris`.

Usage: python scripts/fuzz_reading.py tables|sequences|nested|kernels FOLDER [-max_total_time=600 ...]

Any input must give a result or a refusal. libFuzzer keeps its corpus in FOLDER, with each input that crashed
or hung. Give such a file in place of the further options to repeat it. The arrays of all reading kernels lie
against pages that can't be touched.
"""

import logging
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import atheris
import numpy as np

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path += [str(TESTS), str(TESTS / "kernels")]

with atheris.instrument_imports(include=["parspade"]):
    from guarded import guarded

    from parspade.errors import InputError, UsageError
    from parspade.kernels import read
    from parspade.kernels.declarations import Declared
    from parspade.kernels.native import Kernel
    from parspade.model.arrays import offsets_of
    from parspade.model.reports import Report
    from parspade.reading.event_log import read_events
    from parspade.reading.input_options import InputOptions
    from parspade.reading.parsers import json_lines, text_file, xes  # noqa: F401
    from parspade.runtime.run import Run, RunOptions
    from parspade.runtime.workspace import Workspace

    SOURCES = [import_module(f"parspade.kernels.read.{name}") for name in ("fields", "intern", "spmf_scan")]

# The files in tests/reading/cases that each target starts from, and the options that its first byte picks.
SEEDS = {"tables": "*.[ct]sv", "sequences": "*.[td][xa]t", "nested": "*.[jx][se][os]*", "kernels": "*.[tc]*"}
OPTIONS: dict[str, list[dict[str, Any]]] = {
    "tables": [
        {},
        {"no_header": True},
        {"no_header": True, "delimiter": "::"},
        {"item_separator": ",", "ties": "ordered"},
        {"sequence": "path", "weight": "visitors"},
        {"sequence": "steps", "item_separator": "|"},
        {"sequence": "t1..t4", "customer": "id"},
        {"customer": "student+task", "time_bucket": "1y"},
        {"customer": "Day", "time": "Day+Clock", "item": "Tag+Day"},
        {"time_bucket": "1d", "time_zone": "Europe/Paris"},
        {"time_format": "unix-ms", "where": "time>5"},
        {"time_format": "%Y-%m-%d %H:%M", "item_name": "name"},
    ],
    "sequences": [
        {},
        *({"input_format": name} for name in ("spmf", "cspade", "lines")),
        {"input_format": "spmf", "ties": "ordered", "time_bucket": "2"},
        {"input_format": "lines", "item_separator": ","},
    ],
    "nested": [
        {},
        *({"input_format": name} for name in ("jsonl", "xes")),
        {"time": "events.ts", "item": "events.type"},
        {"customer": "properties.distinct_id", "time": "properties.time", "ties": "ordered"},
        {"customer": "subject.reference", "where": "meta.profile!=x"},
    ],
}


def guard_kernels() -> None:
    call, calls = Kernel.__call__, iter(range(2**62))

    def guarded_call(self: Kernel, *values: Any) -> Any:
        side = ("start", "end")[hash(str(next(calls))) % 2]
        copies = [guarded(each, side) if isinstance(each, np.ndarray) else each for each in values]
        result = call(self, *copies)
        for value, copy, kind in zip(values, copies, self._arrays, strict=True):
            if kind and kind[2]:
                value[...] = copy
        return result

    Kernel.__call__ = guarded_call


def parse(data: bytes) -> None:
    if data:
        (path := SCRATCH / "log").write_bytes(data[1:])
        options = InputOptions(**OPTIONS[TARGET][data[0] % 16 % len(OPTIONS[TARGET])])
        text_file.BLOCK_BYTES = text_file.HEAD_BYTES = 256 if data[0] & 16 else 1 << 16
        # A usage error is an option that doesn't suit the file.
        with suppress(InputError, UsageError), Run(RunOptions(1), Report()) as run:
            read_events(path, options, run, Workspace(SCRATCH, 1 << 30))


def both(name: str, *values: Any) -> Any:
    """Machine code shows the fuzzer no coverage, so the kernel's source runs too, as plain Python."""
    (declared,) = (vars(each)[name] for each in SOURCES if isinstance(vars(each).get(name), Declared))
    copies = [each.copy() if isinstance(each, np.ndarray) else each for each in values]
    with suppress(OverflowError), np.errstate(all="ignore"):  # numpy's integers are stricter than numba's
        declared.function.py_func(*(_Wide(each) if getattr(each, "ndim", 0) else each for each in copies))
    return getattr(read, name)(*values)


class _Wide:
    """An array whose elements come as Python's integers, so that sums of bytes don't wrap."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, at: int) -> int:
        return int(self.array[at])

    def __setitem__(self, at: int, value: int) -> None:
        self.array[at] = value


def call_kernels(data: bytes) -> None:
    from parspade.reading.columns.dictionary import Dictionary

    lines, labels = np.frombuffer(data + b"\n", np.uint8), data.split(b",")
    text, offsets = np.frombuffer(b"".join(labels), np.uint8), offsets_of(np.array(list(map(len, labels))))
    count, most = len(labels), len(lines) // 2
    both("last_row_end", lines[:-1], b", "[len(data) % 2])
    both("find_bracketed", text, offsets, np.empty(count, np.int64))
    both("parse_decimals", text, offsets, np.empty(count, np.int64), np.empty(count, np.int16))
    both("drop_zero_fractions", text, offsets, np.empty(count, np.int64))
    both("survey_labels", text, offsets, np.empty(count, np.uint8))
    spans, sequences = np.empty((3, most), np.int64), np.empty(most, np.int32)
    both("scan_sequences", lines, len(data) % 2, spans[0], spans[1], sequences, spans[2])
    codes, hashes = np.empty(count, np.int32), np.empty(count, np.uint64)
    Dictionary(Workspace(SCRATCH, 1 << 30), "labels").encode_spans(text, offsets[:-1], offsets[1:], codes)
    assert codes.tolist() == list(map(list(dict.fromkeys(labels)).index, labels))
    read.hash_spans(text, offsets, hashes)
    read.digest_rows(codes, offsets[1:], codes, hashes, hashes, np.zeros(count, np.uint64))
    size, order = int(codes.max()) + 1, np.empty(count, np.int64)
    read.group_rows(codes, np.arange(size), np.zeros(size, np.int32), np.empty(size + 1, np.int32), order)
    assert order.tolist() == codes.argsort(kind="stable").tolist()


if __name__ == "__main__":
    TARGET, folder, more = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
    (corpus := folder / TARGET).mkdir(parents=True, exist_ok=True)
    for path in (TESTS / "reading/cases").glob(SEEDS[TARGET]):
        for first in range(len(OPTIONS.get(TARGET, [{}]))) if path.stem[:8] != "expected" else ():
            (corpus / f"{path.name}-{first}").write_bytes(bytes([first]) + path.read_bytes())
    read.hash_spans.load()
    guard_kernels()
    logging.disable()
    SOURCES[0].eight_bytes = lambda data, at: int.from_bytes(data.array[at:][:8].tobytes(), "little")
    SOURCES[0]._has_quote = SOURCES[0]._has_quote.py_func
    inputs = [] if more and Path(more[0]).is_file() else [str(corpus)]
    flags = [f"-artifact_prefix={folder}/{TARGET}-", "-timeout=30", "-max_len=2000", "-rss_limit_mb=8000"]
    with tempfile.TemporaryDirectory() as scratch:
        SCRATCH = Path(scratch)
        atheris.Setup([sys.argv[0], *flags, *more, *inputs], call_kernels if TARGET == "kernels" else parse)
        atheris.Fuzz()
