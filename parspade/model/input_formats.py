"""The input formats, and how a file's name or first bytes tell them."""

from typing import NamedTuple


class InputFormat(NamedTuple):
    suffixes: tuple[str, ...] = ()
    magic: tuple[bytes, ...] = ()  # none for text


INPUT_FORMATS = {
    "csv": InputFormat((".csv", ".tsv", ".tab")),
    "tsv": InputFormat(),
    "parquet": InputFormat((".parquet", ".parq", ".pq"), (b"PAR1",)),
    "arrow": InputFormat((".arrow", ".arrows", ".feather", ".ipc"), (b"ARROW1", b"\xff\xff\xff\xff")),
    "jsonl": InputFormat((".jsonl", ".ndjson", ".json")),
    "xlsx": InputFormat((".xlsx", ".xlsm", ".xls", ".ods"), (b"\xd0\xcf\x11\xe0",)),
    "spmf": InputFormat((".spmf",)),
    "cspade": InputFormat(),
    "lines": InputFormat(),
    "xes": InputFormat((".xes",)),
}
